"""The pages that lead from a file to the steps behind it."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from carnet.features.steps import graph
from carnet.features.steps.lineage import read_lineage
from carnet.features.steps.rerun import rerun_diff
from carnet.web.caller import TheNotebook
from carnet.web.frame import fragment, page

router = APIRouter()

_RECENT_STEPS = 10


@router.get("/why")
def why(
    request: Request, notebook: TheNotebook, path: str = "", record: str | None = None, sha256: str | None = None
) -> HTMLResponse:
    if not (path or sha256):
        return page(request, "why_start.html", steps=notebook.entries(kind="step", limit=_RECENT_STEPS))
    found = read_lineage(notebook, path=path, record=record, sha256=sha256, wait=False)
    return page(request, "why.html", found=found, graph=graph.graph_of(found), size=(graph.WIDTH, graph.HEIGHT))


@router.get("/reruns/{id}/diff")
def diff_of_rerun(notebook: TheNotebook, id: str, path: str) -> HTMLResponse:
    return fragment("why_diff.html", difference=rerun_diff(notebook, id, path), id=id)
