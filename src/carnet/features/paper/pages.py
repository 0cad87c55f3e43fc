"""The list of values, and each one's history."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from carnet.features.paper import manuscript_pages
from carnet.features.paper.values import list_values, value_history
from carnet.web.caller import TheNotebook
from carnet.web.frame import fragment, page

router = APIRouter()
router.include_router(manuscript_pages.router)


@router.get("/values")
def values_page(request: Request, notebook: TheNotebook) -> HTMLResponse:
    return page(request, "values.html", values=list_values(notebook))


@router.get("/values/{name}/history")
def history_of_value(notebook: TheNotebook, name: str) -> HTMLResponse:
    return fragment("value_history.html", versions=value_history(notebook, name))
