"""A comparison's runs under one view: their labels, each case's value, and the means of those."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any, Literal

from carnet.base.errors import BadInput, Conflict
from carnet.core.kinds import CARD
from carnet.features.comparisons.batches import Attempt, parts
from carnet.features.comparisons.card.parts import Mean
from carnet.features.comparisons.carrying import key_of, outdated
from carnet.features.comparisons.cases import column_named, listed
from carnet.features.comparisons.comparison import is_headline
from carnet.features.comparisons.contrasts import (
    Planned,
    Weights,
    asked_for,
    combined,
    count_distinct,
    difference,
    factorial,
    reach_of,
)
from carnet.features.comparisons.interventions import fitted_cases
from carnet.features.comparisons.matrix import RunMatrix
from carnet.features.comparisons.references import natural_references, sweeps_in
from carnet.features.comparisons.rules import PASS, UNCLEAR, Rule
from carnet.features.comparisons.scales import MEAN, check_reduction, reduced
from carnet.features.comparisons.scorers import Scorer, labels_of, named_scorer, rule_of, scorers_of
from carnet.features.comparisons.statistics import TAIL, Bounded, Clusters, Ends, Values, estimate
from carnet.features.comparisons.view import View, view_in
from carnet.features.runs.run import Run
from carnet.store.record import Record

Way = Literal["right-to-wrong", "wrong-to-right"]


class Measures:
    """A matrix under one view."""

    def __init__(self, matrix: RunMatrix, view: View, *, as_primary: bool = False, only: Collection[str] = ()) -> None:
        """With `as_primary`, saving it makes the view's scorer the primary one. It may show `only` some conditions."""
        self.matrix, self.view = matrix, view
        self.shown = [name for name in matrix.design.names if name in only or not only]
        matrix.check_turn(view.turn)
        self._given: dict[str, dict[str, str | None]] = {}
        self._settled: dict[str, dict[str, str | None]] = {}
        self._verdicts: dict[str, tuple[dict[str, Scorer], set[str]]] = {}
        self.scorers = scorers_of(matrix.notebook, matrix.owner.id)
        self.cards = list(parts(matrix.notebook, [matrix.owner.id], CARD))
        self.headline = next(filter(is_headline, reversed(self.cards)), None)
        self.primary = self._primary()
        self.scorer = self._named(view.scorer) if view.scorer else self.primary
        if as_primary:
            self.primary = self.scorer
        own_turn = self.scorer.own_turn if self.scorer else None
        self.turn = view.turn or own_turn
        categories = self.scorer.categories if self.scorer else [PASS]
        self.scale = self.scorer.scale if self.scorer else None
        usual = self._usual()
        self.category = view.category or usual.category or categories[0]
        if self.category not in categories[: 1 if self.scale else None]:
            has = "Its scores are numbers." if self.scale else f"It has: {listed(categories)}."
            raise BadInput(f"The scorer has no category {self.category!r}.", has)
        is_usual = self.category == (usual.category or categories[0])
        self.outcome = view.outcome or (usual.outcome if is_usual else None)
        self.reduce = view.reduce or usual.reduce or MEAN
        if view.reduce:
            check_reduction(view.reduce, matrix.most_repeats, self.scale)
        is_usual = as_primary or (is_usual and self.reduce == (usual.reduce or MEAN))
        usual_cluster = self._column(card_in(self.headline).get("cluster") or matrix.design.cluster)
        self.by, self.cluster = self._column(view.by), self._column(view.cluster) or usual_cluster
        self.baseline, self.contrast = view.baseline or matrix.baseline, list(view.contrast or ())
        if self.baseline not in matrix.design.names:
            raise BadInput(f"There is no condition {self.baseline!r}.", f"There are: {listed(matrix.design.names)}.")
        natural = natural_references(matrix)
        chosen = {name: self.baseline for name in matrix.design.names if name != self.baseline}
        self.references = chosen if view.baseline else natural
        self.baseline_is_chosen = self.references != natural
        self.sweeps = list(sweeps_in(matrix))
        self.swept = {name: sweep for sweep in self.sweeps for name in sweep.names if name != self.baseline}
        self._bounded: dict[str, Bounded] = {}
        is_usual &= as_primary or self.cluster == usual_cluster
        is_usual &= not (self.baseline_is_chosen or self.by or self.contrast)
        self.is_headline = is_usual and (self.scorer, self.turn) == (self.primary, own_turn)

    def _column(self, name: str | None) -> str | None:
        return self.matrix.cases.columns[column_named(self.matrix.cases, name)] if name else None

    def _usual(self) -> View:
        """How the scorer is read: as in the comparison's own result if it gave that, and else as it was made."""
        saved = card_in(self.headline)
        if self.scorer and saved.get("scorer") == self.scorer.reference and "reduce" in saved:
            return view_in(saved)
        return View(outcome=self.scorer.outcome, reduce=self.scorer.reduce) if self.scorer else View()

    def _primary(self) -> Scorer | None:
        """The one that was chosen, or else the design's rule, or else the first that has seen the whole comparison."""
        chosen = card_in(self.headline).get("scorer")
        candidates = [scorer for scorer in self.scorers if not scorer.settles]
        if found := [scorer for scorer in candidates if scorer.reference == chosen]:
            return found[0]
        if candidates and self.matrix.owner.data.get("rule"):
            return candidates[0]
        return next(filter(self._can_lead, candidates), None)

    def _can_lead(self, scorer: Scorer) -> bool:
        if scorer.method not in ("judge", "python", "person", "filter"):
            return self.has_labels(scorer)
        is_sent = not any("waiting" in self.matrix.states(name) for name in self.matrix.design.names)
        return is_sent and self.has_labels(scorer) and not self.unseen(scorer)

    def _named(self, name: str) -> Scorer:
        """A name alone passes over a version that failed. Labels that settle another's are read in its result."""
        working = (one for one in reversed(self.scorers) if one.name == name and self.has_labels(one))
        scorer = next(working, None) or named_scorer(self.scorers, name)
        return named_scorer(self.scorers, scorer.settles) if scorer.settles else scorer

    def given(self, scorer: Scorer) -> dict[str, str | None]:
        """The scorer's own labels, by run."""
        if scorer.id not in self._given:
            self._given[scorer.id] = labels_of(self.matrix.notebook, scorer)
        return self._given[scorer.id]

    def labels(self, scorer: Scorer | None) -> dict[str, str | None]:
        """With those that were settled or overruled since."""
        if scorer and scorer.id not in self._settled:
            given, settled = self.given(scorer), self.settled_by(scorer)
            self._settled[scorer.id] = (
                given | {run: self.given(by)[run] for run, by in settled.items()} if settled else given
            )
        return self._settled[scorer.id] if scorer else {}

    def settled_by(self, scorer: Scorer) -> dict[str, Scorer]:
        """Whose verdict counts in place of its own: an overruling, then a person's, then a judge's, each the latest."""
        return self._verdicts_for(scorer)[0]

    def lapsed(self, scorer: Scorer) -> set[str]:
        """The runs that were settled for an earlier version of it, against another expected answer, and not since."""
        return self._verdicts_for(scorer)[1]

    def _verdicts_for(self, scorer: Scorer) -> tuple[dict[str, Scorer], set[str]]:
        """Those that settled an earlier scorer by the same rule count too, where the same answer was expected."""
        if scorer.id not in self._verdicts:
            upto = takewhile(lambda one: one.id != scorer.id, self.scorers)
            rules = {one.id: one for one in (*upto, scorer) if one.method == scorer.method}
            settled: dict[str, Scorer] = {}
            lapsed: set[str] = set()
            for one in sorted(self.scorers, key=lambda one: (one.overrules, one.method == "person")):
                if rule := rules.get(one.settles or ""):
                    runs = {run: one for run, label in self.given(one).items() if label and self.given(scorer).get(run)}
                    keys = rule.expected or "", scorer.expected or ""
                    stale = outdated(self.matrix, one, scorer, keys) if rule is not scorer else set()
                    settled |= {run: one for run in runs if run not in stale}
                    lapsed |= stale.intersection(runs) if rule.name == scorer.name else set()
            self._verdicts[scorer.id] = settled, lapsed - settled.keys()
        return self._verdicts[scorer.id]

    def outdated_labels(self, person: Scorer, other: Scorer) -> set[str]:
        """The runs that a person labelled against another expected answer or rubric than the other scorer goes by."""
        key = key_of(self.matrix, [self.primary, *self.scorers])
        return {run for run in outdated(self.matrix, person, other, (key, key)) if self.given(person).get(run)}

    def checking(self, person: Scorer, other: Scorer) -> dict[str, str | None]:
        """A person's labels as a check on another scorer. One that is outdated counts as passed over."""
        return self.given(person) | dict.fromkeys(self.outdated_labels(person, other))

    def has_labels(self, scorer: Scorer) -> bool:
        return any(self.given(scorer).values())

    def unseen(self, scorer: Scorer) -> int:
        given = self.given(scorer)
        return sum(attempt.run not in given for attempt in self.matrix.completed(scorer.turn))

    def unclear(self) -> tuple[Scorer, list[Attempt]]:
        """This view's scorer, and the runs that wait for a judge or a person to settle them."""
        labels = self.labels(self.scorer)
        runs = [one for one in self.matrix.completed("all") if labels.get(one.run) == UNCLEAR]
        if not (self.scorer and self.has_unclear):
            raise Conflict(f"{self.scorer.reference if self.scorer else 'The result'} has no unclear answer.")
        return self.scorer, runs

    def extracted(self, attempt: Attempt, run: Run) -> str | None:
        """It is read again and not stored, so that redacting a run leaves none of its text among the scores."""
        if not (self.scorer and self._rule and (label := self.given(self.scorer).get(attempt.run))):
            return None
        turns = run.settings.turns if self.matrix.script.questions[attempt.question].turn > 1 else ()
        found = self._rule.read(run.answer, self.matrix.cases.rows[attempt.case], attempt.question, turns)
        return found.extracted if found.label == label else None  # Another release may have given the label.

    def passed(self, label: str | None, unclear: bool | None = None) -> bool | None:
        """`unclear` is what such an answer is taken as. A number neither passes nor fails."""
        if self.scale:
            return None
        return unclear if label == UNCLEAR and self.has_unclear else None if label is None else label == self.category

    def flip(self, before: str | None, after: str | None) -> Way | Literal["none"] | None:
        """From one label to another, as the rate counts them: unclear is not passed. None if either is unscored."""
        old, new = self.passed(before, False), self.passed(after, False)
        if old is None or new is None:
            return None
        return "none" if old == new else "right-to-wrong" if old else "wrong-to-right"

    def flips(self, condition: str, unclear: bool = False) -> dict[int, Way]:
        """By trial. With `unclear`, only those that are from or to an unclear answer."""
        path, labels = self.matrix.path(condition, self.turn), self.labels(self.scorer)
        starts = (
            path[0] if len(path) > 1 else self.matrix.path(self.references.get(condition, condition), self.turn)[-1]
        )
        found: dict[int, Way] = {}
        for trial, pair in enumerate(zip(starts, path[-1], strict=True)):
            both = [labels.get(one.run) if one and one.state == "completed" else None for one in pair]
            if (way := self.flip(*both)) and way != "none" and (not unclear or (self.has_unclear and UNCLEAR in both)):
                found[trial] = way
        return found

    def value(self, label: str | None, unclear: bool | None = None) -> float | None:
        """The number, or else whether it passed."""
        return float(label) if label and self.scale else self.passed(label, unclear)

    def values(self, condition: str, turn: int | None, unclear: bool | None = None) -> Values:
        """One for each trial, whatever the kind of score."""
        labels = self.labels(self.scorer)
        return [
            self.value(labels.get(one.run), unclear) if one and one.state == "completed" else None
            for one in self.matrix.path(condition, turn)[-1]
        ]

    def by_case(self, condition: str, unclear: bool = False) -> Values:
        """One for each of `matrix.trials_by_case`, with its repeats reduced. All statistics start from these."""
        return per_case(self.matrix, self.values(condition, self.turn, unclear), self.reduce)

    def bounded(self, condition: str) -> Bounded:
        """Without the cases that its direction was fitted on."""
        if condition not in self._bounded:
            self._bounded[condition] = self.held_out(condition, self.with_every_case(condition))
        return self._bounded[condition]

    def with_every_case(self, condition: str) -> Bounded:
        """With its unclear answers taken as not passed, which is how they count, and as passed."""
        least = self.by_case(condition)
        return Bounded(least, least, self.by_case(condition, True) if self.has_unclear else least)

    def held_out(self, condition: str, values: Bounded) -> Bounded:
        if not (apart := self.kept_apart.get(condition)):
            return values
        return Bounded(*([None if case in apart else one for case, one in enumerate(some)] for some in values))

    @cached_property
    def fitted(self) -> dict[str, frozenset[int]]:
        return fitted_cases(self.matrix)

    @cached_property
    def kept_apart(self) -> dict[str, frozenset[int]]:
        """By condition, the cases that its direction was fitted on, unless there are no others.

        A sweep's conditions all leave out the same, its no-op too, and so do the sweeps that share a no-op.
        So does a plain condition in a no-op's place, unless it is shown beside something that has other cases.
        """
        every, together = len(self.matrix.cases.rows), defaultdict[str, list[str]](list)
        apart = {name: cases for name, cases in self.fitted.items() if len(cases) < every}
        for sweep in self.sweeps:
            together[sweep.names[0]] += sweep.names
        for names in together.values():
            if 0 < len(cases := frozenset[int]().union(*(apart.get(name, ()) for name in names))) < every:
                apart |= dict.fromkeys(names, cases)
        for plain in {sweep.untouched for sweep in self.sweeps} - apart.keys():
            own = {name for sweep in self.sweeps if sweep.untouched == plain for name in sweep.changed}
            beside = {apart.get(name) if name in own else None for name in self.shown if name != plain}
            if len(beside) == 1 and (theirs := beside.pop()):
                apart[plain] = theirs
        return {name: apart[name] for name in self.matrix.design.names if name in apart}

    def combined(self, weights: Weights) -> Bounded:
        return combined(weights, {name: self.bounded(name) for name in weights})

    @property
    def ends(self) -> Ends:
        return self.scale.ends if self.scale else (0, 1)

    def ends_of(self, reach: float) -> Ends:
        """Those of a contrast that can reach so many lengths of the scale either way. With none, the scale's own."""
        if not (reach and (ends := self.ends)):
            return self.ends
        return reach * (ends[0] - ends[1]), reach * (ends[1] - ends[0])

    def mean(
        self, values: Bounded, *, reach: float = 0, among: Sequence[int] | None = None, family: int = 1
    ) -> Mean | None:
        """Over all cases, or `among` some. The interval is adjusted for a `family` of so many."""
        values, clusters = (values, self.clusters) if among is None else self.part(values, among)
        return estimate(values, self.ends_of(reach), clusters, TAIL / family, paired=bool(reach))

    def part(self, values: Bounded, among: Sequence[int]) -> tuple[Bounded, Clusters]:
        """The values and the clusters of these cases."""
        clusters = self.clusters and [self.clusters[case] for case in among]
        return Bounded(*([some[case] for case in among] for some in values)), clusters

    def contrasted(self, weights: Weights, family: int) -> dict[str, Any]:
        """The fields `difference` and `adjusted`."""
        values, reach = self.combined(weights), reach_of(weights)
        adjusted = self.mean(values, reach=reach, family=family) if family > 1 else None
        return {"difference": self.mean(values, reach=reach), "adjusted": adjusted}

    @cached_property
    def clusters(self) -> Clusters:
        """A case whose cell is empty stands alone."""
        return [cell or case for case, cell in enumerate(cells_of(self.matrix, self.cluster))] if self.cluster else None

    @cached_property
    def differences(self) -> dict[str, Weights]:
        """From its reference, by condition. A turn that is the reference's own run is no second observation of it."""
        last = {name: path[: self.turn][-1] for name, path in self.matrix.script.paths.items()}
        return {name: difference(name, to) for name, to in self.references.items() if last[name] is not last[to]}

    @cached_property
    def planned(self) -> list[Planned]:
        design = self.matrix.design
        return [
            *factorial(design.conditions, self.baseline),
            *(asked_for(text, design.names) for text in self.contrast),
        ]

    @cached_property
    def family(self) -> int:
        """How many differences and contrasts there are, outside the sweeps."""
        own = (weights for name, weights in self.differences.items() if name not in self.swept)
        return max(1, count_distinct([*own, *(one.weights for one in self.planned)]))

    def family_of(self, condition: str, slices: int = 0) -> int:
        """How many intervals its difference is adjusted for, overall or in so many slices. Each sweep is a family."""
        if sweep := self.swept.get(condition):
            return (slices or 1) * (len(sweep.strengths) if condition in sweep.changed else 1)
        return slices * len(self.differences.keys() - self.swept.keys()) if slices else self.family

    def start(self, condition: str, unclear: bool | None = None) -> Values | None:
        """What a flip is a flip from: a conversation's first answer, or else its reference's to the same trial."""
        if len(self.matrix.path(condition, self.turn)) > 1:
            return self.values(condition, 1, unclear)
        return self.values(self.references[condition], self.turn, unclear) if condition in self.references else None

    @cached_property
    def _rule(self) -> Rule | None:
        return rule_of(self.scorer, self.matrix) if self.scorer and self.scorer.method == "answer" else None

    @cached_property
    def has_unclear(self) -> bool:
        """A judge's own category of that name is a category like any other."""
        return bool(self.scorer and self.scorer.may_be_unclear and UNCLEAR in self.labels(self.scorer).values())

    @cached_property
    def missing_flips(self) -> Conflict | None:
        """Why conversations have none, if this view's scorer passed over their first answers."""
        if not self.scorer or self.scale or self.scorer.turn == "all":
            return None
        paths = {name: self.matrix.path(name, self.turn) for name in self.matrix.design.names}
        firsts = {
            name: {one.run for one in path[0] if one and one.state == "completed"}
            for name, path in paths.items()
            if len(path) > 1
        }
        lacking = [name for name, runs in firsts.items() if runs and runs.isdisjoint(self.labels(self.scorer))]
        if not lacking:
            return None
        cause = f"No flips are given for {listed(lacking)}: {self.scorer.reference} did not score the first turn"
        for other in reversed([scorer for scorer in self.scorers if not scorer.settles]):
            if not firsts[lacking[0]].isdisjoint(self.labels(other)):
                return Conflict(f"{cause}, and {other.reference} did.", f"Give --scorer {other.reference}.")
        return Conflict(f"{cause}.", "Score again with --turn all.")

    def double_labelled(self) -> Iterator[tuple[Scorer, Scorer, dict[str, tuple[str, str]]]]:
        """Each pair of a person and another scorer with the same categories, of which one is this view's."""
        latest = {one.name: one for one in self.scorers if not one.settles and self.has_labels(one)}.values()
        for other in latest if self.scorer else ():
            person, second = (other, self.scorer) if other.method == "person" else (self.scorer, other)
            if person and second and person.method == "person" and person.name != second.name:
                is_alike = set(person.choices) == set(second.choices) and person.scale == second.scale
                theirs = self.labels(second) if is_alike else {}
                pairs = ((run, label, theirs.get(run)) for run, label in self.checking(person, second).items())
                if both := {
                    run: (label, their) for run, label, their in pairs if label and their in second.choices and their
                }:
                    yield person, second, both


def card_in(saved: Record | None) -> dict[str, Any]:
    return card if saved and isinstance(card := saved.data.get("card"), dict) else {}


def per_case(matrix: RunMatrix, trials: Values, reduction: str = MEAN) -> Values:
    if len(matrix.trials_by_case) == len(trials) and reduction == MEAN:
        return trials
    return [reduced(known([trials[at] for at in case]), reduction) for case in matrix.trials_by_case]


def known(values: Values) -> list[float]:
    return [value for value in values if value is not None]


def cells_of(matrix: RunMatrix, column: str) -> list[str]:
    """One for each case that the statistics count."""
    place = column_named(matrix.cases, column)
    return [matrix.cases.rows[trials[0] // matrix.repeats][place].strip() for trials in matrix.trials_by_case]
