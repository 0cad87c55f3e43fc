"""From runs and scores to a result card: each condition's counts, rate and flips, and the notices on them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import combinations
from shlex import quote
from typing import Annotated, Any

from pydantic import Field, ValidationError

from carnet.base import limits
from carnet.base.errors import BadInput, Conflict, NotFound
from carnet.base.model import Input, Model, validated
from carnet.core.kinds import CARD
from carnet.core.notebook import Notebook
from carnet.core.operations import Filled, OneOrMany, Ref, Title, operation
from carnet.features.comparisons import sent
from carnet.features.comparisons.batches import LAUNCH, Attempt, part_of, parts, warnings_of
from carnet.features.comparisons.card import Agreement, ComparisonCard, Contrast, Mean, Tally, said_once, warnings_on
from carnet.features.comparisons.cases import EXPECTED, column_named, listed
from carnet.features.comparisons.comparison import COMPARISON, is_headline
from carnet.features.comparisons.contrasts import (
    Planned,
    Weights,
    asked_for,
    combined,
    count_distinct,
    difference,
    factorial,
)
from carnet.features.comparisons.correction import correction
from carnet.features.comparisons.doses import dose_responses, on_fitted_cases
from carnet.features.comparisons.interventions import fitted_cases
from carnet.features.comparisons.matrix import RunMatrix, Turn
from carnet.features.comparisons.rules import PASS, UNCLEAR, Rule
from carnet.features.comparisons.scales import MEAN, Outcome, Reduction, check_reduction, reduced
from carnet.features.comparisons.scorers import Scorer, each_score, labels_of, named_scorer, rule_of, scorers_of
from carnet.features.comparisons.slices import cells_of, slices_of
from carnet.features.comparisons.statistics import TAIL, Bounded, Clusters, Ends, Values, cohens_kappa, estimate
from carnet.features.runs.run import Run
from carnet.store.record import SUPERSEDES, Link, Record

Passes = Sequence[bool | None]
"""For each trial, whether it has the category. None is unscored."""
Primary = Annotated[bool, Field(description="Make it the primary scorer, whose result is the comparison's own.")]
Baseline = Annotated[Title | None, Field(description="The condition to set the others against. Default: the design's.")]
By = Annotated[Title | None, Field(description="A column. Each of its values gets a result of its own.")]
Cluster = Annotated[Title | None, Field(description="A column. Cases that share its value are not independent.")]
Contrasts = Annotated[
    Sequence[Filled],
    Field(max_length=limits.CONDITIONS, description="`A - B`, or `A + B - C` for the average of two against a third."),
    OneOrMany,
]
KEPT_IN_A_CARD = ("turn", "category", "outcome", "reduce", "baseline", "by", "cluster", "contrast")
"""The fields of a view, besides its scorer."""
_ENOUGH_TO_DOUBT = 10
_FEW_CLUSTERS = 20


class View(Input):
    """Which of a comparison's results."""

    scorer: Title | None = Field(None, description="`name` or `name@version`. By default the primary one.")
    turn: Turn | None = Field(None, description="By default each condition's last.")
    category: Title | None = Field(None, description="The label whose rate is wanted. By default the scorer's first.")
    outcome: Outcome | None = None
    reduce: Reduction | None = None
    baseline: Baseline = None
    by: By = None
    cluster: Cluster = None
    contrast: Contrasts | None = None


class Saved(Model):
    id: str = Field(description="The card's, for an entry to rest on.")
    result: ComparisonCard


