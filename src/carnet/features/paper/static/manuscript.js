// A sync leads to a review only if there is something to write.
import { attempt, goTo } from "./actions.js";
import { api } from "./api.js";

async function sync(manuscript) {
  const { id, file, notices } = await api("POST", "/api/manuscripts/sync", { manuscript });
  if (id) return goTo(`/reviews/${id}`);
  document.querySelector("#synced").textContent = [`${file} is up to date.`, ...notices].join(" ");
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-sync]");
  if (button) attempt(button, () => sync(button.dataset.sync));
});
