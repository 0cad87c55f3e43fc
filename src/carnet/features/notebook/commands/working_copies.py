"""The command for what was typed in the browser and not sent."""

import click

from carnet.cli.command import Call, command
from carnet.cli.present import when
from carnet.cli.terminal import styled, table
from carnet.core.working_copies import WorkingCopy, discard_working_copy, list_working_copies
from carnet.views.labels import label


@command("working-copies")
@click.option("--discard", metavar="ID", help="Throw this one away.")
def working_copies(call: Call, discard: str | None) -> None:
    """List the prompts and notes left unsent in the browser."""

    def as_text(copies: list[WorkingCopy]) -> str:
        return "\n\n".join(
            f"{styled(copy.id, 'cyan')}  {copy.form}  {styled(when(copy.saved_at), 'dim')}\n"
            + table([[styled(label(name), "dim"), styled(str(value))] for name, value in copy.writing.items()])
            for copy in copies
            if copy.writing
        )

    call.present(discard_working_copy(call.study, discard) if discard else list_working_copies(call.study), as_text)
