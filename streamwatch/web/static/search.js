// Submits searches so that the typed words stay out of the address. web/typed.py is the other half.

const PREFIX = "typed-", FIELDS = ["search", "after"];
// Proxies refuse a request whose cookies pass 8 KB.
const MOST_BYTES = 4000;

const cookies = () => document.cookie.split("; ").filter((cookie) => cookie.startsWith(PREFIX));
const drop = (cookie) => (document.cookie = `${cookie.split("=")[0]}=; path=/; max-age=0`);
export const forgetSearches = () => cookies().forEach(drop);

function keep(words) {
  const key = crypto.getRandomValues(new Uint32Array(1))[0].toString(36), cookie = `${PREFIX}${key}=${words}`;
  const earlier = cookies();
  while (earlier.length && earlier.join("; ").length + cookie.length > MOST_BYTES) drop(earlier.shift());
  document.cookie = `${cookie}; path=/; samesite=lax${location.protocol === "https:" ? "; secure" : ""}`;
  return key;
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-search]")) return;
  event.preventDefault();
  const query = new URLSearchParams(), words = new URLSearchParams();
  for (const [field, value] of new FormData(event.target, event.submitter)) {
    if (value || field === "state") (FIELDS.includes(field) ? words : query).set(field, value);
  }
  if (words.size) query.set("typed", keep(words));
  location.assign(`${event.submitter?.getAttribute("formaction") ?? location.pathname}?${query}`);
});
