"""Scoring runs that are on record, by a rule or by a Python function."""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from carnet.base.errors import BadInput, CarnetError
from carnet.base.model import validated
from carnet.base.progress import Progress, Watcher, unwatched
from carnet.core.files.citations import cite_within_reach
from carnet.core.items import read_items
from carnet.core.jobs import JobItem
from carnet.core.notebook import Notebook
from carnet.core.operations import Filled, Ref, Tag, operation
from carnet.features.comparisons.batches import each_record, in_pieces, part_ids, read_runs, replies
from carnet.features.comparisons.cases import Case
from carnet.features.comparisons.matrix import RunMatrix, Turns
from carnet.features.comparisons.results import Primary, Reading, Saved, View, save
from carnet.features.comparisons.rules import FROM_THE_COLUMN, Rule, RuleName, label_for
from carnet.features.comparisons.scorers import SCORING, Score, Scorer, ScoreWriter, labels_of, on_record, rule_of
from carnet.features.runs.run import Run
from carnet.store.record import Citation

Function = Callable[[Run, dict[str, str]], bool | None]


@operation("POST", "/comparisons/{id}/scores")
def score_by_rule(
    notebook: Notebook,
    id: Ref,
    rule: RuleName,
    *,
    expected: Filled = FROM_THE_COLUMN,
    turn: Turns = "all",
    name: Tag | None = None,
    primary: Primary = False,
    watch: Watcher = unwatched,
) -> Saved:
    """Score the completed runs of a comparison, or the calls that a step recorded. Nothing is run again."""
    matrix = RunMatrix(notebook, id)
    Rule(rule, expected, matrix.cases).check_new()
    matrix.completed(turn)
    scorer = on_record(
        matrix.study, matrix.owner.id, Scorer(name=name or rule, method=rule, expected=expected, turn=turn)
    )
    apply_rule(matrix, scorer, watch)
    return saved_for(matrix, scorer, primary=primary)


def apply_rule(matrix: RunMatrix, scorer: Scorer, watch: Watcher) -> None:
    """To the runs that it has not scored yet."""
    rule, scored = rule_of(scorer, matrix), labels_of(matrix.notebook, scorer)
    wanted = [attempt for attempt in matrix.completed(scorer.turn) if attempt.run not in scored]
    with ScoreWriter(matrix.study, scorer) as writer:
        done = 0
        for some in in_pieces(wanted):
            watch(Progress("Scoring", done, len(wanted)))
            said = replies(matrix.notebook, [attempt.run for attempt in some])
            later = read_runs(
                matrix.notebook, [one.run for one in some if matrix.script.questions[one.question].turn > 1]
            )
            for run, _, case, _, question, _ in some:
                if rule and run in said:
                    turns = later[run].settings.turns if run in later else ()
                    writer.add(
                        Score(run, rule.read(rule.text_of(said[run]), matrix.cases.rows[case], question, turns).label)
                    )
            done += len(some)


def saved_for(matrix: RunMatrix, scorer: Scorer, *, primary: bool = False) -> Saved:
    """The result that a scorer's labels go into. The matrix is read again, as runs may have been sent meanwhile."""
    return save(Reading(matrix.read_again(), View(scorer=scorer.settles or scorer.id), as_primary=primary))


def unfinished_scorings(notebook: Notebook, scorers: Sequence[Scorer]) -> list[JobItem]:
    """Each scorer's latest job, if that is running or stopped short."""
    latest = [job for scorer in scorers for job in part_ids(notebook, [scorer.id], SCORING)[-1:]]
    items = read_items(notebook, list(each_record(notebook, latest)))
    return [item for item in items if isinstance(item, JobItem) and item.state != "completed"]


def score_by_function(
    notebook: Notebook,
    id: str,
    function: Function,
    *,
    turn: Turns = "all",
    name: str | None = None,
    primary: bool = False,
    watch: Watcher = unwatched,
) -> Saved:
    """It is no operation, so that no route can run code. If the function fails for any run, nothing is recorded."""
    own_name = getattr(function, "__name__", type(function).__name__)
    fields = {"name": name or own_name.strip("<>"), "method": "python", "turn": turn, "source": own_name}
    citations: Sequence[Citation] = ()
    matrix = RunMatrix(notebook, id)
    with suppress(OSError, TypeError):  # One that was typed at a prompt has no source.
        fields["source_sha256"] = hashlib.sha256(inspect.getsource(function).encode()).hexdigest()
        citations = cite_within_reach(matrix.study, [Path(inspect.getfile(function)).absolute()])
    wanted_scorer = validated(Scorer, fields)
    wanted = matrix.completed(wanted_scorer.turn)
    scores: list[Score] = []
    for some in in_pieces(wanted):
        watch(Progress("Scoring", len(scores), len(wanted)))
        runs = read_runs(notebook, [attempt.run for attempt in some])
        for attempt in some:
            if (run := runs.get(attempt.run)) and run.state == "completed" and not run.redacted:
                scores.append(Score(run.id, label_for(_called(function, own_name, run, matrix.case(attempt.case)))))
    scorer = on_record(matrix.study, matrix.owner.id, wanted_scorer, citations)
    with ScoreWriter(matrix.study, scorer) as writer:
        for score in scores:
            writer.add(score)
    return saved_for(matrix, scorer, primary=primary)


def _called(function: Function, name: str, run: Run, case: dict[str, str]) -> bool | None:
    try:
        given: Any = function(run, Case(case))
    except Exception as error:
        raise CarnetError(f"{name} failed on run {run.id} with {error!r}, so nothing was scored.") from error
    if given is not None and not (getattr(given, "shape", ()) == () and given in (True, False)):
        raise BadInput(
            f"{name} gave {repr(given)[:80]} for run {run.id}, so nothing was scored.",
            "Return True, False, or None to leave a run unscored.",
        )
    return None if given is None else bool(given)
