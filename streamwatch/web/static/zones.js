// Shows a camera's current picture with its zones, and turns clicks on it into the setting for another.

import { $, api, element, onSubmit, toast } from "./common.js";

const view = $("#view"), form = $("#zone"), { kind, name, setting } = form.elements;
const corners = [];
let current = { zones: {}, ignore: [] };

function shape(tag, className, points) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  made.setAttribute("class", className);
  made.setAttribute("points", points.join(" "));
  return made;
}

function label(text, points) {
  const made = element("bdi", {}, text), middle = (axis) => (100 * points.reduce((sum, point) => sum + point[axis], 0)) / points.length;
  Object.assign(made.style, { left: `${middle(0)}%`, top: `${middle(1)}%` });
  return made;
}

// JSON's strings and arrays are TOML's too.
const toml = (value) => JSON.stringify(value).replaceAll(",[", ", [").replaceAll("\x7f", "");
function asSetting() {
  if (kind.value === "ignore") return `ignore = ${toml([...current.ignore, corners])}`;
  const zones = Object.entries({ ...current.zones, [name.value.trim() || "zone"]: corners });
  return `zones = {${zones.map(([key, points]) => `${JSON.stringify(key)} = ${toml(points)}`).join(", ")}}`;
}

function draw() {
  const set = [...current.ignore.map((points) => ["Ignored", "ignore", points]), ...Object.entries(current.zones).map(([key, points]) => [key, "zones", points])];
  $("#set").replaceChildren(...set.map(([, className, points]) => shape("polygon", className, points)));
  $("#labels").replaceChildren(...set.map(([text, , points]) => label(text, points)));
  $("#drawn").replaceChildren(shape("polygon", kind.value, corners), ...corners.map((point) => shape("polyline", "corner", [point, point])));
  $("#naming").hidden = kind.value === "ignore";
  const text = corners.length < 3 ? "" : asSetting();
  if (setting.value !== text) setting.value = text;
}

view.addEventListener("click", ({ clientX, clientY }) => {
  const box = view.getBoundingClientRect(), fraction = (part) => Math.round(1000 * Math.min(Math.max(part, 0), 1)) / 1000;
  corners.push([fraction((clientX - box.left) / box.width), fraction((clientY - box.top) / box.height)]);
  draw();
});
$("#back").addEventListener("click", () => (corners.pop(), draw()));
$("#clear").addEventListener("click", () => (corners.splice(0), draw()));
form.addEventListener("input", draw);

onSubmit(form, async () => {
  if (!setting.value) throw new Error("Click three or more corners first.");
  setting.select();
  await navigator.clipboard.writeText(setting.value).catch(() => {
    throw new Error("This browser does not let the page copy. The setting is selected; copy it yourself.");
  });
  toast("Copied.");
});

async function fetchPicture() {
  const answer = await api("GET", view.dataset.from).catch((error) => ({ picture: null, waiting: error.message }));
  // The last picture stays, faded, so that a drawing is not lost with it.
  Object.assign($("#waiting"), { hidden: Boolean(answer.picture), textContent: answer.waiting });
  view.classList.toggle("stale", !answer.picture);
  if (!answer.picture) return;
  [current, view.hidden, $("img", view).src] = [answer, false, `data:image/jpeg;base64,${answer.picture}`];
  draw();
}

// The camera's node makes pictures only for as long as they are asked for.
document.addEventListener("refreshed", () => document.hidden || fetchPicture());
fetchPicture();
