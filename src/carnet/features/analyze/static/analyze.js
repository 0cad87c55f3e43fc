// The Analyze page, and an unsaved result.
const saving = document.querySelector("#save-to-study form");
const asking = document.querySelector("#asking");

let hasEnded = false;

function askAgainIfFailed() {
  if (hasEnded || document.querySelector("#outcome [id^=job-]")) return;
  hasEnded = true;
  if (document.querySelector("#no-result")) asking.open = true;
}

/** A field that came filled in is emptied while it does not apply. What was typed into it is left alone. */
function giveWay({ currentTarget: { elements, dataset }, target }) {
  const holds = ([name, value]) => (value ? elements[name].value === value : elements[name].value.trim());
  for (const [name, rivals] of Object.entries(JSON.parse(dataset.givesWay))) {
    const field = elements[name];
    if (field === target) field.dataset.typed = "";
    if ("typed" in field.dataset) continue;
    field.value = rivals.some((rival) => holds(rival.split("="))) ? "" : field.defaultValue;
  }
}

asking?.querySelector("form").addEventListener("input", giveWay);
document.addEventListener("click", ({ target }) => {
  if (target.dataset.result) saving.elements.id.value = target.dataset.result;
});
asking?.addEventListener("change", ({ target }) => {
  const group = target.closest("fieldset");
  if (!group) return;
  group.querySelector("[name]").value = [...group.querySelectorAll(":checked")].map((box) => box.value).join(",");
});
document.addEventListener("refreshed", askAgainIfFailed);
askAgainIfFailed();
