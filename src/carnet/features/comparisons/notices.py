"""What to know before relying on a result, and the commands that settle what is open."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from shlex import quote
from typing import TYPE_CHECKING

from carnet.features.comparisons.card import Tally
from carnet.features.comparisons.cases import EXPECTED, listed
from carnet.features.comparisons.comparison import COMPARISON
from carnet.features.comparisons.rules import UNCLEAR
from carnet.features.comparisons.sheet import Sheet

if TYPE_CHECKING:
    from carnet.features.comparisons.results import Reading

_ENOUGH_TO_DOUBT = 10


def next_steps(reading: "Reading", *, is_partial: bool) -> Iterator[str]:
    id, scorer, primary = reading.sheet.owner.id[:8], reading.scorer, reading.primary
    if scorer is None:
        return
    if reading.has_unclear:
        which = f"{id} --unclear" + f" --like {quote(scorer.reference)}" * (scorer != primary)
        judge, label = (f"`carnet comparisons {command} {which}`" for command in ("judge", "label"))
        yield f"Settle the unclear answers with {judge} or {label}."
    if is_partial and scorer.method != "person":
        yield f"Ask the same {'judge' if scorer.method == 'judge' else 'function'} again to score the rest."
    if scorer != primary:
        yield (
            f"The comparison's own result stays {f'by {primary.reference}' if primary else 'unscored'}. "
            f"To change that: `carnet comparisons primary {id} {quote(scorer.reference)}`."
        )


def notices(reading: "Reading", tallies: list[Tally], *, is_partial: bool) -> Iterator[str]:
    if reading.scorer and is_partial:
        completed = sum(tally.completed for tally in tallies)
        scored = completed - sum(tally.unscored or 0 for tally in tallies)
        yield f"This result is partial: {reading.scorer.reference} has scored {scored:,} of {completed:,} answers."
    yield from (f"{tally.name}: {warned}." for tally in tallies for warned in tally.warned)
    yield from _differences_of_model(reading.sheet)
    yield from _of_scores(reading, tallies) if reading.scorer else _why_unscored(reading)
    yield from _of_runs(reading.sheet)


def _why_unscored(reading: "Reading") -> Iterator[str]:
    sheet = reading.sheet
    if reading.scorers:
        tried = listed(scorer.reference for scorer in reading.scorers)
        yield f"No rate is given, as the scores of {tried} are partial or missing. Score again to complete them."
    elif sheet.owner.kind == COMPARISON and EXPECTED not in map(str.lower, sheet.cases.columns):
        yield (
            f"Nothing is scored, as the cases have no column {EXPECTED!r}. Name another with "
            f'`carnet comparisons score {sheet.owner.id[:8]} answer --expected "{{COLUMN}}"`.'
        )


def _of_scores(reading: "Reading", tallies: list[Tally]) -> Iterator[str]:
    given = Counter(filter(None, reading.labels(reading.scorer).values()))
    if reading.has_unclear:
        turns = " over all turns" * any(question.turn > 1 for question in reading.sheet.script.questions)
        yield (
            f"Unclear answers{turns}: {given[UNCLEAR]:,}. "
            "They count as not passed, and the intervals cover them taken either way."
        )
    if reading.missing_flips:
        yield reading.missing_flips.cause
    if any(tally.unfinished for tally in tallies):
        yield "Runs that did not complete are in no rate, and they may differ from those that did."
    if reading.scorer and reading.scorer.method == "judge" and len(given) == 1 and given.total() >= _ENOUGH_TO_DOUBT:
        yield f"The judge gave all {given.total():,} answers the same label, “{next(iter(given))}”."


def _of_runs(sheet: Sheet) -> Iterator[str]:
    if sheet.retried:
        yield f"Attempts that were replaced by a retry: {sheet.retried:,}."
    if limits := dict.fromkeys(f"{launch.max_tokens:,}" for launch in sheet.launches if launch.max_tokens):
        yield f"Some runs had another output limit than the design's: {listed(limits)}."
    if sheet.repeats > 1 and all(question.settings.temperature == 0 for question in sheet.script.questions):
        yield "At temperature 0, the repeats of a case are likely to be the same."
    if sheet.owner.kind != COMPARISON:
        yield "Each recorded call counts as a case. If the script repeats a prompt, the interval is too narrow."


def _differences_of_model(sheet: Sheet) -> Iterator[str]:
    served = list({one.model_dump_json(): one for launch in sheet.launches for one in launch.endpoints}.values())
    identities = {one.model: one.identity for one in served}
    baseline = sheet.script.paths[sheet.baseline][0].model
    for name, [opening, *_] in sheet.script.paths.items():
        if opening.model != baseline and opening.model in identities and baseline in identities:
            changes = [
                f"name {baseline} → {opening.model}",
                *identities[baseline].differences(identities[opening.model]),
            ]
            yield f"The model of {name} differs from the baseline's: {'; '.join(changes)}."
    within = {
        one.model: changes
        for one, other in combinations(served, 2)
        if one.model == other.model and (changes := one.identity.differences(other.identity))
    }
    for model, changes in within.items():
        yield f"{model} was not served alike in all runs: {'; '.join(changes)}."
