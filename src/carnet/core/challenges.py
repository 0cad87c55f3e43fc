"""Evidence against a claim that was corrected afterwards. A correction does not answer it: a person does."""

from collections.abc import Iterator
from typing import NamedTuple

from carnet.core.hypotheses import DECIDING, counts_as
from carnet.core.kinds import ENTRY_KINDS
from carnet.core.versions import versions_before, versions_from
from carnet.store.index import Incoming, Index
from carnet.store.record import Record

WITHDRAWN = "Withdrawn: "


class EarlierChallenge(NamedTuple):
    entry: Record
    challenged: str
    """The earlier version that it links to."""
    since: list[str]
    """The corrections after that one, newest first."""


def is_challenge(link: Incoming) -> bool:
    return not link.superseded and counts_as(link.rel, link.kind, link.outcome) == "challenges"


def earlier_challenges(index: Index, correction: str) -> Iterator[EarlierChallenge]:
    """Those that stand against what it corrects, however long ago, and take no side on a later version."""
    line = versions_before(index, correction)
    place = {id: place for place, id in enumerate(line)}
    evidence = [link for link in index.incoming(line, *DECIDING) if link.source not in place]
    latest = {link.source: link.target for link in sorted(evidence, key=lambda link: -place[link.target])}
    links = [link for link in evidence if correction != link.target == latest[link.source] and _stands(index, link)]
    records = index.records({correction, *(id for link in links for id in (link.source, link.target))}) if links else {}
    for link in links:
        new, old, entry = map(records.get, (correction, link.target, link.source))
        if new and old and entry and not _withdraws(new, old):
            yield EarlierChallenge(entry, old.id, line[: place[old.id]])


def _stands(index: Index, link: Incoming) -> bool:
    """An agent cannot withdraw a person's challenge: only a later version by a person does."""
    if not (link.superseded and is_challenge(link._replace(superseded=False))):
        return is_challenge(link)
    line = versions_from(index, link.source)
    return [id for id, one in index.records(line).items() if one.by.role == "person"] == line[:1]


def _withdraws(new: Record, old: Record) -> bool:
    """A note in the place of a finding claims nothing."""
    return new.kind not in ENTRY_KINDS or (
        new.kind == "note" and (old.kind != "note" or new.title.startswith(WITHDRAWN))
    )