class Reading:
    """A matrix under one view."""

    def __init__(self, matrix: RunMatrix, view: View, *, as_primary: bool = False) -> None:
        """With `as_primary`, saving it makes the view's scorer the primary one."""
        self.matrix = matrix
        matrix.check_turn(view.turn)
        self._given: dict[str, dict[str, str | None]] = {}
        self._settled: dict[str, dict[str, str | None]] = {}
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
        usual_cluster = self._column(_card_in(self.headline).get("cluster") or matrix.design.cluster)
        self.by, self.cluster = self._column(view.by), self._column(view.cluster) or usual_cluster
        self.baseline, self.contrast = view.baseline or matrix.baseline, list(view.contrast or ())
        if self.baseline not in matrix.design.names:
            raise BadInput(f"There is no condition {self.baseline!r}.", f"There are: {listed(matrix.design.names)}.")
        self._bounded: dict[str, Bounded] = {}
        is_usual &= as_primary or self.cluster == usual_cluster
        is_usual &= self.baseline == matrix.baseline and not (self.by or self.contrast)
        self.is_headline = is_usual and (self.scorer, self.turn) == (self.primary, own_turn)

    def _column(self, name: str | None) -> str | None:
        return self.matrix.cases.columns[column_named(self.matrix.cases, name)] if name else None

    def _usual(self) -> View:
        """How the scorer is read: as in the comparison's own result if it gave that, and else as it was made."""
        saved = _card_in(self.headline)
        if self.scorer and saved.get("scorer") == self.scorer.reference and "reduce" in saved:
            return validated(View, {name: saved.get(name) for name in KEPT_IN_A_CARD})
        return View(outcome=self.scorer.outcome, reduce=self.scorer.reduce) if self.scorer else View()

    def _primary(self) -> Scorer | None:
        """The one that was chosen, or else the design's rule, or else the first that has seen the whole comparison."""
        chosen = _card_in(self.headline).get("scorer")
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
        """With the unclear ones that were settled since."""
        if scorer and scorer.id not in self._settled:
            given, settled = self.given(scorer), self.settled_by(scorer)
            self._settled[scorer.id] = (
                given | {run: self.given(by)[run] for run, by in settled.items()} if settled else given
            )
        return self._settled[scorer.id] if scorer else {}

    def settled_by(self, scorer: Scorer) -> dict[str, Scorer]:
        """Whose verdict counts for each run that it found unclear: a person's before a judge's, and then the latest."""
        settlers = sorted(
            (one for one in self.scorers if one.settles == scorer.id), key=lambda one: one.method == "person"
        )
        return {run: one for one in settlers for run, label in self.given(one).items() if label}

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

    def passes(self, condition: str, turn: int | None, unclear: bool | None = None) -> Passes:
        labels = self.labels(self.scorer)
        return [
            self.passed(labels.get(one.run), unclear) if one and one.state == "completed" else None
            for one in self.matrix.path(condition, turn)[-1]
        ]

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
        return _by_case(self.matrix, self.values(condition, self.turn, unclear), self.reduce)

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
        """By condition, the cases that its direction was fitted on, unless there are no others."""
        return {name: cases for name, cases in self.fitted.items() if len(cases) < len(self.matrix.cases.rows)}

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
        clusters = self.clusters
        if among is not None:
            values = Bounded(*([some[case] for case in among] for some in values))
            clusters = clusters and [clusters[case] for case in among]
        return estimate(values, self.ends_of(reach), clusters, TAIL / family, paired=bool(reach))

    def contrasted(self, weights: Weights) -> dict[str, Any]:
        """The fields `difference` and `adjusted`."""
        values, reach = self.combined(weights), sum(map(abs, weights.values())) / 2
        adjusted = self.mean(values, reach=reach, family=self.family) if self.family > 1 else None
        return {"difference": self.mean(values, reach=reach), "adjusted": adjusted}

    @cached_property
    def clusters(self) -> Clusters:
        """A case whose cell is empty stands alone."""
        return [cell or case for case, cell in enumerate(cells_of(self.matrix, self.cluster))] if self.cluster else None

    @cached_property
    def differences(self) -> dict[str, Weights]:
        """From the baseline, by condition. A turn that is the baseline's own run is no second observation of it."""
        last = {name: path[: self.turn][-1] for name, path in self.matrix.script.paths.items()}
        return {name: difference(name, self.baseline) for name in last if last[name] is not last[self.baseline]}

    @cached_property
    def planned(self) -> list[Planned]:
        design = self.matrix.design
        return [
            *factorial(design.conditions, self.baseline),
            *(asked_for(text, design.names) for text in self.contrast),
        ]

    @cached_property
    def family(self) -> int:
        return max(1, count_distinct([*self.differences.values(), *(one.weights for one in self.planned)]))

    def start(self, condition: str, unclear: bool | None = None) -> Passes | None:
        """What a flip is a flip from: a conversation's first answer, or else the baseline's to the same trial."""
        if len(self.matrix.path(condition, self.turn)) > 1:
            return self.passes(condition, 1, unclear)
        return None if condition == self.baseline else self.passes(self.baseline, self.turn, unclear)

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
                pairs = ((run, label, theirs.get(run)) for run, label in self.labels(person).items())
                if both := {
                    run: (label, their) for run, label, their in pairs if label and their in second.choices and their
                }:
                    yield person, second, both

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


