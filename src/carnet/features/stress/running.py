"""The job of a stress test: each specification is handed to one slot, once, and its ending is put on record."""

import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from queue import SimpleQueue

from carnet.base import disk, limits
from carnet.base.errors import Unavailable
from carnet.base.progress import Progress
from carnet.base.secrets import known_keys
from carnet.core.fan_out import FanOut, StopWorker
from carnet.core.jobs import POLL_SECONDS, Job, Result, State
from carnet.core.kinds import CARD
from carnet.core.privacy import Privacy
from carnet.features.steps.printed import has_data, printed
from carnet.features.stress.backend import Backend, Slot, backend_for
from carnet.features.stress.contract import judged, spec_json
from carnet.features.stress.design import Design, Specification
from carnet.features.stress.record import ATTEMPT, ATTEMPTS, StressTest, card_of
from carnet.features.stress.snapshot import copy_into
from carnet.features.stress.workbench import Ending, Workbench
from carnet.store.record import PART_OF, Link, Record

_PATIENCE_SECONDS = 3


def run_all(design: Design, specifications: Sequence[Specification], job: Job[StressTest]) -> Result:
    job.salvage = lambda state: _concluded(job, state)
    with disk.explained("run the stress test"), closing(Workbench()) as bench:
        copy_into(bench.inputs, job.study, job.intent.citations, job.tell)
        dispatch, backend = _Dispatch(job, design, specifications), backend_for(design, len(specifications))
        with closing(dispatch), backend.opened(job, bench):
            dispatch.run(backend)
    if not dispatch.completed:
        raise Unavailable("No specification gave a result.", "Each attempt has its reason and its log.")
    return _concluded(job, "completed")


def _concluded(job: Job[StressTest], state: State) -> Result:
    study, intent = job.study, job.intent
    study.notebook.store.index.refresh_only([study.id])
    card = card_of(study.notebook, intent, state).model_dump(exclude={"title", "summary"}, exclude_none=True)
    links = [Link(rel=PART_OF, to=job.id)]
    study.append(study.compose(CARD, title=intent.title, links=links, citations=intent.citations, data={"card": card}))
    return Result(state, {})


class _Dispatch:
    """A worker for each slot. Only the job's own thread writes."""

    def __init__(self, job: Job[StressTest], design: Design, specifications: Sequence[Specification]) -> None:
        self.completed = 0
        self._job, self._design, self._total = job, design, len(specifications)
        self._fan_out = FanOut(job, specifications)
        self._ended: SimpleQueue[tuple[Specification, Ending]] = SimpleQueue()
        self._recorded = 0
        self._keys = known_keys(job.study.notebook.project)
        self._is_private = bool(Privacy(job.study.notebook, "export").read_by(job.intent))
        holder = job.study.compose(ATTEMPTS, title="Attempts", links=[Link(rel=PART_OF, to=job.id)])
        [self._holder] = job.study.append(holder)

    def run(self, backend: Backend) -> None:
        last_busy = time.monotonic()
        try:
            while self._recorded < self._total:
                self._fan_out.add_workers(partial(self._serve, slot) for slot in backend.new_slots())
                if self._fan_out.wait(Progress("Running specifications", self._recorded, self._total)):
                    last_busy = time.monotonic()
                elif self._ended.empty():
                    if time.monotonic() - last_busy > limits.SILENCE_SECONDS:
                        raise Unavailable(f"The cluster had no worker for {limits.SILENCE_SECONDS // 60} minutes.")
                    self._job.tell(Progress("Waiting for a worker", self._recorded, self._total))
                    time.sleep(POLL_SECONDS)
                self._record()
        finally:
            self._fan_out.stop()

    def close(self) -> None:
        """Record the attempts that were cut short."""
        self._fan_out.close(_PATIENCE_SECONDS)
        self._record()

    def _serve(self, slot: Slot, specification: Specification) -> None:
        try:
            ending = slot(spec_json(self._design, specification))
        except Exception as error:  # Whatever a back end raises, the specification must be accounted for.
            ending = {"reason": f"It could not be run: {error}"}
        self._ended.put((specification, ending))
        if ending.get("state") == "lost":
            raise StopWorker

    def _record(self) -> None:
        if records := [self._attempt(*self._ended.get()) for _ in range(self._ended.qsize())]:
            self._recorded += len(self._job.study.append(*records))

    def _attempt(self, specification: Specification, ending: Ending) -> Record:
        state, data = judged(self._design, ending, self._keys, quotes_log=not self._is_private)
        log = printed(self._job.study, {"log": data.pop("log")}, after_data=has_data(self._job.intent.citations))
        data |= log["texts"]
        self.completed += state == "completed"
        data |= {"test": self._job.id, "parameters": specification.parameters, "seed": specification.seed}
        return self._job.study.compose(
            ATTEMPT,
            title=specification.key,
            outcome=state,
            links=[Link(rel=PART_OF, to=self._holder.id)],
            files=log["files"],
            data={name: value for name, value in data.items() if value is not None},
        )
