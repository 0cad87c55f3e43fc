"""The two handles that every feature takes: a notebook, and a study in it. Both know who is calling."""

import getpass
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from carnet.base import disk, limits
from carnet.base.errors import BadInput, CarnetError, NotFound
from carnet.base.own_work import own_work
from carnet.core.agent_chats import ChatStudy, calling_agent, calling_chat
from carnet.core.enclosing_step import with_source
from carnet.core.entries import Hypothesis, add_entry
from carnet.core.items import a, title_of
from carnet.core.kinds import UNSEEN
from carnet.core.placing import only_study
from carnet.core.search import search
from carnet.core.settings import Settings
from carnet.core.shared.traces import warn_of_forks
from carnet.core.shared.watching import is_outdated
from carnet.core.studies import create_study, inbox_id, list_studies, read_study
from carnet.core.timeline import show, timeline
from carnet.core.typed_keys import with_keys_marked
from carnet.core.typed_rows import with_rows_marked
from carnet.store.index import Index
from carnet.store.layout import Layout
from carnet.store.record import OUTCOME, STUDY, Author, File, Record, is_id
from carnet.store.store import Store

if TYPE_CHECKING:
    from carnet.core.redaction import Redaction
    from carnet.store.verify import Verdict

log = logging.getLogger("carnet")
_WARNINGS = 10
Scope: TypeAlias = "Notebook | Study"


