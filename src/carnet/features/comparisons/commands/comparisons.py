"""Commands for comparisons that are on record. A step's id stands for the calls that it recorded."""

from collections.abc import Callable
from typing import Any, get_args

import click

from carnet.base.errors import BadInput
from carnet.base.model import validated
from carnet.cli.command import Call, command, given
from carnet.cli.options import F, together
from carnet.cli.present import short
from carnet.cli.terminal import say, styled
from carnet.features.comparisons import api, comparing
from carnet.features.comparisons.commands.compare import card_text, saved_text, see_through, sending_options
from carnet.features.comparisons.exports import FigureName
from carnet.features.comparisons.grid import Grid, Transcript
from carnet.features.comparisons.labelling import (
    Labelling,
    LabellingState,
    ToLabel,
    begin_labelling,
    give_label,
    read_labelling,
)
from carnet.features.comparisons.results import Saved
from carnet.features.comparisons.rules import RuleName
from carnet.features.comparisons.scoring import load_function

_view_options = together(
    click.option("--scorer", metavar="NAME[@VERSION]", help="Default: the primary one."),
    click.option("--turn", type=click.IntRange(1), help="Default: each condition's last."),
    click.option("--category", help="The label whose rate is wanted. Default: the scorer's first."),
)


def _turn_option(default: str) -> Callable[[F], F]:
    return click.option("--turn", metavar="N|last|all", help=f"Which answers to score. Default: {default}.")


_categories = click.option(
    "--category", "categories", multiple=True, help="A label to choose from. Repeat for each. Default: pass and fail."
)
_primary = click.option(
    "--primary", is_flag=True, help="Make it the primary scorer, whose result is the comparison's own."
)
_unclear = click.option("--unclear", is_flag=True, help="Take only the unclear answers, and settle them in the result.")


def saved_card_text(saved: Saved) -> str:
    return saved_text(saved.result, saved.id)


@command()
@click.argument("id")
@_view_options
@click.option("--save", is_flag=True, help="Save it as a card, for an entry to rest on.")
def show(call: Call, /, id: str, save: bool, **view: Any) -> None:
    """Show the result as of now."""
    if save:
        call.present(api.save_result(call.notebook, id, **view), saved_card_text)
    else:
        call.present(api.result(call.notebook, id, **view), card_text)


@command()
@click.argument("id")
@sending_options
def resume(call: Call, /, id: str, **options: Any) -> None:
    """Send what is not finished."""
    see_through(call, comparing.resume_comparison(call.notebook, id, validated(comparing.Continuation, given(options))))


@command()
@click.argument("id")
@sending_options
@click.option("--max-tokens", type=click.IntRange(1), help="Another output limit, for all that is now sent.")
def retry(call: Call, /, id: str, **options: Any) -> None:
    """Try each failed, incomplete or truncated run again. Earlier attempts are kept."""
    see_through(call, comparing.retry_comparison(call.notebook, id, validated(comparing.Retry, given(options))))


@command()
@click.argument("id")
@click.argument("by", metavar="answer|contains|exact|regex|FILE.py:FUNCTION")
@click.option("--expected", metavar="TEMPLATE", help="What a rule compares the answer with. Default: {expected}.")
@_turn_option("all")
@click.option("--name", help="Default: that of the rule or function.")
@_primary
def score(call: Call, /, id: str, by: Any, **options: Any) -> None:
    """Score the completed runs by a rule, or by function(run, case). Nothing is run again."""
    if by not in get_args(RuleName):
        if ":" not in by or options["expected"]:
            raise click.UsageError(
                "Give answer, contains, exact or regex, or else FILE.py:FUNCTION without --expected."
            )
        by = load_function(by)
    call.present(api.score(call.notebook, id, by, watch=call.watch, **given(options)), saved_card_text)


@command()
@click.argument("id")
@click.option("--like", metavar="SCORER", help="Take its categories, turn and rubric. Default: the latest judge.")
@_unclear
@_categories
@_turn_option("last")
@click.option("--sample", type=click.IntRange(1), help="How many runs to draw at random. Default: all.")
@click.option("--seed", type=int, help="Of the random order. Default: 0.")
@click.option("--show-prompts", is_flag=True, help="They give the condition away, and the record then says so.")
@click.option("--name", help="Default: yours.")
def label(call: Call, /, id: str, **options: Any) -> None:
    """Label answers yourself, a key for each, blind to the condition."""
    if not call.can_ask:
        raise BadInput("Labelling needs a terminal.", "Use one, or the comparison's page.")
    state = begin_labelling(call.notebook, id, validated(Labelling, given(options)))
    while state.next and (after := _ask_for_label(call, state, state.next)):
        state = after
    # Beside another scorer, a person's labels are read as a check on it.
    scorer = state.id if options["unclear"] else options["like"] or api.result(call.notebook, id).scorer or state.id
    call.present(api.save_result(call.notebook, id, scorer=scorer), saved_card_text)


def _ask_for_label(call: Call, state: LabellingState, shown: ToLabel) -> LabellingState | None:
    say(f"\n{state.place + 1:,} of {state.total:,}" + (f", labelled {shown.label}" if shown.label else ""), "bold")
    for name, text in [*shown.case.items(), *((turn.role, turn.content) for turn in shown.turns)]:
        say(f"{name}: {text}", "dim")
    say(shown.rubric and f"Rubric: {shown.rubric}", "dim")
    say(shown.answer)
    labels: dict[str, str | None] = {str(key): category for key, category in enumerate(state.categories, 1)}
    say("  ".join([*(f"{key} {category}" for key, category in labels.items()), "s skip  b back  q stop"]), "cyan")
    while (key := click.getchar()) not in (*labels, "s", "b", "q"):
        pass
    if key == "b":
        return read_labelling(call.notebook, state.id, place=max(0, state.place - 1))
    return None if key == "q" else give_label(call.notebook, state.id, shown.run, labels.get(key))


def grid_text(found: Grid) -> str:
    lines = []
    for row in found.rows:
        cells = " · ".join(f"{name} {cell[:80]}" for name, cell in row.cells.items())
        lines.append(f"{styled(f'Case {row.case}', 'bold')}  {styled(cells, 'dim')}")
        lines += [_transcript(name, one) for name, some in row.conditions.items() for one in some]
    return "\n".join([*lines, styled(f"{len(found.rows):,} of {found.matching:,} cases that fit.", "dim")])


def _transcript(condition: str, transcript: Transcript) -> str:
    lines = [f"  {styled(condition)} {styled(transcript.flip or '', 'yellow')}".rstrip()]
    for one in transcript.exchanges:
        marks = [one.label or one.state, *(f"{name}: {label}" for name, label in one.people.items())]
        marks += [f"read as “{one.extracted[:80]}”"] if one.extracted else []
        answer = " ".join((one.text or one.error or "")[:400].split())
        lines.append(f"    {short(one.run)} {styled('[' + '; '.join(marks) + ']', 'dim')} {styled(answer)}")
        lines += [f"      {styled(notice, 'yellow')}" for notice in one.notices]
    return "\n".join(lines)


@command()
@click.argument("id")
@click.option(
    "--output", metavar="PATH", required=True, help="Rows: .csv, .jsonl. A figure: .svg, .pdf. A table: .tex."
)
@click.option("--figure", type=click.Choice(get_args(FigureName)), help="Default: rates.")
@_view_options
def export(call: Call, /, id: str, output: str, **options: Any) -> None:
    """Write the rows, a figure or a LaTeX table."""
    path = api.export(call.notebook, id, output, watch=call.watch, **given(options))
    call.present({"path": str(path)}, lambda written: styled(written["path"]))
