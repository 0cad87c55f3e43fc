"""Runs in batches under one comparison, so that no view has to read them all.

    comparison ← launch ← batch ← run ← outcome
                        ← tally

Each arrow is an `of` link. A launch (stored as the kind `sitting`) is one start or resume, and a batch holds a few
hundred runs. Once those have ended, a tally lists them with their states and warnings.
It only adds speed: a batch without one is read run by run.
"""

import sys
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import AfterValidator, TypeAdapter

from carnet.core.items import read_items
from carnet.core.notebook import Notebook, Study
from carnet.features.runs.run import Run, warnings_in
from carnet.features.runs.turns import Turn, said
from carnet.store.record import OUTCOME, PART_OF, Link, Record

T = TypeVar("T")

LAUNCH, BATCH, TALLY = "sitting", "batch", "tally"
RUNS_IN_A_BATCH = 250
LOST = "lost"
"""In place of the state of a run that ended because its endpoint went away. It is sent again on resuming."""
ENDED = ("completed", "truncated", "incomplete", "failed")


class Attempt(NamedTuple):
    run: str
    state: Annotated[str, AfterValidator(sys.intern)]  # A matrix holds up to 100,000.
    case: int = 0
    repeat: int = 0
    question: int = 0
    warnings: tuple[str, ...] | None = None
    """None in a tally of format 1: `warnings_of` then reads the run's outcome."""


_ATTEMPTS = TypeAdapter(list[Attempt])


def part_of(record_id: str) -> list[Link]:
    return [Link(rel=PART_OF, to=record_id)]


@dataclass
class Batch:
    id: str
    begun: int = 0
    ended: list[Attempt] = field(default_factory=list)


class BatchWriter:
    """Folds the runs of one launch. Safe to share between threads."""

    def __init__(self, study: Study, launch: str) -> None:
        self._study = study
        self._launch = launch
        self._lock = threading.Lock()
        self._batch: Batch | None = None
        self._begun = 0

    def begin(self) -> Batch:
        """The batch that the next run is a part of."""
        with self._lock:
            if self._batch is None or self._batch.begun == RUNS_IN_A_BATCH:
                record = self._study.compose(
                    BATCH, title=f"Batch from run {self._begun + 1:,}", links=part_of(self._launch)
                )
                self._study.append(record)
                self._batch = Batch(record.id)
            self._begun += 1
            self._batch.begun += 1
            return self._batch

    def withdraw(self, batch: Batch) -> None:
        """The run that was begun will not be made."""
        with self._lock:
            batch.begun -= 1
            self._begun -= 1

    def end(self, batch: Batch, attempt: Attempt) -> None:
        with self._lock:
            batch.ended.append(attempt)
            if len(batch.ended) == RUNS_IN_A_BATCH:
                self._tally(batch)

    def close(self) -> None:
        with self._lock:
            batch, self._batch = self._batch, None
            if batch and len(batch.ended) == batch.begun < RUNS_IN_A_BATCH:
                self._tally(batch)

    def _tally(self, batch: Batch) -> None:
        data = {"batch": batch.id, "runs": batch.ended}
        self._study.append(self._study.compose(TALLY, links=part_of(self._launch), data=data))


def part_ids(notebook: Notebook, owners: Collection[str], kind: str) -> list[str]:
    """Oldest first, and superseded ones too."""
    return [link.source for link in notebook.store.index.incoming(owners, PART_OF) if link.kind == kind]


def parts(notebook: Notebook, owners: Collection[str], kind: str) -> Iterator[Record]:
    return each_record(notebook, part_ids(notebook, owners, kind), at_once=2)  # Tallies and scores are large.


def each_record(notebook: Notebook, ids: Sequence[str], at_once: int = RUNS_IN_A_BATCH) -> Iterator[Record]:
    for some in in_pieces(ids, at_once):
        found = notebook.store.index.records(some)
        yield from (found[record_id] for record_id in some if record_id in found)


def in_pieces(values: Sequence[T], size: int = RUNS_IN_A_BATCH) -> Iterator[Sequence[T]]:
    return (values[start : start + size] for start in range(0, len(values), size))


def attempts(notebook: Notebook, owner: str) -> Iterator[Attempt]:
    """Every run that is folded under a record, launch by launch."""
    for launch in part_ids(notebook, [owner], LAUNCH):
        untallied = part_ids(notebook, [launch], BATCH)
        for tally in parts(notebook, [launch], TALLY):
            with suppress(KeyError, ValueError):  # It was redacted, or is not as this version writes them.
                listed = _ATTEMPTS.validate_python(tally.data["runs"])
                untallied.remove(tally.data["batch"])
                yield from listed
        for batch in untallied:
            for run in read_runs(notebook, part_ids(notebook, [batch], "run")).values():
                if run.trial:
                    case, repeat, question = (run.trial.get(name, 0) for name in ("case", "repeat", "question"))
                    yield Attempt(run.id, run.state, case, repeat, question, run.warnings)


def read_runs(notebook: Notebook, ids: Sequence[str]) -> dict[str, Run]:
    items = read_items(notebook, list(each_record(notebook, ids)))
    return {item.id: item for item in items if isinstance(item, Run)}


def replies(notebook: Notebook, run_ids: Sequence[str]) -> dict[str, tuple[Turn, Mapping[str, Any]]]:
    """With the outcome's data, of runs that completed and were not redacted. It reads far less than `read_runs`."""
    return {
        one.parent: (reply_in(one.body, one.data), one.data)
        for one in outcomes_of(notebook, run_ids)
        if one.parent and one.outcome == "completed" and not one.redacted
    }


def reply_in(answer: str, outcome: Mapping[str, Any]) -> Turn:
    """What is scored: the model's own words, and all its calls."""
    calls = [call for turn in said("", answer, outcome) for call in turn.tool_calls]
    return Turn.model_construct(role="assistant", content=answer, tool_calls=calls)


def warnings_of(notebook: Notebook, some: Sequence[Attempt]) -> Iterator[str]:
    """A code for each run that has it."""
    yield from (code for attempt in some for code in attempt.warnings or ())
    for run_ids in in_pieces([attempt.run for attempt in some if attempt.warnings is None]):
        yield from (code for outcome in outcomes_of(notebook, run_ids) for code in warnings_in(outcome.data))


def outcomes_of(notebook: Notebook, run_ids: Sequence[str]) -> Iterator[Record]:
    return each_record(notebook, part_ids(notebook, run_ids, OUTCOME))