@operation("GET", "/comparisons/{id}/result")
def result(
    notebook: Notebook,
    id: Ref,
    *,
    scorer: Title | None = None,
    turn: Turn | None = None,
    category: Title | None = None,
    outcome: Outcome | None = None,
    reduce: Reduction | None = None,
    baseline: Baseline = None,
    by: By = None,
    cluster: Cluster = None,
    contrast: Contrasts = (),
) -> ComparisonCard:
    """A comparison's result as of now. A step's id gives that of its recorded calls."""
    view = View(
        scorer=scorer,
        turn=turn,
        category=category,
        outcome=outcome,
        reduce=reduce,
        baseline=baseline,
        by=by,
        cluster=cluster,
        contrast=contrast,
    )
    return Reading(RunMatrix(notebook, id), view).card()


@operation("POST", "/comparisons/{id}/result")
def save_result(
    notebook: Notebook,
    id: Ref,
    *,
    scorer: Title | None = None,
    turn: Turn | None = None,
    category: Title | None = None,
    outcome: Outcome | None = None,
    reduce: Reduction | None = None,
    baseline: Baseline = None,
    by: By = None,
    cluster: Cluster = None,
    contrast: Contrasts = (),
) -> Saved:
    """Save the result as a card, which supersedes an earlier one of the same view."""
    view = View(
        scorer=scorer,
        turn=turn,
        category=category,
        outcome=outcome,
        reduce=reduce,
        baseline=baseline,
        by=by,
        cluster=cluster,
        contrast=contrast,
    )
    return save(Reading(RunMatrix(notebook, id), view))


@operation("POST", "/comparisons/{id}/primary")
def set_primary(
    notebook: Notebook,
    id: Ref,
    scorer: Title,
    *,
    category: Annotated[Title | None, Field(description="The label whose rate it is.")] = None,
    outcome: Outcome | None = None,
    reduce: Reduction | None = None,
    cluster: Cluster = None,
) -> Saved:
    """Choose the scorer whose result is the comparison's own, in every view and export, and how it is read."""
    view = View(scorer=scorer, category=category, outcome=outcome, reduce=reduce, cluster=cluster)
    reading = Reading(RunMatrix(notebook, id), view, as_primary=True)
    if reading.scorer and not reading.has_labels(reading.scorer):
        raise Conflict(f"{reading.scorer.reference} has given no label, so it cannot be the primary scorer.")
    return save(reading)


def save(reading: Reading) -> Saved:
    study, owner, card = reading.matrix.study, reading.matrix.owner.id, reading.card()
    stored = card.model_dump(mode="json", exclude={"title", "summary"}, exclude_none=True)
    replaced = [one for one in reading.cards if _replaces(card, _card_in(one), is_current=one is reading.headline)]
    for last in filter(None, [reading.headline] if card.headline else replaced[-1:]):
        if _says_the_same(card, last) and all(one.order < last.order for one in parts(study.notebook, [owner], LAUNCH)):
            return Saved(id=last.id, result=card)
    links = [*part_of(owner), *(Link(rel=SUPERSEDES, to=one.id) for one in replaced[-1:])]
    scored_by = reading.matrix.cited_by(study.notebook.record(reading.scorer.id) if reading.scorer else None)
    [record] = study.append(
        study.compose(CARD, title=card.title, links=links, citations=scored_by, data={"card": stored})
    )
    return Saved(id=record.id, result=card)


def save_again(matrix: RunMatrix) -> Saved:
    """After more runs: every view that has a current card, so that what rests on one learns if it moved."""
    own = Reading(matrix, View())
    replaced = {link.to for card in own.cards for link in card.links if link.rel == SUPERSEDES}
    saved = save(own)
    for card in (_card_in(one) for one in own.cards if one.id not in replaced and one is not own.headline):
        with suppress(BadInput, NotFound):  # Its scorer was redacted.
            view = validated(View, {name: value for name, value in card.items() if name in View.model_fields})
            matrix.notebook.refreshed(matrix.study.id)
            if view.scorer and not (reading := Reading(matrix, view)).is_headline:
                save(reading)
    return saved


def _card_in(saved: Record | None) -> dict[str, Any]:
    return card if saved and isinstance(card := saved.data.get("card"), dict) else {}


def _says_the_same(card: ComparisonCard, saved: Record) -> bool:
    with suppress(ValidationError):
        return card == card.model_validate(_card_in(saved) | {"title": card.title, "next_steps": card.next_steps})
    return False


