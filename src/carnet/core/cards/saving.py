"""Saving a result card, and viewing one as an entry pinned it."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, to_json

from carnet.base import limits
from carnet.base.errors import BadInput, NotFound, TooLarge
from carnet.base.model import Model
from carnet.base.progress import Watcher, unwatched
from carnet.core.cards.card import Card
from carnet.core.description import Description, Passage, Section, Shown, warnings
from carnet.core.enclosing_step import WRITTEN_IN, written_in
from carnet.core.entries import Entry
from carnet.core.features import provided
from carnet.core.files.attachments import About, Tags, links_about
from carnet.core.files.citations import cite_files
from carnet.core.files.paths import typed_file
from carnet.core.items import Displayed, Item, Surroundings, a, expect, read_as
from carnet.core.kinds import CARD, RESULT, UNSEEN, card_kinds
from carnet.core.notebook import Notebook, Study
from carnet.core.operations import Ref, operation
from carnet.store.record import SUPERSEDES, File, Link, Record
from carnet.store.selection import Selection
from carnet.views.labels import Badge, label
from carnet.views.markdown import Locate, card_markdown, unescaped
from carnet.views.plots import Figure, nth_figure

if TYPE_CHECKING:
    AnyCard = Card
else:
    AnyCard = Annotated[Union[*provided("cards")], Field(discriminator="kind")]
Standing = Literal["pinned", "unpinned", "changed", "unavailable"]


class CardItem(Item):
    """A typed result. Its title and summary are the record's title and body, and its files are citations."""

    card: AnyCard

    @classmethod
    def stored_fields(cls, record: Record, around: Surroundings) -> dict[str, Any]:
        fields = super().stored_fields(record, around)
        if isinstance(fields.get("card"), dict):
            fields["card"] = fields["card"] | {"title": record.title, "summary": record.body}
        return fields

    def shown(self) -> dict[str, Shown]:
        body = Passage(unescaped(self.body)) if self.card.has_plain_summary else Passage(self.body, "markdown")
        return {"body": body, "card": self.card}

    def own_badges(self) -> list[Badge]:
        return [Badge(label(vars(self.card)["kind"]), "plain")]

    @property
    def gist(self) -> str:
        return self.card.gist

    def figure(self, number: int) -> Figure:
        return nth_figure(self.title, self.card.blocks(), number)

    def markdown(self, locate: Locate = lambda target: None) -> str:
        return card_markdown(self.title, self.body, self.card.blocks(), locate)

    def latex(self) -> str:
        return self.card.latex(self.title, self.id)


class SavedResult(Displayed, Model):
    id: str
    entry: str | None = Field(description="The entry whose pin it was checked against.")
    status: Standing
    note: str
    result: CardItem | None = Field(description="Null when it is changed or unavailable.")

    def described(self) -> Description:
        found = self.result.described() if self.result else Description("result", label(self.status), [], self.id)
        note = Passage(self.note, "aside") if self.result else warnings([self.note])
        return found._replace(sections=[Section("", note), *found.sections])


@operation("POST", "/studies/{study}/cards")
def save_card(
    study: Study,
    card: AnyCard,
    *,
    on: About = None,
    tags: Tags = (),
    supersedes: Annotated[Ref | None, Field(description="An earlier card that this one replaces.")] = None,
    files: Sequence[File] = (),
    grounds: Sequence[Link] = (),
    watch: Watcher = unwatched,
) -> CardItem:
    """Save a result card. The project files that it names are cited, so they stay as they are now."""
    return append_card(study, card, on=on, tags=tags, supersedes=supersedes, files=files, grounds=grounds, watch=watch)


def append_card(
    study: Study,
    card: Card,
    *,
    on: str | None = None,
    tags: Sequence[str] = (),
    supersedes: str | None = None,
    files: Sequence[File] = (),
    grounds: Sequence[Link] = (),
    is_from_a_file: bool = False,
    watch: Watcher = unwatched,
) -> CardItem:
    """`is_from_a_file` says that Carnet read the content itself, from a file that the card names."""
    links = links_about(study.notebook, on)
    if supersedes:
        links = [*links, Link(rel=SUPERSEDES, to=_replaceable(study.notebook, supersedes))]
    step = written_in(study.notebook)
    if step and not supersedes:
        links = [*links, *(Link(rel=SUPERSEDES, to=id) for id in _made_again(study.notebook, step[0].to, card.title))]
    paths: list[str] = []

    def cite(path: str) -> str:
        paths.append(path)
        return typed_file(study.notebook, path).name

    resolved = type(card).model_validate(card.model_dump(), context=cite)
    record = study.compose(
        CARD,
        title=card.title,
        body=card.summary,
        data={"card": _stored(resolved)} | ({} if is_from_a_file else {UNSEEN: {}}),
        tags=tuple(dict.fromkeys(tags)),
        links=[*links, *step, *grounds],
        files=files,
        citations=cite_files(study, paths, watch),
    )
    [saved] = study.append(record)
    return read_as(CardItem, study.notebook, saved)


