"""The rules by which links decide a hypothesis's status. It is derived on every read and never stored."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from carnet.base.model import Model
from carnet.store.index import Incoming, Index

Relation = Literal["supports", "challenges", "inconclusive", "context"]
RELATIONS: tuple[Relation, ...] = get_args(Relation)
Outcome = Literal["signal", "null", "inconclusive", "technical-failure"]
Status = Literal["open", "supported", "challenged", "mixed", "inconclusive"]

PLANNING_KINDS = frozenset({"plan", "next-step"})
DECIDING: tuple[Relation, ...] = ("supports", "challenges", "inconclusive")
_CLAIMS_AT_ONCE = 500


class Counts(Model):
    """How many current entries link to a hypothesis. They are counts of entries, not replications."""

    supports: int = 0
    challenges: int = 0
    inconclusive: int = 0
    context: int = 0

    @classmethod
    def of(cls, links: Iterable[Incoming]) -> "Counts":
        active = {
            (link.source, counts_as(link.rel, link.kind, link.outcome))
            for link in links
            if link.rel in RELATIONS and not link.superseded
        }
        return cls(**Counter(relation for _, relation in active))

    def status(self) -> Status:
        if self.supports:
            return "mixed" if self.challenges else "supported"
        if self.challenges:
            return "challenged"
        return "inconclusive" if self.inconclusive else "open"


def statuses(index: Index, ids: Sequence[str]) -> dict[str, Status]:
    """Of these hypotheses, without reading any record."""
    found: dict[str, Status] = dict.fromkeys(ids, "open")
    for start in range(0, len(ids), _CLAIMS_AT_ONCE):
        links: defaultdict[str, list[Incoming]] = defaultdict(list)
        for link in index.incoming(ids[start : start + _CLAIMS_AT_ONCE], *DECIDING):
            links[link.target].append(link)
        found |= {claim: Counts.of(evidence).status() for claim, evidence in links.items()}
    return found


def counts_as(rel: str, kind: str, outcome: str | None) -> str:
    """The relation that a link has in effect, given the entry that makes it."""
    if rel not in RELATIONS:
        return rel
    if kind in PLANNING_KINDS or outcome == "technical-failure":
        return "context"
    return "inconclusive" if outcome == "inconclusive" and rel != "context" else rel
