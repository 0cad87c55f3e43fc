"""Commands for what model calls cost."""

from typing import TYPE_CHECKING

import click

from carnet.base.wording import counted
from carnet.cli.command import Call, command
from carnet.cli.present import short, when
from carnet.cli.terminal import styled, table
from carnet.features.costs import accounting
from carnet.features.costs.accounting import Costs, Total, dollars

if TYPE_CHECKING:
    from carnet.features.costs.call_log import SentCall


@command()
@click.argument("model")
@click.argument("input", type=float)
@click.argument("output", type=float)
def price(call: Call, model: str, input: float, output: float) -> None:
    """Give a model's price, in US dollars for a million INPUT and OUTPUT tokens. It applies to later calls."""
    saved = accounting.set_price(call.notebook, model, input=input, output=output)
    call.present(
        saved, lambda _: f"{styled(model)} costs {dollars(input)} in and {dollars(output)} out, a million tokens."
    )


def calls_text(calls: "list[SentCall]") -> str:
    return "\n\n".join(
        f"{styled(f'Request {number}', 'bold')}\n{styled(call.request or 'It is no longer here.')}\n\n"
        f"{styled(f'Reply {number}: {call.state}', 'bold')}\n{styled(call.reply.strip())}"
        for number, call in enumerate(calls, 1)
    )


def _counts(total: Total) -> list[str]:
    return [f"{count:,}" if count else "unknown" for count in (total.calls, total.input_tokens, total.output_tokens)]


def costs_text(costs: Costs) -> str:
    budget = "There is no budget." if costs.budget_usd is None else f"The budget is {dollars(costs.budget_usd)}."
    if not costs.total.calls:
        return f"No model call is on record in this project. {budget}"
    if costs.budget_usd is not None and costs.total.held_usd:
        budget += f" Calls of unknown cost hold {dollars(costs.total.held_usd)} of it."

    def totals(heading: str, groups: dict[str, Total]) -> str:
        head = [styled(word, "dim") for word in (heading, "calls", "tokens in", "tokens out", "cost")]
        return table([head, *([styled(name), *_counts(total), total.text] for name, total in groups.items())])

    recent = [
        [
            short(each.id),
            styled(when(each.at), "dim"),
            *map(styled, (each.purpose, each.model, each.state)),
            counted(each.calls, "call"),
            dollars(each.usd),
        ]
        for each in costs.recent
    ]
    heading = f"{styled(f'Total: {costs.total.text}.', 'bold')} {budget}"
    return "\n\n".join([heading, totals("purpose", costs.purposes), totals("model", costs.models), table(recent)])
