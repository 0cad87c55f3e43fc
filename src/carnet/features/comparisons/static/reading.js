// Reading from the keyboard. The frame gives the selected transcript its own keys, such as the digits of its tags.
import { keys } from "./frame.js";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const selected = () => document.activeElement.closest(".read");
const click = (selector) => document.querySelector(selector)?.click();
let thinkingIsOpen = false;
let mark = null;

function select(transcript) {
  transcript?.focus({ preventScroll: true });
  transcript?.scrollIntoView({ block: "start" });
}

/** Past either end of the page, it turns the page. */
function move(step) {
  const transcripts = all(".read");
  if (!selected()) return select(transcripts.find((one) => one.getBoundingClientRect().bottom > 60));
  const next = transcripts[transcripts.indexOf(selected()) + step];
  if (next) select(next);
  else click(step > 0 ? "#later" : "#earlier");
}

function nextMark() {
  const from = selected()?.contains(mark) ? mark : selected();
  mark = all(".read mark").find((one) => !from || from.compareDocumentPosition(one) & Node.DOCUMENT_POSITION_FOLLOWING);
  if (!mark) return click("#later");
  mark.closest("details")?.setAttribute("open", "");
  mark.closest(".read").focus({ preventScroll: true });
  mark.scrollIntoView({ block: "center" });
}

function toggleThinking() {
  thinkingIsOpen = !thinkingIsOpen;
  for (const fold of all(".said-thinking details")) fold.open = thinkingIsOpen;
  select(selected());
}

Object.assign(keys, {
  j: () => move(1),
  k: () => move(-1),
  m: nextMark,
  h: toggleThinking,
  f: () => document.querySelector("[name=words]").select(),
  a: () => click("[data-open=ask]"),
  u: () => click("#result"),
});

// Enter in a filter goes on to the transcripts.
document.querySelector("#filters").addEventListener("keydown", ({ key, target }) => key === "Enter" && target.blur());
addEventListener("DOMContentLoaded", () => location.hash && select(all(".read").at(location.hash === "#last" ? -1 : 0)));
