// The composer: its tabs, and filling it from a record. It announces a change of tab with a "tab" event.
import { api, showFailure } from "./api.js";
import { edit, typed } from "./forms.js";

const composer = document.querySelector("#composer");
const toggle = document.querySelector("#composer-toggle");
const tabs = [...composer.querySelectorAll("[role=tab]")];
const parts = [];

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

const linkOf = ({ form, links }) => Object.keys(links).map((name) => form.elements[name]).find((field) => field?.value);

/** Show what a form is linked to, and let its own module do the rest. */
async function reflect(part) {
  const { form } = part;
  const fields = typed(form);
  // A closed fold says how much it holds: a row counts one, and so does a field that is filled.
  const size = (name) => (Array.isArray(fields[name]) ? fields[name].length : Number(Boolean(fields[name])));
  for (const count of form.querySelectorAll("[data-count]")) {
    count.textContent = count.dataset.count.split(" ").reduce((sum, name) => sum + size(name), 0);
  }
  const { name, value: id } = linkOf(part) ?? {};
  const linked = id && (await record(id));
  if (id !== linkOf(part)?.value) return; // A later call has the form's present link.
  const line = form.querySelector("[data-linked]");
  line.hidden = !id;
  if (id) {
    line.firstElementChild.textContent = part.links[name];
    Object.assign(line.querySelector("a"), { textContent: linked?.title ?? id, href: `/records/${id}` });
  }
  part.reflect(linked);
}

/** `request` is "how:id", as in "revise:k3v9qd2m". */
async function compose(request) {
  const [how, id] = request.split(":");
  const item = id && (await api("GET", `/api/records/${encodeURIComponent(id)}`));
  const part = parts.find(({ requests }) => requests.includes(how));
  setOpen(true);
  showTab(part.tab);
  const saving = part.start(how, item);
  part.firstField.focus();
  await saving;
}

/**
 * A tab's form. `links` has the words for each field that ties it to a record. `start(how, record)` fills it for one of
 * its `requests`, and `reflect(linkedRecord)` is called whenever it changes.
 */
export function addForm(part) {
  parts.push(part);
  for (const event of ["input", "filled"]) part.form.addEventListener(event, () => reflect(part));
  part.form.querySelector("[data-unlink]").addEventListener("click", () => {
    edit(part.form, Object.fromEntries([...Object.keys(part.links), "keep_cited"].map((name) => [name, ""])));
  });
  reflect(part);
}

showTab(sessionStorage.getItem("tab") ?? tabs[0].id.slice("tab-".length));
const loaded = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
const restored = loaded.then(() => Promise.all(parts.map(({ copy }) => copy.restore()))).catch(showFailure);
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
