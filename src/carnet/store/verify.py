"""Checking a notebook against its own digests. It reads the journals and files, never the index."""

from pydantic import Field

from carnet.base import disk
from carnet.base.model import Model
from carnet.base.progress import Progress, Watcher
from carnet.store.held_back import is_listed
from carnet.store.journal import Line
from carnet.store.layout import JournalName, Layout
from carnet.store.line import claimed_digest, same_record
from carnet.store.problems import Problem, conflict, file_fault, problem_of
from carnet.store.reading import lines_of, redactions_in
from carnet.store.record import Record

_EXCERPT = (
    "An excerpt: each line is checked, but not whether any between them is missing. "
    "Import the whole study to complete it."
)


class Verdict(Model):
    ok: bool
    records: int
    files: int
    problems: list[Problem]
    notes: list[Problem] = Field(description="Torn writes, which were never acknowledged, and excerpts. Neither fails.")
    held_back: list[str] = Field(description="The files and records whose content stayed with their author.")
    heads: dict[str, str] = Field(description="Each journal's last digest. Keep them elsewhere to detect a cut tail.")


def verify_store(layout: Layout, watch: Watcher) -> Verdict:
    with disk.explained("read the notebook"):
        names = sorted(name for name, _ in layout.journals(layout.studies()))
        check = _Check(layout, names)
        for done in range(len(names)):
            watch(Progress("Checking journals", done, len(names)))
            check.journal(done)
        files = sorted(check.files)
        for done, (study, stored) in enumerate(files):
            watch(Progress("Checking files", done, len(files)))
            check.file(study, stored)
    problems = [problem for problem in check.problems if not problem.harmless]
    notes = [problem for problem in check.problems if problem.harmless]
    counts = {"records": len(check.places), "files": len(check.files)}
    return Verdict(
        ok=not problems, problems=problems, notes=notes, held_back=check.held_back, heads=check.heads, **counts
    )


class _Check:
    def __init__(self, layout: Layout, names: list[JournalName]) -> None:
        self._layout = layout
        self._names = names
        self._redacted = redactions_in(layout, names)
        self.places: dict[str, int] = {}
        """Where each id's first line is. There may be millions, so its offset and its journal make one number."""
        self.files: set[tuple[str, str]] = set()
        self._pruned: set[tuple[str, str]] = set()
        self.heads: dict[str, str] = {}
        self.problems: list[Problem] = []
        self.held_back: list[str] = []

    def journal(self, number: int) -> None:
        name = self._names[number]
        # A chain may fork, as when two branches are merged, so a line may follow any line above it.
        above = {_compact("")}
        for line in lines_of(self._layout, name):
            if problem := problem_of(name, line):
                self.problems.append(problem)
                if not problem.harmless:  # No line follows a torn one, or any line could be passed off as torn.
                    above.add(_compact(claimed_digest(line.raw) or ""))
            elif record := line.record:
                if _compact(record.prev) not in above and not name.is_excerpt:
                    message = "The line that came before this one was removed, moved or changed."
                    self.problems.append(Problem.at(name, line, "chain", message))
                above.add(_compact(record.digest))
                place = line.offset * len(self._names) + number
                if (first := self.places.setdefault(record.id, place)) != place and not self._is_at(first, record):
                    self.problems.append(conflict(name, line, record.id))
                self._record(name, line, record)
        if name.is_excerpt:
            self.heads.pop(str(name), None)  # Its last digest vouches for no line above it.
            self.problems.append(Problem(study=name.study, file=str(name), line=None, kind="excerpt", message=_EXCERPT))

    def _is_at(self, place: int, record: Record) -> bool:
        offset, number = divmod(place, len(self._names))
        there = next((line.record for line in lines_of(self._layout, self._names[number], offset=offset)), None)
        return there is not None and same_record(there, record)

    def _record(self, name: JournalName, line: Line, record: Record) -> None:
        self.heads[str(name)] = record.digest
        is_erased = record.redacted and record.id not in self._redacted
        if is_erased and is_listed(self._layout, record.study, record.id):
            self.held_back.append(record.id)
        elif is_erased:
            message = "This line's content was removed, and no redaction records that."
            self.problems.append(Problem.at(name, line, "redaction", message))
        elif record.id in self._redacted and not record.redacted:
            message = f"This redacted content is hidden, but is on disk again. Run `carnet redact {record.id}`."
            self.problems.append(Problem.at(name, line, "redaction", message))
        else:
            self.files.update((record.study, stored) for stored in record.stored_files)
        self._pruned.update((record.study, stored) for stored in record.pruned_files)

    def file(self, study: str, name: str) -> None:
        where = f"studies/{study}/files/{name}"
        path = self._layout.folder / where
        if (study, name) in self._pruned and not path.exists():
            self.files.remove((study, name))
        elif not path.exists() and is_listed(self._layout, study, name):
            self.files.remove((study, name))
            self.held_back.append(where)
        elif fault := file_fault(path):
            self.problems.append(Problem(study=study, file=where, line=None, kind="file", message=fault))


def _compact(digest: str) -> int:
    """A million digests are held at once, so each is kept as the interpreter's randomly keyed 64-bit hash."""
    return hash(digest)