class Notebook:
    """A project's `.carnet/` folder. The first write creates it."""

    study_id = None
    ask: Callable[[str], bool] | None = None
    """Puts a question to the person, where one is at a terminal."""
    has_read_a_pipe = False
    """Whether the command was given a text on standard input, which nobody typed there."""

    def __init__(self, store: Store, opened_from: Path, *, author: Author | None = None, chat: str | None = None):
        self.store = store
        self.opened_from = opened_from
        self.project = store.layout.project
        self.folder = store.layout.folder
        self.chat = chat
        self._author = author
        self._reported: set[str] = set()

    @classmethod
    def open(cls, path: str | Path = ".") -> "Notebook":
        """The nearest notebook from that folder upward, not past a git root."""
        start = Path(path).expanduser().resolve()
        if not start.is_dir():
            raise NotFound(f"There is no folder {start}.", "Name the project's folder, or one inside it.")
        layout = Layout.find(start)
        notebook = cls(Store(layout), start, chat=calling_chat(layout))
        notebook.follow_git()
        if "IPython" in sys.modules:
            from carnet.core.jupyter import display_lists

            display_lists()
        return notebook

    @own_work()
    def follow_git(self) -> None:
        """Catch up with a pull, a `git clean` or a new ignore rule. A notebook that is read-only still opens."""
        with suppress(OSError, CarnetError):
            if self.folder.is_dir():
                self.store.layout.prepare()
                if is_outdated(self.store.layout):
                    from carnet.core.private_marks import remember_what_is_private
                    from carnet.core.shared.checking import decide_again

                    remember_what_is_private(self)
                    decide_again(self)

    def acting_as(self, author: Author | None = None, *, chat: str | None = None) -> "Notebook":
        """The same notebook for another caller, or in another chat."""
        if chat and len(chat) > limits.TAG_CHARACTERS:
            raise BadInput(f"A chat's name has at most {limits.TAG_CHARACTERS} characters.")
        other = Notebook(self.store, self.opened_from, author=author or self._author, chat=chat)
        other._reported = self._reported
        return other

    def __repr__(self) -> str:
        return f"<Notebook {self.folder}>"

    @property
    def notebook(self) -> "Notebook":
        return self

    @cached_property
    def author(self) -> Author:
        if self._author:
            return self._author
        if agent := calling_agent():
            return Author(name=agent, role="agent")
        return Author(name=Settings.load().name or _login_name(), role="person")

    studies = list_studies
    entries = timeline
    get = show
    search = search

    def new_study(self, title: str, *, question: str = "", hypothesis: str | None = None) -> "Study":
        return self.study(create_study(self, title, question=question, hypothesis=hypothesis or None).id)

    def verify(self) -> "Verdict":
        from carnet.core.integrity import verify

        return verify(self)

    def redact(
        self, id: str | None = None, *, reason: str = "", text: Sequence[str] = (), copies: bool = False
    ) -> "Redaction":
        from carnet.core.redaction import redact, redact_text

        if id is None:
            return redact_text(self, text, reason=reason)
        return redact(self, id, reason=reason, text=text, copies=copies)

    def study(self, id: str | None = None) -> "Study":
        """The study with that id. Without one, the current study, or else the Inbox."""
        if id is None:
            return self.current_study() or Study(self, None)
        # A study is its folder, so it opens even if its first record is damaged.
        ref = id.strip().lower()
        is_whole = is_id(ref) and (self.folder / "studies" / ref).is_dir()
        found = [ref] if is_whole else [study for study in self.store.layout.studies() if ref and study.startswith(ref)]
        if not found and ref in self.store.layout.tracking.shared():
            raise _on_another_branch(ref)
        if not found:
            raise NotFound(f"There is no study {id!r} in {self.folder}.", "List them with `carnet studies`.")
        if len(found) > 1:
            raise BadInput(f"The id prefix {id!r} matches several studies: {', '.join(found[:5])}.", "Type more of it.")
        return Study(self, found[0])

    def current_study(self) -> "Study | None":
        remembered = self.remembered_study()
        return Study(self, self.study(remembered).id, is_named=False) if remembered else None

    def remembered_study(self) -> str | None:
        """By CARNET_STUDY, the chat, or the last `carnet new` or `carnet use`. Or else the only study."""
        layout = self.store.layout
        if named := os.environ.get("CARNET_STUDY") or (self.chat and ChatStudy(layout, self.chat).current):
            return named
        if (file := self.current_study_file).is_file():
            return file.read_text("latin-1")
        return only_study(self)

    @property
    def current_study_file(self) -> Path:
        return self.store.layout.local("current-study")

    def index_for(self, study: str | None = None) -> Index:
        """The index, for a view of that study or of all. Damage there is logged once."""
        if study:
            self.store.index.expire(study)
        self.store.index.catch_up()
        if study:
            self.store.require_readable(study)
        self.report_damage(study)
        return self.store.index

    @property
    def index(self) -> Index:
        return self.index_for()

    def refreshed(self) -> Index:
        """With what other processes wrote since the operation began. For the mechanisms that wait, not for readers."""
        self.store.index.expire()
        return self.store.index

    @contextmanager
    def locked(self, folder: Path) -> Iterator[Index]:
        """Hold a folder against other processes and threads, and see all that its last holder wrote."""
        with disk.locked(folder):
            yield self.refreshed()

    def report_damage(self, study: str | None) -> None:
        problems = self.store.index.problems(study, _WARNINGS + 1)
        warnings = [str(problem) for problem in problems if problem.kind != "closed-off"]
        if len(warnings) > _WARNINGS:
            warnings[-1] = "More lines cannot be read. `carnet verify` lists them all."
        for warning in warnings:
            if warning not in self._reported:
                self._reported.add(warning)
                log.warning("%s", warning)

    def record(self, ref: str) -> Record:
        """The record whose id starts with `ref`, in any study. An outcome stands for its job."""
        return self.records([ref])[ref]

    def records(self, refs: Sequence[str]) -> dict[str, Record]:
        # A record never changes, so a whole id that the index knows needs no catching up.
        found = self.store.index.records({ref for ref in refs if is_id(ref)})
        if missing := [ref for ref in refs if ref not in found]:
            self.store.index.expire()
            found |= {ref: self._resolve(ref) for ref in missing}
        return {ref: self._shown_as(record) for ref, record in found.items()}

    def compose(self, study: str, kind: str, **fields: Any) -> Record:
        """A record by the caller, not yet written."""
        return Record(study=study, kind=kind, by=self.author, chat=self.chat, **fields)

    def _resolve(self, ref: str) -> Record:
        index, prefix = self.store.index, ref.strip().lower()
        if prefix.isascii() and prefix.isalnum() and not index.ids_starting(prefix, 1):
            index.refresh_only(None)  # A merge may have brought it since the last sweep.
        found = list(index.records(index.ids_starting(prefix, 4) if prefix.isalnum() else []).values())
        if not found:
            from carnet.core.files.unsaved import card_saved_from

            if card := card_saved_from(self, ref):
                found = list(index.records([card]).values())
        if not found:
            self.report_damage(None)
            raise NotFound(f"No record has the id {ref!r}.", "Find it with `carnet log` or `carnet search`.")
        if len(found) > 1:
            choices = "; ".join(f"{record.id} is {a(record.kind)}, “{title_of(record)}”" for record in found[:3])
            raise BadInput(f"The id prefix {ref!r} is ambiguous: {choices}.", "Type more of it.")
        return found[0]

    def _shown_as(self, record: Record) -> Record:
        if record.kind == OUTCOME and record.parent:
            return self.store.index.records([record.parent]).get(record.parent, record)
        return record


