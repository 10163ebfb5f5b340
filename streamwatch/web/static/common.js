// Calls the API, and keeps the parts of a page that are marked data-live up to date.

const REFRESH_MS = 2000, POINTER_REST_MS = 1200, TOAST_MS = 8000;
export const $ = (selector, root = document) => root.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export async function api(method, path, body) {
  const headers = { "X-Requested-With": "page", "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error("The matcher does not answer.");
  });
  if (response.status === 401 && location.pathname !== "/login") location.reload();
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  throw Object.assign(new Error(sentence(answer.error ?? `it failed with status ${response.status}`)), { status: response.status });
}

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

export function onSubmit(form, handle) {
  form?.addEventListener("submit", async (event) => {
    event.preventDefault();
    const button = $("button:not([type=button])", form);
    [button.disabled, $(".error", form).textContent] = [true, ""];
    await handle(Object.fromEntries(new FormData(form))).catch((error) => ($(".error", form).textContent = error.message));
    button.disabled = false;
  });
}

let toastTimer;
export function toast(...content) {
  $("#toast").replaceChildren(...content);
  $("#toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), TOAST_MS);
}

// What the server sent for each live element, as scripts go on to change the elements themselves.
const served = new WeakMap();
const liveParts = (root) => [...root.querySelectorAll("[data-live]")];
const remember = (part) => (served.set(part, part.outerHTML), part);

function updateChildren(list, fresh) {
  const wanted = [...fresh.children].map((child) => {
    const old = document.getElementById(child.id);
    return old && served.get(old) === child.outerHTML ? old : remember(child);
  });
  [...list.children].filter((child) => !wanted.includes(child)).forEach((child) => child.remove());
  wanted.forEach((child, place) => list.children[place] !== child && list.insertBefore(child, list.children[place] ?? null));
}

let newestRefresh = 0;
export async function refresh() {
  const turn = ++newestRefresh;
  const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) }).catch(() => null);
  if (response?.redirected || response?.status === 404) return location.reload();
  const text = response?.ok && (await response.text().catch(() => null));
  if (turn !== newestRefresh) return;
  $("#offline").hidden = Boolean(text);
  if (!text) return;
  const page = new DOMParser().parseFromString(text, "text/html");
  document.title = page.title;
  for (const fresh of liveParts(page)) {
    const part = document.getElementById(fresh.id);
    if (part.dataset.live === "children") updateChildren(part, fresh);
    else if (served.get(part) !== fresh.outerHTML) part.replaceWith(remember(fresh));
  }
  showAges();
  document.dispatchEvent(new Event("refreshed"));
}

function showAges() {
  for (const time of document.querySelectorAll("time")) {
    const minutes = Math.floor((Date.now() - Date.parse(time.dateTime)) / 60000);
    time.textContent = minutes < 1 ? "just now" : minutes < 120 ? `${minutes} min ago` : "";
  }
}

if ($("#alerts, #cameras")) {
  liveParts(document).flatMap((part) => [part, ...part.children]).forEach(remember);
  showAges();
  // An alert must not slide under a pointer that is about to click on another.
  let pointerMoved = 0, refreshed = Date.now();
  $("main").addEventListener("pointermove", () => (pointerMoved = Date.now()));
  (async () => {
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
      if (Date.now() - pointerMoved < POINTER_REST_MS && Date.now() - refreshed < 3 * REFRESH_MS) continue;
      await refresh().catch(() => ($("#offline").hidden = false));
      refreshed = Date.now();
    }
  })();
}

$("#log-out")?.addEventListener("click", () => api("DELETE", "/api/session").then(() => location.assign("/login")));
