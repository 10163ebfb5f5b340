// Choosing photos to enrol, and the face in each.

import { $, api, element, sentence } from "./common.js";

const MAX_UPLOAD_BYTES = 29e6;
const photos = new Set();

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onerror: () => reject(new Error("It cannot be read.")) });
    reader.onload = () => resolve(reader.result.slice(reader.result.indexOf(",") + 1));
    reader.readAsDataURL(file);
  });
}

const say = (note, className, textContent) => Object.assign(note, { className, textContent });

function forget(photo) {
  photos.delete(photo);
  photo.row.remove();
  $("#upload [role=alert]").textContent = "";
  photos.forEach(({ doubt }) => (doubt.textContent = "")); // A doubt was about the photos together.
}

let groups = 0;
function offer(photo, { faces, found }) {
  const group = `face-${++groups}`, more = found > faces.length ? ` Only the ${faces.length} largest are shown; crop the photo to get at the others.` : "";
  say(photo.note, "warning", `There are ${found} faces. Choose the right one.${more}`);
  for (const { face, usable, flaw, picture } of faces) {
    const radio = element("input", { type: "radio", name: group, ariaLabel: `Face ${face + 1}` });
    radio.setAttribute("form", "");
    radio.onchange = () => {
      [photo.face, photo.doubt.textContent] = [usable ? face : null, ""];
      say(photo.note, !usable ? "error" : flaw ? "warning" : "fine", flaw ? sentence(usable ? `usable, but ${flaw}` : flaw) : "A good photo.");
    };
    $(".gallery", photo.row).append(element("label", {}, radio, element("img", { src: `data:image/jpeg;base64,${picture}`, alt: "" })));
    // The largest face in a group need not be the person's.
    if (found === 1) radio.click();
  }
}

async function examine(photo) {
  try {
    if (photo.file.size > MAX_UPLOAD_BYTES) throw new Error("It is larger than the limit of 29 MB.");
    photo.image = await base64(photo.file);
    const answer = await api("POST", "/api/faces", { image: photo.image });
    if (!answer.found) throw new Error("No face was found.");
    offer(photo, answer);
  } catch (error) {
    say(photo.note, "error", error.message);
  }
}

function add(file) {
  const photo = { file, face: null, note: element("p", { className: "quiet" }, "Looking for faces…"), doubt: element("p", { className: "error" }) };
  const remove = element("button", { type: "button", className: "plain", onclick: () => forget(photo) }, "Remove");
  const heading = element("p", {}, element("bdi", {}, file.name), " ", remove);
  photo.row = element("div", { className: "photo" }, heading, photo.note, photo.doubt, element("div", { className: "gallery" }));
  photos.add(photo);
  $("#photos").append(photo.row);
  photo.examined = examine(photo);
}

// Sends the chosen photos with `details`, and resolves to the person. A photo's fault is shown at that photo.
export async function upload(force, details = {}) {
  await Promise.all([...photos].map(({ examined }) => examined));
  const chosen = [...photos], unready = chosen.find(({ face }) => face === null);
  if (!chosen.length) throw new Error("Add a photo first.");
  if (unready) throw Object.assign(new Error(`${unready.file.name}: ${unready.note.textContent}`), { culprit: unready.note });
  if (chosen.reduce((sum, { file }) => sum + file.size, 0) > MAX_UPLOAD_BYTES) {
    throw new Error("Together these are over 29 MB. Remove some, and add them afterwards.");
  }
  const body = { ...details, force: Boolean(force), photos: chosen.map(({ image, face }) => ({ image, face })) };
  const person = await api("POST", $("#upload").dataset.to, body).catch((error) => {
    $("#force").hidden &&= error.status !== 422;
    error.faults?.forEach((fault, place) => (chosen[place].doubt.textContent = fault ? sentence(fault) : ""));
    throw new Error(error.message.replace(/^Photo (\d+)/, (_, number) => chosen[number - 1].file.name));
  });
  chosen.forEach(forget);
  [$("#force").hidden, $("#force input").checked] = [true, false];
  return person;
}

const picker = $("#drop input");
picker.addEventListener("change", () => {
  [...picker.files].forEach(add);
  picker.value = "";
});
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    event.preventDefault();
    $("#drop").classList.toggle("over", kind === "dragover");
    if (kind === "drop") [...event.dataTransfer.files].forEach(add);
  });
}
