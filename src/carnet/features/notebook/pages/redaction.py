"""The page that asks what a record's secret is, and shows where else it stands."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from carnet.core.studies import read_study
from carnet.web.caller import TheNotebook
from carnet.web.frame import page

router = APIRouter()


@router.get("/records/{id}/redact")
def redaction(request: Request, notebook: TheNotebook, id: str) -> HTMLResponse:
    item = notebook.get(id)
    return page(request, "redaction.html", item=item, study=read_study(notebook.study(item.study)))
