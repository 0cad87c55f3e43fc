"""The status page, and the page that shows how a cited file changed."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from carnet.base.errors import NotFound
from carnet.core.files.diffs import FileDiff, diff
from carnet.core.files.opening import named_file
from carnet.core.files.pruning import usage
from carnet.core.items import CheckedCitation
from carnet.core.preferences import list_roots
from carnet.core.studies import read_study
from carnet.features.status.status import status
from carnet.views.blocks import Note
from carnet.web.caller import TheNotebook
from carnet.web.frame import page

router = APIRouter()


@router.get("/status")
def status_page(request: Request, notebook: TheNotebook) -> HTMLResponse:
    found = status(notebook, wait=False)
    return page(request, "status.html", status=found, usage=usage(notebook), roots=list_roots(notebook))


@router.get("/records/{id}/cited")
def cited_file(request: Request, notebook: TheNotebook, id: str, path: str) -> Response:
    item = notebook.get(id)
    cited = named_file(item, path)
    if not (isinstance(cited, CheckedCitation) and cited.freshness == "changed"):
        return RedirectResponse(request.url.replace(path=f"/evidence/{item.id}").replace_query_params(file=path))
    study = read_study(notebook.study(item.study))
    try:
        difference = diff(notebook, id, path)
    except NotFound as error:  # There is no copy to compare with, as after an import that brought only the digest.
        difference = FileDiff(path=cited.path, form="bytes", blocks=[Note(text=str(error), warns=True)])
    return page(request, "cited.html", item=item, cited=cited, difference=difference, study=study)
