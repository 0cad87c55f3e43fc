// What a form's model calls would cost, shown as it is filled in.
import { api } from "./api.js";
import { values } from "./forms.js";

const TYPING_PAUSE_MS = 400;

/** `ask` gives the route and the request, or nothing. Nothing is shown for a model that is free, or a form that is not yet whole. */
export function showEstimate(line, ask) {
  const form = line.closest("form");
  let timer, asking;
  async function refresh() {
    asking?.abort();
    const { signal } = (asking = new AbortController());
    const estimate = await Promise.resolve()
      .then(() => ask(values(form)))
      .then((asked) => asked && api("POST", ...asked, { signal }))
      .catch(() => null);
    if (signal.aborted) return;
    line.hidden = !(estimate?.high_usd || estimate?.unpriced.length);
    line.textContent = estimate?.text ?? "";
  }
  for (const type of ["input", "change", "filled", "focusin"]) {
    form.addEventListener(type, () => {
      clearTimeout(timer);
      timer = setTimeout(refresh, TYPING_PAUSE_MS);
    });
  }
}

for (const line of document.querySelectorAll("[data-estimate]")) showEstimate(line, (fields) => [line.dataset.estimate, fields]);
