"""The command that sets an agent's host up."""

import click

from carnet.base.errors import CarnetError
from carnet.cli.command import Call, command
from carnet.cli.reviews import agreed, show
from carnet.core.features import provided
from carnet.core.reviews import Preview
from carnet.features.hosts.table import HOSTS
from carnet.views.blocks import Code, Note


@command()
@click.argument("host", type=click.Choice(HOSTS, case_sensitive=False))
@click.option("--undo", is_flag=True, help="Take Carnet out of those settings again.")
@click.option("--yes", is_flag=True, help="Make the changes without asking.")
def connect(call: Call, host: str, undo: bool, yes: bool) -> None:
    """Let Claude Code, Codex, Gemini CLI or opencode keep this notebook.

    It shows the changes to the host's project settings, asks, and merges them. They pre-approve the tools that only
    read or append to the notebook, and never `run`.
    """
    from carnet.features.hosts import setup

    plan = setup.plan(call.notebook, host, undo=undo)
    if plan.changes:  # The review is not left waiting: that takes a study, and there may be no notebook yet.
        blocks = [
            block for one in plan.changes for block in (Note(text=one.path), Code(text=one.difference, language="diff"))
        ]
        if plan.pre_approved:
            tools = ", ".join(plan.pre_approved)
            blocks.append(Note(text=f"Pre-approved, as they only read or append to the notebook: {tools}."))
            blocks.append(Note(text="The run tool, commands and edits are not pre-approved."))
        preview = Preview(title=f"Change the settings of {HOSTS[host].title}", verb="Make these changes", blocks=blocks)
        show(call, preview)
        if not (yes or agreed(call, preview)):
            raise CarnetError("Nothing was changed.", "" if call.can_ask else "Add --yes to make these changes.")
    setup.apply(call.notebook, plan)
    call.present(plan, lambda done: done.summary)
    for offer in () if undo else provided("after_connect"):
        offer(call, ask=not yes)
