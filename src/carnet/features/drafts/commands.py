"""Commands that ask a model for a draft: a study's methods, or what to do next."""

from typing import Any, get_args

import click

from carnet.base.errors import CarnetError
from carnet.cli.command import Call, command
from carnet.cli.present import in_full
from carnet.cli.reviews import decide, yes_option
from carnet.core.items import Item, expect
from carnet.core.reviews import Review
from carnet.features.drafts.methods.writing import draft_methods
from carnet.features.drafts.proposals import proposing
from carnet.features.drafts.proposals.proposal import Choice
from carnet.features.drafts.record import Drafted
from carnet.features.notebook.commands.entries import Word

url_option = click.option("--url", help="An endpoint's address or name. Default: the one in Settings.")
model_option = click.option("--model", help="Default: the one in Settings, or the endpoint's only one.")


@command()
@url_option
@model_option
@yes_option
def methods(call: Call, /, yes: bool, **model: Any) -> None:
    """Have a model draft the study's Methods section, after a review."""
    _carry_out(call, draft_methods(call.study, **model), yes)


@command("next")
@click.argument("hypothesis")
@url_option
@model_option
@yes_option
def next_(call: Call, /, hypothesis: str, yes: bool, **model: Any) -> None:
    """Ask a model for rival explanations and experiments, after a review."""
    _carry_out(call, proposing.what_next(call.notebook, hypothesis, **model), yes)


@command()
@click.argument("proposal")
@click.argument("experiment", type=int)
@click.argument("choice", type=Word(get_args(Choice)))
@click.option("--reason", required=True, help="Why.")
def prefer(call: Call, proposal: str, experiment: int, choice: Any, reason: str) -> None:
    """Mark one of a proposal's experiments, by its number. It runs nothing."""
    call.present(proposing.prefer(call.notebook, proposal, experiment, choice, reason), in_full)


def _carry_out(call: Call, review: Review, yes: bool) -> None:
    end(call, review, decide(call, review, yes))


def end(call: Call, review: Review, done: Item) -> None:
    draft = expect(Drafted, done)
    call.present(draft, in_full)
    if draft.state != "completed":
        raise CarnetError(draft.error or f"It ended as {draft.state}.", "The call and its cost are on record.")
