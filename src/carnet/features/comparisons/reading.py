"""From runs and scores to a result card."""

from collections import Counter

from carnet.features.comparisons.card import ComparisonCard
from carnet.features.comparisons.card.parts import Agreement, Contrast, Tally
from carnet.features.comparisons.card.sentences import said_once
from carnet.features.comparisons.correction import correction
from carnet.features.comparisons.doses import dose_responses, on_fitted_cases
from carnet.features.comparisons.measures import Measures
from carnet.features.comparisons.notices import next_steps, notices
from carnet.features.comparisons.scales import MEAN
from carnet.features.comparisons.scorers import Scorer
from carnet.features.comparisons.slices import slices_of
from carnet.features.comparisons.statistics import cohens_kappa
from carnet.features.comparisons.tallies import tally_of


class Reading(Measures):
    """A matrix under one view, which gives its card."""

    def card(self) -> ComparisonCard:
        matrix = self.matrix
        tallies = [tally_of(self, name) for name in matrix.design.names]
        is_partial = self._is_partial(tallies)
        corrected = correction(self)
        left_out = said_once(corrected.left_out.items() if corrected else ())
        uncorrected = [f"No correction is given for {names}: {why}." for names, why in left_out]
        to_label = ["For a correction, label more of the sample or draw again, which keeps the labels."]
        return ComparisonCard(
            title=matrix.owner.title or "Comparison",
            cases=len(matrix.trials_by_case),
            repeats=matrix.repeats,
            baseline=self.baseline,
            scorer=self.scorer.reference if self.scorer else None,
            scored_by=self._credit(self.scorer)[:1000] if self.scorer else None,
            category=self.category,
            outcome=self.outcome,
            scale=self.scale,
            reduce=self.reduce,
            turn=self.turn,
            headline=self.is_headline,
            partial=is_partial,
            conditions=tallies,
            cluster=self.cluster,
            clusters=len(set(self.clusters)) if self.clusters else None,
            contrast=self.contrast,
            contrasts=[
                Contrast(name=name, kind=kind, weights=dict(weights), **self.contrasted(weights))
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

    def _credit(self, scorer: Scorer) -> str:
        settled = Counter(by.credit for by in self.settled_by(scorer).values())
        return "; ".join([scorer.credit, *(f"{count:,} unclear settled by {by}" for by, count in settled.items())])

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
