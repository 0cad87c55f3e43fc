"""One command under observation, as the work of a job. A step and a rerun both run theirs this way."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from carnet.base import limits
from carnet.base.errors import Conflict, DiskError
from carnet.base.progress import Progress, Text
from carnet.core.jobs import Cancelled, Job, Result, State
from carnet.features.steps.excerpt import Excerpt, readable
from carnet.features.steps.footprint import Footprint, Observer
from carnet.features.steps.printed import has_data, outside_data, printed
from carnet.features.steps.shell import ProcessExit, Shell, Streams
from carnet.features.steps.strace import Strace, can_trace
from carnet.store.record import Citation

_SPOOLED_BYTES = limits.MIB


class Session:
    def __init__(self, job: Job[Any], streams: Streams, *, trace: bool = True, repeats_data: bool = False) -> None:
        """`repeats_data` is for a rerun, which cites no input, of a step that read data."""
        self._repeats_data = repeats_data
        self.is_traced = trace and can_trace()
        self.gaps: list[str] = []
        self._output = Excerpt()
        self._footprint = Footprint([])
        self._job = job
        self._shell = Shell(streams, self._keep, job.is_cancelled)
        self._ending: ProcessExit | None = None
        self._unspooled = b""
        job.salvage = self.result

    @property
    def output(self) -> str:
        return self._output.text(self._footprint.keys)

    def run(self, command: Sequence[str], folder: Path, env: Mapping[str, str], footprint: Footprint) -> ProcessExit:
        self._footprint = footprint
        observer = self._observer(footprint)
        try:
            self._ending = self._shell.run(command, folder, {**os.environ, **env, "PWD": _pwd(folder)}, observer)
        finally:
            observer.finish()
            self.gaps = observer.gaps
        return self._ending

    def watch(self, update: Progress | Text) -> None:
        """For hashing, which the command may be waiting on. Stopping it costs one file's version, and no more."""
        with suppress(Cancelled):
            if self._ending or not self._shell.was_interrupted:
                return self._job.tell(update)
        raise Conflict("Reading it was interrupted.")

    def result(self, state: State, *, citations: Sequence[Citation] | None = None, **data: Any) -> Result:
        """Without `citations`, what it read goes unrecorded."""
        data["observer"] = "strace" if self.is_traced else "audit-hook"
        if self._ending:
            data |= {"exit_code": self._ending.exit_code, "signal": self._ending.signal}
        content = printed(
            self._job.study,
            {"output": self.output},
            after_data=self._repeats_data or has_data(citations or ()),
            inputs_unseen=citations is None or not self.is_traced or bool(data.get("gaps")),
            outside=outside_data(self._job.study, data),
        )
        return Result(state, content | {"citations": citations or (), "data": data})

    def _observer(self, footprint: Footprint) -> Observer:
        if self.is_traced:
            return Strace(footprint)
        from carnet.features.steps.audit import AuditHook

        return AuditHook(footprint)

    def _keep(self, output: bytes) -> None:
        if self._output.size < _SPOOLED_BYTES:
            # Whole lines only, so that a key is never cut in two and missed.
            lines, end, self._unspooled = (self._unspooled + output).rpartition(b"\n")
            with suppress(DiskError):
                self._job.spool(readable(lines + end, self._footprint.keys).encode() if end else b"")
        self._output.add(output)


def _pwd(folder: Path) -> str:
    """The shell's own name for the folder, which may lead through a link."""
    with suppress(OSError):
        if folder.samefile(known := os.environ.get("PWD", "")):
            return known
    return str(folder)
