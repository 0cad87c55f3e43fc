"""A scorer's result, corrected by a person's labels of a sample that Carnet drew: prediction-powered inference."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from carnet.features.comparisons.card.parts import Corrected, CorrectedContrast, CorrectedResult, CorrectedSlice, Mean
from carnet.features.comparisons.contrasts import Weights, combined, reach_of
from carnet.features.comparisons.measures import Measures
from carnet.features.comparisons.sampling import weights_of
from carnet.features.comparisons.scales import MEAN
from carnet.features.comparisons.scorers import Scorer
from carnet.features.comparisons.slices import cases_by_slice
from carnet.features.comparisons.statistics import TAIL, Bounded, clamped, estimate, one_case_in_a_cluster, rectified


class _Rectified(NamedTuple):
    values: Bounded
    overshoot: float
    """How far one more mistake of the scorer could put a case beyond the scale, in lengths of the scale."""
    labels: list[int]
    """How many each case has."""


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


def correction(reading: Measures) -> CorrectedResult | None:
    if not (person := sampled_by(reading)) or not reading.ends:
        return None
    found = {name: _rectified(reading, person, name) for name in reading.matrix.design.names}
    usable = {name: one for name, one in found.items() if isinstance(one, _Rectified)}
    least, most = reading.ends
    span = most - least

    def mean(values: Bounded, overshoot: float, among: Sequence[int], reach: float = 0, family: int = 1) -> Mean | None:
        values, clusters = reading.part(values, among)
        low, high = reading.ends_of(reach) or (least, most)
        if not reach:  # A whole cluster is imagined at each end, and only one of its cases holds the mistake.
            overshoot *= one_case_in_a_cluster(values.counted, clusters)
        ends = low - overshoot * span, high + overshoot * span
        wide = estimate(values, ends, clusters, TAIL / family, paired=bool(reach))
        return wide and clamped(wide, low, high)

    @cache
    def summed(*weights: tuple[str, float]) -> Bounded:
        return combined(dict(weights), {name: usable[name].values for name, _ in weights})

    def contrasted(weights: Weights | None, among: Sequence[int], family: int) -> dict[str, Any]:
        """The fields `difference` and `adjusted`, if each of its conditions is corrected."""
        if not (weights and weights.keys() <= usable.keys()):
            return {}
        overshoot = max(abs(weight) * usable[name].overshoot for name, weight in weights.items())
        paired = partial(mean, summed(*weights.items()), overshoot, among, reach_of(weights))
        return {"difference": paired(), "adjusted": paired(family) if family > 1 else None}

    def conditions(among: Sequence[int], slices: int = 0) -> list[Corrected]:
        return [
            Corrected(
                name=name,
                labels=sum(one.labels[case] for case in among),
                rate=None if reading.scale else own,
                mean=own if reading.scale else None,
                **contrasted(reading.differences.get(name), among, reading.family_of(name, slices)),
            )
            for name, one in usable.items()
            if (own := mean(one.values, one.overshoot, among))
        ]

    every, slices = range(len(reading.matrix.trials_by_case)), cases_by_slice(reading)
    return CorrectedResult(
        labelled_by=person.credit[:1000],
        conditions=conditions(every),
        contrasts=[
            CorrectedContrast(name=name, kind=kind, weights=dict(weights), **paired)
            for name, kind, weights in reading.planned
            if (paired := contrasted(weights, every, reading.family))
        ],
        slices=[
            CorrectedSlice(value=value, cases=len(cases), conditions=own)
            for value, cases in slices.items()
            if (own := conditions(cases, len(slices)))
        ],
        left_out={name: why for name, why in found.items() if isinstance(why, str)},
    )


def _rectified(reading: Measures, person: Scorer, name: str) -> _Rectified | str:
    """Or why the sample cannot speak for this condition."""
    matrix, labels = reading.matrix, reading.checking(person, reading.scorer or person)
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
    labelled = {run for run in weights if labels[run]}
    counts = [
        0 if case in apart else sum(runs[trial] in labelled for trial in trials)
        for case, trials in enumerate(matrix.trials_by_case)
    ]
    if apart and not any(counts):
        return "no answer to an unfitted case is labelled"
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
    return _Rectified(values, (max(weights.values()) - 1) / repeats, counts)
