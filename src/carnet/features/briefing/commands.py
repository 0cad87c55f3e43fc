"""The command that says where things stand."""

import click

from carnet.base import limits
from carnet.cli.command import Call, command
from carnet.cli.terminal import styled
from carnet.features.briefing.assembly import Briefing
from carnet.features.briefing.assembly import briefing as brief


@command()
@click.option("--all", "everywhere", is_flag=True, help="Every study, not only the current one.")
@click.option("--budget", default=limits.BRIEFING_CHARACTERS, show_default=True, help="The most characters.")
def briefing(call: Call, everywhere: bool, budget: int) -> None:
    """Say where things stand, as an agent is told it."""

    def as_text(made: Briefing) -> str:
        return "\n".join(styled(line, "bold" if line.startswith("#") else None) for line in made.text.split("\n"))

    call.present(brief(call.notebook if everywhere else call.scope, budget=budget), as_text)
