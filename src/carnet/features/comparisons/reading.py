"""From runs and scores to a result card, with each condition's counts, rate, difference and flips."""

from collections import Counter

from carnet.features.comparisons.batches import warnings_of
from carnet.features.comparisons.card import ComparisonCard
from carnet.features.comparisons.card.parts import Agreement, Contrast, Tally
from carnet.features.comparisons.card.sentences import said_once
from carnet.features.comparisons.comparison import COMPARISON
from carnet.features.comparisons.correction import correction
from carnet.features.comparisons.doses import dose_responses, on_fitted_cases
from carnet.features.comparisons.measures import Measures, known, per_case
from carnet.features.comparisons.notices import next_steps, notices
from carnet.features.comparisons.rules import UNCLEAR
from carnet.features.comparisons.scales import MEAN
from carnet.features.comparisons.scorers import Scorer
from carnet.features.comparisons.slices import slices_of
from carnet.features.comparisons.statistics import Bounded, cohens_kappa

_SEE_CALLS = ("tool", "calls", "judge")


class Reading(Measures):
    """A matrix under one view, which gives its card."""

    def card(self) -> ComparisonCard:
        """With the numbers and the notices of the conditions that are shown."""
        matrix, can_go_on = self.matrix, self.matrix.owner.kind == COMPARISON and not self.matrix.imported_from
        names = self.shown
        tallies = [tally_of(self, name) for name in names]
        is_partial = self._is_partial(tallies)
        corrected = correction(self)
        left_out = said_once(one for one in (corrected.left_out.items() if corrected else ()) if one[0] in names)
        uncorrected = [f"No correction is given for {names}: {why}." for names, why in left_out]
        to_label = ["For a correction, label more of the sample or draw again, which keeps the labels."]
        card = ComparisonCard(
            title=matrix.owner.title or "Comparison",
            cases=len(matrix.trials_by_case),
            repeats=matrix.repeats,
            baseline=self.baseline,
            baseline_is_chosen=self.baseline_is_chosen,
            scorer=self.scorer.reference if self.scorer else None,
            scored_by=self._credit(self.scorer)[:1000] if self.scorer else None,
            category=self.category,
            outcome=self.outcome,
            scale=self.scale,
            reduce=self.reduce,
            turn=self.turn,
            headline=self.is_headline,
            partial=is_partial,
            in_progress=can_go_on and any(tally.waiting for tally in tallies),
            conditions=tallies,
            swept=list(self.swept),
            cluster=self.cluster,
            clusters=len(set(self.clusters)) if self.clusters else None,
            contrast=self.contrast,
            contrasts=[
                Contrast(name=name, kind=kind, weights=dict(weights), **self.contrasted(weights, self.family))
                for name, kind, weights in self.planned
                if self.scorer
            ],
            family=self.family if self.scorer else 1,
            by=self.by,
            slices=list(slices_of(self)),
            dose_responses=list(dose_responses(self)),
            fitted=list(on_fitted_cases(self)),
            correction=corrected,
            agreements=[_agreement(*found) for found in self.double_labelled()],
            notices=[*notices(self, tallies, is_partial=is_partial), *uncorrected],
            next_steps=[*next_steps(self, is_partial=is_partial), *to_label * bool(left_out and self.reduce == MEAN)],
        )
        return card if names == matrix.design.names else card.only(names)

    def _credit(self, scorer: Scorer) -> str:
        own, now = self.given(scorer), self.labels(scorer)
        changed = Counter(
            f"{'overruled' if by.overrules and own[run] != UNCLEAR else 'unclear settled'} by {by.credit}"
            for run, by in self.settled_by(scorer).items()
            if not by.overrules or now[run] != own[run]
        )
        return "; ".join([scorer.credit, *(f"{count:,} {how}" for how, count in changed.items())])

    def _is_partial(self, tallies: list[Tally]) -> bool:
        """What a rule or a function has seen and left unscored has nothing to be compared with."""
        if self.scorer and self.scorer.method in ("python", "filter"):
            return bool(self.unseen(self.scorer))
        return bool(self.scorer and self.scorer.method in ("judge", "person") and any(one.unscored for one in tallies))


def _agreement(person: Scorer, other: Scorer, both: dict[str, tuple[str, str]]) -> Agreement:
    counts, categories = Counter(both.values()), other.choices
    second = f"{other.reference} (model-labelled)" if other.method == "judge" else other.reference
    return Agreement(
        scorers=(person.source, second),
        categories=categories,
        counts=[[counts[row, column] for column in categories] for row in categories],
        kappa=cohens_kappa(list(both.values())),
    )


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
        "reference": None if (to := reading.references.get(name)) == reading.baseline else to,
        "completed": 0,
        "warnings": dict(sorted(warnings.items())),
    }
    tally = Tally.model_validate(fields | Counter(matrix.states(name, reading.turn)))
    if reading.scorer is None:
        return tally
    # Each comes twice: with its unclear answers taken as not passed, which is how they count, and as passed.
    ways = (False, True)
    low, high = (reading.values(name, reading.turn, way) for way in ways)
    found: dict[str, object] = {
        "passed": None if reading.scale else low.count(True),
        "unclear": high.count(True) - low.count(True),
        "unscored": tally.completed - len(known(low)),
        "mean" if reading.scale else "rate": reading.mean(reading.bounded(name)),
    }
    if weights := reading.differences.get(name):
        found |= reading.contrasted(weights, reading.family_of(name))
    start_low, start_high = (reading.start(name, way) or () for way in ways)
    if not reading.scale and known(start_low) and (weights or len(path) > 1):
        found["flips_from"] = "first turn" if len(path) > 1 else "baseline"
        trials = list(zip(start_low, start_high, low, high, strict=True))
        for field, origin in (("right_to_wrong", True), ("wrong_to_right", False)):
            flips = {trial: _flipped(origin, *trial) for trial in set(trials)}
            flipped = Bounded(*(per_case(matrix, [flips[one][way] for one in trials]) for way in range(3)))
            found[field] = reading.mean(reading.held_out(name, flipped))
        if reading.has_unclear:
            apart = reading.kept_apart.get(name, ())
            every, unclear = (
                Counter(way for trial, way in reading.flips(name, only).items() if trial // matrix.repeats not in apart)
                for only in (False, True)
            )
            found["unclear_flips"] = {way: (every[way] - count, count) for way, count in sorted(unclear.items())}
    return tally.model_copy(update=found)


def _flipped(
    origin: bool, start: float | None, start_high: float | None, end: float | None, end_high: float | None
) -> tuple[bool | None, ...]:
    """Whether a trial left `origin`: as it is counted, and as would make flips the rarest and the most common."""
    if start is None or end is None:
        return None, None, None
    counted, *_ = ways = [
        new != old if old == origin else None for old in (start, start_high) for new in (end, end_high)
    ]
    return counted, min(ways, key=(False, None, True).index), max(ways, key=(False, None, True).index)