def _replaces(card: ComparisonCard, earlier: dict[str, Any], *, is_current: bool) -> bool:
    """An earlier card of the same view. Only a headline replaces the headline, and no partial result another's."""
    if not (scorer := str(earlier.get("scorer", ""))):
        return card.headline
    if not card.headline and (is_current or (card.partial and scorer != card.scorer)):
        return False
    asked = earlier.get("baseline"), earlier.get("by"), earlier.get("cluster"), earlier.get("contrast", [])
    if asked != (card.baseline, card.by, card.cluster, card.contrast) and not (card.headline and is_current):
        return False
    view = scorer.rpartition("@")[0], earlier.get("turn"), earlier.get("category"), earlier.get("reduce", MEAN)
    return view == ((card.scorer or "").rpartition("@")[0], card.turn, card.category, card.reduce)


def tally_of(reading: Reading, name: str) -> Tally:
    matrix = reading.matrix
    path = matrix.script.paths[name][: reading.turn]
    warnings = Counter(
        warnings_of(matrix.notebook, [one for turn in matrix.path(name, reading.turn) for one in turn if one])
    )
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
        "unscored": tally.completed - len(_known(reading.values(name, reading.turn, False))),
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
            flipped = Bounded(*(_by_case(matrix, [flips[one][way] for one in trials]) for way in range(3)))
            found[field] = reading.mean(reading.held_out(name, flipped))
    return tally.model_copy(update=found)


def _by_case(matrix: RunMatrix, trials: Values, reduction: str = MEAN) -> Values:
    if len(matrix.trials_by_case) == len(trials) and reduction == MEAN:
        return trials
    return [reduced(_known([trials[at] for at in case]), reduction) for case in matrix.trials_by_case]


def _known(values: Values) -> list[float]:
    return [value for value in values if value is not None]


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


def next_steps(reading: Reading, *, is_partial: bool) -> Iterator[str]:
    id, scorer, primary = reading.matrix.owner.id[:8], reading.scorer, reading.primary
    if scorer is None:
        return
    if reading.has_unclear:
        which = f"{id} --unclear" + f" --like {quote(scorer.reference)}" * (scorer != primary)
        judge, label = (f"`carnet comparisons {command} {which}`" for command in ("judge", "label"))
        yield f"Settle the unclear answers with {judge} or {label}."
    if is_partial and scorer.method != "person":
        yield f"Ask the same {'function' if scorer.method == 'python' else scorer.method} again to score the rest."
    if scorer != primary:
        yield (
            f"The comparison's own result stays {f'by {primary.reference}' if primary else 'unscored'}. "
            f"To change that: `carnet comparisons primary {id} {quote(scorer.reference)}`."
        )


def notices(reading: Reading, tallies: list[Tally], *, is_partial: bool) -> Iterator[str]:
    if reading.scorer and is_partial:
        completed = sum(tally.completed for tally in tallies)
        scored = completed - sum(tally.unscored or 0 for tally in tallies)
        yield f"This result is partial: {reading.scorer.reference} has scored {scored:,} of {completed:,} answers."
    yield from warnings_on(tallies)
    yield from _differences_of_model(reading.matrix, reading.baseline)
    yield from _of_scores(reading, tallies) if reading.scorer else _why_unscored(reading)
    yield from _of_fitted_cases(reading)
    yield from _of_runs(reading.matrix)


def _of_fitted_cases(reading: Reading) -> Iterator[str]:
    total = len(reading.matrix.cases.rows)
    for cases in dict.fromkeys(reading.fitted.values()):
        names = listed(name for name, own in reading.fitted.items() if own == cases)
        if len(cases) == total:
            yield f"The direction of {names} was fitted on every case, so this says nothing of others."
        else:
            yield (
                f"The direction of {names} was fitted on {len(cases):,} of the {total:,} cases. Those are given apart, "
                "and are in none of these conditions' rates, differences or flips."
            )
    yield from sent.of_conditions(reading.matrix, reading.baseline)
    if reading.scorer and reading.scorer.method == "judge":
        yield from sent.of_judge(reading.matrix, reading.scorer, reading.scorers)


def _why_unscored(reading: Reading) -> Iterator[str]:
    matrix = reading.matrix
    if reading.scorers:
        tried = listed(scorer.reference for scorer in reading.scorers)
        yield f"No rate is given, as the scores of {tried} are partial or missing. Score again to complete them."
    elif matrix.owner.kind == COMPARISON and EXPECTED not in map(str.lower, matrix.cases.columns):
        yield (
            f"Nothing is scored, as the cases have no column {EXPECTED!r}. Name another with "
            f'`carnet comparisons score {matrix.owner.id[:8]} answer --expected "{{COLUMN}}"`.'
        )


