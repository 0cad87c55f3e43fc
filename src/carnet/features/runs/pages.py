"""The parts of a run's card that load when they are opened."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from carnet.features.runs.changes import read_changes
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
