// Deciding on alerts, by pointer and by keyboard. Each decision names the version of the alert that was on the screen.

import { $, api, ask, element, onClick, toast } from "./common.js";
import { cardOf, cards, hasJustChanged, select, selected, setSaving } from "./cards.js";
import { forgetPointer, refresh } from "./live.js";

const UNDO_DEPTH = 50;
// No alert has this version, so the server says who decided, and the user is asked. One slip must not overrule a decision.
const ASK_FIRST = -1;
const VERBS = { confirmed: "Confirm", rejected: "Reject", open: "Undo" };
const isDecided = (state) => state === "confirmed" || state === "rejected";

// This tab's decisions, newest last: {id, version, back}. They outlast going to another page and back.
const decisions = {
  read: () => JSON.parse(sessionStorage.getItem("decisions")) ?? [],
  replace(id, ...entries) {
    const others = this.read().filter((entry) => entry.id !== id);
    sessionStorage.setItem("decisions", JSON.stringify([...others, ...entries].slice(-UNDO_DEPTH)));
  },
};

// One thing at a time, in the order asked for, so that an undo during a save takes back that save.
let queue = Promise.resolve();
const inTurn = (work) => (queue = queue.then(work).catch((error) => toast(error.message)));

// Resolves to the alert before and after, or to null if it has changed meanwhile and is left so.
async function send(seen, state) {
  try {
    return { before: seen.state, after: await api("PUT", `/api/alerts/${seen.id}/state`, { state, version: seen.version }) };
  } catch (error) {
    if (error.status !== 409) throw error;
    await refresh();
    const now = error.alert;
    if (isDecided(now.state) && now.state !== state) {
      const text = element("bdi", {}, `Possibly ${now.person}, at ${now.source}.`);
      const question = { title: error.message, text, no: "Leave it so", yes: `${VERBS[state]} anyway` };
      return (await ask(question)) ? send(now, state) : null;
    }
    toast(error.message, now.state === state || state === "open" ? "" : " Look again before you decide.");
    return null;
  }
}

async function change(seen, state, undoing = false) {
  setSaving(seen.id, true);
  try {
    const outcome = await send(seen, state), alert = outcome?.after;
    if (undoing) decisions.replace(seen.id);
    if (!alert) return false;
    const name = element("a", { href: `/alerts/${alert.id}` }, element("bdi", {}, alert.person));
    if (undoing) toast(alert.state === "open" ? "Reopened: " : `Undone, and ${alert.state} again: `, name);
    else {
      decisions.replace(alert.id, { id: alert.id, version: alert.version, back: isDecided(outcome.before) ? outcome.before : "open" });
      toast(state === "confirmed" ? "Confirmed: " : "Rejected: not ", name, element("button", { onclick: undo }, "Undo"));
    }
    await refresh();
    return true;
  } catch (error) {
    if (error.status === 404) decisions.replace(seen.id);
    throw new Error(`${undoing ? "Not undone" : "Not saved"}. ${error.message}`);
  } finally {
    setSaving(seen.id, false);
  }
}

const seenOn = ({ dataset }) => ({ id: dataset.alert, state: dataset.state, version: Number(dataset.version) });

function undo() {
  inTurn(async () => {
    const last = decisions.read().at(-1);
    if (!last) return toast("There is nothing to undo.");
    toast("Undoing…");
    if (await change(last, last.back, true)) select(cardOf(last.id) ?? selected(), true);
  });
}

function decideByKey(card, state) {
  const seen = seenOn(card), box = card.getBoundingClientRect(), all = cards(), place = all.indexOf(card);
  if (card.ariaBusy === "true") return;
  if (box.bottom < innerHeight / 5 || box.top > innerHeight * 0.8) return select(card, true);
  if (hasJustChanged(card)) return toast("This alert has only just changed. Look again before you decide.");
  if (isDecided(seen.state)) seen.version = ASK_FIRST;
  const next = [...all.slice(place + 1), ...all.slice(0, place).reverse()].find((each) => !isDecided(each.dataset.state));
  setSaving(seen.id, true);
  inTurn(async () => {
    const moveOn = (await change(seen, state)) && [undefined, seen.id].includes(selected()?.dataset.alert);
    if (moveOn) select(cardOf(next?.dataset.alert) ?? cardOf(seen.id), true);
  });
}

onClick("[data-decide]", async (button) => {
  const card = button.closest(".alert"), seen = seenOn(card), state = button.dataset.decide;
  if ("anothers" in card.dataset) seen.version = ASK_FIRST;
  select(card);
  setSaving(seen.id, true);
  inTurn(() => change(seen, state, state === "open"));
});

document.addEventListener("keydown", (event) => {
  if (event.target.closest("input, select, textarea, video, dialog") || event.ctrlKey || event.metaKey || event.altKey) return;
  const card = selected(), key = event.key.toLowerCase();
  const step = { j: 1, arrowdown: 1, k: -1, arrowup: -1 }[key], state = { c: "confirmed", r: "rejected" }[key];
  if (step && $("#arrivals")) select(card ? (cards()[cards().indexOf(card) + step] ?? card) : cards()[0], true);
  else if (event.repeat) return;
  else if (state && card) decideByKey(card, state);
  else if (state) select(cards()[0], true);
  else if (key === "u") undo();
  else if (key === "enter" && card && !event.target.closest("a, button, summary")) $(".details", card).click();
  else return;
  forgetPointer();
  event.preventDefault();
});

$("input[list=names]")?.addEventListener("input", async ({ target }) => {
  const { people } = await api("GET", `/api/people?limit=12&search=${encodeURIComponent(target.value)}`).catch(() => ({ people: [] }));
  $("#names").replaceChildren(...people.map(({ name }) => element("option", { value: name })));
});
