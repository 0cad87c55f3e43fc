"""Commands that mark a record."""

from collections.abc import Callable

import click

from carnet.cli.command import Call, command, text_or_stdin
from carnet.cli.present import one_line
from carnet.core import marks
from carnet.core.items import Item
from carnet.core.notebook import Notebook


@command()
@click.argument("id")
@click.argument("text", callback=text_or_stdin)
def comment(call: Call, id: str, text: str) -> None:
    """Comment on a record. A comment is never evidence."""
    call.present(marks.comment(call.notebook, id, text), one_line)


def _switch(operation: Callable[[Notebook, str], Item]) -> click.Command:
    def switch(call: Call, id: str) -> None:
        call.present(operation(call.notebook, id), one_line)

    switch.__doc__ = operation.__doc__
    return command(operation.__name__)(click.argument("id")(switch))


pin, unpin, archive, restore = map(_switch, (marks.pin, marks.unpin, marks.archive, marks.restore))