def _of_scores(reading: Reading, tallies: list[Tally]) -> Iterator[str]:
    given = Counter(filter(None, reading.labels(reading.scorer).values()))
    if reading.has_unclear:
        turns = " over all turns" * any(question.turn > 1 for question in reading.matrix.script.questions)
        yield (
            f"Unclear answers{turns}: {given[UNCLEAR]:,}. "
            f"They count as not {f'“{reading.outcome}”' if reading.outcome else 'passed'}, "
            "and the intervals cover them taken either way."
        )
    if reading.reduce != MEAN:
        scored = (_by_case(reading.matrix, reading.values(one.name, reading.turn, False)) for one in tallies)
        for tally, cases in zip(tallies, scored, strict=True):
            counted = reading.held_out(tally.name, Bounded(cases, cases, cases))[0]
            if few := len(_known(counted)) - (tally.rate.cases if tally.rate else 0):
                yield f"{tally.name}: cases left out, with too few scored repeats for {reading.reduce}: {few:,}."
    if alike := [one.name for one in tallies if one.mean and one.mean.low == one.mean.value]:
        yield f"Every case of {listed(alike)} has the same value, so the interval says nothing of other cases."
    if reading.clusters and (count := len(set(reading.clusters))) < _FEW_CLUSTERS:
        yield f"The intervals rest on few clusters: {reading.cluster} gives {count}."
    yield from _of_quotations(reading)
    if reading.missing_flips:
        yield reading.missing_flips.cause
    if any(tally.unfinished for tally in tallies):
        yield "Runs that did not complete are in no rate, and they may differ from those that did."
    if reading.scorer and reading.scorer.method == "judge" and len(given) == 1 and given.total() >= _ENOUGH_TO_DOUBT:
        yield f"The judge gave all {given.total():,} answers the same label, “{next(iter(given))}”."


def _of_quotations(reading: Reading) -> Iterator[str]:
    if reading.scorer and reading.scorer.quotes:
        verdicts = {one.run: one for one in each_score(reading.matrix.notebook, reading.scorer) if one.label}
        checked = Counter(one.quotation for one in verdicts.values())
        if checked["found"] < len(verdicts):
            yield (
                f"Of {len(verdicts):,} verdicts, {checked['missing']:,} quote what is not in the transcript, and "
                f"{checked['none']:,} quote nothing. They count like the rest."
            )


def _of_runs(matrix: RunMatrix) -> Iterator[str]:
    if matrix.retried:
        yield f"Attempts that were replaced by a retry: {matrix.retried:,}."
    if limits := dict.fromkeys(f"{launch.max_tokens:,}" for launch in matrix.launches if launch.max_tokens):
        yield f"Some runs had another output limit than the design's: {listed(limits)}."
    if matrix.imported_from:
        yield from _of_logs(matrix)
    if matrix.owner.kind != COMPARISON and len(matrix.trials_by_case) < matrix.size:
        yield f"Calls with the same messages are repeats of one case, so {matrix.size:,} calls count as fewer cases."


def _of_logs(matrix: RunMatrix) -> Iterator[str]:
    yield f"Imported from {matrix.imported_from}: Carnet did not observe these runs."
    for log in matrix.logged:
        held = sum(one is not None for one in matrix.path(log.condition)[-1])
        if held < log.planned:
            yield f"{log.condition}: its log is unfinished, with {held:,} of {log.planned:,} samples."
        elif held < matrix.size:
            yield f"{log.condition}: its log lacks {matrix.size - held:,} of the cases' repeats, shown as waiting."


def _differences_of_model(matrix: RunMatrix, base: str) -> Iterator[str]:
    served = list({one.model_dump_json(): one for launch in matrix.launches for one in launch.endpoints}.values())
    identities = {one.model: one.identity for one in served}
    baseline = matrix.script.paths[base][0].model
    differing: list[tuple[str, str]] = []
    for name, [opening, *_] in matrix.script.paths.items():
        if opening.model != baseline and opening.model in identities and baseline in identities:
            changes = [
                f"name {baseline} → {opening.model}",
                *identities[baseline].differences(identities[opening.model]),
            ]
            differing.append((name, "; ".join(changes)))
    yield from (f"The model of {names} differs from the baseline's: {how}." for names, how in said_once(differing))
    within = {
        one.model: changes
        for one, other in combinations(served, 2)
        if one.model == other.model and (changes := one.identity.differences(other.identity))
    }
    for model, changes in within.items():
        yield f"{model} was not served alike in all runs: {'; '.join(changes)}."
