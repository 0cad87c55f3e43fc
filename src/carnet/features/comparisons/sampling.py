"""Drawing answers for a person to label, so that each one's chance of being drawn is known."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile

from pydantic import Field

from carnet.base.model import Model
from carnet.features.comparisons.batches import Attempt


class Stratum(Model):
    """The answers to one turn of one condition that had the same label when the sample was drawn."""

    question: int
    label: str | None = None
    size: int = Field(ge=1, description="How many there were.")
    runs: list[str] = Field(description="Those that were drawn, in the order in which they are shown.")
    chance: float = Field(description="That of each to be drawn.")


def shuffled(runs: Iterable[str], seed: int) -> list[str]:
    """Runs that come later fall between the others, and leave their order alone."""
    return sorted(runs, key=lambda run: _uniform(f"{seed}{run}"))


def _uniform(key: str) -> float:
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:8]) / 2**64


def draw(
    attempts: Sequence[Attempt], labels: Mapping[str, str | None], size: int, seed: int
) -> tuple[list[str], list[Stratum]]:
    """The runs in the order to show them in, and their strata.

    Each stratum gives one answer, and then all give in proportion to their sizes. Any beginning of that order is
    such a sample too, so a larger one holds a smaller one, and a person may stop early.
    """
    members: dict[tuple[int, str | None], list[str]] = defaultdict(list)
    for attempt in attempts:
        members[attempt.question, labels.get(attempt.run)].append(attempt.run)
    members = {key: shuffled(runs, seed) for key, runs in members.items()}
    # The random part keeps the strata from taking turns, which would give the condition away.
    places = {
        run: (rank + _uniform(f"{run}{seed}")) / len(runs) if rank else -_uniform(f"{run}{seed}")
        for runs in members.values()
        for rank, run in enumerate(runs)
    }
    order = sorted(places, key=places.__getitem__)[:size]
    drawn = set(order)
    return order, [
        Stratum(question=question, label=label, size=len(runs), runs=taken, chance=len(taken) / len(runs))
        for (question, label), runs in members.items()
        for taken in [[run for run in runs if run in drawn]]
    ]


def weights_of(strata: Sequence[Stratum], seen: Mapping[str, object]) -> dict[str, float] | None:
    """How many answers each that was seen stands for, or None while a stratum has none.

    One that was labelled out of turn may have been picked, so it waits for those before it.
    """
    done = [list(takewhile(seen.__contains__, stratum.runs)) for stratum in strata]
    if not all(done):
        return None
    return {run: stratum.size / len(runs) for stratum, runs in zip(strata, done, strict=True) for run in runs}
