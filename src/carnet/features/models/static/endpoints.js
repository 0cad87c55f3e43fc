// The list of model servers, which change with no record being written.
import { html } from "./api.js";
import { made } from "./elements.js";
import { recheck } from "./events.js";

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

recheck(1500, checkEndpoints);
