"""From runs and scores to a result card."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field, ValidationError

from carnet.base.errors import BadInput, Conflict
from carnet.base.model import Input, Model
from carnet.core.kinds import CARD
from carnet.core.notebook import Notebook
from carnet.core.operations import Ref, Title, operation
from carnet.features.comparisons.batches import LAUNCH, Attempt, part_of, parts
from carnet.features.comparisons.card import Agreement, ComparisonCard, Tally
from carnet.features.comparisons.cases import listed
from carnet.features.comparisons.comparison import is_headline
from carnet.features.comparisons.notices import next_steps, notices
from carnet.features.comparisons.rules import PASS, UNCLEAR, Rule
from carnet.features.comparisons.scorers import Scorer, labels_of, named_scorer, rule_of, scorers_of
from carnet.features.comparisons.sheet import Sheet, Turn
from carnet.features.comparisons.statistics import cohens_kappa
from carnet.features.comparisons.tallies import tally_of
from carnet.features.runs.run import Run
from carnet.store.record import SUPERSEDES, Link, Record

Passes = Sequence[bool | None]
"""For each trial, whether it has the category. None is unscored."""
Primary = Annotated[bool, Field(description="Make it the primary scorer, whose result is the comparison's own.")]


class View(Input):
    """Which of a comparison's results."""

    scorer: Title | None = Field(None, description="`name` or `name@version`. By default the primary one.")
    turn: Turn | None = Field(None, description="By default each condition's last.")
    category: Title | None = Field(None, description="The label whose rate is wanted. By default the scorer's first.")


class Saved(Model):
    id: str = Field(description="The card's, for an entry to rest on.")
    result: ComparisonCard


class Reading:
    """A sheet under one view."""

    def __init__(self, sheet: Sheet, view: View, *, as_primary: bool = False) -> None:
        """With `as_primary`, saving it makes the view's scorer the primary one."""
        self.sheet = sheet
        sheet.check_turn(view.turn)
        self._given: dict[str, dict[str, str | None]] = {}
        self._settled: dict[str, dict[str, str | None]] = {}
        self.scorers = scorers_of(sheet.notebook, sheet.owner.id)
        self.cards = list(parts(sheet.notebook, [sheet.owner.id], CARD))
        self.headline = next(filter(is_headline, reversed(self.cards)), None)
        self.primary = self._primary()
        self.scorer = self._named(view.scorer) if view.scorer else self.primary
        if as_primary:
            self.primary = self.scorer
        own_turn = self.scorer.own_turn if self.scorer else None
        self.turn = view.turn or own_turn
        categories = self.scorer.categories if self.scorer else [PASS]
        self.category = view.category or categories[0]
        if self.category not in categories:
            raise BadInput(f"The scorer has no category {self.category!r}.", f"It has: {listed(categories)}.")
        self.is_headline = (self.scorer, self.turn, self.category) == (self.primary, own_turn, categories[0])

    def _primary(self) -> Scorer | None:
        """The one that was chosen, or else the design's rule, or else the first that has seen the whole comparison."""
        chosen = _card_in(self.headline).get("scorer")
        candidates = [scorer for scorer in self.scorers if not scorer.settles]
        if found := [scorer for scorer in candidates if scorer.reference == chosen]:
            return found[0]
        if candidates and self.sheet.owner.data.get("rule"):
            return candidates[0]
        return next(filter(self._can_lead, candidates), None)

    def _can_lead(self, scorer: Scorer) -> bool:
        if scorer.method not in ("judge", "python", "person"):
            return self.has_labels(scorer)
        is_sent = not any("waiting" in self.sheet.states(name) for name in self.sheet.design.names)
        return is_sent and self.has_labels(scorer) and not self.unseen(scorer)

    def _named(self, name: str) -> Scorer:
        """A name alone passes over a version that failed. Labels that settle another's are read in its result."""
        working = (one for one in reversed(self.scorers) if one.name == name and self.has_labels(one))
        scorer = next(working, None) or named_scorer(self.scorers, name)
        return named_scorer(self.scorers, scorer.settles) if scorer.settles else scorer

    def given(self, scorer: Scorer) -> dict[str, str | None]:
        """The scorer's own labels, by run."""
        if scorer.id not in self._given:
            self._given[scorer.id] = labels_of(self.sheet.notebook, scorer)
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
        return sum(attempt.run not in given for attempt in self.sheet.completed(scorer.turn))

    def unclear(self) -> tuple[Scorer, list[Attempt]]:
        """This view's scorer, and the runs that wait for a judge or a person to settle them."""
        labels = self.labels(self.scorer)
        runs = [one for one in self.sheet.completed("all") if labels.get(one.run) == UNCLEAR]
        if not (self.scorer and self.has_unclear):
            raise Conflict(f"{self.scorer.reference if self.scorer else 'The result'} has no unclear answer.")
        return self.scorer, runs

    def extracted(self, attempt: Attempt, run: Run) -> str | None:
        """It is read again and not stored, so that redacting a run leaves none of its text among the scores."""
        if not (self.scorer and self._rule and (label := self.given(self.scorer).get(attempt.run))):
            return None
        turns = run.settings.turns if self.sheet.script.questions[attempt.question].turn > 1 else ()
        found = self._rule.read(run.answer, self.sheet.cases.rows[attempt.case], attempt.question, turns)
        return found.extracted if found.label == label else None  # Another release may have given the label.

    def passed(self, label: str | None, unclear: bool | None = None) -> bool | None:
        """`unclear` is what such an answer is taken as."""
        return unclear if label == UNCLEAR and self.has_unclear else None if label is None else label == self.category

    def passes(self, condition: str, turn: int | None, unclear: bool | None = None) -> Passes:
        labels = self.labels(self.scorer)
        return [
            self.passed(labels.get(one.run), unclear) if one and one.state == "completed" else None
            for one in self.sheet.path(condition, turn)[-1]
        ]

    def start(self, condition: str, unclear: bool | None = None) -> Passes | None:
        """What a flip is a flip from: a conversation's first answer, or else the baseline's to the same trial."""
        if len(self.sheet.path(condition, self.turn)) > 1:
            return self.passes(condition, 1, unclear)
        return None if condition == self.sheet.baseline else self.passes(self.sheet.baseline, self.turn, unclear)

    @cached_property
    def _rule(self) -> Rule | None:
        return rule_of(self.scorer, self.sheet) if self.scorer and self.scorer.method == "answer" else None

    @cached_property
    def has_unclear(self) -> bool:
        """A judge's own category of that name is a category like any other."""
        return bool(self.scorer and self.scorer.method == "answer" and UNCLEAR in self.labels(self.scorer).values())

    @cached_property
    def missing_flips(self) -> Conflict | None:
        """Why conversations have none, if this view's scorer passed over their first answers."""
        if not self.scorer or self.scorer.turn == "all":
            return None
        paths = {name: self.sheet.path(name, self.turn) for name in self.sheet.design.names}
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
                theirs = self.labels(second) if set(person.categories) == set(second.categories) else {}
                pairs = ((run, label, theirs.get(run)) for run, label in self.labels(person).items())
                if both := {
                    run: (label, their) for run, label, their in pairs if label and their in second.categories and their
                }:
                    yield person, second, both

    def card(self) -> ComparisonCard:
        sheet = self.sheet
        tallies = [tally_of(self, name) for name in sheet.design.names]
        is_partial = self._is_partial(tallies)
        return ComparisonCard(
            title=sheet.owner.title or "Comparison",
            cases=len(sheet.cases.rows),
            repeats=sheet.repeats,
            baseline=sheet.baseline,
            scorer=self.scorer.reference if self.scorer else None,
            scored_by=self._credit(self.scorer)[:1000] if self.scorer else None,
            category=self.category,
            turn=self.turn,
            headline=self.is_headline,
            partial=is_partial,
            conditions=tallies,
            agreements=[_agreement(*found) for found in self.double_labelled()],
            notices=list(notices(self, tallies, is_partial=is_partial)),
            next_steps=list(next_steps(self, is_partial=is_partial)),
        )

    def _credit(self, scorer: Scorer) -> str:
        settled = Counter(by.credit for by in self.settled_by(scorer).values())
        return "; ".join([scorer.credit, *(f"{count:,} unclear settled by {by}" for by, count in settled.items())])

    def _is_partial(self, tallies: list[Tally]) -> bool:
        """What a rule or a function has seen and left unscored has nothing to be compared with."""
        if self.scorer and self.scorer.method == "python":
            return bool(self.unseen(self.scorer))
        return bool(self.scorer and self.scorer.method in ("judge", "person") and any(one.unscored for one in tallies))


