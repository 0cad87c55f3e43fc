// What others wrote stays marked for the whole of a visit. Leaving a view that showed all of it counts as having looked.
import { attempt } from "./actions.js";
import { api } from "./api.js";
import { refresh } from "./refresh.js";

function markSeen({ dataset }) {
  const path = `/api/studies/${document.body.dataset.study}/seen`;
  return api("PUT", path, { up_to: JSON.parse(dataset.seen) }, { keepalive: true });
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.seen) attempt(target, () => markSeen(target).then(() => refresh()));
});

let wasInView = !document.hidden;
document.addEventListener("visibilitychange", () => (wasInView ||= !document.hidden));
addEventListener("pagehide", () => {
  const button = document.querySelector("[data-seen][data-on-leaving]");
  if (button && wasInView) markSeen(button).catch(() => {}); // It then stays new.
});
