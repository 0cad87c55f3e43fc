// What needs attention, on every page: a count in the sidebar, and a mark on each claim that is in doubt.
// Following lineage can take a second, so the page does not wait for it.
import { api } from "./api.js";
import { made } from "./elements.js";

const LEAST_PAUSE_MS = 5000;
let status;

const chip = (tag, more) => made(tag, { className: "chip warn attention", ...more });

function mark() {
  if (!status) return;
  for (const earlier of document.querySelectorAll(".chip.attention")) earlier.remove();
  const { needs_review: stale, in_doubt: doubts, reviews, in_git: exposed, kept_out_of_git: keptOut } = status;
  const count = new Set([...stale, ...doubts, ...reviews].map(({ id }) => id)).size + exposed.length + keptOut.length;
  if (count) document.querySelector('nav a[href="/status"]').append(chip("span", { textContent: count }));
  for (const { id, path, freshness } of new Map(doubts.map((doubt) => [doubt.id, doubt])).values()) {
    for (const kind of document.querySelectorAll(`[data-record="${id}"] > .row:first-child > .kind`)) {
      kind.after(chip("a", { href: "/status", textContent: `In doubt: ${path} is ${freshness}` }));
    }
  }
}

async function keepAsking() {
  const began = performance.now();
  if (!document.hidden) {
    const answer = await api("GET", "/api/status?wait=false").catch(() => status);
    const hasMoved = JSON.stringify(answer) !== JSON.stringify(status);
    status = answer;
    if (hasMoved) mark();
  }
  setTimeout(keepAsking, Math.max(LEAST_PAUSE_MS, 20 * (performance.now() - began)));
}

document.addEventListener("refreshed", mark);
keepAsking();
