"""Items: a record with its kind's fields, its links and its standing."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pydantic import Field, ValidationError

from carnet.base.errors import BadInput
from carnet.base.model import Model
from carnet.core import kinds
from carnet.core.files.citations import has_copy
from carnet.core.files.freshness import Checker, Freshness
from carnet.core.hypotheses import counts_as
from carnet.core.standing import Reason, Standing, accepts
from carnet.store.held_back import is_held_back
from carnet.store.index import Incoming
from carnet.store.record import OUTCOME, PART_OF, REDACTION, STUDY, SUPERSEDES, Author, Citation, File, Record
from carnet.views.labels import Badge, badges

if TYPE_CHECKING:
    from carnet.core.description import Description, Shown
    from carnet.core.notebook import Notebook

BACKLINKS_PER_RELATION = 20
ABSENT = "A record that its author has not shared, or that cannot be read"


class Related(Model):
    """A link, with enough of the record at its other end to show it."""

    id: str
    rel: str
    counts_as: str = Field(description="The relation in effect: a plan or a technical failure is only context.")
    kind: str | None = Field(description="Null when that record cannot be read.")
    title: str
    rationale: str = ""
    superseded: bool = Field(False, description="The linking entry was corrected, so this link no longer counts.")
    to_superseded: bool = Field(False, description="It leads to a record that another has since replaced.")


class Remark(Model):
    id: str
    at: datetime
    by: Author
    body: str


class CheckedCitation(Citation):
    freshness: Freshness = Field(description="`unchanged` says that the bytes are equal, and no more.")
    reason: str
    held_back: bool = Field(False, description="Its copy stayed with its author.")
    accepted: Remark | None = Field(description="A person's reason for accepting the file as it is now.")


class Stale(NamedTuple):
    record: str
    """The record that cites or read the file."""
    path: str
    freshness: Freshness


class ReadAgain(Exception):
    """Raised by a kind's model on finding that the record moved on while it was being read."""


class Surroundings(NamedTuple):
    """The links that lead to one record, and the records at the ends of those and of its own."""

    notebook: "Notebook"
    incoming: Sequence[Incoming]
    records: Mapping[str, Record]
    standing: Standing

    def parts(self, kind: str) -> list[Record]:
        """Its parts of one kind that nothing has superseded, oldest first."""
        current = (link.source for link in self.incoming if _is_current_part(link) and link.kind == kind)
        return [self.records[source] for source in current if source in self.records]

    def read(self, records: Sequence[Record], *, linked: bool = True) -> list["Item"]:
        """Other records, in the same walk: an export reads edited records, but judges their standing unedited."""
        return read_items(self.notebook, records, linked=linked, standing=self.standing)


class Displayed:
    """A value that Jupyter draws from its description."""

    __slots__ = ()

    def described(self) -> "Description":
        raise NotImplementedError

    def _repr_html_(self) -> str:
        from carnet.core.jupyter import as_html

        return as_html(self.described())

    def _repr_markdown_(self) -> str:
        from carnet.core.markdown import record_markdown

        return record_markdown(self.described(), level=3)


