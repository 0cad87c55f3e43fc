"""What a colleague's clone reads from the trace of a newer version that was kept out of git."""

from collections.abc import Collection, Iterable

from carnet.core import kinds
from carnet.core.standing import NOT_CHECKED, Reason, Standing
from carnet.store.index import Index
from carnet.store.record import PART_OF, Record
from carnet.store.selection import Selection

SHARING = "sharing"
"""Its data names the `released` files and the `acknowledged` records, which go although Privacy would hold them."""


def lacking(index: Index, ids: Collection[str]) -> list[Record]:
    """The traces on these records of newer versions that this clone does not have."""
    parts = [link.source for link in index.incoming(ids, PART_OF) if link.kind == SHARING]
    return _of_what_is_absent(index, index.records(parts).values() if parts else ())


class Traces:
    """Of one walk. A kind that follows its source may have been given that in another way, and so judges for itself."""

    def __init__(self, standing: Standing) -> None:
        self.reasons: dict[str, list[Reason]] = {}
        """By the record that is not the newest."""
        index = standing.index
        for trace in _of_what_is_absent(index, index.select(Selection(kinds=[SHARING], parts=True))):
            if (old := standing.head(trace.parent or "")).kind and not kinds.kind_named(old.kind).follows:
                text = (
                    f"The {old.kind} {old.id[:8]} has a newer version, which {trace.by.name}’s clone keeps out of git"
                )
                reason = Reason(cause=NOT_CHECKED, text=f"{text} until `carnet share` is run there", record=old.id)
                self.reasons.setdefault(old.id, [reason])


def _of_what_is_absent(index: Index, traces: Iterable[Record]) -> list[Record]:
    return [one for one in traces if isinstance(newer := one.data.get("newer"), str) and not index.heads([newer])]
