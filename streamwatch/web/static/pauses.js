// Pausing and resuming.

import { $, api, onClick, onSubmit, toast, whileBusy } from "./common.js";
import { refresh } from "./live.js";

const form = $("#pause");

form?.elements.minutes.addEventListener("change", ({ target }) => {
  $(".until", form).hidden = form.elements.until.disabled = target.value !== "";
});

onSubmit(form, async ({ subject, minutes, until }) => {
  await api("POST", "/api/pauses", { ...JSON.parse(subject), ...(minutes ? { minutes: Number(minutes) } : { until }) });
  toast("Paused.");
  await refresh();
});

onClick("[data-resume]", async (button) => {
  await whileBusy(button, () => api("DELETE", `/api/pauses/${button.dataset.resume}`)).finally(refresh);
  toast("Resumed.");
});
