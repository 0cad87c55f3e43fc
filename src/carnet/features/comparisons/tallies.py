"""One condition's counts, rate, difference and flips."""

from collections import Counter

from carnet.features.comparisons.batches import warnings_of
from carnet.features.comparisons.card.parts import Tally
from carnet.features.comparisons.measures import Measures, known, per_case
from carnet.features.comparisons.statistics import Bounded

_SEE_CALLS = ("tool", "calls", "judge")


def tally_of(reading: Measures, name: str) -> Tally:
    matrix = reading.matrix
    path = matrix.script.paths[name][: reading.turn]
    warnings = Counter(
        warnings_of(matrix.notebook, [one for turn in matrix.path(name, reading.turn) for one in turn if one])
    )
    if reading.scorer and reading.scorer.method in _SEE_CALLS:
        del warnings["tool_call"]
    fields = {
        "name": name,
        "model": path[0].model or "",
        "completed": 0,
        "warnings": dict(sorted(warnings.items())),
    }
    tally = Tally.model_validate(fields | Counter(matrix.states(name, reading.turn)))
    if reading.scorer is None:
        return tally
    # Each comes twice: with its unclear answers taken as not passed, which is how they count, and as passed.
    ways = (False, True)
    low, high = (reading.passes(name, reading.turn, way) for way in ways)
    found: dict[str, object] = {
        "passed": None if reading.scale else low.count(True),
        "unclear": high.count(True) - low.count(True),
        "unscored": tally.completed - len(known(reading.values(name, reading.turn, False))),
        "mean" if reading.scale else "rate": reading.mean(reading.bounded(name)),
    }
    is_the_baselines = name not in reading.differences
    if not is_the_baselines:
        found |= reading.contrasted(reading.differences[name])
    start_low, start_high = (reading.start(name, way) or () for way in ways)
    if any(began is not None for began in start_low) and not (is_the_baselines and len(path) == 1):
        found["flips_from"] = "first turn" if len(path) > 1 else "baseline"
        trials = list(zip(start_low, start_high, low, high, strict=True))
        for field, origin in (("right_to_wrong", True), ("wrong_to_right", False)):
            flips = {trial: _flipped(origin, *trial) for trial in set(trials)}
            flipped = Bounded(*(per_case(matrix, [flips[one][way] for one in trials]) for way in range(3)))
            found[field] = reading.mean(reading.held_out(name, flipped))
    return tally.model_copy(update=found)


def _flipped(
    origin: bool, start: bool | None, start_high: bool | None, end: bool | None, end_high: bool | None
) -> tuple[bool | None, ...]:
    """Whether a trial left `origin`: as it is counted, and as would make flips the rarest and the most common."""
    if start is None or end is None:
        return None, None, None
    counted, *_ = ways = [
        new != old if old == origin else None for old in (start, start_high) for new in (end, end_high)
    ]
    return counted, min(ways, key=(False, None, True).index), max(ways, key=(False, None, True).index)
