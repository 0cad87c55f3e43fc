// Models and Execution. Servers and a run's text change with no record being written, so these pages ask on a timer.
import { html } from "./api.js";
import { made } from "./elements.js";
import { every } from "./polling.js";
import { refresh } from "./refresh.js";

const endpoints = document.querySelector("#endpoints");

async function checkEndpoints() {
  let found;
  try {
    found = (await html(endpoints.dataset.from)).body;
  } catch (error) {
    // A server is never shown as ready on the strength of an old check.
    found = made("div", {}, made("p", { className: "none" }, `The servers could not be checked. ${error.message}`));
  }
  if (endpoints.innerHTML !== found.innerHTML) endpoints.replaceChildren(...found.childNodes);
}

every(() => (document.querySelector("[id^='job-']") ? 500 : 2000), refresh);
if (endpoints) every(1500, checkEndpoints);
