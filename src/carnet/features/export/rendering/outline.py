"""The document, part by part. Markdown and HTML differ only in how they draw these few parts."""

from collections.abc import Iterable, Iterator
from datetime import UTC
from typing import NamedTuple

from carnet.base.progress import Progress
from carnet.base.wording import counted
from carnet.core.description import Description, Passage, Row, Section, brief, describe
from carnet.core.entries import Entry, Hypothesis
from carnet.core.items import Item
from carnet.core.kinds import card_kinds
from carnet.features.export.rendering.reading import ExportReader, Transcript
from carnet.features.export.selection import batches
from carnet.features.plans.history import History
from carnet.store.record import PART_OF
from carnet.store.selection import Selection
from carnet.views.labels import TONES, Badge, label

_BROUGHT_ALONG = "These records are here because they link to, correct or complete those that were asked for."
_HEADS = (
    "The last digest of each journal at the time of this export. While a journal that passes `carnet verify` still"
    " holds its digest, nothing that the line follows from has been changed or removed."
)
_SIDES = {"supports": "for", "challenges": "against", "inconclusive": "inconclusive"}
_AS_OF = "Statuses and the freshness of files are as of then. Times are UTC."


class Heading(NamedTuple):
    level: int
    text: str
    id: str | None = None


class Remark(NamedTuple):
    """Carnet's own words, in Markdown."""

    text: str


class Rows(NamedTuple):
    rows: list[Row]


class Shown(NamedTuple):
    item: Item
    described: Description


class Slot(NamedTuple):
    """Where the HTML of one study has the sections that features provide."""

    study: str


Part = Heading | Remark | Section | Rows | Shown | Slot


