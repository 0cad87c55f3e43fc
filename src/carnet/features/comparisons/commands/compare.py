"""The command that runs a comparison, and how one is shown."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, get_args

import click

from carnet.base.errors import CarnetError
from carnet.base.wording import counted
from carnet.cli.command import Call, command, given
from carnet.cli.options import key_env_option, tag_option, together
from carnet.cli.present import one_line, short
from carnet.cli.terminal import say, styled, table
from carnet.core.jobs import Job
from carnet.features.comparisons import api
from carnet.features.comparisons.card import ComparisonCard, Percentages
from carnet.features.comparisons.comparing import comparison_job
from carnet.features.comparisons.comparison import Comparison
from carnet.features.comparisons.grid import grid
from carnet.features.comparisons.preview import Preview
from carnet.features.comparisons.rules import RuleName
from carnet.features.runs.settings import ThinkingMode
from carnet.views.blocks import Facts, Note, Table

_PLOT_WIDTH = 40

sending_options = together(
    click.option("--url", multiple=True, help="An endpoint, by address or name. Repeat it to share the work."),
    key_env_option,
    click.option("--concurrency", type=click.IntRange(1), help="How many requests go at once. Default: 4."),
)


def _conditions(ctx: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> list[tuple[str, str]]:
    split = [pair.partition("=") for pair in pairs]
    if unnamed := [name for name, equals, _ in split if not (name and equals)]:
        raise click.BadParameter(f"{unnamed[0]!r} is not NAME=TEMPLATE.")
    return [(name.strip(), template) for name, _, template in split]


@command()
@click.argument("cases")
@click.option(
    "--condition",
    "firsts",
    metavar="NAME=TEMPLATE",
    multiple=True,
    callback=_conditions,
    help="A prompt, in which {column} stands for a case's cell. Repeat for more.",
)
@click.option(
    "--then",
    "laters",
    metavar="NAME=TEMPLATE",
    multiple=True,
    callback=_conditions,
    help="A further turn of that condition, sent after the model's answer.",
)
@click.option("--baseline", metavar="NAME", help="Default: the first condition.")
@click.option(
    "--score", type=click.Choice([*get_args(RuleName), "none"]), help="Default: answer, if something is expected."
)
@click.option("--expected", metavar="TEMPLATE", help="What the answer is compared with. Default: {expected}.")
@click.option("--repeats", type=click.IntRange(1), help="Default: 1.")
@click.option("--seed", type=int, help="That of the first repeat. Default: 0.")
@sending_options
@click.option(
    "--model", multiple=True, help="Repeat it to run each condition on each. Default: the endpoint's only one."
)
@click.option("--system", help="The system instruction.")
@click.option("--thinking", type=click.Choice(get_args(ThinkingMode), case_sensitive=False))
@click.option("--max-tokens", type=click.IntRange(1), help="Thinking and answer share it. Default: 2048.")
@click.option("--temperature", type=click.FloatRange(0), help="Default: 0.")
@click.option("--sheet", help="Which sheet of a spreadsheet.")
@click.option("--title", help="Default: the conditions' names.")
@click.option("--on", metavar="ID", help="The hypothesis or other entry that this is about.")
@tag_option
@click.option("--preview", is_flag=True, help="Show the first cases' filled prompts, and send nothing.")
def compare(
    call: Call,
    /,
    cases: str,
    firsts: list[tuple[str, str]],
    laters: list[tuple[str, str]],
    preview: bool,
    **options: Any,
) -> None:
    """Run conditions over a table of cases.

    CASES is a CSV, TSV, JSON Lines or xlsx file, or a TOML file that holds the whole design.
    """
    if not firsts and not cases.lower().endswith(".toml"):
        raise click.UsageError("Give a --condition NAME=TEMPLATE, or a design in a TOML file.")
    if strays := [name for name, _ in laters if name not in dict(firsts)]:
        raise click.UsageError(f"--then names {strays[0]!r}, and no --condition does.")
    conditions = [
        {"name": name, "turns": [first, *(later for of, later in laters if of == name)]} for name, first in firsts
    ]
    options = given(options | {"conditions": conditions or None})
    if preview:
        call.present(api.preview(call.study, cases, **options), _preview_text)
    else:
        see_through(call, comparison_job(call.study, cases, options))


def _preview_text(preview: Preview) -> str:
    parts = []
    for one in preview.prompts:
        turns = [("Then" if place else "Prompt", turn) for place, turn in enumerate(one.turns)]
        named = [("System", one.system), *turns, ("Expected", one.expected)]
        lines = (f"{styled(f'{name}:', 'dim')} {styled(text)}" for name, text in named if text)
        parts.append("\n".join([styled(f"Case {one.case}, {one.condition}", "blue"), *lines]))
    extent = f"{counted(preview.cases, 'case')} would make {counted(preview.requests, 'request')}. Nothing was sent."
    return "\n\n".join([*parts, *(styled(note, "yellow") for note in preview.notes), extent])


def see_through(call: Call, job: Job[Comparison]) -> None:
    with suppress(KeyboardInterrupt):  # The job has recorded it as a cancel.
        job.carry_out(call.watch)
    ended = job.read()
    call.present(ended, lambda item: "\n\n".join(filter(None, [one_line(item), styled(item.body), _result(item)])))
    if ended.state != "completed":
        again = "retry" if ended.state == "failed" else "resume"
        cause = f"The comparison is {ended.state}. {ended.error or ''}".strip()
        raise CarnetError(cause, f"What finished is kept. Go on with `carnet comparisons {again} {ended.id[:8]}`.")
    if any(tally.unfinished for tally in ended.conditions):
        say(_what_went_wrong(call, ended), tone="yellow")


def _what_went_wrong(call: Call, item: Comparison) -> str:
    rows = grid(call.notebook, item.id, only="unfinished", limit=1).rows
    transcripts = (transcript for row in rows for some in row.conditions.values() for transcript in some)
    errors = (f" Run {one.run[:8]}: {one.error}" for each in transcripts for one in each.exchanges if one.error)
    limit = " --max-tokens N" * any(tally.truncated for tally in item.conditions)
    again = f"Send them again with `carnet comparisons retry {item.id[:8]}{limit}`."
    return f"Some runs did not complete.{next(errors, '')}\n{again}"


def _result(item: Comparison) -> str:
    return saved_text(item.result, item.result_id) if item.result and item.result_id else ""


def saved_text(card: ComparisonCard, id: str) -> str:
    return f"{card_text(card)}\n\nSaved as the card {short(id)}, for `carnet add --result`."


def card_text(card: ComparisonCard) -> str:
    return "\n\n".join(filter(None, _blocks(card)))


def _blocks(card: ComparisonCard) -> Iterator[str]:
    for block in card.blocks():
        if isinstance(block, Facts):
            yield table([[styled(name, "dim"), styled(str(value))] for name, value in block.facts])
        elif isinstance(block, Table):
            header = [styled(name, "dim") for name in block.columns]
            yield table([header, *([styled(str(cell)) for cell in row] for row in block.rows)])
        elif isinstance(block, Note):
            yield styled(block.text, "yellow" if block.warns else "dim")
        elif isinstance(block, Percentages) and block.axis.startswith(card.rate_name):
            yield _plot(block)


def _plot(figure: Percentages) -> str:
    rows = []
    for estimate in figure.estimates:
        low, high, at = (
            round(end / 100 * _PLOT_WIDTH) for end in (*(estimate.interval or (0, 0)), estimate.value or 0)
        )
        marks = ("●" if place == at else "─" if low <= place <= high else " " for place in range(_PLOT_WIDTH + 1))
        rows.append([styled(estimate.name), styled("".join(marks), "blue")])
    return table([*rows, ["", styled("0".ljust(_PLOT_WIDTH // 2) + "50".ljust(_PLOT_WIDTH // 2 - 2) + "100%", "dim")]])
