// The images that go with the composer's prompt. Those of an earlier run are a field of the form, and so of its working
// copy. One that was just chosen or pasted is held here until it is sent.
import { attempt } from "./actions.js";
import { made } from "./elements.js";
import { edit } from "./forms.js";
import { onChosen } from "./upload.js";

const form = document.querySelector("#prompt-form");
const list = form.querySelector("#prompt-images");
let added = [];

const kept = () => JSON.parse(form.elements.images.value || "[]");
export const images = () => [...kept(), ...added];

export function forget(sent = added) {
  added = added.filter((image) => !sent.includes(image));
  show();
}

function remove(image) {
  forget([image]);
  const others = kept().filter(({ sha256 }) => sha256 !== image.sha256);
  edit(form, { images: others.length ? JSON.stringify(others) : "" });
}

function thumbnail(image) {
  const src = image.source ?? `/api/records/${form.elements.revise.value}/files/${encodeURIComponent(image.name)}`;
  const button = { type: "button", className: "link", ariaLabel: `Remove ${image.name}`, onclick: () => remove(image) };
  return made("figure", {}, made("img", { src, alt: image.name }), made("button", button, "Remove"));
}

function show() {
  list.replaceChildren(...images().map(thumbnail));
  for (const field of form.querySelectorAll("[data-name=images]")) {
    const chips = JSON.parse(field.value || "[]").map(({ name }) => made("span", { className: "chip" }, `Image: ${name}`));
    field.parentElement.querySelector("[data-images]").replaceChildren(...chips);
  }
}

const dataUrl = (file) =>
  new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: () => reject(reader.error) });
    reader.readAsDataURL(file);
  });

const add = (files) =>
  attempt(form, async () => {
    for (const file of files) added.push({ name: file.name, source: await dataUrl(file) });
    show();
  });

onChosen(form.querySelector("#add-image"), add, { multiple: true, accept: "image/png,image/jpeg,image/gif,image/webp" });
for (const [type, carrier] of [["paste", "clipboardData"], ["drop", "dataTransfer"]]) {
  form.addEventListener(type, (event) => {
    const { files, types } = event[carrier];
    const pictures = [...files].filter((file) => file.type.startsWith("image/"));
    if (!pictures.length || (type === "paste" && types.includes("text/plain"))) return;
    event.preventDefault();
    event.stopPropagation(); // Elsewhere on the page, it would be attached to the study.
    document.body.classList.remove("dropping");
    add(pictures);
  });
}
form.addEventListener("filled", show);
addEventListener("beforeunload", (event) => added.length && event.preventDefault());
