// Naming a number in a result with a click. The page is not marked up for it: the number is found under the pointer.
import { api, showFailure } from "./api.js";

const NUMBER = /[-+−]?\d(?:,\d{3}|\d)*(?:\.\d+)?(?:e[-+]?\d+)?%?/gi;
const RESULT = /^\/(?:results|comparisons|stress-tests)\/(\w+)$/;
const dialog = document.querySelector("#name-value");
const form = dialog.querySelector("form");
const places = form.querySelector("#value-places");

function sourceOf(cell) {
  const record = cell.closest("[data-record]");
  if (record) return record.querySelector("[data-value-source]")?.dataset.valueSource;
  if (location.pathname.startsWith("/evidence/")) return new URLSearchParams(location.search).get("file");
  return location.pathname.match(RESULT)?.[1];
}

function numberAt({ target, clientX: x, clientY: y }) {
  const cell = target.closest?.("main td, main .blocks dd");
  if (!cell || target.closest("a, button") || !sourceOf(cell)) return null;
  const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  for (let text; (text = texts.nextNode()); ) {
    for (const found of text.data.slice(0, 500).matchAll(NUMBER)) {
      range.setStart(text, found.index);
      range.setEnd(text, found.index + found[0].length);
      const { left, right, top, bottom } = range.getBoundingClientRect();
      if (left <= x && x <= right && top <= y && y <= bottom) return { cell, printed: found[0], range };
    }
  }
  return null;
}

function wordsNear(cell) {
  if (cell.matches("dd")) return cell.previousElementSibling.textContent;
  const heading = cell.closest("table").rows[0].cells[cell.cellIndex];
  const labels = [...cell.parentElement.cells].filter((one, place) => !place || !/^[-+−\d\s]/.test(one.textContent));
  return [heading, ...labels].map((one) => one?.textContent.trim()).join(" ").slice(0, 1000);
}

function open(source, found = []) {
  form.reset();
  showFailure(null, form);
  form.elements.source.value = source;
  const study = form.querySelector("#value-study");
  if ([...study.options].some(({ value }) => value === document.body.dataset.study)) study.value = document.body.dataset.study;
  places.replaceChildren(...found.map(({ pick, format, value }) => Object.assign(new Option(`${pick} = ${value}`, pick), { format })));
  places.parentElement.hidden = found.length < 2;
  if (found.length) choose();
  dialog.showModal();
}

function choose() {
  form.elements.pick.value = places.value;
  form.elements.format.value = places.selectedOptions[0].format;
}

places.addEventListener("change", choose);

document.addEventListener("pointermove", (event) => {
  const found = numberAt(event);
  document.documentElement.classList.toggle("over-number", Boolean(found));
  if (found) CSS.highlights.set("nameable", new Highlight(found.range));
  else CSS.highlights.delete("nameable");
});

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-value-source]");
  if (button) return open(button.dataset.valueSource);
  const clicked = getSelection().isCollapsed && numberAt(event);
  if (!clicked) return;
  const { cell, printed } = clicked;
  const source = sourceOf(cell);
  try {
    const found = await api("GET", `/api/value-places?${new URLSearchParams({ source, printed, near: wordsNear(cell) })}`);
    open(source, found);
    if (!found.length) throw new Error(`The source holds no ${printed}: it is worked out for the page, or has changed since.`);
  } catch (error) {
    showFailure(error, dialog.open ? form : undefined);
  }
});
