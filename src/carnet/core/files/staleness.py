"""Needs review: a record's cited file has changed or gone, and no person has accepted that. No status depends on it."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from carnet.core import kinds
from carnet.core.files.freshness import Checker, Freshness
from carnet.core.hypotheses import DECIDING, counts_as
from carnet.store.index import Cited, Incoming, Index
from carnet.store.record import PART_OF, SUPERSEDES, Citation, Record
from carnet.store.selection import Selection


class Stale(NamedTuple):
    record: str
    """The record that cites the file."""
    path: str
    freshness: Freshness


def accepts(checker: Checker, accepted: Citation | Cited) -> bool:
    """Whether the file is as a person accepted it. Accepting its absence leaves a citation with no digest."""
    return checker.check(accepted).freshness == "unchanged" if accepted.sha256 else checker.is_missing(accepted.path)


def stale_among(index: Index, checker: Checker, citations: Iterable[Cited]) -> list[Stale]:
    suspects = [
        Stale(cited.record, cited.path, check.freshness)
        for cited in citations
        if (check := checker.check(cited)).is_stale
    ]
    if not suspects:
        return []
    cleared = accepted_paths(index, checker, {suspect.record for suspect in suspects})
    return [suspect for suspect in suspects if (suspect.record, suspect.path) not in cleared]


def accepted_paths(index: Index, checker: Checker, ids: Collection[str]) -> set[tuple[str, str]]:
    """Each of these records with each path that was accepted for it, and is still as accepted."""
    acceptances = [link.source for link in index.incoming(ids, PART_OF) if link.kind == kinds.ACCEPTANCE]
    return {(cited.parent or "", cited.path) for cited in index.citations(acceptances) if accepts(checker, cited)}


def bears_on(link: Incoming) -> bool:
    """Whether a link's target rests on its source."""
    return not link.superseded and counts_as(link.rel, link.kind, link.outcome) in DECIDING


def rested_on(index: Index, record: Record, incoming: Collection[Incoming]) -> set[str]:
    """The others whose files a record may rest on: its result cards, its evidence, and the cards of that."""
    cards = {link.to for link in record.links if link.rel == kinds.RESULT}
    return _beneath(index, cards, [link for link in incoming if link.leads_further])


def with_what_they_rest_on(index: Index, ids: Collection[str]) -> set[str]:
    cards = {link.target for link in index.links_from(ids, kinds.RESULT)}
    return {*ids} | _beneath(index, cards, index.incoming(ids, *DECIDING))


def _beneath(index: Index, cards: set[str], incoming: Collection[Incoming]) -> set[str]:
    evidence = {link.source for link in incoming if bears_on(link)}
    return evidence | cards | {link.target for link in index.links_from(evidence, kinds.RESULT)}


def resting_on(index: Index, ids: Collection[str]) -> list[tuple[str, str]]:
    """The other way: these records, a card's entries and an entry's hypotheses, each with the one it rests on."""
    pairs = [(record, record) for record in ids]
    pairs += [(link.source, link.target) for link in index.incoming(ids, kinds.RESULT)]
    claims: defaultdict[str, list[str]] = defaultdict(list)
    for link in filter(bears_on, index.links_from({record for record, _ in pairs}, *DECIDING)):
        claims[link.source].append(link.target)
    pairs += [(claim, through) for record, through in pairs for claim in claims.get(record, ())]
    return list(dict.fromkeys(pairs))


def bearing_on_study(index: Index, study: str | None, ids: Collection[str]) -> set[str]:
    """Those of these records that are in a study, or that one of its records rests on. With no study, all."""
    if study is None:
        return set(ids)
    pairs = resting_on(index, ids)
    inside = set(index.ids(Selection(study=study, among={record for record, _ in pairs}, parts=True)))
    return {through for record, through in pairs if record in inside}


def not_superseded(index: Index, ids: Collection[str]) -> set[str]:
    return set(ids) - {link.target for link in index.incoming(ids, SUPERSEDES)}
