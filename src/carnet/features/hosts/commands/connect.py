"""The command that sets an agent's host up."""

import click

from carnet.base.errors import CarnetError
from carnet.cli.command import Call, command
from carnet.cli.terminal import say
from carnet.features.hosts import setup
from carnet.features.hosts.table import HOSTS

_TONES = {"+": "green", "-": "red"}


@command()
@click.argument("host", type=click.Choice(HOSTS, case_sensitive=False))
@click.option("--undo", is_flag=True, help="Take Carnet out of those settings again.")
@click.option("--yes", is_flag=True, help="Make the changes without asking.")
def connect(call: Call, host: str, undo: bool, yes: bool) -> None:
    """Let Claude Code, Codex or Gemini CLI keep this notebook.

    It shows the changes to the host's project settings, asks, and merges them.
    """
    plan = setup.plan(call.notebook, host, undo=undo)
    for change in plan.changes:
        say(change.path, tone="bold")
        for line in change.difference.splitlines():
            say(line, tone=_TONES.get(line[:1], "dim"))
    if plan.changes and not yes and not (call.can_ask and call.confirm("Make these changes?")):
        raise CarnetError("Nothing was changed.", "" if call.can_ask else "Add --yes to make these changes.")
    setup.apply(call.notebook, plan)
    call.present(plan, lambda done: done.summary)
