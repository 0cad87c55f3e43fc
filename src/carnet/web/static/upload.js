// Sending files, with progress, and the three ways in which a person hands them over.
import { headers, retryKey } from "./api.js";
import { made } from "./elements.js";

/** Resolves to the answer's JSON. It is an XMLHttpRequest because fetch reports no progress of what it sends. */
export function upload(path, file, { limit = Infinity, ...query } = {}) {
  if (file.size > limit) {
    return Promise.reject(new Error(`${file.name} is larger than ${limit / 2 ** 30} GiB. Leave it in the project and cite it.`));
  }
  const retry = retryKey(`POST ${path} ${file.name} ${file.lastModified}`);
  const request = new XMLHttpRequest();
  const line = progressLine(file.name, () => request.abort());
  request.upload.onprogress = ({ loaded, total }) => (line.querySelector("progress").value = loaded / (total || 1));
  request.upload.onload = () => (line.querySelector("button").disabled = true); // From here on it may be kept.
  return new Promise((resolve, reject) => {
    const fail = (message, cause) => reject(new Error(message, { cause }));
    request.onload = () =>
      request.status < 300
        ? resolve(request.response)
        : fail(request.response?.error ?? `The server answered ${request.status}.`, request.response?.code);
    request.onerror = () => fail(`${file.name} could not be sent: it cannot be read, or Carnet's server does not answer.`);
    request.onabort = () => fail(`The upload of ${file.name} was cancelled.`);
    request.open("POST", `${path}?${new URLSearchParams({ name: file.name, ...query })}`);
    request.responseType = "json";
    for (const header of Object.entries({ ...headers(), ...retry.header })) request.setRequestHeader(...header);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.send(file);
  })
    .then((answer) => (retry.settle(), answer))
    .finally(() => line.remove());
}

/** One after another. A file that is refused does not hold up the rest, and every refusal is told. */
export async function uploadAll(path, files, query) {
  const [answers, refusals] = [[], []];
  for (const file of files) {
    await upload(path, file, query).then((answer) => answers.push(answer), (error) => refusals.push(error.message));
  }
  return { answers, failure: refusals.length ? new Error(refusals.join(" ")) : null };
}

function progressLine(name, cancel) {
  const tray = document.querySelector("#uploads") ?? document.querySelector("main").appendChild(made("div", { id: "uploads" }));
  const line = tray.appendChild(made("p", { className: "card" }));
  line.append(
    made("span", { textContent: name }),
    made("progress", { value: 0, ariaLabel: `Sending ${name}` }),
    made("button", { className: "link", textContent: "Cancel", onclick: cancel }),
  );
  return line;
}

export function onChosen(button, take, options = { multiple: true }) {
  const input = made("input", { type: "file", ...options });
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    take([...input.files]);
    input.value = "";
  });
}

export function onDroppedOrPasted(take) {
  const holdsFiles = (event) => event.dataTransfer.types.includes("Files");
  const highlight = (on) => document.body.classList.toggle("dropping", on);
  document.addEventListener("dragover", (event) => holdsFiles(event) && (event.preventDefault(), highlight(true)));
  document.addEventListener("dragleave", ({ relatedTarget }) => relatedTarget || highlight(false));
  // A picture that is dragged within the page also counts as a file.
  let isOurs = false;
  for (const type of ["dragstart", "dragend"]) document.addEventListener(type, () => (isOurs = type === "dragstart"));
  document.addEventListener("drop", (event) => {
    if (!holdsFiles(event)) return;
    event.preventDefault();
    highlight(false);
    if (!isOurs) take([...event.dataTransfer.files]);
  });
  document.addEventListener("paste", (event) => {
    const { files, types } = event.clipboardData;
    // Cells copied from a spreadsheet come as text and as a picture, and in a field the text is meant.
    if (!files.length || (types.includes("text/plain") && event.target.closest?.("input, textarea"))) return;
    event.preventDefault();
    take([...files]);
  });
}

addEventListener("beforeunload", (event) => document.querySelector("#uploads > *") && event.preventDefault());
