"""An entry's report on whether its work was carried out. It is the author's claim, and it approves nothing."""

from typing import Literal

from pydantic import Field

from carnet.base.model import Model
from carnet.core.items import Surroundings, read_items
from carnet.store.record import Record

EXECUTED = "executed"
Execution = Literal["planned", "attempted", "completed", "unverified"]


class ExecutionReport(Model):
    status: Execution
    backing: Literal["observed", "quoted", "none"] = Field(
        description="`observed` is a step or a run that Carnet recorded; `quoted` is only the author's own text."
    )
    evidence: str
    record: str | None = Field(None, description="The step or run.")
    state: str | None = Field(None, description="That record's own state.")

    def __str__(self) -> str:
        backing = {"observed": f"observed as {self.state}", "quoted": "on the author's word", "none": "unbacked"}
        return f"{self.status}, {backing[self.backing]}" + (f": {self.evidence}" if self.evidence else "")


def report_of(record: Record, around: Surroundings) -> ExecutionReport | None:
    if (claimed := record.data.get("execution")) is None:
        return None
    evidence = record.texts.get("execution_evidence", "").strip()
    job_id = record.linked(EXECUTED)
    job = around.records.get(job_id or "")
    if job:
        around.notebook.store.index.refresh_only([job.study])
    state = getattr(read_items(around.notebook, [job], linked=False)[0], "state", None) if job else None
    backing = "observed" if state and state != "draft" else "quoted" if evidence else "none"
    if claimed == "completed" and (job_id or not evidence) and state != "completed":
        # What Carnet saw of the work overrules what is said of it.
        claimed = "unverified" if state in (None, "draft", "running", "no-outcome-yet") else "attempted"
    return ExecutionReport.model_validate(
        {"status": claimed, "backing": backing, "evidence": evidence, "record": job_id, "state": state}
    )
