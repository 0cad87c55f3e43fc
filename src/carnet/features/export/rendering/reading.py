"""Reading the selected records as they stand at the time of the export."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import Field, ValidationError

from carnet.base import disk
from carnet.base.model import Model
from carnet.base.progress import Progress, Watcher, unwatched
from carnet.core.files.freshness import Checker
from carnet.core.items import Item, Related, read_items
from carnet.core.privacy import Listing
from carnet.core.working_copies import WorkingCopy, list_working_copies
from carnet.features.export.selection import Selected, read_in_batches
from carnet.store.record import Citation, File, Record

if TYPE_CHECKING:
    from carnet.features.export.outgoing import Outgoing
    from carnet.features.export.rendering.outline import Part

T = TypeVar("T")
OUTSIDE = "A record that is not included"


@dataclass(frozen=True, kw_only=True)
class Options:
    address: Callable[[str, Citation | File], str | None] | None = None
    """Where a reader finds the bytes of a study's file. If this is given, a file with no address is not pictured."""
    front: "str | Sequence[Part]" = ""
    """Markdown, or parts of the outline, to put under the title."""
    edit: Callable[[Item], Item] = lambda item: item
    """Applied to each item before it is drawn."""
    first: Sequence[str] = ()
    """The ids of the findings, which are drawn before all else."""
    name_outsiders: bool = True
    """Whether a link to a record that stays behind gives its title."""
    outgoing: "Outgoing | None" = None
    """Without it, all is shown as it is stored."""
    listing: Listing = field(default_factory=Listing)
    """The document says what it lacks."""
    working_copies: bool = False
    transcripts: bool = False
    watch: Watcher = unwatched

    def masked(self, value: T) -> T:
        return self.outgoing.masked(value) if self.outgoing else value


class Said(Model):
    """One event of a turn. The provider's own form of a reply is left out."""

    type: str = Field(description="Such as `message`, `reply` or `result`.")
    text: str = ""
    thinking: str = ""
    calls: list[dict[str, Any]] = Field(default_factory=list, description="The tools that a reply asks for.")
    about: str = ""
    failed: bool = False


class Transcript(Model):
    turn: str = Field(description="The id of the turn's record.")
    title: str
    events: list[Said]


class Unsent(WorkingCopy):
    study: str


class Reader:
    """Every cited file is checked to its end, and only once."""

    def __init__(self, selected: Selected, options: Options) -> None:
        self.selected = selected
        self.options = options
        self.included = frozenset(selected.ids())
        self._checker = Checker(selected.notebook, to_the_end=True, watch=options.watch)

    def read(self, ids: Iterable[str], progress: Progress | None = None) -> Iterator[tuple[Record, Item]]:
        with self._checker:
            for batch in read_in_batches(self.selected.notebook, ids):
                if progress:
                    self.options.watch(progress)
                    progress = progress._replace(done=progress.done + len(batch))
                items = read_items(self.selected.notebook, batch, checker=self._checker)
                yield from zip(batch, items, strict=True)

    def items(self, ids: Iterable[str], progress: Progress | None = None) -> Iterator[Item]:
        """As they may be drawn."""
        for _, item in self.read(ids, progress):
            backlinks = [link for link in item.backlinks if link.id in self.included]
            shown = item.model_copy(update={"links": list(map(self._named, item.links)), "backlinks": backlinks})
            yield self.options.edit(self.options.outgoing.item(shown) if self.options.outgoing else shown)

    def _named(self, link: Related) -> Related:
        may_be_named = self.options.name_outsiders or link.id in self.included
        return link if may_be_named else link.model_copy(update={"title": OUTSIDE})

    def working_copies(self) -> Iterator[Unsent]:
        paths = self.selected.local_files(working_copies=self.options.working_copies, transcripts=False)
        for study in dict.fromkeys(path.parent.name for path in paths):
            copies = list_working_copies(self.selected.notebook.study(study))
            yield from (self.options.masked(Unsent(study=study, **dict(copy))) for copy in copies if copy.writing)

    def transcripts(self) -> Iterator[Transcript]:
        for path in self.selected.local_files(working_copies=False, transcripts=self.options.transcripts):
            events = []
            with disk.explained("read the transcript"), path.open("rb") as lines:
                for line in lines:
                    with suppress(ValidationError):  # It is still being written, or was torn by a crash.
                        events.append(self.options.masked(Said.model_validate_json(line)))
            yield Transcript(turn=path.stem, title=self.selected.notebook.record(path.stem).title, events=events)
