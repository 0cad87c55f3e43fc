"""A result's warnings and caveats, and the commands that resolve them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from shlex import quote

from carnet.base.wording import counted, first_few
from carnet.features.comparisons.batches import Attempt, attempts, part_ids
from carnet.features.comparisons.card import SETTLE
from carnet.features.comparisons.card.parts import Tally
from carnet.features.comparisons.card.sentences import said_once, warnings_on
from carnet.features.comparisons.cases import EXPECTED, listed
from carnet.features.comparisons.comparison import COMPARISON
from carnet.features.comparisons.interventions import doubts_about, links_to_directions
from carnet.features.comparisons.matrix import RunMatrix
from carnet.features.comparisons.measures import Measures, known, per_case
from carnet.features.comparisons.rules import UNCLEAR
from carnet.features.comparisons.scales import MEAN
from carnet.features.comparisons.scorers import SCORING, Scorer, each_score
from carnet.features.comparisons.statistics import Bounded

_NOT_SENT = "not sent"
_ENOUGH_TO_DOUBT = 10
_FEW_CLUSTERS = 20


def next_steps(reading: Measures, *, is_partial: bool) -> Iterator[str]:
    id, scorer, primary = reading.matrix.owner.id[:8], reading.scorer, reading.primary
    if scorer is None:
        return
    if reading.has_unclear:
        which = f"{id} --unclear" + f" --like {quote(scorer.reference)}" * (scorer != primary)
        judge, label = (f"`carnet comparisons {command} {which}`" for command in ("judge", "label"))
        yield f"{SETTLE} with {judge} or {label}."
    if is_partial and scorer.method != "person":
        yield _to_score_the_rest(reading.matrix, scorer)
    if scorer != primary:
        yield (
            f"The comparison's own result stays {f'by {primary.reference}' if primary else 'unscored'}. "
            f"To change that: `carnet comparisons primary {id} {quote(scorer.reference)}`."
        )


def _to_score_the_rest(matrix: RunMatrix, scorer: Scorer) -> str:
    ask = f"Ask the same {'function' if scorer.method == 'python' else scorer.method} again to score the rest"
    files = [one.path for one in matrix.notebook.record(scorer.id).citations if one.path.endswith(".py")]
    if not (files and scorer.source.isidentifier()):
        return f"{ask}."
    function = quote(f"{files[0]}:{scorer.source}")
    return f"{ask}, with the options that it had: `carnet comparisons score {matrix.owner.id[:8]} {function}`."


def notices(reading: Measures, tallies: list[Tally], *, is_partial: bool) -> Iterator[str]:
    """Of the conditions that these tallies count."""
    matrix, names = reading.matrix, [tally.name for tally in tallies]
    if reading.scorer and is_partial:
        completed = sum(tally.completed for tally in tallies)
        scored = completed - sum(tally.unscored or 0 for tally in tallies)
        yield f"This result is partial: {reading.scorer.reference} has scored {scored:,} of {completed:,} answers."
    directions = links_to_directions([one for one in matrix.design.conditions if one.name in names])
    yield from doubts_about(matrix.notebook, (link.to for link in directions))
    yield from warnings_on(tallies)
    yield from _differences_of_model(reading, names)
    yield from _of_scores(reading, tallies) if reading.scorer else _why_unscored(reading)
    yield from _of_fitted_cases(reading, names)
    yield from _settings_of_conditions(reading, names)
    if reading.scorer and reading.scorer.method == "judge":
        yield from _settings_of_judge(matrix, reading.scorer, reading.scorers)
    yield from _of_runs(matrix, names)


def _of_fitted_cases(reading: Measures, names: Sequence[str]) -> Iterator[str]:
    total = len(reading.matrix.cases.rows)
    used = {one.name: one.intervene.direction for one in reading.matrix.design.conditions if one.intervene}
    sources = ((used[name], cases) for name, cases in reading.fitted.items() if name in names)
    for id, cases in dict.fromkeys(sources):
        what = f"Direction {id[:8]}" if id else "A contrast's direction"
        if len(cases) == total:
            yield f"{what} was fitted on every case, so this says nothing of others."
        else:
            yield (
                f"{what} was fitted on {len(cases):,} of the {total:,} cases. They are left out of the rate, "
                "difference and flips of each condition that uses it, or is its control. "
                f"That leaves {counted(total - len(cases), 'unfitted case')}: any that it held out, "
                "and any that it never read."
            )


def _why_unscored(reading: Measures) -> Iterator[str]:
    matrix = reading.matrix
    if reading.scorers:
        tried = listed(scorer.reference for scorer in reading.scorers)
        yield f"No rate is given, as the scores of {tried} are partial or missing. Score again to complete them."
    elif matrix.owner.kind == COMPARISON and EXPECTED not in map(str.lower, matrix.cases.columns):
        yield (
            f"Nothing is scored, as the cases have no column {EXPECTED!r}. Name another with "
            f'`carnet comparisons score {matrix.owner.id[:8]} answer --expected "{{COLUMN}}"`.'
        )


def _of_scores(reading: Measures, tallies: list[Tally]) -> Iterator[str]:
    given = Counter(filter(None, reading.labels(reading.scorer).values()))
    if reading.has_unclear:
        paths, labels = [reading.matrix.path(tally.name) for tally in tallies], reading.labels(reading.scorer)
        runs = {one.run for path in paths for turn in path for one in turn if one and labels.get(one.run) == UNCLEAR}
        yield from [
            f"Unclear answers{' over all turns' * any(path[1:] for path in paths)}: {len(runs):,}. "
            f"They count as not {f'“{reading.outcome}”' if reading.outcome else 'passed'}, "
            "and the intervals cover them taken either way."
        ] * bool(runs)
    yield from _of_outdated_labels(reading)
    if reading.reduce != MEAN:
        for tally in tallies:
            cases = per_case(reading.matrix, reading.values(tally.name, reading.turn, False))
            counted = reading.held_out(tally.name, Bounded(cases, cases, cases))[0]
            if few := len(known(counted)) - (tally.rate.cases if tally.rate else 0):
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


def _of_outdated_labels(reading: Measures) -> Iterator[str]:
    if not (scorer := reading.scorer):
        return
    people = {one.name: one for one in reading.scorers if one.method == "person" and not one.settles}.values()
    alike = (one for one in people if one.name != scorer.name and set(one.choices) == set(scorer.choices))
    lost = {f"Labels by {one.source}": reading.outdated_labels(one, scorer) for one in alike}
    for what, runs in ({"Verdicts on single answers": reading.lapsed(scorer)} | lost).items():
        if runs:
            cases = dict.fromkeys(str(one.case + 1) for one in reading.matrix.completed("all") if one.run in runs)
            yield (
                f"{what} that no longer count, as the expected answer changed: {len(runs):,}, "
                f"in case{'s' * (len(cases) > 1)} {first_few(list(cases), 10)}."
            )


def _of_quotations(reading: Measures) -> Iterator[str]:
    if reading.scorer and reading.scorer.quotes:
        verdicts = {one.run: one for one in each_score(reading.matrix.notebook, reading.scorer) if one.label}
        checked = Counter(one.quotation for one in verdicts.values())
        if checked["found"] < len(verdicts):
            yield (
                f"Of {len(verdicts):,} verdicts, {checked['missing']:,} quote what is not in the transcript, and "
                f"{checked['none']:,} quote nothing. They count like the rest."
            )


def _of_runs(matrix: RunMatrix, names: Sequence[str]) -> Iterator[str]:
    if retried := matrix.retried(names):
        yield f"Attempts that were replaced by a retry: {retried:,}."
    if limits := dict.fromkeys(f"{launch.max_tokens:,}" for launch in matrix.launches if launch.max_tokens):
        whole = "" if names == matrix.design.names else " of the whole comparison"
        yield f"Some runs{whole} had another output limit than the design's: {listed(limits)}."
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


def _differing(reading: Measures, changes: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    """Of how each condition differs from its reference: the names, and "the baseline's: how", each said once."""
    is_one = all(reading.references[name] == reading.baseline for name in changes)
    whose = {name: "the baseline's" if is_one else f"that of {to}" for name, to in reading.references.items()}
    yield from said_once((name, f"{whose[name]}: {'; '.join(how)}") for name, how in changes.items() if how)


def _differences_of_model(reading: Measures, names: Sequence[str]) -> Iterator[str]:
    matrix = reading.matrix
    served = list({one.model_dump_json(): one for launch in matrix.launches for one in launch.endpoints}.values())
    identities = {one.model: one.identity for one in served}
    models = {name: path[0].model for name, path in matrix.script.paths.items()}
    differing = {
        name: [f"name {base} → {own}", *identities[base].differences(identities[own])] if own != base else []
        for name, to in reading.references.items()
        for own, base in [(models[name], models[to])]
        if name in names and own in identities and base in identities
    }
    yield from (f"The model of {some} differs from {how}." for some, how in _differing(reading, differing))
    within = {
        one.model: changes
        for one, other in combinations(served, 2)
        if one.model == other.model and (changes := one.identity.differences(other.identity))
    }
    for model, changes in within.items():
        yield f"{model} was not served alike in all runs: {'; '.join(changes)}."


def _settings_of_conditions(reading: Measures, names: Sequence[str]) -> Iterator[str]:
    matrix = reading.matrix
    if matrix.owner.kind != COMPARISON or matrix.imported_from:
        return
    used = {name: _settings(matrix, name) for name, path in matrix.script.paths.items() if not path[0].python}
    differing = {
        name: [f"{what} {used[to][what]} → {value}" for what, value in used[name].items() if value != used[to][what]]
        for name, to in reading.references.items()
        if name in names and name in used and to in used
    }
    yield from (f"The settings of {some} differ from {how}." for some, how in _differing(reading, differing))
    at_zero = [name for name, own in used.items() if own["temperature"] == "0" and name in names]
    if matrix.repeats > 1 and at_zero:
        where = "" if len(at_zero) == len(names) else f" in {', '.join(at_zero)}"
        yield f"At temperature 0, the repeats of a case{where} are likely to be the same."


def _settings_of_judge(matrix: RunMatrix, judge: Scorer, versions: Iterable[Scorer]) -> Iterator[str]:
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
