// A job that a script started, in the element that `progress()` of job_parts.html draws.
import { api } from "./api.js";
import { nextHeartbeat } from "./events.js";

export function showJob(job, box) {
  const [label, bar, cancel] = box.children;
  const [doing, done, total] = job.progress ?? [job.title];
  label.textContent = doing;
  if (total) bar.value = done / total;
  else bar.removeAttribute("value");
  cancel.dataset.call = `POST /api/jobs/${job.id}/cancel`;
  box.hidden = false;
}

/** Resolves to the job as it ended. */
export async function followJob(job, box) {
  try {
    let changed; // Asked for before each reading, so that a change made during it is not missed.
    while (job.state === "running") {
      showJob(job, box);
      await changed;
      changed = nextHeartbeat();
      job = await api("GET", `/api/records/${job.id}`);
    }
    return job;
  } finally {
    box.hidden = true;
  }
}
