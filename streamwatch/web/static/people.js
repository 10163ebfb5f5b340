// Enrolling, changing and erasing people.

import { $, api, element, onSubmit, sentence, toast } from "./common.js";

const MAX_UPLOAD_BYTES = 29e6;
const photos = new Set();
const upload = $("#upload");

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onerror: () => reject(new Error("It cannot be read.")) });
    reader.onload = () => resolve(reader.result.slice(reader.result.indexOf(",") + 1));
    reader.readAsDataURL(file);
  });
}

let groups = 0;
async function consider(file) {
  const photo = { file, face: null, note: element("p", { className: "quiet" }, "Looking for faces…") };
  const faces = element("div", { className: "gallery" }), group = `face-${++groups}`;
  const remove = element("button", { type: "button", className: "plain" }, "Remove");
  const row = element("div", { className: "photo" }, element("p", {}, element("bdi", {}, file.name), " ", remove), faces, photo.note);
  const say = (className, textContent) => Object.assign(photo.note, { className, textContent });
  remove.onclick = () => (photos.delete(photo), row.remove());
  photos.add(photo);
  $("#photos").append(row);
  try {
    if (file.size > MAX_UPLOAD_BYTES) throw new Error("It is larger than the limit of 29 MB.");
    photo.image = await base64(file);
    const found = await api("POST", "/api/faces", { image: photo.image });
    if (!found.faces.length) throw new Error("No face was found.");
    say("warning", "There are several faces. Choose the right one.");
    for (const { face, usable, flaw, picture } of found.faces) {
      const radio = element("input", { type: "radio", name: group, ariaLabel: `Face ${face + 1}` });
      radio.setAttribute("form", "");
      radio.onchange = () => {
        photo.face = usable ? face : null;
        say(!usable ? "error" : flaw ? "warning" : "fine", flaw ? sentence(usable ? `usable, but ${flaw}` : flaw) : "A good photo.");
      };
      faces.append(element("label", {}, radio, element("img", { src: `data:image/jpeg;base64,${picture}`, alt: "" })));
      if (face === found.subject) radio.click();
    }
  } catch (error) {
    say("error", error.message);
  }
}

if (upload) {
  const picker = $("#drop input");
  picker.addEventListener("change", () => {
    [...picker.files].forEach(consider);
    picker.value = "";
  });
  for (const kind of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(kind, (event) => {
      event.preventDefault();
      $("#drop").classList.toggle("over", kind === "dragover");
      if (kind === "drop") [...event.dataTransfer.files].forEach(consider);
    });
  }
}

onSubmit(upload, async ({ force, expires, ...details }) => {
  const chosen = [...photos], unready = chosen.find(({ face }) => face === null);
  if (!chosen.length) throw new Error("Add a photo first.");
  if (unready) throw new Error(`Choose a usable face in ${unready.file.name}, or remove it.`);
  if (chosen.reduce((sum, { file }) => sum + file.size, 0) > MAX_UPLOAD_BYTES) {
    throw new Error("Together these are over 29 MB. Remove some, and add them afterwards.");
  }
  const body = { ...details, ...(expires && { expires }), force: Boolean(force), photos: chosen.map(({ image, face }) => ({ image, face })) };
  const person = await api("POST", upload.dataset.to, body).catch((error) => {
    $("#force").hidden &&= error.status !== 422;
    throw new Error(error.message.replace(/^Photo (\d+)/, (_, number) => chosen[number - 1].file.name));
  });
  location.assign(`/people/${person.id}`);
});

onSubmit($("#details"), async ({ expires, ...details }) => {
  // An untouched date keeps its time of day.
  const changed = expires !== $("#details [name=expires]").defaultValue;
  await api("PATCH", $("#details").dataset.to, { ...details, ...(changed && { expires: expires || "never" }) });
  if (changed) location.reload();
  else toast("Saved.");
});

onSubmit($("#erase"), async () => {
  await api("DELETE", $("#erase").dataset.to);
  location.replace("/people");
});
$("#ask-erase")?.addEventListener("click", () => $("dialog").showModal());
$("#keep")?.addEventListener("click", () => $("dialog").close());

for (const button of document.querySelectorAll("[data-remove]")) {
  button.addEventListener("click", () => {
    if (confirm("Remove this photo?")) api("DELETE", button.dataset.remove).then(() => location.reload(), (error) => toast(error.message));
  });
}
