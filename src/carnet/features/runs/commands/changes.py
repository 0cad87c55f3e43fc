"""The command that shows how a run differs from the one before it."""

import json

import click

from carnet.cli.command import Call, command
from carnet.cli.present import marked, short
from carnet.cli.terminal import say, styled, table
from carnet.features.runs.changes import Changes, read_changes
from carnet.views.labels import label


@command()
@click.argument("id")
def changes(call: Call, id: str) -> None:
    """Show a run's lineage, and what it changed from the run before."""

    def as_text(found: Changes) -> str:
        if not found.lineage:
            say("This run neither revises nor follows another.")
        blocks = [
            table(
                [
                    [short(run.id), styled(run.title), styled(f"(the next {run.leads_on_by} it)", "dim")]
                    for run in found.lineage
                ]
            ),
            table([[label(c.name), styled(f"{json.dumps(c.before)} → {json.dumps(c.after)}")] for c in found.settings]),
            *(f"{styled(label(name), 'bold')}\n{marked(spans)}" for name, spans in found.texts.items()),
        ]
        return "\n\n".join(filter(None, blocks))

    call.present(read_changes(call.notebook, id), as_text)
