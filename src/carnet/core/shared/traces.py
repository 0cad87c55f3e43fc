"""What a colleague's clone reads from the trace of a newer version that was kept out of git."""

import logging
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from carnet.core import kinds
from carnet.store.index import Index
from carnet.store.record import PART_OF, SUPERSEDES, Record
from carnet.store.selection import Selection
from carnet.store.store import Store

log = logging.getLogger("carnet")
SHARING = "sharing"
"""Its data names the `released` files and the `acknowledged` records, which go although Privacy would hold them."""


class Newer(NamedTuple):
    """A record of this clone, and who has a newer version of it."""

    kind: str
    id: str
    keeper: str

    @property
    def text(self) -> str:
        return f"The {self.kind} {self.id[:8]} has a newer version, which {self.keeper}’s clone keeps out of git"

    @property
    def advice(self) -> str:
        return f"{self.text}. Ask them to run `carnet share` and commit. A second replacement would conflict with it."


def lacking(index: Index, ids: Collection[str]) -> list[Record]:
    """The traces on these records of newer versions that this clone does not have."""
    parts = [link.source for link in index.incoming(ids, PART_OF) if link.kind == SHARING]
    return _of_what_is_absent(index, index.records(parts).values() if parts else ())


def newer_elsewhere(index: Index) -> dict[str, Newer]:
    """By the record that is not the newest."""
    return _newer(index, _of_what_is_absent(index, index.select(Selection(kinds=[SHARING], parts=True))))


def warn_of_forks(store: Store, written: Sequence[Record]) -> None:
    claims = (record for record in written if record.kind in (*kinds.ENTRY_KINDS, kinds.CARD))
    if replaced := [link.to for record in claims for link in record.links if link.rel == SUPERSEDES]:
        for newer in _newer(store.index, lacking(store.index, replaced)).values():
            log.warning("%s. Yours is saved too, and the two will conflict once they run `carnet share`.", newer.text)


def _newer(index: Index, traces: list[Record]) -> dict[str, Newer]:
    """A kind that follows its source may have been given that in another way, and so judges for itself."""
    keepers = {trace.parent: trace.by.name for trace in traces if trace.parent}
    heads = index.heads(keepers).values() if keepers else ()
    return {old.id: Newer(old.kind, old.id, keepers[old.id]) for old in heads if not kinds.kind_named(old.kind).follows}


def _of_what_is_absent(index: Index, traces: Iterable[Record]) -> list[Record]:
    return [one for one in traces if isinstance(newer := one.data.get("newer"), str) and not index.heads([newer])]
