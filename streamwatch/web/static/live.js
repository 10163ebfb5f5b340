// Keeps the parts of a page that are marked data-live up to date, by fetching the page again.

import { $, $$, logInAgain } from "./common.js";

const REFRESH_MS = 1500, ANSWER_MS = 10000, IDLE_MS = 3000, ABSENT_MS = 60000;

// What the server sent for each element, as scripts go on to change the elements themselves.
const served = new WeakMap();
export const remember = (part) => (served.set(part, part.outerHTML), part);
export const differs = (part, fresh) => served.get(part) !== fresh.outerHTML;

// Whether the user may be about to click on an alert, in which case nothing may move.
let pointer = null, pointerUsed = -Infinity;
for (const kind of ["pointermove", "pointerdown"]) {
  document.addEventListener(kind, ({ clientX, clientY, pointerType, target }) => {
    if (pointer?.clientX === clientX && pointer?.clientY === clientY && kind === "pointermove") return;
    pointer = pointerType === "touch" ? null : { clientX, clientY };
    if (target.closest?.(".alert")) pointerUsed = performance.now();
  });
}
document.documentElement.addEventListener("pointerleave", () => (pointer = null));
export const forgetPointer = () => ([pointer, pointerUsed] = [null, -Infinity]);

export function aiming() {
  const under = pointer && document.elementFromPoint(pointer.clientX, pointer.clientY), idle = performance.now() - pointerUsed;
  if (under?.closest(".alert .actions") || $("#question").open) return true;
  return idle < (under?.closest(".alert") ? ABSENT_MS : IDLE_MS);
}

// A page's script may add to the query, and update the parts that it looks after.
export const hooks = { query: () => ({}), update: (page, updateParts) => updateParts() };

let newestRefresh = 0, running = 0;
export async function refresh() {
  const turn = ++newestRefresh, whole = document.body.dataset.refresh === "whole";
  const address = new URL(whole ? location.href : "/frame", location.href);
  Object.entries(hooks.query()).forEach(([key, value]) => address.searchParams.set(key, value));
  running++;
  const response = await fetch(address, { signal: AbortSignal.timeout(ANSWER_MS) }).catch(() => null);
  const text = response?.ok && (await response.text().catch(() => null));
  running--;
  if (turn !== newestRefresh) return;
  if (response?.redirected) return new URL(response.url).pathname === "/login" ? void logInAgain() : location.reload();
  if (response?.status === 404) return document.body.dataset.refresh === "whole" && location.reload();
  $("#offline").hidden = Boolean(text);
  if (!text) return;
  const page = new DOMParser().parseFromString(text, "text/html");
  if (whole) document.title = page.title;
  hooks.update(page, () => updateParts(page));
  showAges();
  document.dispatchEvent(new Event("refreshed"));
}

function updateParts(page) {
  for (const fresh of $$("[data-live]", page)) {
    const part = document.getElementById(fresh.id);
    if (part && differs(part, fresh) && !(part.dataset.live === "shifts" && aiming())) part.replaceWith(remember(fresh));
  }
}

function showAges() {
  for (const time of $$("time")) {
    const minutes = Math.floor((Date.now() - Date.parse(time.dateTime)) / 60000);
    time.textContent = minutes < 1 ? "just now" : minutes < 120 ? `${minutes} min ago` : "";
  }
}

$$("[data-live], #alerts > *").forEach(remember);
showAges();
Object.assign($("#offline"), { className: "", hidden: true });

const tick = () => running || $("#session").open || refresh();
const ticker = Object.assign(new Worker("/static/ticker.js"), { onmessage: tick });
ticker.onerror = () => setInterval(tick, REFRESH_MS); // The matcher went away as the page loaded.
ticker.postMessage(REFRESH_MS);
