"""Which records leave: those asked for, and all that they need in order to read elsewhere as they do here."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field

from carnet.base import disk
from carnet.base.errors import NotFound
from carnet.base.model import Model
from carnet.core import kinds
from carnet.core.entries import EXECUTED
from carnet.core.hypotheses import RELATIONS
from carnet.core.notebook import Notebook, Scope
from carnet.core.studies import read_study
from carnet.features.plans.plan import CONCERNS, DEPARTS_FROM
from carnet.features.runs.history import HISTORY
from carnet.features.steps.step import RERUNS
from carnet.store import journal
from carnet.store.index import Incoming, Index
from carnet.store.problems import Problem
from carnet.store.record import PART_OF, REDACTION, STUDY, SUPERSEDES, Record, now
from carnet.store.selection import Selection

T = TypeVar("T")
Extent = Literal["notebook", "study", "chat", "records"]

_CHANGE_THEIR_TARGET = frozenset({PART_OF, SUPERSEDES, CONCERNS, RERUNS, *RELATIONS})
_NEED_THEIR_TARGET = (PART_OF, HISTORY, kinds.RESULT, EXECUTED, CONCERNS, DEPARTS_FROM, "under-plan")
_BATCH = 200
_TAIL_BYTES = 2**12


class Origin(Model):
    format: str
    version: Literal[1]
    carnet: str = Field(description="The version that wrote this.")
    exported_at: datetime
    extent: Extent
    title: str
    heads: dict[str, str] = Field(description="The last digest of each journal of these studies.")
    problems: list[Problem] = Field(description="The lines and files of these studies that cannot be read.")


@dataclass(frozen=True)
class Selected:
    """The ids of what leaves, as of one moment. The records themselves are read in batches."""

    notebook: Notebook
    extent: Extent
    title: str
    chat: str | None
    at: datetime
    studies: dict[str, list[str]]
    """Each study's ids, oldest first, after that of its own first record. The studies asked for come first."""
    brought_along: frozenset[str]
    """The ids that were not asked for."""
    whole: frozenset[str]
    """The studies that leave with every record, so that their journals can be copied as they are."""
    heads: dict[str, str]
    """The last digest of each journal of these studies, as `verify` names them."""
    problems: list[Problem]
    """The lines of these studies that cannot be read."""

    def __len__(self) -> int:
        return sum(map(len, self.studies.values()))

    def origin(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("extent", "title", "heads", "problems")}
        return own | {"version": 1, "carnet": metadata.version("carnet"), "exported_at": self.at}

    def ids(self) -> Iterator[str]:
        return (record_id for ids in self.studies.values() for record_id in ids)

    def records(self, study: str | None = None) -> Iterator[Record]:
        """Parts too. A redacted record has no content, even where a merge brought its line back."""
        for batch in read_in_batches(self.notebook, self.studies[study] if study else self.ids()):
            yield from batch

    def local_files(self, *, working_copies: bool, transcripts: bool) -> Iterator[Path]:
        """What is under `local/` and was asked for by name."""
        local = self.notebook.store.layout.local
        for study in self.studies if working_copies and self.extent in ("study", "notebook") else ():
            if study not in self.brought_along:
                copies = local("working-copies", study).glob("*.json")
                yield from sorted(path for path in copies if path.is_file() and not path.is_symlink())
        turns = set(self.notebook.store.index.ids(Selection(kinds=["turn"], parts=True)) if transcripts else ())
        asked = (turn for turn in self.ids() if turn in turns and turn not in self.brought_along)
        for batch in read_in_batches(self.notebook, asked):
            paths = (local("transcripts", f"{turn.id}.jsonl") for turn in batch if not turn.redacted)
            yield from filter(Path.is_file, paths)


def select(scope: Scope, *, chat: str | None = None) -> Selected:
    """A whole notebook or study, or one chat in it."""
    notebook = scope.notebook
    heads = _heads(notebook)  # Before the index is caught up, so that no head names a line that stays behind.
    index = notebook.store.index.refresh_only(None)
    if chat:
        if not (ids := index.ids(Selection(study=scope.study_id, chat=chat, parts=True))):
            chats = ", ".join(index.labels("chat", scope.study_id)[:10])
            raise NotFound(
                f"There is no chat {chat!r} here.", f"The chats are: {chats}." if chats else "There are none."
            )
        return _selected(notebook, "chat", f"Chat {chat}", _closed(index, set(ids)), set(ids), heads, chat)
    if scope.study_id:
        asked = {scope.study_id, *index.ids(Selection(study=scope.study_id, parts=True))}
        title = read_study(notebook.study(scope.study_id)).title
        return _selected(notebook, "study", title, _closed(index, asked), asked, heads)
    title = notebook.project.name.encode(errors="replace").decode()  # A folder's name need not be valid text.
    return _selected(notebook, "notebook", title, None, None, heads)


