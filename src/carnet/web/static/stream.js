// The connection to /api/events. A browser keeps only six connections to a server, so all its tabs share this one.
const NAME = "events";
const FOLLOWED = "following ";
const RETRY_MS = 1000;

/** Keeps a topic on the connection, from its next opening, until `work` resolves or this tab closes. */
export const whileFollowing = (topic, work) => navigator.locks.request(FOLLOWED + topic, { mode: "shared" }, work);

async function topicsOfAllTabs() {
  const { held } = await navigator.locks.query();
  return [...new Set(held.map(({ name }) => name.split(FOLLOWED)[1]).filter(Boolean))];
}

/**
 * Calls `handle` with each event's type and data, and returns a function that stops that. A lost connection is tried
 * again. The tab that came last holds the connection, so that it hears the stream from its "open", as do the others.
 */
export function listen(handle) {
  const channel = new BroadcastChannel(NAME);
  const leaving = new AbortController();
  let newest = Date.now();
  let events, retry, release;
  let hangUps = 0;

  function hear({ since, type, data }) {
    if (since < newest) return; // From a connection that another has replaced.
    newest = since;
    handle(type, data && JSON.parse(data));
  }

  async function connect() {
    const [before, since] = [hangUps, Date.now()];
    const topics = await topicsOfAllTabs();
    if (hangUps !== before) return;
    events = new EventSource(`/api/events?${new URLSearchParams(topics.map((topic) => ["follow", topic]))}`);
    // By itself, an EventSource gives up at a refusal, such as that of a restarted server before the new sign-in.
    events.addEventListener("error", () => {
      events.close();
      retry = setTimeout(connect, RETRY_MS);
    });
    for (const type of ["open", "error", "pulse", ...topics]) {
      events.addEventListener(type, ({ data }) => {
        channel.postMessage({ since, type, data });
        hear({ since, type, data });
      });
    }
  }

  function hold() {
    if (leaving.signal.aborted) return;
    connect();
    return new Promise((resolve) => (release = resolve));
  }

  function hangUp() {
    hangUps++;
    events?.close();
    clearTimeout(retry);
    release?.();
  }

  /** The request fails when another tab takes over, and this one then waits for its turn. */
  function ask(options) {
    navigator.locks.request(NAME, options, hold).catch((error) => {
      hangUp();
      if (error.name !== "AbortError") throw error;
      if (!leaving.signal.aborted) ask({ signal: leaving.signal });
    });
  }

  channel.onmessage = ({ data }) => hear(data);
  ask({ steal: true });
  return () => {
    leaving.abort();
    hangUp();
    channel.close();
  };
}
