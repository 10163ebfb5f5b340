import { $, api, onSubmit } from "./common.js";

onSubmit($("#login"), async (login) => {
  await api("POST", "/api/session", login);
  sessionStorage.clear(); // The decisions to undo may be another user's.
  const next = new URL(new URLSearchParams(location.search).get("next") ?? "/", location.origin);
  location.assign(next.origin === location.origin ? next : "/");
});
