"""The command that stress-tests a finding."""

from typing import Any, get_args

import click

from carnet.base import limits
from carnet.base.errors import CarnetError
from carnet.cli.command import Call, command, given, yes_option
from carnet.cli.present import one_line
from carnet.cli.reviews import decide
from carnet.cli.terminal import styled, table
from carnet.core.items import Item, expect
from carnet.core.reviews import Review
from carnet.features.stress.card import NO_VERDICT, attempt_table
from carnet.features.stress.design import Place
from carnet.features.stress.preparing import prepare_stress_test, request_from
from carnet.features.stress.record import LISTED, StressTest, failures_first


@command()
@click.argument("hypothesis")
@click.option("--script", metavar="FILE", required=True, help="Run as SCRIPT --spec spec.json --output result.json.")
@click.option("--metric", required=True, help="The name of what it estimates.")
@click.option("--unit", help="The metric's unit.")
@click.option("--null-value", type=float, help="The value that would mean no effect.")
@click.option("--specs", metavar="FILE", help="The specifications: JSON, TOML, or a table with a column `key`.")
@click.option("--choice", "grid", metavar="NAME=A,B", multiple=True, help="Or one choice of a grid. Repeat for more.")
@click.option("--input", "inputs", metavar="PATH", multiple=True, help="Repeat for more. Default: the plan's datasets.")
@click.option("--interpreter", help="Default: by the script's extension, from the project's environment.")
@click.option("--on", type=click.Choice(get_args(Place)), help="Default: local.")
@click.option("--scheduler", metavar="ADDRESS", help="Dask's. Default: a cluster started on this machine.")
@click.option("--package", "packages", metavar="NAME==VERSION", multiple=True, help="For Modal. Repeat for more.")
@click.option("--workers", type=int, help="How many run at once. Default: one for each core.")
@click.option("--timeout", "timeout_seconds", type=float, help=f"Seconds for each. Default: {limits.STRESS_SECONDS}.")
@click.option("--title", help="Default: the metric, and how many specifications.")
@yes_option
def stress(call: Call, /, hypothesis: str, yes: bool, **options: Any) -> None:
    """Review and run one analysis under many reasonable choices.

    HYPOTHESIS needs a frozen analysis plan.
    """
    request = request_from(call.notebook, given(options))
    review = prepare_stress_test(call.notebook, hypothesis, request, watch=call.watch)
    end(call, review, decide(call, review, yes))


def end(call: Call, review: Review, done: Item) -> None:
    test = expect(StressTest, done)
    call.present(test, _as_text)
    if test.state != "completed":
        raise CarnetError(test.error or f"The stress test was {test.state}.", "What finished is kept.")


def _as_text(test: StressTest) -> str:
    if not (test.result and test.result_id):
        return one_line(test)
    listed = attempt_table(failures_first(test.attempts)[:LISTED])
    header = [styled(name, "dim") for name in listed.columns]
    further = (
        f"{len(listed.rows)} of {test.specifications:,}, failures first. `carnet result {test.result_id[:8]}` "
        "lists them all, and `carnet show ATTEMPT` prints a log."
    )
    return "\n\n".join(
        [
            one_line(test),
            table([[styled(name, "dim"), styled(str(value))] for name, value in test.result.facts().facts]),
            table([header, *([styled(str(cell)) for cell in row] for row in listed.rows)]),
            styled(f"{further}\n{NO_VERDICT}", "dim"),
        ]
    )
