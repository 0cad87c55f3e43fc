// The live window. It only watches: the run belongs to the process that started it, and outlives any tab.
import { attempt } from "./actions.js";
import { api } from "./api.js";
import { follow } from "./events.js";

// Text goes into short blocks, so that adding to a long answer lays out only its end.
const BLOCK_CHARACTERS = 1500;
const CHANNELS = ["thinking", "answer"];
const part = (name) => document.getElementById(`live-${name}`);
const frame = document.querySelector("#live");
let stop;
let runId;

function append(box, text) {
  while (text) {
    const block = box.lastElementChild ?? box.appendChild(document.createElement("div"));
    const end = endOfBlock(text, block.textContent.length);
    block.append(text.slice(0, end));
    block.normalize();
    if (end === undefined) return;
    box.append(document.createElement("div"));
    text = text.slice(end);
  }
}

/** Where in `text` a block that holds `filled` characters ends: at a line's end, or after long without one, sooner. */
function endOfBlock(text, filled) {
  const least = BLOCK_CHARACTERS - filled;
  const most = Math.max(1, 3 * BLOCK_CHARACTERS - filled);
  const line = text.slice(0, most).indexOf("\n", least) + 1;
  if (line) return line;
  if (text.length <= most) return undefined;
  const splitsCharacter = text.codePointAt(most - 1) > 0xffff;
  return text.lastIndexOf(" ", most - 1) + 1 || most + Number(splitsCharacter);
}

function show(updates) {
  for (const [channel, text, replaces] of updates) {
    if (replaces) part(channel).replaceChildren();
    append(part(channel), text);
  }
  requestAnimationFrame(scrollToEnd);
}

function scrollToEnd() {
  if (part("follow").checked) part("text").scrollTop = part("text").scrollHeight;
}

function setState(text, tone, notice) {
  Object.assign(part("state"), { textContent: text, className: `chip ${tone}` });
  Object.assign(part("notice"), { textContent: notice ?? "", hidden: !notice });
}

function clear(state) {
  for (const channel of CHANNELS) part(channel).replaceChildren();
  setState(state, "accent");
}

function end(run) {
  stop();
  const differing = CHANNELS.filter((channel) => part(channel).textContent !== run[channel]);
  show(differing.map((channel) => [channel, run[channel], true]));
  const state = run.state[0].toUpperCase() + run.state.slice(1);
  setState(state, run.state === "completed" ? "good" : "warn", [run.error, ...run.notices].filter(Boolean).join(" "));
  part("cancel").hidden = true;
}

function connect() {
  stop?.();
  stop = follow(`run_text:${runId}`, {
    open: () => clear("Running"), // Each connection brings the text from its start.
    error: () => setState("Connection lost", "bad", "The run may be going on. This is what had arrived."),
    data: (update) => (update.end ? end(update.end) : show(update.text)),
  });
}

export function watch(id, title) {
  runId = id;
  part("title").textContent = title;
  part("cancel").hidden = frame.hidden = false;
  for (const fold of frame.querySelectorAll("details")) fold.open = true;
  sessionStorage.removeItem(`closed-${id}`);
  sessionStorage.setItem("watched", JSON.stringify({ id, title }));
  clear("Connecting");
  connect();
}

function runOf(button) {
  return { id: button.dataset.watch, title: button.closest(".card")?.querySelector("h3")?.textContent ?? "Run" };
}

/** On any page, the run that this tab was watching; in a new tab, one that the page shows as running. */
function reopen() {
  const candidates = [...document.querySelectorAll("[data-record] [data-watch]")].map(runOf);
  const running = document.body.dataset.running.split(" ");
  const run = [JSON.parse(sessionStorage.getItem("watched")), ...candidates].find((run) => running.includes(run?.id));
  if (run && !sessionStorage.getItem(`closed-${run.id}`)) watch(run.id, run.title);
}

part("close").addEventListener("click", () => {
  sessionStorage.setItem(`closed-${runId}`, "true");
  frame.hidden = true;
  stop?.();
});
part("cancel").addEventListener("click", () => attempt(frame, () => api("POST", `/api/jobs/${runId}/cancel`)));
part("follow").addEventListener("change", scrollToEnd);
document.addEventListener("click", ({ target }) => {
  if (!target.dataset.watch) return;
  const { id, title } = runOf(target);
  watch(id, title);
});
reopen();
