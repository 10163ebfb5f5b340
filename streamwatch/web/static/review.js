// Deciding on alerts, by pointer and by keyboard.

import { $, api, element, refresh, sentence, toast } from "./common.js";

const cards = () => [...document.querySelectorAll(".alert")];
const decided = [];
// The selection is an alert and not a place in the list, so that a newcomer never takes a key meant for another.
let selected = cards()[0]?.id, deciding = false;

function select(card, scroll = true) {
  selected = card?.id;
  cards().forEach((each) => each.classList.toggle("selected", each === card));
  if (scroll) card?.scrollIntoView({ block: "nearest" });
}

async function decide(id, state, then) {
  if (deciding) return;
  deciding = true;
  try {
    const alert = await api("PUT", `/api/alerts/${id}/state`, { state });
    const name = element("bdi", {}, alert.person);
    if (state === "open") toast("Reopened: ", name);
    else {
      decided.push(id);
      toast(state === "confirmed" ? "Confirmed: " : "Rejected: not ", name, element("button", { onclick: undo }, "Undo"));
    }
    await refresh();
    select(document.getElementById(then) ?? document.getElementById(`alert-${id}`));
  } catch (error) {
    toast(error.message);
  } finally {
    deciding = false;
  }
}

function decideOn(card, state) {
  const next = state === "open" ? card : (card.nextElementSibling ?? card.previousElementSibling);
  return decide(card.dataset.alert, state, next?.id);
}

function undo() {
  if (decided.length && !deciding) decide(decided.pop(), "open");
}

$("#alerts").addEventListener("click", async ({ target }) => {
  const card = target.closest(".alert"), { decide: state } = target.closest("button")?.dataset ?? {};
  if (card) select(card, false);
  if (state) decideOn(card, state);
});

document.addEventListener("keydown", (event) => {
  if (event.target.closest("input, select, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  const card = document.getElementById(selected), key = event.key.toLowerCase();
  const move = { j: "nextElementSibling", arrowdown: "nextElementSibling", k: "previousElementSibling", arrowup: "previousElementSibling" }[key];
  const state = { c: "confirmed", r: "rejected" }[key];
  if (move) select(card ? (card[move] ?? card) : cards()[0]);
  else if (event.repeat) return;
  else if (state && card) decideOn(card, state);
  else if (state) select(cards()[0]);
  else if (key === "u") undo();
  else if (key === "enter" && card && !event.target.closest("a, button, summary")) $(".details", card).click();
  else return;
  event.preventDefault();
});

// If someone else takes the selected alert away, nothing is selected until a key is pressed.
let wasEmpty = !cards().length;
document.addEventListener("refreshed", () => {
  select(wasEmpty ? cards()[0] : document.getElementById(selected), false);
  wasEmpty = !cards().length;
});
select(cards()[0], false);

$("input[name=person]")?.addEventListener("input", async ({ target }) => {
  const { people } = await api("GET", `/api/people?limit=12&search=${encodeURIComponent(target.value)}`);
  $("#names").replaceChildren(...people.map(({ name }) => element("option", { value: name })));
});
