// What needs attention, on every page: a count in the sidebar, and a mark on each claim that is in doubt.
// Following lineage can take a second, so the page does not wait for it.
import { api } from "./api.js";
import { made } from "./elements.js";
import { recheck } from "./events.js";

const LEAST_PAUSE_MS = 3900;
let status;

const chip = (tag, more) => made(tag, { className: "chip warn flagged", ...more });

function mark() {
  if (!status) return;
  for (const earlier of document.querySelectorAll(".chip.flagged")) earlier.remove();
  const { needs_review: stale, in_doubt: doubts, reviews, in_git: exposed, kept_out_of_git: keptOut } = status;
  const count = new Set([...stale, ...doubts, ...reviews].map(({ id }) => id)).size + exposed.length + keptOut.length;
  if (count) document.querySelector('nav a[href="/status"]').append(chip("span", { textContent: count }));
  for (const { id, path, freshness } of new Map(doubts.map((doubt) => [doubt.id, doubt])).values()) {
    for (const kind of document.querySelectorAll(`[data-record="${id}"] > .row:first-child > .kind`)) {
      kind.after(chip("a", { href: "/status", textContent: `In doubt: ${path} is ${freshness}` }));
    }
  }
}

async function check() {
  const answer = await api("GET", "/api/status?wait=false").catch(() => status);
  const hasChanged = JSON.stringify(answer) !== JSON.stringify(status);
  status = answer;
  if (hasChanged) mark();
}

document.addEventListener("refreshed", mark);
recheck((took) => Math.max(LEAST_PAUSE_MS, 20 * took), check);
