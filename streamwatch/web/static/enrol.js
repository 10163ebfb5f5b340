import { $, leaveFor, onSubmit } from "./common.js";
import { upload } from "./photos.js";

onSubmit($("#upload"), async ({ force, expires, ...details }) => {
  const person = await upload(force, { ...details, ...(expires && { expires }) });
  leaveFor(`/people/${person.id}`, person.warnings.map((warning) => `${warning}.`));
});