class Item(Displayed, Model):
    """Any record. A kind's model adds fields, which are filled by name from the record's `data` and `texts`."""

    id: str
    study: str
    kind: str
    at: datetime
    by: Author
    chat: str | None
    title: str
    body: str
    tags: tuple[str, ...]
    citations: list[CheckedCitation]
    needs_review: bool = Field(description="It has a reason, however far upstream. No status depends on this.")
    reasons: list[Reason] = Field(description=f"The first {BACKLINKS_PER_RELATION}, as of the next three.")
    accepted: list[Reason] = Field(description="The reasons that a person has accepted.")
    not_checked: list[Reason] = Field(description="What it rests on that cannot be checked here. That is no mark.")
    moved: list[Stale] = Field(description="Its reasons that are files, each with the record that cites or read it.")
    files: tuple[File, ...]
    links: list[Related]
    backlinks: list[Related] = Field(description=f"The newest {BACKLINKS_PER_RELATION} of each relation.")
    superseded_by: str | None
    comments: list[Remark]
    pinned: bool
    archived: bool
    redacted: Remark | None = Field(description="Who removed this record's content, when and why.")
    digest: str
    other: dict[str, Any] = Field(description="Stored fields that this version has no model for.")

    @classmethod
    def stored_fields(cls, record: Record, around: Surroundings) -> dict[str, Any]:
        return {**record.data, **record.texts}

    @classmethod
    def derived_fields(cls, record: Record, around: Surroundings) -> dict[str, Any]:
        return {}

    def shown(self) -> "dict[str, Shown]":
        """By name and in order, the fields that read better in another form than as data. An empty one is left out."""
        return {}

    def own_badges(self) -> list[Badge]:
        return []

    @property
    def gist(self) -> str:
        """What it found, in a few words."""
        return ""

    def described(self) -> "Description":
        from carnet.core.description import describe

        return describe(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(f"<{self.kind} {self.id[:8]} {self.title!r}{''.join(f', {one.text}' for one in badges(self))}>")


ItemT = TypeVar("ItemT", bound=Item)


def read_items(
    notebook: "Notebook",
    records: Sequence[Record],
    *,
    linked: bool = True,
    backlinks: Callable[[Incoming], bool] | None = None,
    standing: Standing | None = None,
) -> list[Item]:
    """Read many records at once. Without `linked`, the records at the other ends of links are not read.

    `backlinks` chooses those that are worth reading, for a caller that shows few.
    """
    index = notebook.store.index
    incoming: defaultdict[str, list[Incoming]] = defaultdict(list)
    for link in index.incoming([record.id for record in records]):
        incoming[link.target].append(link)
    wanted = {link.source for links in incoming.values() for link in links if _is_current_part(link)}
    if linked:
        wanted.update(link.to for record in records for link in record.links)
        wanted.update(
            link.source for links in incoming.values() for link in filter(backlinks, _newest_backlinks(links))
        )
    known = {record.id: record for record in records}
    known.update(index.records(wanted - known.keys()))
    with Checker(notebook) as checker:
        standing = standing or Standing(notebook, checker)
        standing.learn(link.to for record in records for link in record.links if link.to in known)
        standing.walk(r.id for r in records if standing.may_have_reasons(r, incoming.get(r.id, ())))
        return [read_item(r, Surroundings(notebook, incoming.get(r.id, ()), known, standing)) for r in records]


def read_as(model: type[ItemT], notebook: "Notebook", record: Record) -> ItemT:
    """As it stands now, with all that its study has on it."""
    notebook.store.index.refresh_only([record.study])
    [item] = read_items(notebook, [record])
    return expect(model, item)


def expect(model: type[ItemT], item: Item) -> ItemT:
    if not isinstance(item, model):
        wanted = model.__name__.removesuffix("Item").lower()
        raise BadInput(f"{item.id} is {a(item.kind)}, “{item.title}”, and cannot be read as {a(wanted)}.")
    return item


def a(noun: str) -> str:
    return f"an {noun}" if noun.startswith(tuple("aeiou")) else f"a {noun}"


def read_item(record: Record, around: Surroundings) -> Item:
    try:
        return _read(kinds.model_of(record.kind), record, around)
    except ReadAgain:
        return around.read([record])[0]
    except ValidationError:
        return _read(Item, record, around)  # Its data is not what this version expects of its kind.


def rationale_key(rel: str, target: str) -> str:
    """A rationale is content, so it is kept among the texts and not on the link, which outlives a redaction."""
    return f"{rel}:{target}"


def _read(model: type[Item], record: Record, around: Surroundings) -> Item:
    stored = model.stored_fields(record, around)
    own = {name: stored.pop(name) for name in _own_fields(model) & stored.keys()}
    for link in record.links:
        stored.pop(rationale_key(link.rel, link.to), None)
    fields = own | _envelope(record, around) | model.derived_fields(record, around)
    fields["files"] = tuple(_as_found(file, record, around) for file in fields["files"])
    other = {
        name: value for name, value in stored.items() if name not in (kinds.UNSEEN, kinds.PASTED, kinds.TYPED_KEYS)
    }
    return model.model_validate(fields | {"other": other | (record.model_extra or {})})


def _as_found(file: File, record: Record, around: Surroundings) -> File:
    layout = around.notebook.store.layout
    is_absent = not os.path.exists(f"{layout.folder}/studies/{record.study}/files/{file.stored_as}")  # noqa: PTH110
    is_held = is_absent and is_held_back(layout, record.study, file)
    return file.model_copy(update={"held_back": True}) if is_held else file


@cache
def _own_fields(model: type[Item]) -> set[str]:
    return model.model_fields.keys() - Item.model_fields.keys()


def _envelope(record: Record, around: Surroundings) -> dict[str, Any]:
    corrections = [link.source for link in around.incoming if link.rel == SUPERSEDES]
    backlinks = [link for link in _newest_backlinks(around.incoming) if link.source in around.records]
    return vars(record) | {
        "title": f"Held-back {record.kind}" if record.redacted and not around.parts(REDACTION) else title_of(record),
        "citations": [
            _checked(cited, record, around)
            for citing in (record, *around.parts(OUTCOME)[:1])
            for cited in citing.citations
        ],
        **_standing(_reasons(record, around)),
        **({"needs_review": False} if corrections else {}),
        "links": [
            _related(record, link.rel, link.to, target := around.records.get(link.to))
            | {"to_superseded": bool(target and link.rel != SUPERSEDES and around.standing.head(link.to).superseded)}
            for link in record.links
        ],
        "backlinks": [
            _related(source := around.records[link.source], link.rel, record.id, source, link.superseded)
            for link in backlinks
        ],
        "superseded_by": corrections[-1] if corrections else None,
        "comments": [_remark(comment) for comment in around.parts(kinds.COMMENT)],
        "pinned": bool(around.parts(kinds.PIN)),
        "archived": bool(around.parts(kinds.ARCHIVE)),
        "redacted": next(map(_remark, around.parts(REDACTION)), None),
    }


def _reasons(record: Record, around: Surroundings) -> list[Reason]:
    standing = around.standing
    found = standing.reasons(record.id) if standing.may_have_reasons(record, around.incoming) else []
    return list(map(standing.as_told, found))


def _standing(found: list[Reason]) -> dict[str, Any]:
    sorts: dict[str, dict[str, Reason]] = {"reasons": {}, "accepted": {}, "not_checked": {}}
    for reason in found:
        sort = "reasons" if reason.is_mark else "accepted" if reason.accepted else "not_checked"
        sorts[sort].setdefault(reason.subject, reason)
    first = {name: list(reasons.values())[:BACKLINKS_PER_RELATION] for name, reasons in sorts.items()}
    moved = [(one.record, one.path, one.cause) for one in first["reasons"] if one.cause in ("changed", "missing")]
    return first | {"needs_review": bool(first["reasons"]), "moved": moved}


def _checked(cited: Citation, record: Record, around: Surroundings) -> dict[str, Any]:
    check = around.standing.checker.check_cited(cited, record.study)
    acceptances = (
        acceptance
        for acceptance in reversed(around.parts(kinds.ACCEPTANCE) if check.is_stale else ())
        for version in acceptance.citations
        if version.path == cited.path and accepts(around.standing.checker, version)
    )
    retained = has_copy(around.notebook, record.study, cited)
    held_back = cited.retained and not retained and is_held_back(around.notebook.store.layout, record.study, cited)
    standing = {"retained": retained, "held_back": held_back, "accepted": next(map(_remark, acceptances), None)}
    return dict(cited) | check._asdict() | standing


def title_of(record: Record) -> str:
    return record.title or f"Redacted {record.kind}" * record.redacted


def _related(source: Record, rel: str, target: str, shown: Record | None, superseded: bool = False) -> dict[str, Any]:
    return {
        "id": shown.id if shown else target,
        "rel": rel,
        "counts_as": counts_as(rel, source.kind, source.outcome),
        "kind": shown.kind if shown else None,
        "title": title_of(shown) if shown else ABSENT,
        "rationale": source.texts.get(rationale_key(rel, target), ""),
        "superseded": superseded,
    }


def _remark(record: Record) -> dict[str, Any]:
    return {"id": record.id, "at": record.at, "by": record.by, "body": "[redacted]" if record.redacted else record.body}


def _is_current_part(link: Incoming) -> bool:
    return link.rel == PART_OF and not link.superseded


def _newest_backlinks(links: Iterable[Incoming]) -> list[Incoming]:
    # Cut by relation, so that many supporting entries never push a challenge out of view.
    groups: defaultdict[tuple[str, bool], list[Incoming]] = defaultdict(list)
    for link in links:
        if link.rel != PART_OF and link.kind != STUDY:
            groups[counts_as(link.rel, link.kind, link.outcome), link.superseded].append(link)
    return [link for group in groups.values() for link in group[-BACKLINKS_PER_RELATION:]]
