// The count of what needs attention, in the sidebar. It can take a second, so the page does not wait for it.
import { api } from "./api.js";
import { made } from "./elements.js";
import { recheck } from "./events.js";

const LEAST_PAUSE_MS = 3900;
let status;

function mark() {
  if (!status) return;
  for (const earlier of document.querySelectorAll(".chip.flagged")) earlier.remove();
  const { needs_review: marked, unverified, reviews, in_git: exposed, kept_out_of_git: keptOut } = status;
  const agents = status.open.filter(({ state }) => state === "waiting");
  const count = new Set([...marked, ...unverified, ...reviews].map(({ id }) => id)).size + exposed.length + keptOut.length + agents.length;
  const chip = made("span", { className: "chip warn flagged", textContent: count });
  chip.style.flex = "none";
  if (count) document.querySelector('nav a[href="/status"]').append(chip);
}

async function check() {
  const answer = await api("GET", "/api/status?wait=false").catch(() => status);
  const hasChanged = JSON.stringify(answer) !== JSON.stringify(status);
  status = answer;
  if (hasChanged) mark();
}

document.addEventListener("refreshed", mark);
recheck((took) => Math.max(LEAST_PAUSE_MS, 20 * took), check);
