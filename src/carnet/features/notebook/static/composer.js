// The composer: its tabs, and filling it from a record. It announces a change of tab with a "tab" event.
import { api, showFailure } from "./api.js";
import { edit, typed } from "./forms.js";
import * as note from "./note-form.js";
import * as prompt from "./prompt-form.js";

const composer = document.querySelector("#composer");
const toggle = document.querySelector("#composer-toggle");
const tabs = [...composer.querySelectorAll("[role=tab]")];
const LINKS = {
  revise: "Revising",
  follow_up: "Following up",
  supersedes: "Correcting",
  on: "A note on",
};

function setOpen(isOpen) {
  Object.assign(toggle, { ariaExpanded: isOpen, textContent: isOpen ? "Close" : "Write" });
}

toggle.addEventListener("click", () => setOpen(toggle.ariaExpanded !== "true"));
composer.addEventListener("sent", () => setOpen(false));

function showTab(name) {
  for (const tab of tabs) {
    const isShown = tab.id === `tab-${name}`;
    tab.ariaSelected = isShown;
    tab.tabIndex = isShown ? 0 : -1;
    document.getElementById(tab.getAttribute("aria-controls")).hidden = !isShown;
  }
  sessionStorage.setItem("tab", name);
  document.dispatchEvent(new CustomEvent("tab", { detail: name }));
}

tabs.forEach((tab, place) => {
  tab.addEventListener("click", () => showTab(tab.id.slice("tab-".length)));
  tab.addEventListener("keydown", ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!step) return;
    const next = tabs.at((place + step) % tabs.length);
    next.click();
    next.focus();
  });
});

const records = new Map();

/** Null if it cannot be read. */
function record(id) {
  if (!records.has(id)) records.set(id, api("GET", `/api/records/${encodeURIComponent(id)}`).catch(() => null));
  return records.get(id);
}

const linkOf = (form) => Object.keys(LINKS).map((name) => form.elements[name]).find((field) => field?.value);

/** Show what a form is linked to, and let its own module do the rest. */
async function reflect(part) {
  const { form } = part;
  const fields = typed(form);
  // A closed fold says how much it holds: a row counts one, and so does a field that is filled.
  const size = (name) => (Array.isArray(fields[name]) ? fields[name].length : Number(Boolean(fields[name])));
  for (const count of form.querySelectorAll("[data-count]")) {
    count.textContent = count.dataset.count.split(" ").reduce((sum, name) => sum + size(name), 0);
  }
  const { name, value: id } = linkOf(form) ?? {};
  const linked = id && (await record(id));
  if (id !== linkOf(form)?.value) return; // A later call has the form's present link.
  const line = form.querySelector("[data-linked]");
  line.hidden = !id;
  if (id) {
    line.firstElementChild.textContent = LINKS[name];
    Object.assign(line.querySelector("a"), { textContent: linked?.title ?? id, href: `/records/${id}` });
  }
  part.reflect(linked);
}

/** `request` is "how:id", as in "revise:k3v9qd2m". */
async function compose(request) {
  const [how, id] = request.split(":");
  const item = id && (await api("GET", `/api/records/${encodeURIComponent(id)}`));
  const part = ["prompt", "revise", "follow", "retry"].includes(how) ? prompt : note;
  setOpen(true);
  showTab(part === prompt ? "prompt" : "note");
  let saving;
  if (how === "correct") saving = note.copy.replace(note.correcting(item));
  else if (part === note) saving = addToNote(how, item);
  else if (item) saving = prompt.copy.replace(prompt.startingFrom(item, how));
  part.form.elements[part === prompt ? "prompt" : "title"].focus();
  await saving;
}

/** These add to the note that is being written. A correction is no such note, and is set aside. */
function addToNote(how, item) {
  const isCorrection = note.form.elements.supersedes.value;
  if (isCorrection) return note.copy.replace({ ...note.BLANK, ...additions(how, item, note.BLANK) });
  edit(note.form, additions(how, item, typed(note.form)));
}

function additions(how, item, { evidence, results }) {
  if (how === "plan") return { kind: "plan" };
  if (how === "evidence") {
    const isLinked = evidence.some(({ id }) => id === item.id);
    return { kind: "observation", evidence: isLinked ? evidence : [...evidence, { id: item.id }] };
  }
  const card = item?.kind === "card" ? item.id : item?.result_id;
  if (card) return { on: item.id, results: [...results.filter(({ id }) => id !== card), { id: card }] };
  return item ? { on: item.id } : {};
}

for (const part of [prompt, note]) {
  for (const event of ["input", "filled"]) part.form.addEventListener(event, () => reflect(part));
  part.form.querySelector("[data-unlink]").addEventListener("click", () => {
    edit(part.form, Object.fromEntries([...Object.keys(LINKS), "keep_cited"].map((name) => [name, ""])));
  });
  reflect(part);
}

showTab(sessionStorage.getItem("tab") ?? "prompt");
const restored = Promise.all([prompt.copy.restore(), note.copy.restore()]).catch(showFailure);
const ask = (request) => restored.then(() => compose(request)).catch(showFailure);

document.addEventListener("compose", ({ detail }) => ask(detail));
document.addEventListener("click", (event) => {
  const request = event.target.dataset.compose;
  if (!request || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  ask(request);
});

const address = new URL(location);
if (address.searchParams.has("compose")) {
  ask(address.searchParams.get("compose"));
  address.searchParams.delete("compose");
  history.replaceState(null, "", address);
}
