// Keeping a page current without moving what is being read. After each refresh, `document` gets a "refreshed" event.
import { html } from "./api.js";
import { patchPage } from "./patch.js";

const MOST_RECORDS = 2000;
const reasons = new Map();
let shownVersion = document.body.dataset.version;
let currentAt = new Date();
let limit = null;
let running = null;
let wanted = null;

/** Resolves once the page shows the notebook as it is now, or says that it cannot. */
export function refresh({ holdsPlace = true } = {}) {
  wanted = { holdsPlace: holdsPlace && (wanted?.holdsPlace ?? true) };
  running ??= refreshWhileWanted();
  return running;
}

/** A version of the notebook that is announced during a refresh may be the one that it brings. */
export async function catchUpWith(version) {
  await running;
  if (version !== shownVersion) await refresh();
}

/** Say why the page may be out of date, or with no reason, that this cause has passed. */
export function setStale(cause, reason) {
  if (reason) reasons.set(cause, reason);
  else reasons.delete(cause);
  const banner = document.querySelector("#stale");
  banner.hidden = !reasons.size;
  if (banner.hidden) {
    currentAt = new Date();
    return;
  }
  const text = `${reasons.get("connection") ?? reasons.get("refresh")} What you see is from ${currentAt.toLocaleTimeString()}.`;
  if (banner.textContent !== text) banner.textContent = text; // A screen reader would say it again.
}

async function refreshWhileWanted() {
  while (wanted) {
    const { holdsPlace } = wanted;
    wanted = null;
    try {
      if (!holdsPlace) limit = null;
      show(await (holdsPlace ? fetchPageWithPlace() : fetchPage()), holdsPlace);
      setStale("refresh", null);
    } catch (error) {
      shownVersion = null;
      setStale("refresh", `The page could not be refreshed. ${error.message}`);
    }
  }
  running = null;
}

function fetchPage() {
  const address = new URL(location);
  if (limit) address.searchParams.set("limit", limit);
  return html(address);
}

/** New records may have pushed what is being read off the end of the page, and then a longer page is fetched. */
async function fetchPageWithPlace() {
  const page = await fetchPage();
  const cutAt = page.querySelector("#older")?.dataset.before;
  const isCutOff = (record) => !page.getElementById(record.id) && record.querySelector("time").dateTime <= cutAt;
  const isLost = cutAt && place().some(isCutOff);
  const longer = isLost && 2 * page.querySelector("#records").dataset.limit;
  if (!isLost || longer > MOST_RECORDS) return page;
  limit = longer;
  return fetchPageWithPlace();
}

function show(page, holdsPlace) {
  const held = (holdsPlace ? place() : []).map((record) => [record.id, topOf(record)]);
  const heirs = fromSelected();
  shownVersion = patchPage(page) ? page.body.dataset.version : null;
  if (document.activeElement === document.body) recordNamed(heirs.find(recordNamed))?.focus({ preventScroll: true });
  const [id, top] = held.find(([id]) => document.getElementById(id)) ?? [];
  if (id) scroller().scrollTop += topOf(document.getElementById(id)) - top;
  document.title = page.title;
  document.dispatchEvent(new Event("refreshed"));
}

const recordNamed = (id) => document.querySelector(`[data-record="${id}"]`);

/** The selected record's id, then those that take the selection if it leaves the page: below it first, then above. */
function fromSelected() {
  const ids = [...document.querySelectorAll("[data-record]")].map((record) => record.dataset.record);
  const at = ids.indexOf(document.activeElement.closest("[data-record]")?.dataset.record);
  return at < 0 ? [] : [...ids.slice(at), ...ids.slice(0, at).reverse()];
}

const topOf = (element) => element.getBoundingClientRect().top;

function scroller() {
  const main = document.querySelector("main");
  return getComputedStyle(main).overflowY === "visible" ? document.scrollingElement : main;
}

/** The records that must not move. At the very top there are none, unless one is selected: new ones come into view. */
function place() {
  const inView = [...document.querySelectorAll("[id^='r-']")].filter((record) => {
    const { top, bottom } = record.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  });
  const selected = inView.findIndex((record) => record.contains(document.activeElement));
  return scroller().scrollTop || selected >= 0 ? inView.slice(Math.max(0, selected)) : [];
}
