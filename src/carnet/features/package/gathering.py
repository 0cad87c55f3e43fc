"""The records that findings rest on, and those that challenge them."""

from collections.abc import Collection, Iterator, Sequence

from carnet.base import limits
from carnet.core import kinds
from carnet.core.entries import EXECUTED
from carnet.core.hypotheses import RELATIONS, RESEMBLES
from carnet.core.notebook import Notebook
from carnet.features.comparisons.batches import BATCH
from carnet.features.export.selection import read_in_batches
from carnet.features.package.record import PACKAGES
from carnet.features.runs.run import FOLLOWS
from carnet.features.steps.ancestry import Ancestry
from carnet.features.steps.exports import EXPORTS
from carnet.features.steps.step import AFTER, INPUT
from carnet.store.record import STUDY, SUPERSEDES, Record

# What a model drafted from a record, the chat that wrote it and its earlier packages say nothing for or against it.
_UNRELATED = frozenset({"source", "turn", "asks", PACKAGES})
# Nor do the later cells of a session, or the other users of a card or a step that a finding only rests on.
_NOT_FROM = _UNRELATED | {AFTER, EXECUTED, kinds.RESULT}


class Gathering:
    """A walk along links and cited bytes. It does not pass an excluded record, so what hangs on that alone stays too.

    No bound cuts off an entry: only steps upstream and the single runs of comparisons are counted.
    """

    def __init__(self, notebook: Notebook, findings: Sequence[str], excluded: Collection[str] = ()) -> None:
        self.records: dict[str, Record] = {}
        self.excluded: dict[str, Record] = {}
        self.unreadable: set[str] = set()
        self.made: set[str | None] = set()
        """The digests of the cited files that an observed step wrote."""
        self.steps_cut: set[str] = set()
        self.runs_cut = 0
        self._index = notebook.refreshed()
        self._ancestry = Ancestry(self._index)
        self._claims = set(findings)
        self._steps = self._runs = 0
        self._seen = set(findings)
        newest = list(findings)
        while newest:
            read = {record.id: record for batch in read_in_batches(notebook, newest) for record in batch}
            self.unreadable.update(newest - read.keys())
            self.excluded |= {id: record for id, record in read.items() if id in excluded}
            kept = {id: record for id, record in read.items() if id not in excluded and record.kind != STUDY}
            self.records |= kept
            newest = []
            for found in (self._linking_to(kept), *map(self._rested_on, kept.values())):
                for id in found:
                    if id not in self._seen:
                        self._seen.add(id)
                        newest.append(id)
        self._drop_parts_of_the_excluded()
        self.records = dict(sorted(self.records.items(), key=lambda pair: (pair[1].order, pair[0])))

    def _linking_to(self, records: dict[str, Record]) -> Iterator[str]:
        for link in self._index.incoming(records):
            unrelated = _UNRELATED if link.target in self._claims else _NOT_FROM
            if link.rel in unrelated or link.rel in (RESEMBLES, EXPORTS) or link.source in self._seen:
                continue
            if link.rel == SUPERSEDES and link.target in self._claims:
                self._claims.add(link.source)
            if link.kind == "run" and records[link.target].kind == BATCH:
                self._runs += 1
                if self._runs > limits.PACKAGE_RUNS:
                    self.runs_cut += 1
                    continue
            elif link.rel == FOLLOWS and records[link.target].parent:
                continue  # A comparison's later turn comes with its own batch, or not at all.
            yield link.source

    def _rested_on(self, record: Record) -> Iterator[str]:
        for link in record.links:
            # Evidence may bear on other claims too, which are other findings.
            if link.rel not in _UNRELATED and (link.rel not in RELATIONS or record.id in self._claims):
                yield link.to
        for cited in record.citations:
            if cited.role not in (None, INPUT):
                continue
            making = self._ancestry.maker(cited, before=record.order)
            if not (making := making or (None if cited.role else self._ancestry.maker(cited))):
                continue
            self.made.add(cited.sha256)
            if making.work.id in self._seen:
                continue
            if self._steps < limits.LINEAGE_STEPS:
                self._steps += 1
                yield making.work.id
            else:
                self.steps_cut.add(making.work.id)

    def _drop_parts_of_the_excluded(self) -> None:
        """An entry may link straight to a comparison's run or card, which must not outlast its exclusion."""
        gone = set(self.excluded)
        while gone := {id for id, record in self.records.items() if record.parent in gone}:
            for id in gone:
                del self.records[id]
