// Ticks become the lists that a package's forms send. A review with unsent ticks cannot be approved.
import { isEdited } from "./forms.js";

const ticks = (form) => [...form.querySelectorAll(".finding input")];
const named = (boxes) => boxes.map((box) => box.value);

function chooseFindings(form) {
  const chosen = named(ticks(form).filter((box) => box.checked));
  form.elements.findings.value = chosen.join(" ");
  form.querySelector(".primary").disabled = !chosen.length;
}

function reviseChoices(form) {
  const edited = ticks(form).filter(isEdited);
  form.elements.exclude.value = JSON.stringify(named(edited.filter((box) => !box.checked)));
  form.elements.include.value = JSON.stringify(named(edited.filter((box) => box.checked)));
  const approval = document.querySelector("#approval");
  if (!approval) return;
  approval.hidden = edited.length > 0 || isEdited(form.elements.arguments);
  form.querySelector("#again").hidden = !approval.hidden;
}

function update() {
  const { findings, choices } = document.forms;
  if (findings) chooseFindings(findings);
  if (choices) reviseChoices(choices);
}

document.addEventListener("change", ({ target }) => {
  // The versions of one file go or stay together.
  for (const box of target.matches(".finding input") ? ticks(target.form) : []) {
    if (box.value === target.value) box.checked = target.checked;
  }
  update();
});
// A browser restores ticks on the way back, and a refresh restores the rest.
addEventListener("pageshow", update);
document.addEventListener("submit", update, true);
