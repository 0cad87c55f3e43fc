// Labelling from the keyboard: a digit gives a category, s skips and b goes back.
import { attempt } from "./actions.js";
import { api } from "./api.js";
import { made } from "./elements.js";

const page = document.querySelector("#labelling");
const address = `/api/labelling/${page.dataset.id}`;
const part = (selector) => page.querySelector(selector);
const exact = (tag, text) => made(tag, { className: "exact" }, text);
let labelling;

function show(fresh) {
  labelling = fresh;
  const { next, labelled, total, place } = labelling;
  Object.assign(part("progress"), { max: total, value: labelled });
  part("#so-far").textContent = `${next ? `Answer ${place + 1}. ` : ""}${labelled} of ${total} done.`;
  part("#shown").hidden = !next;
  part("#finished").hidden = Boolean(next);
  part("#back").disabled = !place;
  part("#skip").disabled = !next;
  for (const button of page.querySelectorAll("[data-label]")) {
    button.disabled = !next;
    button.ariaPressed = button.dataset.label === next?.label;
  }
  if (!next) return;
  const facts = [...Object.entries(next.case), ...next.turns.map((turn) => [turn.role, turn.content])];
  part("dl").replaceChildren(...facts.flatMap(([name, text]) => [exact("dt", name), exact("dd", text)]));
  part("#answer").textContent = next.answer;
  part("#rubric").hidden = !next.rubric;
  part("#rubric p").textContent = next.rubric;
}

// A key that is pressed while a label is on its way is dropped, so that no answer is labelled unseen.
const load = (...call) => attempt(page, async () => show(await api(...call)));

part("#choices").addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button || !labelling) return;
  if (button.id === "back") load("GET", `${address}?place=${labelling.place - 1}`);
  else load("POST", address, { run: labelling.next.run, label: button.dataset.label ?? null });
});

document.addEventListener("keydown", ({ key, target, repeat, ctrlKey, metaKey, altKey }) => {
  if (repeat || ctrlKey || metaKey || altKey || target.closest("input, textarea, dialog")) return;
  part(`[data-press="${CSS.escape(key)}"]`)?.click();
});

load("GET", address);