def _agreement(person: Scorer, other: Scorer, both: dict[str, tuple[str, str]]) -> Agreement:
    counts, categories = Counter(both.values()), other.categories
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
) -> ComparisonCard:
    """A comparison's result as of now. A step's id gives that of its recorded calls."""
    return Reading(Sheet(notebook, id), View(scorer=scorer, turn=turn, category=category)).card()


@operation("POST", "/comparisons/{id}/result")
def save_result(
    notebook: Notebook,
    id: Ref,
    *,
    scorer: Title | None = None,
    turn: Turn | None = None,
    category: Title | None = None,
) -> Saved:
    """Save the result as a card, which supersedes an earlier one of the same view."""
    return save(Reading(Sheet(notebook, id), View(scorer=scorer, turn=turn, category=category)))


@operation("POST", "/comparisons/{id}/primary")
def set_primary(notebook: Notebook, id: Ref, scorer: Title) -> Saved:
    """Choose the scorer whose result is the comparison's own, in every view and export."""
    reading = Reading(Sheet(notebook, id), View(scorer=scorer), as_primary=True)
    if reading.scorer and not reading.has_labels(reading.scorer):
        raise Conflict(f"{reading.scorer.reference} has given no label, so it cannot be the primary scorer.")
    return save(reading)


def save(reading: Reading) -> Saved:
    study, owner, card = reading.sheet.study, reading.sheet.owner.id, reading.card()
    stored = card.model_dump(mode="json", exclude={"title", "summary"}, exclude_none=True)
    replaced = [one for one in reading.cards if _replaces(card, _card_in(one), is_current=one is reading.headline)]
    for last in filter(None, [reading.headline] if card.headline else replaced[-1:]):
        if _says_the_same(card, last) and all(one.order < last.order for one in parts(study.notebook, [owner], LAUNCH)):
            return Saved(id=last.id, result=card)
    links = [*part_of(owner), *(Link(rel=SUPERSEDES, to=one.id) for one in replaced[-1:])]
    [record] = study.append(study.compose(CARD, title=card.title, links=links, data={"card": stored}))
    return Saved(id=record.id, result=card)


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
    view = scorer.rpartition("@")[0], earlier.get("turn"), earlier.get("category")
    return view == ((card.scorer or "").rpartition("@")[0], card.turn, card.category)
