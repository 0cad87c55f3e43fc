"""The standing of a card whose numbers were typed in: it names no file, and no step wrote it."""

from collections.abc import Iterator

from carnet.core.entries import EXECUTED
from carnet.core.kinds import CARD, ENTRY_KINDS, RESULT, UNSEEN
from carnet.core.standing import NOT_CHECKED, Ground, Node, Reason, Standing, resting_relations
from carnet.store.record import SUPERSEDES, Record

OUTDATED = "outdated"
_COMPUTED = ("table", "statistical-test", "qc-report", "dataset-schema")


def rests_on(standing: Standing, node: Node) -> Iterator[Ground]:
    """Nothing shows when it goes out of date, until an entry that cited it is corrected to rest on other files."""
    if standing.head(node.id).parent or not standing.shared(_Unsourced).has(node.id):
        return
    card, index = f"The card {node.id[:8]}", standing.index
    yield Reason(cause=NOT_CHECKED, text=f"{card} names no file that it came from", record=node.id)
    corrected = [link.source for link in index.incoming([node.id], RESULT) if link.superseded]
    links = [link for link in index.incoming(corrected, SUPERSEDES) if link.kind in ENTRY_KINDS]
    entries = index.records({id for link in links for id in (link.target, link.source)}) if links else {}
    for old, new in ((entries.get(link.target), entries.get(link.source)) for link in links):
        if old and new and (what := _replaced(old, new)):
            text = f"{card} is from before its entry was corrected for a change of {what}"
            yield Reason(cause=OUTDATED, text=text, record=node.id, about=new.id)


class _Unsourced:
    """Reads the cards of a level of the walk together."""

    def __init__(self, standing: Standing) -> None:
        self._standing = standing
        self._known: dict[str, bool] = {}

    def has(self, card: str) -> bool:
        if card not in self._known:
            heads = (self._standing.head(node.id) for node in self._standing.level)
            ids = {card, *(head.id for head in heads if head.kind == CARD and not head.parent)}
            records = self._standing.index.records(ids)
            self._known |= {id: id in records and _is_unsourced(records[id]) for id in ids}
        return self._known[card]


def _is_unsourced(record: Record) -> bool:
    if record.citations or UNSEEN not in record.data or any(link.rel in resting_relations() for link in record.links):
        return False
    return isinstance(card := record.data.get("card"), dict) and card.get("kind") in _COMPUTED


def _replaced(old: Record, new: Record) -> str:
    """The file or the step that a correction has another in place of. One that only adds or drops some has none."""
    before, after = ({cited.sha256: cited.path for cited in entry.citations} for entry in (old, new))
    if after.keys() - before.keys() and (gone := [path for digest, path in before.items() if digest not in after]):
        return gone[0]
    steps = {old.linked(EXECUTED), new.linked(EXECUTED)}
    return "step" if len(steps) == 2 and None not in steps else ""
