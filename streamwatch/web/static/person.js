// Changing and erasing a person. Nothing here loads the page anew, so no form loses what is in it.

import { $, api, ask, element, leaveFor, onClick, onSubmit, showNotices, toast, whileBusy } from "./common.js";
import { refresh } from "./live.js";
import { upload } from "./photos.js";
import { forgetSearches } from "./search.js";

const DETAILS = ["name", "list", "reason", "expires"];
const form = $("#details"), field = (name) => form.elements[name];
// The person as the form was last filled from them.
let shown = JSON.parse(form.dataset.person);

const asTyped = (person, name) => (name === "expires" ? (person.last_day ?? "") : person[name].replace(/\r\n?/g, "\n"));

// Only what the user changed is sent, so that another administrator's other changes stand.
async function save(changes, basis) {
  const expected = Object.fromEntries(Object.keys(changes).map((name) => [name, basis[name]]));
  try {
    return await api("PATCH", form.dataset.to, { ...changes, expected });
  } catch (error) {
    if (!error.person) throw error;
    const theirs = Object.keys(changes).filter((name) => error.person[name] !== basis[name]).map((name) => `“${asTyped(error.person, name)}”`);
    const text = element("bdi", {}, `It is now ${theirs.join(" and ")}.`);
    if (await ask({ title: error.message, text, no: "Leave it so", yes: "Replace it with mine" })) return save(changes, error.person);
    throw new Error(`Not saved. ${error.message}`);
  }
}

onSubmit(form, async () => {
  const sent = Object.fromEntries(DETAILS.map((name) => [name, field(name).value]));
  const changes = Object.fromEntries(Object.entries(sent).filter(([name, value]) => value !== asTyped(shown, name)));
  if (changes.expires === "") changes.expires = "never";
  shown = await save(changes, shown);
  DETAILS.filter((name) => field(name).value === sent[name]).forEach((name) => (field(name).value = asTyped(shown, name)));
  toast(shown.expired ? "Saved. That day has passed, so this person is not looked for." : "Saved.");
  await refresh();
});

onSubmit($("#upload"), async ({ force }) => {
  const { warnings } = await upload(force);
  await refresh();
  showNotices(warnings.map((warning) => `${warning}.`));
  toast("Added.");
});

const onDisk = (obstacle) => `Removed from every list and alert, but not yet from the disk: ${obstacle}. The service finishes that by itself.`;

onClick("[data-remove]", async (button) => {
  const address = button.dataset.remove, text = element("img", { src: address, alt: "" });
  if (!(await ask({ title: "Remove this photo?", text, no: "Keep", yes: "Remove" }))) return;
  const { obstacle } = await whileBusy(button, () => api("DELETE", address)).finally(refresh);
  toast(obstacle ? onDisk(obstacle) : "Removed.");
});

onClick("[data-erase]", async (button) => {
  const address = button.dataset.erase, { name, alerts } = await api("GET", address);
  const count = Object.values(alerts).reduce((sum, each) => sum + each, 0);
  const text = `Their photos and ${count} alert${count === 1 ? "" : "s"} go too.`;
  if (!(await ask({ title: `Erase ${name} for good?`, text, no: "Keep", yes: "Erase for good" }))) return;
  // The person is gone before the answer comes, and a refresh would then leave this page.
  document.body.dataset.refresh = "frame";
  const { obstacle } = await whileBusy(button, () => api("DELETE", address)).catch((error) => {
    document.body.dataset.refresh = "whole";
    throw error;
  });
  forgetSearches();
  leaveFor("/people", [obstacle ? onDisk(obstacle) : "Erased, down to the bytes on the disk."]);
});