class Outline:
    def __init__(self, reader: ExportReader) -> None:
        self._reader = reader
        self._selected = reader.selected
        self._index = reader.selected.notebook.store.index
        self._first = [record_id for record_id in reader.options.first if record_id in reader.included]
        self._folded = set[str]()
        self._unfolded = {study: self._fold(study) for study in self._selected.studies}
        self._progress = Progress("Writing the records", 0, sum(map(len, self._unfolded.values())))
        self._folded -= set(self._first)
        self._linked: dict[str, None] = {}

    def __iter__(self) -> Iterator[Part]:
        selected = self._selected
        studies = {item.id: item for item in self._reader.items(selected.studies)}
        yield Heading(1, selected.title)
        only = next(iter(selected.studies)) if selected.extent == "study" else None
        if only in studies:
            yield from _question(studies[only])
        yield from self._front()
        if self._first:
            yield Heading(2, "Findings")
            yield from self._records(self._first)
        if len(studies) > 1 and not only:
            yield Heading(2, "Studies")
            begun = ((f"{study.at.astimezone(UTC):%Y-%m-%d}", study) for study in studies.values())
            yield Rows([Row(day, study.title, record=study.id) for day, study in begun])
        for study in selected.studies:
            yield from self._study(study, studies.get(study), is_only=study == only)
        yield from self._linked_parts()
        yield from self._local()
        yield from (Heading(2, "Journal heads"), Remark(_HEADS))
        yield Section("", Passage("\n".join(f"{name}\n  {digest}" for name, digest in selected.heads.items()), "code"))

    def _front(self) -> Iterator[Part]:
        selected = self._selected
        count = counted(self._progress.total or 0, "item")
        yield Remark(f"{count}, exported from Carnet on {selected.at:%Y-%m-%d at %H:%M}. {_AS_OF}")
        if front := self._reader.options.front:
            yield from [Section("", Passage(front, "markdown"))] if isinstance(front, str) else front
        if lacking := self._reader.options.listing.model_copy(update={"goes": []}).blocks():
            yield Section("", lacking)
        if selected.problems:
            lines = ["These lines cannot be read, and may bear on what follows:", *map(str, selected.problems)]
            yield Section("", Passage("\n".join(lines), "warning"))

    def _study(self, study: str, item: Item | None, *, is_only: bool) -> Iterator[Part]:
        ids = [record_id for record_id in self._unfolded[study] if record_id not in self._first]
        is_elsewhere = self._selected.extent != "records" and self._selected.brought_along.issuperset([study, *ids])
        if not is_only:
            title = item.title if item else "A study whose title cannot be read"
            yield Heading(2, f"From another study: {title}" if is_elsewhere else title, study)
            yield from [Remark(_BROUGHT_ALONG)] if is_elsewhere else _question(item) if item else []
        every = self._index.ids(Selection(study=study, kinds=["hypothesis"], current=True), oldest_first=True)
        if not is_elsewhere and (claims := [claim for claim in every if claim in self._reader.included]):
            yield Heading(2 if is_only else 3, "Where the hypotheses stand")
            for batch in batches(self._reader.items(claims), 200):
                yield Rows([self._standing(claim) for claim in batch if isinstance(claim, Hypothesis)])
            if not is_only and ids:
                yield Heading(3, "The record")
        if is_only:
            yield from (Slot(study), Heading(2, "The record", study))
        yield from self._records(ids, marked=not is_elsewhere and self._selected.extent != "records")
        if not self._unfolded[study]:
            yield Remark("Nothing is recorded in this study.")

    def _standing(self, claim: Hypothesis) -> Row:
        history = History(self._selected.notebook, claim.id)
        deviations = len(history.events) - len(history.revisions)
        notes = [
            *(f"{count:,} {_SIDES[name]}" for name, count in claim.counts if count and name in _SIDES),
            history.revisions and counted(len(history.revisions), "frozen plan"),
            deviations and counted(deviations, "deviation"),
            claim.archived and "archived",
            history.events and history.damage(),
        ]
        review = Badge(label("needs_review"), "warn") if claim.needs_review else None
        aside = " · ".join(note for note in notes if note and isinstance(note, str))
        tone = TONES.get(claim.status, "plain")
        return Row(label(claim.status), claim.title, tone, record=claim.id, badge=review, aside=aside)

    def _records(self, ids: list[str], *, marked: bool = False) -> Iterator[Shown]:
        for item in self._reader.items(ids, self._progress):
            ends = (link.id for link in (*item.links, *item.backlinks) if link.rel != PART_OF)
            self._linked.update(dict.fromkeys(end for end in ends if end in self._folded))
            described = describe(item)
            rows = [*(self._row(item.study, row) for row in described.rows), *self._identities(item)]
            along = [Badge("Brought along", "plain")] if marked and item.id in self._selected.brought_along else []
            yield Shown(item, described._replace(rows=rows, badges=[*described.badges, *along]))
        self._progress = self._progress._replace(done=min(self._progress.done + len(ids), self._progress.total or 0))

    def _identities(self, item: Item) -> Iterator[Row]:
        """The digest of a result, and a warning where an entry pinned another."""
        if item.kind in card_kinds():
            yield Row("Result digest", item.digest)
        if (result := getattr(item, "result_id", None)) and getattr(item, "result", None):
            self._folded.discard(result)
            yield from (Row("Result digest", card.digest) for card in self._index.records([result]).values())
        pins = item.results if isinstance(item, Entry) else {}
        for card in self._index.records(pins).values():
            if card.digest != pins[card.id]:
                yield Row("Result changed", "This is not the result that the entry pinned", "bad", record=card.id)

    def _row(self, study: str, row: Row) -> Row:
        notes = [row.aside]
        if row.record and row.record not in self._reader.included:
            notes.append("not in this export")
        outgoing = self._reader.options.outgoing
        if outgoing and row.file and (study, row.file.stored_as) in outgoing.files:
            notes.append("held back")
        return row._replace(aside="; ".join(filter(None, notes)))

    def _linked_parts(self) -> Iterator[Part]:
        """A comparison's runs are folded under it, but one that an entry speaks of is needed to follow the entry."""
        if ids := [linked for linked in self._linked if linked in self._folded]:
            yield Heading(2, "Parts that these records link to")
            yield from self._records(ids)

    def _local(self) -> Iterator[Part]:
        for number, copy in enumerate(self._reader.working_copies()):
            if not number:
                yield from (Heading(2, "Working copies"), Remark("Unsent texts. They are not part of the record."))
            yield Heading(3, f"An unsent {copy.form}, saved {copy.saved_at:%Y-%m-%d %H:%M}")
            yield from (Section(label(name), Passage(brief(value))) for name, value in copy.writing.items())
        for number, transcript in enumerate(self._reader.transcripts()):
            if not number:
                yield Heading(2, "Chat transcripts")
            yield from _conversation(transcript)

    def _fold(self, study: str) -> list[str]:
        """Put each part under its whole, if that is here to show it. Returns the records that are left."""
        ids = [record_id for record_id in self._selected.studies[study] if record_id != study]
        links = (link for batch in batches(ids, 5000) for link in self._index.outgoing(batch, PART_OF))
        self._folded.update(part for part, whole in links if whole in self._reader.included)
        return [record_id for record_id in ids if record_id not in self._folded]


def _question(study: Item) -> Iterable[Part]:
    return [Section("Question", Passage(study.body))] if study.body else []


def _conversation(transcript: Transcript) -> Iterator[Part]:
    yield Heading(3, transcript.title)
    for event in transcript.events:
        name = " · ".join(filter(None, [label(event.type), event.about, "failed" * event.failed]))
        calls = "\n".join(f"{call.get('name')} {call.get('arguments')}" for call in event.calls)
        said = Passage(event.text, "markdown" if event.type in ("message", "reply", "report") else "code")
        sections = [("Thinking", Passage(event.thinking)), (name, said), ("Calls", Passage(calls, "code"))]
        yield from (Section(name, passage) for name, passage in sections if passage.text)
