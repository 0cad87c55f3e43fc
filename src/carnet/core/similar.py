"""Whether a new hypothesis is, in its words, close to one that was already challenged. No model is asked."""

import logging
import re
from typing import TYPE_CHECKING, NamedTuple

from carnet.core.hypotheses import counts_as
from carnet.store.record import Record
from carnet.store.selection import Selection
from carnet.store.words import fold, indexable

if TYPE_CHECKING:
    from carnet.core.notebook import Notebook

log = logging.getLogger("carnet")
RESEMBLES = "resembles"
_CANDIDATES = 50
_MOST = 3
_SHARED = 0.6
_FILLER = re.compile(
    "an?|the|of|in|on|at|to|for|by|with|from|and|or|it|its|that|this|than|as|when"
    "|is|are|be|been|being|was|were|has|have|will|do|does|can"
)


class Resemblance(NamedTuple):
    hypothesis: Record
    challenged_by: str

    @property
    def rationale(self) -> str:
        """It names the challenge only by id, so that no redaction has a copy to chase."""
        return f"That one had already been challenged, by {self.challenged_by}."


def already_challenged(notebook: "Notebook", title: str, *, corrects: str | None = None) -> list[Resemblance]:
    """The closest first, in any study. Each is also logged as a warning."""
    if not (stems := _stems(title)):
        return []
    index = notebook.refreshed(warn=False)
    candidates = index.claims_like(stems, Selection(linked_as="challenges"), _CANDIDATES)
    closeness = {record.id: _shared(stems, _stems(record.title)) for record in candidates}
    close = [record for record in candidates if closeness[record.id] >= _SHARED]
    challenges = {
        link.target: link.source
        for link in index.incoming([record.id for record in close if record.id != corrects])
        if not link.superseded and counts_as(link.rel, link.kind, link.outcome) == "challenges"
    }
    close.sort(key=lambda record: -closeness[record.id])
    found = [Resemblance(record, challenges[record.id]) for record in close if record.id in challenges][:_MOST]
    for earlier, challenge in found:
        log.warning("This resembles %s, “%s”, which %s challenged.", earlier.id[:8], earlier.title, challenge[:8])
    return found


def _stems(title: str) -> set[str]:
    words = (word for word in re.findall(r"[^\W_]+", fold(indexable(title))) if not _FILLER.fullmatch(word))
    bare = (re.sub(r"(?<=\w{3})(?:ing|ed|e?s|e)$", "", word) for word in words)
    return {re.sub(r"([a-z])\1$", r"\1", word)[:5] for word in bare}  # "flipping" and "flips" are both "flip".


def _shared(ours: set[str], theirs: set[str]) -> float:
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))
