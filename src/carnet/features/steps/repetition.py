"""The work of a rerun: run the command in a scratch copy, and compare what comes out."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from carnet.base import disk
from carnet.base.errors import CarnetError
from carnet.base.progress import Progress
from carnet.base.secrets import known_keys, unmistakable
from carnet.core.files.citations import Citer
from carnet.core.files.freshness import Checker
from carnet.core.files.paths import Places
from carnet.core.jobs import Job, Result
from carnet.core.notebook import Notebook, Study
from carnet.features.steps.ancestry import Work
from carnet.features.steps.environment import changes, describe
from carnet.features.steps.footprint import Footprint
from carnet.features.steps.printed import has_data
from carnet.features.steps.scratch import Scratch, Source
from carnet.features.steps.session import Session
from carnet.features.steps.shell import Streams
from carnet.features.steps.step import OUTPUT, Step
from carnet.store.filed_texts import text_name
from carnet.store.layout import Layout
from carnet.store.record import Citation
from carnet.store.store import Store

REMADE = "remade"
"""The role of an output of a rerun's that is not what the step made."""
Verdict = Literal["same", "differs", "not-written", "new", "unknown"]
_WHY = {
    "differs": "{} differs.",
    "not-written": "{} was not written.",
    "new": "{} is new.",
    "unknown": "{} cannot be compared, as one of its versions is unknown.",
}


def repeat(step: Step, work: Work, sources: list[Source], job: Job[Any]) -> Result:
    notebook = job.study.notebook
    with ExitStack() as held:
        with disk.explained("make the scratch copy"):
            root = held.enter_context(tempfile.TemporaryDirectory(prefix="carnet-rerun-", ignore_cleanup_errors=True))
            scratch = Scratch(notebook, Path(root).resolve())
            scratch.fill(step, sources)
            streams = _streams(step, scratch, held)
        homes = [str(scratch.project), str(notebook.project), *Places(notebook).roots.values()]
        footprint = Footprint(homes, known_keys(notebook.project))
        session = Session(job, streams, trace=step.observer == "strace", repeats_data=has_data(work.outcome.citations))
        job.tell(Progress("Running the command"))
        ending = session.run(scratch.command(step), scratch.place(step.folder), {}, footprint)
        if ending.cancelled or ending.interrupted or ending.signal in {"SIGINT", "SIGTERM", "SIGHUP"} - {step.signal}:
            return session.result("cancelled", citations=())
        comparison = _Comparison(job.study, scratch, footprint, session)
        verdicts = {cited.path: comparison.of(cited) for cited in work.cited(OUTPUT)}
        if step.observer == "strace":  # Or else a file may only seem new, for having gone unobserved before.
            verdicts |= dict.fromkeys(comparison.written_here - verdicts.keys(), "new")
    differences = [_WHY[verdict].format(path) for path, verdict in verdicts.items() if verdict != "same"]
    if ending.exit_code != step.exit_code:
        differences.insert(0, f"It exited with status {ending.exit_code}, and the step with {step.exit_code}.")
    notices = list(comparison.escapes(sources))
    if not _printed_the_same(session.output.replace(str(scratch.root), ""), step, work):
        # Where there are files, they are the result. What is printed beside them often holds times.
        (notices if step.outputs else differences).append("What it printed differs.")
    if differences and not step.inputs_complete:
        notices.append("The step's inputs may be incomplete, so the scratch copy may have lacked one.")
    environment = describe(footprint.interpreters)
    return session.result(
        "failed" if ending.exit_code else "completed",
        citations=comparison.remade,
        reproduced=not differences,
        differences=differences,
        notices=notices,
        outputs=[{"path": path, "verdict": verdict} for path, verdict in verdicts.items()],
        environment=environment.model_dump(),
        environment_changes=[change.model_dump() for change in changes(step.environment or environment, environment)],
    )


def _printed_the_same(output: str, step: Step, work: Work) -> bool:
    """Where the step's output was held back, its digest is still on record."""
    digests = [file.sha256 for file in work.outcome.files if text_name(file) == "output"]
    return output == step.output or hashlib.sha256(output.encode()).hexdigest() in digests


def _streams(step: Step, scratch: Scratch, held: ExitStack) -> Streams:
    stdin = held.enter_context(disk.opened(scratch.place(step.stdin))) if step.stdin else None
    appending = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
    stdout = held.enter_context(disk.opened(scratch.place(step.stdout), appending)) if step.stdout else None
    return Streams(stdin, stdout, None, others=False)


class _Comparison:
    def __init__(self, study: Study, scratch: Scratch, footprint: Footprint, session: Session) -> None:
        self.remade: list[Citation] = []
        self._study, self._scratch, self._footprint, self._session = study, scratch, footprint, session
        self._places = Places(study.notebook)
        written = footprint.written()
        self.written_here = {
            str(Path(path).relative_to(scratch.project))
            for path in written
            if Path(path).is_relative_to(scratch.project)
        }
        self._written_there = self._real_names(written)

    def of(self, made: Citation) -> Verdict:
        """What differs is kept, so that the difference can be shown once the scratch copy is gone."""
        place = self._scratch.place(made.path)
        if made.path in self._written_there:
            study, name = self._study, made.path
        elif place.exists():
            study, name = self._as_seen_from(self._scratch.root), str(place.relative_to(self._scratch.root))
        else:
            return "not-written"
        try:
            with Citer(study, self._session.watch, retain=False) as citer:
                file = citer.places.recorded(name, folders=True)
                if citer.cite(file).sha256 == made.sha256:
                    return "same"
            with Citer(study, self._session.watch) as citer:
                citer.keys = set(unmistakable(self._footprint.keys))
                self.remade.append(
                    citer.cite(file, role=REMADE, local=made.local).model_copy(update={"path": made.path})
                )
        except CarnetError:
            return "unknown"
        return "differs" if made.sha256 else "unknown"

    def escapes(self, sources: list[Source]) -> Iterator[str]:
        """What it did to the real project, in spite of the scratch copy."""
        yield from (f"It wrote the real {name}." for name in sorted(self._written_there))
        checker, read = Checker(self._study.notebook, to_the_end=True), self._real_names(list(self._footprint.read))
        for source in sources:
            if source.cited.path in read - self._written_there and checker.check(source.cited).is_stale:
                yield f"It read the real {source.cited.path}, which has changed, and not the copy."

    def _real_names(self, paths: list[str]) -> set[str]:
        at_home = (path for path in paths if self._footprint.is_at_home(path))
        return {self._places.name_of(path) for path in at_home if not Path(path).is_relative_to(self._scratch.root)}

    def _as_seen_from(self, project: Path) -> Study:
        """The same study from another folder, as a linked worktree has it."""
        notebook = self._study.notebook
        return Study(Notebook(Store(Layout(notebook.folder, project)), project), self._study.id)