@operation("GET", "/results/{id}")
def view_result(
    notebook: Notebook,
    id: Ref,
    *,
    entry: Annotated[Ref | None, Field(description="An entry that references the card, and pins its digest.")] = None,
) -> SavedResult:
    """A saved result. It is withheld if it is no longer what the entry pinned."""
    citing = None if entry is None else expect(Entry, notebook.get(entry))
    card_id = _referenced(citing, id) if citing else notebook.record(id).id
    try:
        item = notebook.get(card_id)
    except NotFound:
        item = None
    if item and item.kind not in card_kinds() and not citing:
        if own_card := getattr(item, "result_id", None):
            return view_result(notebook, own_card)
        raise BadInput(
            f"{item.id} is {a(item.kind)}, not a result card, and has none saved.",
            f"See it with `carnet show {item.id[:8]}`, or list cards with `carnet log --kind card`.",
        )
    status, note = _standing(item, citing.results if citing else None)
    shown = item if isinstance(item, CardItem) and status in ("pinned", "unpinned") else None
    return SavedResult(id=card_id, entry=citing.id if citing else None, status=status, note=note, result=shown)


def difference(old: Record, new: Record) -> str:
    """What a record says otherwise than the one that it replaces. Empty if a card came out the same."""
    before, after = _finding(old, old), _finding(new, old)
    if before and after and before != after:
        return f"Before: {before}. Now: {after}"
    versions = [(one.data.get("card"), {file.sha256 for file in one.citations}, one.files) for one in (old, new)]
    # A job's card also lists notices and other scorers, which are no part of its result.
    is_same = old.kind == new.kind == CARD and (bool(before and after and old.parent) or versions[0] == versions[1])
    return "" if is_same else f"Now: “{new.title}”"


def card_of(record: Record) -> Card:
    """It raises KeyError, TypeError or ValidationError if the record holds none that this version knows."""
    return _cards().validate_python(record.data["card"] | {"title": record.title})


def _finding(record: Record, since: Record) -> str:
    try:
        return card_of(record).finding_since(card_of(since)).rstrip(".")
    except (KeyError, TypeError, ValidationError):
        return ""


@cache
def _cards() -> TypeAdapter[Card]:
    return TypeAdapter(AnyCard)


def _made_again(notebook: Notebook, step: str, title: str) -> list[str]:
    """The one card of that title which an earlier run of this command saved, if it needs review."""
    index = notebook.store.index
    written = index.outgoing(index.ids(Selection(kinds=[CARD], linking=WRITTEN_IN, current=True)), WRITTEN_IN)
    steps = index.records({step, *(earlier for _, earlier in written)})
    commands = {id: [one.data.get(name) for name in ("command", "folder", "cell")] for id, one in steps.items()}
    cards = [card for card, earlier in written if earlier != step and commands.get(earlier) == commands[step]]
    alike = [card for card in index.records(cards).values() if card.title == title]
    return [alike[0].id] if len(alike) == 1 and notebook.get(alike[0].id).needs_review else []


def _replaceable(notebook: Notebook, ref: str) -> str:
    earlier = notebook.record(ref)
    if earlier.kind != CARD or earlier.parent:
        raise BadInput(f"{earlier.id} is not a card that was saved by hand, so no card can replace it.")
    return earlier.id


def _stored(card: Card) -> Mapping[str, Any]:
    fields = card.model_dump(exclude={"title", "summary"}, exclude_none=True)
    try:
        size = len(to_json(fields))
    except PydanticSerializationError as error:
        raise BadInput(f"The card cannot be written as JSON in UTF-8: {error}.") from None
    if size > limits.CARD_BYTES:
        raise TooLarge(
            f"A card holds at most {limits.CARD_BYTES // limits.MIB} MiB, so nothing was recorded.",
            "Save the data as a file, and name it among the card's artifacts.",
        )
    return fields


def _referenced(entry: Entry, ref: str) -> str:
    """Found among the entry's links, since the card itself may be gone."""
    prefix = ref.strip().lower()
    found = [link.id for link in entry.links if link.rel == RESULT and link.id.startswith(prefix)]
    if len(found) != 1:
        raise BadInput(
            f"The entry “{entry.title}” has no single card {ref!r}.",
            f"See its results with `carnet show {entry.id}`.",
        )
    return found[0]


def _standing(item: Item | None, pins: Mapping[str, str] | None) -> tuple[Standing, str]:
    if item is None:
        return "unavailable", "This card is not in the notebook, or its line is damaged. `carnet verify` tells which."
    if item.redacted:
        return "unavailable", "This card was redacted."
    if pins and pins.get(item.id, item.digest) != item.digest:
        return "changed", "This card is not the one that the entry pinned: its digest differs, so it is withheld."
    if not isinstance(item, CardItem):
        return "unavailable", f"This version of Carnet cannot draw this card. `carnet show {item.id}` gives its fields."
    if pins is None:
        return "unpinned", ""
    if item.id not in pins:
        return "unpinned", "The entry holds no digest for this card, so it may not be the one that its author saw."
    return "pinned", "This is the card that the entry pinned: its digest matches."
