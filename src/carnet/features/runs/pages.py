"""What a page shows of a run besides its record: what changed, and its bytes."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from carnet.core.items import Item
from carnet.core.notebook import Notebook
from carnet.features.runs.changes import changed_settings, changed_texts, earlier_runs, read_changes
from carnet.features.runs.run import Run
from carnet.features.runs.wire import read_wire
from carnet.web.caller import TheNotebook
from carnet.web.frame import fragment

router = APIRouter()


@router.get("/records/{id}/changes")
def changes_of_run(notebook: TheNotebook, id: str) -> HTMLResponse:
    return fragment("changes.html", changes=read_changes(notebook, id))


@router.get("/records/{id}/wire")
def wire_of_run(notebook: TheNotebook, id: str) -> HTMLResponse:
    return fragment("wire.html", wire=read_wire(notebook, id))


def variables(notebook: Notebook, items: Sequence[Item], full: bool) -> dict[str, Any]:
    changes = read_changes(notebook, items[0].id) if full and isinstance(items[0], Run) else None
    return {"changes": changes, "changed": _changed(notebook, items)}


def _changed(notebook: Notebook, items: Sequence[Item]) -> dict[str, list[str]]:
    """For each run that came from another, the names of what differs."""
    runs = {item.id: item for item in items if isinstance(item, Run) and not item.redacted}
    return {
        run_id: [*changed_texts(earlier, runs[run_id]), *(c.name for c in changed_settings(earlier, runs[run_id]))]
        for run_id, earlier in earlier_runs(notebook, list(runs.values())).items()
    }
