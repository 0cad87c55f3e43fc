"""Reading the selected records and their files as they stand at the time of the export."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import Field

from carnet.base import disk
from carnet.base.model import Model
from carnet.base.progress import Progress, Watcher, unwatched
from carnet.core.description import Description, Passage
from carnet.core.files.freshness import Checker
from carnet.core.items import CheckedCitation, Item, Related, read_items
from carnet.core.privacy_listing import Listing
from carnet.core.standing import Standing
from carnet.core.working_copies import WorkingCopy, list_working_copies
from carnet.features.export.archive import safe_name
from carnet.features.export.selection import Selected, read_in_batches
from carnet.store.record import Citation, File, Record
from carnet.views.blocks import Media
from carnet.views.media import medium_of

if TYPE_CHECKING:
    from carnet.features.export.outgoing import Outgoing
    from carnet.features.export.rendering.outline import Part

T = TypeVar("T")
OUTSIDE = "A record that is not included"
_PICTURES = 8


@dataclass(frozen=True, kw_only=True)
class RenderOptions:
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


class ExportReader:
    """Every cited file is checked to its end, and only once."""

    def __init__(self, selected: Selected, options: RenderOptions) -> None:
        self.selected = selected
        self.options = options
        self.included = frozenset(selected.ids())
        self._unedited = options.outgoing.privacy.notebook if options.outgoing else selected.notebook
        self._checker = Checker(self._unedited, to_the_end=True, watch=options.watch)

    @contextmanager
    def standing(self) -> Iterator[Standing]:
        """Of the notebook as it is. What it names may be held back, so show only what `items` gives."""
        with self._checker:
            yield Standing(self._unedited, self._checker)

    def read(self, ids: Iterable[str], progress: Progress | None = None) -> Iterator[tuple[Record, Item]]:
        with self._checker:
            for batch in read_in_batches(self.selected.notebook, ids):
                if progress:
                    self.options.watch(progress)
                    progress = progress._replace(done=progress.done + len(batch))
                items = read_items(self.selected.notebook, batch, standing=Standing(self._unedited, self._checker))
                if self.options.outgoing:
                    items = list(map(self.options.outgoing.with_reasons_masked, items))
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
            said = disk.parsed_lines(path, Said.model_validate_json, "read the transcript")
            events = list(map(self.options.masked, said))
            yield Transcript(turn=path.stem, title=self.selected.notebook.record(path.stem).title, events=events)


def address_of(item: Item, file: Citation | File | None, options: RenderOptions) -> str | None:
    return options.address(item.study, file) if file and options.address else None


def is_as_recorded(file: Citation | File | None) -> bool:
    """Whether the bytes at its address are those on record. With no copy, they can only be the current ones."""
    return not isinstance(file, CheckedCitation) or file.retained or file.freshness == "unchanged"


def label_of(file: Citation | File) -> str:
    return file.path if isinstance(file, Citation) else file.name


def file_name(file: Citation | File) -> str:
    """For its copy in an archive. What is kept of a folder is the list of its files."""
    is_folder = isinstance(file, Citation) and file.folder
    return safe_name(PurePosixPath(label_of(file).replace("\\", "/")).name + ".manifest.jsonl" * is_folder)


def files_of(item: Item) -> dict[str, Citation | File]:
    """By the names that its texts and blocks use. A citation with no copy gives way to a file of its name."""
    kept = {file.name: file for file in item.files}
    return kept | {cited.path: cited for cited in item.citations if cited.retained or cited.path not in kept}


def pictures_of(item: Item) -> dict[str, Citation | File]:
    """Those whose bytes are retained."""
    return {
        name: file
        for name, file in files_of(item).items()
        if medium_of(file.stored_as) == "image" and (isinstance(file, File) or file.retained)
    }


def unplaced_pictures(item: Item, described: Description) -> list[str]:
    """The pictures that none of its texts and blocks shows, such as an attachment or the plot that a step drew."""
    if not (pictures := pictures_of(item)):
        return []
    contents = [section.content for section in described.sections]
    placed = {
        block.file for blocks in contents if isinstance(blocks, list) for block in blocks if isinstance(block, Media)
    }
    texts = "\n".join(content.text for content in contents if isinstance(content, Passage))
    return [name for name in pictures if name not in placed and f"{name})" not in texts][:_PICTURES]
