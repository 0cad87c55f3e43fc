// The microphone. Each second of a take is kept in the browser until the server has it all, so a reload loses nothing.
import { upload } from "./upload.js";

const ENDINGS = { "audio/mp4": "m4a", "audio/ogg": "ogg" };
const study = document.body.dataset.study;

const answered = (request) =>
  new Promise((resolve, reject) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: () => reject(request.error) }));

let database;
async function pieces(use) {
  const create = ({ target }) => target.result.createObjectStore("pieces");
  database ??= answered(Object.assign(indexedDB.open("voice"), { onupgradeneeded: create }));
  return answered(use((await database).transaction("pieces", "readwrite").objectStore("pieces")));
}

// A piece's key is [study, when its take began, its number].
const within = (...start) => IDBKeyRange.bound(start, [...start, []]);

async function send(take, blobs) {
  const ending = ENDINGS[blobs[0].type.split(";")[0]] ?? "webm";
  const name = `recording ${new Date(take).toLocaleString("sv").replaceAll(":", ".")}.${ending}`;
  const forget = () => pieces((store) => store.delete(within(study, take)));
  const recording = await upload("/api/recordings", new File(blobs, name)).catch(async (error) => {
    if (error.cause === "bad_input") await forget(); // Too short to hold a sound, and no retry will fix that.
    throw error;
  });
  await forget();
  return recording;
}

/** Send the takes that a reload or a lost server left behind. The lock waits out a tab that is still recording. */
export async function recover() {
  const keys = await pieces((store) => store.getAllKeys(within(study)));
  for (const take of new Set(keys.map(([, take]) => take))) {
    await navigator.locks.request(`take ${take}`, async () => {
      const blobs = await pieces((store) => store.getAll(within(study, take)));
      if (blobs.length) await send(take, blobs);
    });
  }
  return keys.length > 0;
}

/** Start a take. `kept` resolves to the server's recording once it has stopped. */
export async function record(onLevel) {
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(({ message }) => {
    throw new Error(`The microphone cannot be used: ${message}. Allow it for this page, or import audio.`);
  });
  const [take, recorder, blobs] = [Date.now(), new MediaRecorder(stream), []];
  const stopMetering = meter(stream, (level) => onLevel(level, (Date.now() - take) / 1000));
  recorder.ondataavailable = ({ data }) => {
    if (!data.size) return;
    const number = blobs.push(data);
    pieces((store) => store.put(data, [study, take, number]));
  };
  const stopped = new Promise((resolve) => (recorder.onstop = resolve));
  const kept = navigator.locks.request(`take ${take}`, async () => {
    await stopped;
    stopMetering();
    for (const track of stream.getTracks()) track.stop();
    return blobs.length ? send(take, blobs) : null;
  });
  recorder.start(1000);
  return { stop: () => recorder.stop(), kept };
}

function meter(stream, onLevel) {
  const audio = new AudioContext();
  const analyser = audio.createMediaStreamSource(stream).connect(audio.createAnalyser());
  const samples = new Float32Array(analyser.fftSize);
  const timer = setInterval(() => {
    analyser.getFloatTimeDomainData(samples);
    onLevel(Math.sqrt(Math.max(0, ...samples)));
  }, 100);
  return () => (clearInterval(timer), audio.close());
}
