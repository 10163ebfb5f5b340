// What surrounds every page once a user is logged in.

import { api, onClick, showNotices, toast, whileBusy } from "./common.js";
import { refresh } from "./live.js";
import { forgetSearches } from "./search.js";
import "./signals.js";

showNotices(JSON.parse(sessionStorage.getItem("notices")) ?? []);
sessionStorage.removeItem("notices");

onClick("#log-out", async (button) => {
  await whileBusy(button, () => api("DELETE", "/api/session")).catch((error) => {
    if (error.status !== 401) throw new Error(`You are still logged in. ${error.message}`);
  });
  forgetSearches();
  sessionStorage.clear();
  location.assign("/login");
});

onClick("[data-resend]", async (button) => {
  const { queued } = await whileBusy(button, () => api("POST", "/api/sinks/resend", { sink: button.dataset.resend }));
  toast(`${queued} will be sent again.`);
  await refresh();
});