def select_records(notebook: Notebook, ids: Collection[str], *, title: str) -> Selected:
    """Exactly these, by whole id. The caller has gathered what bears on them."""
    heads = _heads(notebook)
    notebook.store.index.refresh_only(None)
    return _selected(notebook, "records", title, set(ids), set(ids), heads)


def read_in_batches(notebook: Notebook, ids: Iterable[str]) -> Iterator[list[Record]]:
    for batch in batches(ids, _BATCH):
        found = notebook.store.index.records(batch)
        yield [found[record_id] for record_id in batch if record_id in found]


def _closed(index: Index, asked: set[str]) -> set[str]:
    """Whatever links to a record that was asked for; then, to the end, whatever decides how any of those reads."""
    studies = set(index.ids(Selection(kinds=[STUDY])))

    def comes_along(link: Incoming) -> bool:
        if link.target in studies and link.target not in asked:
            return False
        return link.target in asked or link.rel in _CHANGE_THEIR_TARGET

    chosen, newest = set(asked), asked
    while newest:
        found: set[str] = set()
        for batch in batches(newest, 5000):
            found.update(link.source for link in index.incoming(batch) if comes_along(link))
            found.update(target for rel in _NEED_THEIR_TARGET for _, target in index.outgoing(batch, rel))
        newest = found - chosen
        chosen |= newest
    return chosen


def _selected(
    notebook: Notebook,
    extent: Extent,
    title: str,
    chosen: set[str] | None,
    asked: set[str] | None,
    heads: dict[str, str],
    chat: str | None = None,
) -> Selected:
    """With nothing chosen, everything is."""
    index = notebook.store.index
    readable = index.ids(Selection(kinds=[STUDY]), oldest_first=True)
    damaged = sorted({problem.study for problem in index.problems()} - set(readable))
    studies: dict[str, list[str]] = {}
    along, whole = set[str](), set[str]()
    touched = index.studies_of(chosen or ())
    for study in [*readable, *damaged]:
        if chosen is not None and study not in chosen and study not in touched:
            continue
        every = index.ids(Selection(study=study, parts=True), oldest_first=True)
        ids = every
        if chosen is not None and asked is not None:
            # A study's own parts are its titles, and also work that is on no timeline, which stays.
            titles = {link.source for link in index.incoming([study]) if link.kind in (kinds.RENAME, REDACTION)}
            titles |= {link.source for link in index.incoming(titles) if link.kind == REDACTION}
            ids = [record_id for record_id in every if record_id in chosen or record_id in titles]
            along.update(record_id for record_id in (study, *ids) if record_id not in asked)
        studies[study] = [*([] if study in damaged else [study]), *ids]
        if len(ids) == len(every):
            whole.add(study)
    in_order = dict(sorted(studies.items(), key=lambda study: along.issuperset(study[1])))
    return Selected(
        notebook=notebook,
        extent=extent,
        title=title,
        chat=chat,
        at=now(),
        studies=in_order,
        brought_along=frozenset(along),
        whole=frozenset(whole),
        heads={name: digest for name, digest in heads.items() if name.split("/")[1] in studies},
        problems=[problem for problem in index.problems() if problem.study in studies and not problem.harmless],
    )


def _heads(notebook: Notebook) -> dict[str, str]:
    layout, heads = notebook.store.layout, {}
    with disk.explained("read the notebook"):
        for name in sorted(name for name, _ in layout.journals(layout.studies()) if not name.is_excerpt):
            with journal.reading(layout.journal(name)) as (file, stamp):
                start, tail = stamp.size, _TAIL_BYTES
                while start and str(name) not in heads:
                    start, tail = max(0, stamp.size - tail), tail * 8
                    for line in journal.lines(file, stamp.size, offset=start):
                        if line.record and line.record.study == name.study:
                            heads[str(name)] = line.record.digest
    return heads


def batches(values: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch
