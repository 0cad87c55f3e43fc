// The composer's Voice tab: record or import, transcribe, review, save.
import { api, showFailure } from "./api.js";
import { values } from "./forms.js";
import { followJob } from "./progress.js";
import { record, recover } from "./recorder.js";
import { refresh } from "./refresh.js";
import { onChosen, upload } from "./upload.js";

const panel = document.querySelector("#voice-panel");
const part = (selector) => panel.querySelector(selector);
const form = part("#voice-form");
const { recording: chosen, transcript } = form.elements;
const link = part("#voice-on");
const inStudy = `/api/studies/${document.body.dataset.study}`;

let speech = null;
let take = null;
let job = null;
let isBusy = false;
let isShown = false;
let unsentEdit = null;
let edits = Promise.resolve();
let opening;

const fail = (error) => showFailure(error, panel);
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

/** One thing at a time, with its failure shown in the panel. */
async function act(work) {
  if (isBusy) return;
  isBusy = true;
  fail(null);
  render();
  await work().catch(fail);
  isBusy = false;
  render();
}

function render() {
  const isReady = speech?.state === "ready";
  const start = part("#record-audio");
  start.textContent = take ? "Stop" : "Record";
  start.disabled = isBusy && !take;
  for (const button of panel.querySelectorAll("form button, #import-audio, #speech-download button")) button.disabled = isBusy;
  chosen.disabled = transcript.readOnly = isBusy;
  form.hidden = !chosen.length;
  part("#recording-now").hidden = !take;
  part("#transcribing").hidden = !isReady;
  part("#speech-download").hidden = speech?.state !== "needs-download";
  part("#save-voice").textContent = transcript.value.trim() ? "Save audio and transcript" : "Save audio alone";
  const said = isReady ? "Transcribed on this machine; the audio goes nowhere else." : `${speech?.detail} You can still save audio.`;
  if (speech && part("#speech").textContent !== said) part("#speech").textContent = said;
}

/** List the unsaved recordings and show one: that id if it is still there, or else the newest. */
async function load(id = chosen.value) {
  await sendEdit();
  const recordings = await api("GET", "/api/recordings");
  const shown = recordings.find((recording) => recording.id === id) ?? recordings[0];
  const label = ({ file, seconds }) => (seconds ? `${file.name} · ${clock(seconds)}` : file.name);
  chosen.replaceChildren(...recordings.map((one) => new Option(label(one), one.id, false, one === shown)));
  if (!unsentEdit) transcript.value = shown?.transcript ?? "";
  const source = shown && `/api/recordings/${shown.id}/audio`;
  if (shown && part("audio").getAttribute("src") !== source) part("audio").src = source;
  if (!shown) part("audio").pause();
  render();
}

/** Edits are sent in order, and one that fails is sent again with the next. */
function sendEdit() {
  edits = edits.catch(() => {}).then(async () => {
    const edit = unsentEdit;
    if (!edit) return;
    await api("PATCH", `/api/recordings/${edit.id}`, { transcript: edit.text }, { keepalive: edit.text.length < 15_000 });
    if (unsentEdit === edit) unsentEdit = null;
  });
  return edits;
}

async function follow(path, body) {
  job = await api("POST", `${inStudy}/${path}`, body);
  try {
    if (!isShown) leave();
    render();
    job = await followJob(job, part("#voice-job"));
    if (!["completed", "cancelled"].includes(job.state)) throw new Error(job.error ?? `The ${job.kind} was ${job.state}.`);
    return job.state;
  } finally {
    // Going to another page can break off a request before "pagehide" comes.
    if (job.state === "running" && job.kind === "transcription") cancelJob();
    job = null;
  }
}

async function transcribe() {
  await sendEdit();
  const state = await follow("transcriptions", { recording: chosen.value, language: part("#speech-language").value });
  await load();
  if (state === "completed" && !transcript.value) throw new Error("No speech was heard. You can still save the audio.");
}

async function review(recording) {
  await opening; // Its older list must not come last, and it tells whether speech is ready.
  await load(recording?.id);
  if (recording && isShown && speech?.state === "ready") await transcribe();
}

async function recordTake() {
  take = await record((level, seconds) => {
    part("meter").value = level;
    part("[role=timer]").textContent = clock(seconds);
  });
  if (!isShown) leave();
  render();
  await review(await take.kept.finally(() => (take = null)));
}

const cancelJob = () => api("POST", `/api/jobs/${job.id}/cancel`, undefined, { keepalive: true }).catch(() => {}); // It may just have ended.

function leave() {
  isShown = false;
  take?.stop();
  part("audio").pause();
  if (job?.kind === "transcription") cancelJob();
}

async function open() {
  speech = await api("GET", "/api/speech");
  part("#speech-language").placeholder = speech.language || "auto";
  await load();
}

async function enter() {
  if (isShown) return;
  isShown = true;
  await (opening = open().catch(fail));
  if (await recover()) await load();
}

part("#record-audio").addEventListener("click", () => (take ? take.stop() : act(recordTake)));
chosen.addEventListener("change", () => act(() => load()));

const importer = part("#import-audio");
const importAudio = ([file]) => act(async () => review(await upload("/api/recordings", file, { limit: importer.dataset.limit })));
onChosen(importer, importAudio, { accept: "audio/*,.webm,.m4a" });

part("#speech-download button").addEventListener("click", () =>
  act(async () => {
    await follow("speech-model");
    speech = await api("GET", "/api/speech");
  }),
);
part("#transcribe").addEventListener("click", () => {
  if (!transcript.value.trim() || confirm("Replace this transcript with a new one?")) act(transcribe);
});
part("#discard-recording").addEventListener("click", () => {
  if (!confirm("Delete this recording and its transcript?")) return;
  unsentEdit = null;
  act(() => api("DELETE", `/api/recordings/${chosen.value}`).then(() => load()));
});
transcript.addEventListener("input", () => {
  unsentEdit = { id: chosen.value, text: transcript.value };
  sendEdit().catch(fail);
  render();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  act(async () => {
    await sendEdit();
    await api("POST", `${inStudy}/voice-notes`, { ...values(form), ...(link.checked && { on: link.value }) });
    form.reset();
    refresh();
    await load();
  });
});
// The record that was selected last is offered, until the offer is taken.
document.addEventListener("focusin", ({ target }) => {
  const selected = target.closest("[data-record]");
  if (!selected || link.checked) return;
  Object.assign(link, { value: selected.dataset.record, disabled: false });
  link.nextElementSibling.textContent = `Link to “${selected.querySelector("h3")?.textContent.trim() ?? link.value}”`;
});

const followTab = () => (panel.hidden ? leave() : enter().catch(fail));
document.addEventListener("tab", followTab);
addEventListener("pageshow", followTab);
addEventListener("pagehide", leave);
followTab();
