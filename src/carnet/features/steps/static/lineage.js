// The lineage pages.
import { attempt } from "./actions.js";

// On a narrow screen the graph scrolls sideways, and starts with the file in question in view.
const graph = document.querySelector(".graph");
if (graph) {
  const [frame, chosen] = [graph, graph.querySelector(".chosen")].map((element) => element.getBoundingClientRect());
  graph.scrollLeft = chosen.x + chosen.width / 2 - frame.x - frame.width / 2;
}

// A chosen file is hashed here in the browser, so only its name and digest reach the server.
document.addEventListener("change", ({ target }) => {
  if (!("trace" in target.dataset) || !target.files.length) return;
  attempt(target, async () => {
    const [file] = target.files;
    const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
    const sha256 = Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
    location.assign(`/why?${new URLSearchParams({ sha256, path: file.name })}`);
  });
});
