// Sounds, and raises a browser notification, for each new alert and reminder.

import { $, element } from "./common.js";

const BEEPS = [[0, 880], [0.22, 1175]], BEEP_SECONDS = 0.2;
const REMEMBERED = 200;
const panel = $("#signals"), sound = $("[name=sound]", panel), notify = $("[name=notify]", panel);
const blocked = element("button", { id: "muted", hidden: true }, "Click to allow the alert sound");
let audio;

function beep() {
  audio ??= Object.assign(new AudioContext(), { onstatechange: showBlocked });
  audio.resume();
  for (const [delay, frequency] of BEEPS) {
    const start = audio.currentTime + delay, volume = new GainNode(audio), tone = new OscillatorNode(audio, { frequency });
    volume.gain.setValueAtTime(0.4, start).exponentialRampToValueAtTime(0.01, start + BEEP_SECONDS);
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + BEEP_SECONDS);
  }
}

// A browser may play nothing until the page has been clicked, and the user must know of that before an alert comes.
function showBlocked() {
  blocked.hidden = !sound.checked || navigator.userActivation.hasBeenActive || audio?.state === "running";
}

// The system keeps notifications where an erasure cannot reach them, so they hold no name.
function announce({ id, reminder, camera, list }) {
  const title = reminder ? `Still at ${camera}` : `A possible match at ${camera}`;
  const notification = new Notification(title, { body: `Someone on the list ${list}`, tag: `${id} ${reminder}`, icon: "/static/icon.svg" });
  notification.onclick = () => window.open(`/alerts/${id}`);
}

// The tab remembers what it has announced, so that an alert that comes while a page loads is not missed.
function announceNews() {
  const alerts = JSON.parse($("#newest").dataset.alerts), key = ({ id, reminder }) => `${id} ${reminder}`;
  if (!alerts) return;
  const known = JSON.parse(sessionStorage.getItem("announced")), news = alerts.filter((alert) => !known?.includes(key(alert)));
  sessionStorage.setItem("announced", JSON.stringify([...news.map(key), ...(known ?? [])].slice(0, REMEMBERED)));
  if (!known || !news.length) return;
  if (sound.checked) beep();
  if (notify.checked) news.forEach(announce);
}

async function canNotify() {
  if (!window.Notification || (await Notification.requestPermission()) !== "granted") return false;
  try {
    new Notification("Notifications are on", { icon: "/static/icon.svg" });
    return true;
  } catch {
    return false; // As on Android, where only an installed app may raise one.
  }
}

sound.checked = localStorage.getItem("sound") === "true";
notify.checked = localStorage.getItem("notify") === "true" && window.Notification?.permission === "granted";
sound.addEventListener("change", () => {
  localStorage.setItem("sound", sound.checked);
  if (sound.checked) beep();
});
notify.addEventListener("change", async () => {
  const refused = notify.checked && !(await canNotify());
  $(".error", panel).textContent = refused ? "This browser does not allow notifications from this page." : "";
  notify.checked &&= !refused;
  localStorage.setItem("notify", notify.checked);
});

document.body.append(blocked);
if (sound.checked) audio = Object.assign(new AudioContext(), { onstatechange: showBlocked });
document.addEventListener("click", showBlocked);
document.addEventListener("refreshed", () => (showBlocked(), announceNews()));
announceNews();
