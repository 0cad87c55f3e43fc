"""How a run differs from the one before it, as `carnet changes` prints it."""

import json

from carnet.cli.present import marked, short
from carnet.cli.terminal import say, styled, table
from carnet.features.runs.changes import Changes
from carnet.views.labels import label


def changes_text(found: Changes) -> str:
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
