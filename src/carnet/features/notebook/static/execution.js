// What a job puts out is shown as it arrives, before any record holds it.
import { follow } from "./events.js";
import { refresh } from "./refresh.js";

follow("job_output", { data: () => refresh() });
