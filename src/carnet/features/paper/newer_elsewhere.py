"""Whether another clone has a newer version of a value's source, which git did not bring here."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from carnet.base.errors import CarnetError, NotFound
from carnet.base.model import strings_in
from carnet.core.files.freshness import Version as FileVersion
from carnet.core.kinds import kind_named
from carnet.core.shared.traces import lacking
from carnet.features.paper.sources import TAKEN_FROM, Sources
from carnet.store.held_back import is_listed
from carnet.store.record import Record


class NewerElsewhere(NotFound):
    """What this clone could work out for the value is older than what a colleague has."""


class Absences:
    """As of one read. Each source is looked at once."""

    def __init__(self, sources: Sources) -> None:
        self._sources, self._store = sources, sources.notebook.store
        self._index = self._store.index
        self._of_file = cache(self._newer_file)
        self._on_card = cache(lambda card: lacking(self._index, [card]))

    def of(self, value: Record, last: Record, source: str, *, is_file: bool) -> NewerElsewhere | None:
        """`last` is its newest recorded version. Work that was done here since then counts as newer still."""
        if is_file and (newer := self._of_file(source, next(map(FileVersion.of, last.citations), None))):
            return NewerElsewhere(
                f"{newer.by.name} has a newer {source}, which is held back.",
                "Ask for that file, or for its data and run its step.",
            )
        card = None
        with suppress(CarnetError):
            card = None if is_file else self._sources.current_card(source)
        signs = [sign for sign in self._signs(value, last, card) if not self._has_source_of(sign, source, card)]
        if signs and (latest := max(signs, key=lambda sign: sign.order)).order > self._order_here(source, card):
            return NewerElsewhere(
                f"{latest.by.name} has a newer version of {value.title}, which is kept out of git.",
                "Ask them to run `carnet share`, commit and push.",
            )
        return None

    def _signs(self, value: Record, last: Record, card: Record | None) -> Iterator[Record]:
        yield from lacking(self._index, [value.id])
        yield from self._on_card(card.id) if card else ()
        if (taken_from := last.linked(TAKEN_FROM)) and not self._index.heads([taken_from]):
            yield last

    def _has_source_of(self, sign: Record, source: str, card: Record | None) -> bool:
        with suppress(CarnetError):
            here = card.id if card else self._sources.version(source).sha256
            return here in set(strings_in(sign.data.get("sources")))
        return False

    def _order_here(self, source: str, card: Record | None) -> int:
        """Of the source as this clone has it. A file's date is that of its arrival, so a record of it comes first."""
        if card:
            return card.order
        with suppress(CarnetError):
            here = self._sources.version(source)
            if same := [id for id, version in self._recorded(source) if version == here]:
                return self._index.heads(same[-1:])[same[-1]].order
            return self._sources.places.find(source).stamp.modified_ns // 1000
        return 0

    def _recorded(self, path: str) -> list[tuple[str, FileVersion]]:
        """By the steps that wrote it and the values that were taken from it, oldest first."""
        citing = self._index.citing(path=path)
        return [(c.record, FileVersion.of(c)) for c in citing if c.role == "output" or kind_named(c.kind).follows]

    def _newer_file(self, path: str, as_last_taken: FileVersion | None) -> Record | None:
        here = as_last_taken
        with suppress(CarnetError):
            here = self._sources.version(path)
        if not (recorded := self._recorded(path)) or recorded[-1][1] == here:
            return None
        (id, newest), layout = recorded[-1], self._store.layout
        for record in self._index.records([id]).values():
            cited = next(cited for cited in record.citations if FileVersion.of(cited) == newest)
            stayed = cited.local or cited.private or is_listed(layout, record.study, cited.stored_as)
            has_copy = layout.stored_file(record.study, cited.stored_as, cited.local).exists()
            if stayed and not has_copy and record.order > self._order_here(path, None):
                return record
        return None