class Study:
    """A title, a question and a journal of records."""

    def __init__(self, notebook: Notebook, id: str | None, *, is_named: bool = True) -> None:
        self.notebook = notebook
        self._id = id
        self.is_chosen = id is not None
        """Whether the caller named it, or it is the current study. If not, a write may go to the Inbox."""
        self.is_named = is_named and self.is_chosen
        """Whether the caller named it, as with `--study`."""
        self._checked = False

    @cached_property
    def id(self) -> str:
        # The Inbox is made only now, so that a write which is refused leaves no notebook behind.
        return self._id or inbox_id(self.notebook)

    @property
    def study_id(self) -> str:
        return self.id

    def __repr__(self) -> str:
        return f"<Study {self.id} {self.title!r}>"

    add = add_entry
    entries = timeline
    search = search

    @property
    def title(self) -> str:
        return read_study(self).title

    @property
    def question(self) -> str:
        return read_study(self).question

    @property
    def hypothesis(self) -> Hypothesis | None:
        """The hypothesis that the study began with, with its status as of now."""
        return read_study(self).hypothesis

    @property
    def index(self) -> Index:
        return self.notebook.index_for(self.id)

    def first_record(self) -> Record:
        if first := self.notebook.store.index.records([self.id]).get(self.id):
            return first
        unknown = Author(name="unknown", role="person")
        return Record(id=self.id, study=self.id, kind=STUDY, by=unknown, title="A study whose title cannot be read")

    def compose(self, kind: str, **fields: Any) -> Record:
        return self.notebook.compose(self.id, kind, **fields)

    @own_work()
    def append(self, *records: Record) -> list[Record]:
        """Write records with one flush. A shared study looks at them first."""
        tracking = self.notebook.store.layout.tracking
        if not self._checked:
            self.notebook.store.require_writable(self.id)
            self.notebook.report_damage(self.id)
            if self.notebook.store.on_other_branches([self.id]):
                raise _on_another_branch(self.id)
            if not tracking.is_settled(self.id):
                with disk.explained("write to the notebook"):
                    tracking.settle()
            self._checked = True
        records = tuple(with_source(self.notebook, record) for record in records)
        if any(record.citations or record.files or UNSEEN in record.data for record in records):
            from carnet.core.private_marks import marked

            records = tuple(marked(self.notebook, records))
        records = tuple(with_keys_marked(self.notebook.project, with_rows_marked(self.notebook, records)))
        if tracking.is_shared(self.id):
            from carnet.core.shared.writing import write

            written = write(self, records)
        else:
            written = self.notebook.store.append(records)
            tracking.spare_if_pulled(self.id)
        warn_of_forks(self.notebook.store, written)
        return written

    def retain(self, name: str, chunks: Iterable[bytes], local: bool = False) -> File:
        return self.notebook.store.retain(self.id, name, chunks, local)


def _on_another_branch(study: str) -> NotFound:
    return NotFound(
        f"Study {study} is shared through git, and is not on this branch. Nothing was recorded.",
        "Switch to a branch that has it, merge that one in, or start another study with `carnet new`.",
    )


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user that has no name.
        return f"user {os.getuid()}"
