// The page's one source of news: it refreshes the page when the notebook changes, and says when it no longer can.
// Once a lost connection is back, `document` gets a "reconnected" event.
import { catchUpWith, refresh, setStale } from "./refresh.js";
import { listen, whileFollowing } from "./stream.js";

const SILENCE_MS = 6000; // The server sends the notebook's version at least every two seconds.
const FRESHNESS_MS = 3900;
const followers = new Set();
const stream = new EventTarget();
let stop;
let timer;
let isLost = false;

/**
 * Calls `handlers.data` with each event of a topic, such as "run_text:ID", and returns a function that stops that.
 * After each `handlers.open`, the topic begins again. A hidden tab hears nothing, and has an `open` on its return.
 */
export function follow(topic, handlers) {
  const follower = { topic, ...handlers };
  const { promise: stopped, resolve } = Promise.withResolvers();
  let isStopped = false;
  whileFollowing(topic, () => {
    if (!isStopped) followers.add(follower);
    connect();
    return stopped;
  }).then(connect);
  return () => {
    isStopped = true;
    followers.delete(follower);
    resolve();
  };
}

/** Resolves at the notebook's next change, or at the heartbeat, or when the connection fails. */
export const nextHeartbeat = () => new Promise((resolve) => stream.addEventListener("heartbeat", resolve, { once: true }));

/**
 * For what changes outside the notebook, such as a model server: does `work` now, and again at a heartbeat once the
 * pause is over. The pause may be a function of how long the work took.
 */
export async function recheck(pause, work) {
  while (true) {
    const began = performance.now();
    if (!document.hidden) await work();
    const dueAt = began + (typeof pause === "function" ? pause(performance.now() - began) : pause);
    do await nextHeartbeat();
    while (performance.now() < dueAt);
  }
}

const sayReconnected = () => document.dispatchEvent(new Event("reconnected"));

function hear(type, data) {
  for (const follower of followers) {
    if (type === follower.topic) follower.data(data);
    else if (type === "open" || type === "error") follower[type]?.();
  }
  if (type === "error") lost();
  if (type === "pulse") changed(data);
  if (type === "error" || type === "pulse") stream.dispatchEvent(new Event("heartbeat"));
}

function lost() {
  isLost = true;
  setStale("connection", "The connection to Carnet is lost. If it was restarted, open the new address that it printed.");
}

function awaitHeartbeat() {
  clearTimeout(timer);
  timer = setTimeout(() => {
    hear("error");
    connect();
  }, SILENCE_MS);
}

async function changed(version) {
  awaitHeartbeat();
  if (isLost) sayReconnected();
  isLost = false;
  await catchUpWith(version);
  if (!isLost) setStale("connection", null);
}

function hangUp() {
  stop?.();
  clearTimeout(timer);
}

/** A hidden tab may be frozen, so it must not hold the connection for the others. */
function connect() {
  hangUp();
  if (document.hidden) return;
  awaitHeartbeat();
  stop = listen(hear);
}

/** Cited files (`data-freshness`), and servers and clocks (`data-volatile`), change with no record being written. */
const isVolatile = () => document.querySelector("[data-volatile]");
const refreshUnrecorded = () => (isVolatile() || document.querySelector("[data-freshness]")) && refresh();
const pause = () => (isVolatile() ? 1500 : FRESHNESS_MS);

connect();
setTimeout(recheck, pause(), pause, refreshUnrecorded);
addEventListener("focus", refreshUnrecorded);
// After a restart, the new cookie brings the stream back a moment before another tab stores the new token.
addEventListener("storage", ({ key }) => key === "token" && sayReconnected());
addEventListener("pagehide", hangUp);
document.addEventListener("visibilitychange", connect);
