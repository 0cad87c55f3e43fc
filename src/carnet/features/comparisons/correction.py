"""A scorer's result, corrected by a person's labels of a sample that Carnet drew: prediction-powered inference."""

from typing import NamedTuple

from carnet.features.comparisons.card.parts import Corrected, Correction, Mean
from carnet.features.comparisons.contrasts import combined, difference
from carnet.features.comparisons.measures import Measures
from carnet.features.comparisons.sampling import weights_of
from carnet.features.comparisons.scales import MEAN
from carnet.features.comparisons.scorers import Scorer
from carnet.features.comparisons.statistics import TAIL, Bounded, clipped, estimate, one_case_in_a_cluster, rectified


class _Rectified(NamedTuple):
    values: Bounded
    overshoot: float
    """How far one more mistake of the scorer could put a case beyond the scale, in lengths of the scale."""
    labels: int


def sampled_by(reading: Measures) -> Scorer | None:
    """The latest labelling of a drawn sample that has the choices of this view's scorer.

    Labels that were given by a judge's rubric answer that question, and correct only the versions of that judge.
    """
    scorer = reading.scorer
    if not scorer or scorer.method == "person":
        return None
    rubrics = {None, scorer.rubric, *(one.rubric for one in reading.scorers if one.name == scorer.name)}
    alike = (
        one
        for one in reversed(reading.scorers)
        if one.strata
        and one.rubric in rubrics
        and one.scale == scorer.scale
        and set(one.choices) == set(scorer.choices)
    )
    return next(filter(reading.has_labels, alike), None)


def correction(reading: Measures) -> Correction | None:
    if not (person := sampled_by(reading)) or not reading.ends:
        return None
    found = {name: _rectified(reading, person, name) for name in reading.matrix.design.names}
    usable = {name: one for name, one in found.items() if isinstance(one, _Rectified)}
    least, most = reading.ends
    span = most - least

    def mean(values: Bounded, overshoot: float, low: float, high: float, family: int = 1) -> Mean | None:
        ends = low - overshoot * span, high + overshoot * span
        wide = estimate(values, ends, reading.clusters, TAIL / family, paired=high - low > span)
        return wide and clipped(wide, low, high)

    def from_baseline(name: str, family: int = 1) -> Mean | None:
        if name not in reading.differences or reading.baseline not in usable:
            return None
        pair = {one: usable[one].values for one in (name, reading.baseline)}
        overshoot = max(usable[one].overshoot for one in pair)
        return mean(combined(difference(name, reading.baseline), pair), overshoot, -span, span, family)

    def of_condition(one: _Rectified) -> Mean | None:
        """A whole cluster is imagined at each end, and only one of its cases holds the mistake."""
        share = one_case_in_a_cluster(one.values.counted, reading.clusters)
        return mean(one.values, one.overshoot * share, least, most)

    return Correction(
        labelled_by=person.credit[:1000],
        conditions=[
            Corrected(
                name=name,
                labels=one.labels,
                rate=None if reading.scale else own,
                mean=own if reading.scale else None,
                difference=from_baseline(name),
                adjusted=from_baseline(name, reading.family) if reading.family > 1 else None,
            )
            for name, one in usable.items()
            if (own := of_condition(one))
        ],
        left_out={name: why for name, why in found.items() if isinstance(why, str)},
    )


def _rectified(reading: Measures, person: Scorer, name: str) -> _Rectified | str:
    """Or why the sample cannot speak for this condition."""
    matrix, labels = reading.matrix, reading.given(person)
    question = matrix.script.paths[name][: reading.turn][-1].number
    runs = [one.run if one and one.state == "completed" else None for one in matrix.slots[question]]
    strata = [stratum for stratum in person.strata or () if stratum.question == question]
    if reading.reduce != MEAN:
        return f"labels of single answers cannot correct {reading.reduce}"
    if sum(stratum.size for stratum in strata) != len(runs) - runs.count(None) or not strata:
        return "the sample was not drawn from all of these answers"
    if not (weights := weights_of(strata, labels)):
        return "too few answers are labelled"
    apart = reading.kept_apart.get(name, frozenset())
    fitted = {runs[trial] for case in apart for trial in matrix.trials_by_case[case]}
    count = sum(bool(labels[run]) for run in weights if run not in fitted)
    if apart and not count:
        return "no answer to a held-out case is labelled"
    predicted = reading.values(name, reading.turn, False)

    def corrected(if_skipped: float | None) -> list[float | None]:
        errors = [
            weights[run] * (truth - guess)
            if run in weights
            and guess is not None
            and (truth := reading.value(labels[run]) if labels[run] else if_skipped) is not None
            else 0.0
            for run, guess in zip(runs, predicted, strict=True)
        ]
        return rectified(predicted, errors, matrix.trials_by_case)

    repeats = len(runs) / len(matrix.trials_by_case)
    values = reading.held_out(name, Bounded(corrected(None), *map(corrected, reading.ends or ())))
    return _Rectified(values, (max(weights.values()) - 1) / repeats, count)
