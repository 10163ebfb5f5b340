// What every page uses: elements, calls to the API, forms, messages and questions.

const TOAST_MS = 8000, ANSWER_MS = 120000;
// How long a button that has just appeared or moved takes no click. A click this soon was meant for what was there before.
export const SETTLE_MS = 700;

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Resolves to the JSON of the answer. A refusal is thrown with the answer's fields, its `status`, and a sentence.
export async function api(method, path, body) {
  const headers = { "X-Requested-With": "page", "Content-Type": "application/json" };
  const request = { method, headers, body: body && JSON.stringify(body), signal: AbortSignal.timeout(ANSWER_MS) };
  const response = await fetch(path, request).catch(() => {
    throw new Error("The matcher does not answer.");
  });
  if (response.status === 401 && path !== "/api/session") return logInAgain().then(() => api(method, path, body));
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  const byProxy = response.status === 413 ? "this is more than the server takes at a time" : "the matcher does not answer";
  throw Object.assign(new Error(sentence(answer.error ?? byProxy)), answer, { status: response.status });
}

// A page that holds someone's work asks for the password in place, as leaving it would lose that work.
let loggingIn;
export function logInAgain() {
  if (!$("[data-work]")) return new Promise(() => location.reload());
  const dialog = $("#session");
  loggingIn ??= new Promise((resolve) => {
    dialog.onclose = () => dialog.showModal();
    onSubmit($("form", dialog), async (login) => {
      await api("POST", "/api/session", login);
      [dialog.onclose, loggingIn] = [null, null];
      $("form", dialog).reset();
      dialog.close();
      resolve();
    });
    dialog.showModal();
  });
  return loggingIn;
}

export async function whileBusy(button, work) {
  const label = [...button.childNodes];
  Object.assign(button, { disabled: true, textContent: button.dataset.busy ?? "Saving…" });
  try {
    return await work();
  } finally {
    button.disabled = false;
    button.replaceChildren(...label);
  }
}

export function onSubmit(form, handle) {
  if (!form) return;
  form.onsubmit = async (event) => {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(form)), complaint = $(".error[role=alert]", form);
    complaint.textContent = "";
    await whileBusy($("button:not([type=button])", form), () => handle(fields)).catch((error) => {
      complaint.textContent = error.message;
      (error.culprit ?? complaint).scrollIntoView({ block: "nearest" });
    });
  };
}

// For buttons in the parts of a page that are replaced as it is kept up to date.
export function onClick(selector, handle) {
  document.addEventListener("click", async ({ target, detail }) => {
    const button = target.closest(selector);
    if (button && detail < 2) await handle(button).catch((error) => toast(error.message));
  });
}

let toastTimer;
export function toast(...content) {
  const box = Object.assign($("#toast"), { hidden: false, inert: true });
  box.replaceChildren(...content);
  setTimeout(() => (box.inert = false), SETTLE_MS);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), TOAST_MS);
}

// Resolves to whether the user chose `yes`.
export function ask({ title, text = "", no, yes }) {
  const dialog = $("#question"), [keep, go] = $$("button", dialog);
  if (dialog.open) return Promise.resolve(false);
  [$("h2", dialog).textContent, keep.textContent, go.textContent] = [title, no, yes];
  $("p", dialog).replaceChildren(text);
  [dialog.returnValue, go.disabled] = ["", true];
  setTimeout(() => (go.disabled = false), SETTLE_MS);
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

// Goes to another page, which shows `notices` until it is left.
export function leaveFor(path, notices) {
  sessionStorage.setItem("notices", JSON.stringify(notices));
  location.replace(path);
}

export function showNotices(notices) {
  $$("main > .notice").forEach((each) => each.remove());
  $("main").prepend(...notices.map((text) => element("p", { className: "notice", role: "status" }, text)));
  $("main > .notice")?.scrollIntoView({ block: "nearest" });
}
