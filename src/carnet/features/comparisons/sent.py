"""What a result says of the settings that were really sent, which may be fewer than the design's."""

from collections.abc import Iterable, Iterator

from carnet.features.comparisons.batches import Attempt, attempts, part_ids
from carnet.features.comparisons.card.sentences import said_once
from carnet.features.comparisons.comparison import COMPARISON
from carnet.features.comparisons.matrix import RunMatrix
from carnet.features.comparisons.scorers import SCORING, Scorer

_NOT_SENT = "not sent"


def of_conditions(matrix: RunMatrix, baseline: str) -> Iterator[str]:
    if matrix.owner.kind != COMPARISON or matrix.imported_from:
        return
    sent = {name: _settings(matrix, name) for name, path in matrix.script.paths.items() if not path[0].python}
    differing: list[tuple[str, str]] = []
    for name, own in sent.items():
        base = sent.get(baseline, own)
        if changes := [f"{what} {base[what]} → {value}" for what, value in own.items() if value != base[what]]:
            differing.append((name, "; ".join(changes)))
    yield from (f"The settings of {names} differ from the baseline's: {how}." for names, how in said_once(differing))
    at_zero = [name for name, own in sent.items() if own["temperature"] == "0"]
    if matrix.repeats > 1 and at_zero:
        where = "" if len(at_zero) == len(matrix.script.paths) else f" in {', '.join(at_zero)}"
        yield f"At temperature 0, the repeats of a case{where} are likely to be the same."


def of_judge(matrix: RunMatrix, judge: Scorer, versions: Iterable[Scorer]) -> Iterator[str]:
    """A judge takes over the verdicts of its earlier versions."""
    alike = [one.id for one in versions if (one.name, one.source) == (judge.name, judge.source)]
    jobs = part_ids(matrix.notebook, alike, SCORING)
    if any(_had_no_temperature(one) for job in jobs for one in attempts(matrix.notebook, job)):
        yield "The judge was sent no temperature and sampled at its own, so asked again it may give other verdicts."


def _settings(matrix: RunMatrix, condition: str) -> dict[str, str]:
    settings = matrix.script.paths[condition][0].settings
    designed = f"{settings.temperature:g}"
    runs = (one for turn in matrix.path(condition) for one in turn if one and one.state == "completed")
    temperatures = {_NOT_SENT if _had_no_temperature(one) else designed for one in runs}
    return {
        "temperature": " or ".join(sorted(temperatures)) or designed,
        "thinking": settings.thinking,
        "output limit": f"{settings.max_tokens:,}",
    }


def _had_no_temperature(attempt: Attempt) -> bool:
    return "own_temperature" in (attempt.warnings or ())
