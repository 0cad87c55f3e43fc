"""One condition's counts, rate, difference and flips."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from carnet.features.comparisons.batches import warnings_of
from carnet.features.comparisons.card import Mean, Tally
from carnet.features.comparisons.statistics import mean_of, widened

if TYPE_CHECKING:
    from carnet.features.comparisons.results import Reading

Values = Sequence[int | None]
"""One for each trial. None leaves it out."""


def tally_of(reading: "Reading", name: str) -> Tally:
    sheet = reading.sheet
    path = sheet.script.paths[name][: reading.turn]
    warnings = Counter(
        warnings_of(sheet.notebook, [one for turn in sheet.path(name, reading.turn) for one in turn if one])
    )
    fields = {
        "name": name,
        "model": path[0].model or "",
        "completed": 0,
        "warnings": dict(sorted(warnings.items())),
    }
    tally = Tally.model_validate(fields | Counter(sheet.states(name, reading.turn)))
    if reading.scorer is None:
        return tally
    # Each comes twice: with its unclear answers taken as not passed, which is how they count, and as passed.
    ways = (False, True)
    low, high = (reading.passes(name, reading.turn, way) for way in ways)
    found: dict[str, object] = {
        "passed": low.count(True),
        "unclear": high.count(True) - low.count(True),
        "unscored": tally.completed - low.count(True) - low.count(False),
        "rate": _mean(sheet.repeats, low, low, high),
    }
    # A turn that is the baseline's own run is no second observation of it.
    is_the_baselines = path[-1] is sheet.script.paths[sheet.baseline][: reading.turn][-1]
    if not is_the_baselines:
        old_low, old_high = (reading.passes(sheet.baseline, reading.turn, way) for way in ways)
        found["difference"] = _mean(
            sheet.repeats, _minus(low, old_low), _minus(low, old_high), _minus(high, old_low), least=-1
        )
    start_low, start_high = (reading.start(name, way) or () for way in ways)
    if any(began is not None for began in start_low) and not (is_the_baselines and len(path) == 1):
        found["flips_from"] = "first turn" if len(path) > 1 else "baseline"
        trials = list(zip(start_low, start_high, low, high, strict=True))
        for field, origin in (("right_to_wrong", True), ("wrong_to_right", False)):
            flips = {trial: _flipped(origin, *trial) for trial in set(trials)}
            counted, lowest, highest = ([flips[trial][way] for trial in trials] for way in range(3))
            found[field] = _mean(sheet.repeats, counted, lowest, highest)
    return tally.model_copy(update=found)


def _mean(repeats: int, counted: Values, lowest: Values, highest: Values, least: float = 0) -> Mean | None:
    mean = mean_of(_by_case(repeats, counted), least=least)
    return (
        mean if lowest == highest else widened(mean, _by_case(repeats, lowest), _by_case(repeats, highest), least=least)
    )


def _by_case(repeats: int, trials: Values) -> list[float]:
    """Each case's mean over its repeats that have a value. A case with none is left out."""
    if repeats == 1:
        return [value for value in trials if value is not None]
    cases = ([v for v in trials[at : at + repeats] if v is not None] for at in range(0, len(trials), repeats))
    return [sum(values) / len(values) for values in cases if values]


def _minus(new: Values, old: Values) -> Values:
    return [None if one is None or other is None else one - other for one, other in zip(new, old, strict=True)]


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
