// Attaching files to the page's study.
import { showFailure } from "./api.js";
import { edit } from "./forms.js";
import { refresh } from "./refresh.js";
import { onChosen, onDroppedOrPasted, uploadAll } from "./upload.js";

const button = document.querySelector("#attach");
const note = document.querySelector("#note-form");

function awaitsLink() {
  const { title, body, on, supersedes } = note.elements;
  return button.checkVisibility() && (title.value || body.value) && !on.value && !supersedes.value;
}

async function attach(files) {
  // While the note form shows that it is about a record, so is the file.
  const on = button.checkVisibility() && note.elements.on.value;
  const path = `/api/studies/${document.body.dataset.study}/attachments`;
  const { answers, failure } = await uploadAll(path, files, { limit: button.dataset.limit, ...(on && { on }) });
  if (answers.length && awaitsLink()) edit(note, { on: answers[0].id });
  showFailure(failure);
  await refresh();
}

onChosen(button, attach);
onDroppedOrPasted(attach);
