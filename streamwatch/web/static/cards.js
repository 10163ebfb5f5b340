// The list of alerts on the screen: keeps it up to date without moving anything that a user is aiming at.
//
// While the user aims, cards change only in place and at their height, and newcomers wait behind a button.
// Whenever a card does move or change, its buttons take no click for a moment.

import { $, $$, SETTLE_MS, element } from "./common.js";
import { aiming, differs, forgetPointer, hooks, refresh, remember } from "./live.js";

const list = $("#alerts"), arrivals = $("#arrivals");
export const cards = () => $$(".alert[data-alert]", list);
export const cardOf = (id) => document.getElementById(`alert-${id}`);

// The selection is an alert and not a place in the list, so that a newcomer never takes a key meant for another.
let selectedId;
export const selected = () => cardOf(selectedId);

export function select(card, focus = false) {
  selectedId = card?.dataset.alert;
  cards().forEach((each) => each.classList.toggle("selected", each === card));
  if (focus) card?.focus({ preventScroll: true });
  if (focus) card?.scrollIntoView({ block: "nearest" });
}

const movedAt = new Map(), changedAt = new Map(), saving = new Set();
const isRecent = (times, card) => performance.now() - (times.get(card.id) ?? -Infinity) < SETTLE_MS;
export const hasJustChanged = (card) => isRecent(changedAt, card);

function showReadiness() {
  for (const card of cards()) {
    card.ariaBusy = saving.has(card.dataset.alert);
    const unready = saving.has(card.dataset.alert) || isRecent(movedAt, card) || hasJustChanged(card);
    $$("[data-decide]", card).forEach((button) => (button.disabled = unready));
  }
}

export function setSaving(id, busy) {
  saving[busy ? "add" : "delete"](id);
  showReadiness();
}

function updateInPlace(page) {
  for (const card of cards()) {
    const fresh = page.getElementById(card.id) ?? $("#kept", page)?.content.getElementById(card.id);
    if (fresh && !differs(card, fresh)) continue;
    const successor = fresh ? remember(fresh) : element("article", { className: "alert gone" }, "This alert has been removed.");
    successor.style.height = `${card.getBoundingClientRect().height}px`;
    card.replaceWith(successor);
  }
}

function rearrange(fresh) {
  const wanted = fresh.map((child) => {
    const old = document.getElementById(child.id);
    return old && !differs(old, child) ? old : remember(child);
  });
  [...list.children].filter((child) => !wanted.includes(child)).forEach((child) => child.remove());
  wanted.forEach((child, place) => list.children[place] !== child && list.insertBefore(child, list.children[place] ?? null));
  wanted.forEach((child) => child.style.removeProperty("height"));
}

const placeOf = (card) => Math.round($(".actions", card).getBoundingClientRect().bottom);

hooks.query = () => (arrivals ? { keep: cards().map((card) => card.dataset.alert) } : {});
hooks.update = (page, updateOtherParts) => {
  const before = new Map(cards().map((card) => [card.id, { place: placeOf(card), version: card.dataset.version }]));
  const fresh = [...$("#alerts", page).children], hadFocus = list.contains(document.activeElement);
  const held = before.size > 0 && aiming();
  const waiting = held ? fresh.filter((child) => child.dataset.alert && !before.has(child.id)).length : 0;
  updateOtherParts();
  if (held) updateInPlace(page);
  else rearrange(fresh);
  if (arrivals) Object.assign(arrivals, { hidden: !waiting, textContent: `Show ${waiting} more alert${waiting > 1 ? "s" : ""}` });
  for (const card of cards()) {
    if (before.get(card.id)?.version !== card.dataset.version) changedAt.set(card.id, performance.now());
    else if (before.get(card.id).place !== placeOf(card)) movedAt.set(card.id, performance.now());
  }
  // If someone else takes the selected alert away, nothing is selected until a key is pressed.
  select(before.size ? selected() : cards()[0]);
  if (hadFocus && !list.contains(document.activeElement)) selected()?.focus({ preventScroll: true });
  showReadiness();
  setTimeout(showReadiness, SETTLE_MS + 10);
};

arrivals?.addEventListener("click", async () => {
  forgetPointer();
  await refresh();
  scrollTo(0, 0);
});
list.addEventListener("focusin", ({ target }) => select(target.closest(".alert")));
select(cards()[0]);
