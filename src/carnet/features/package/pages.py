"""The form that chooses findings to package, and the download of what was built."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse, HTMLResponse

from carnet.base.errors import NotFound
from carnet.core.items import expect, read_items
from carnet.core.studies import read_study
from carnet.features.package.record import Package, kept_at
from carnet.store.selection import Selection
from carnet.web.caller import TheNotebook, TheStudy
from carnet.web.files import SANDBOXED
from carnet.web.frame import page

router = APIRouter()
_GROUPS = {"Hypotheses": ["hypothesis"], "Interpretations and decisions": ["interpretation", "decision"]}
_GROUPS |= {"Observations": ["observation"]}
_OFFERED = 50


@router.get("/studies/{study}/package")
def choose(request: Request, scope: TheStudy, finding: Annotated[list[str] | None, Query()] = None) -> HTMLResponse:
    index, notebook = scope.index, scope.notebook
    chosen = {record.id: record for record in notebook.records(finding or []).values()}
    groups = {"Chosen": list(chosen.values())}
    for name, kinds in _GROUPS.items():
        newest = index.select(Selection(study=scope.id, kinds=kinds, current=True, unmarked="archive"), _OFFERED)
        groups[name] = [record for record in newest if record.id not in chosen and not record.redacted]
    offered = {name: read_items(notebook, records, linked=False) for name, records in groups.items() if records}
    return page(request, "package_form.html", groups=offered, chosen=chosen, most=_OFFERED, study=read_study(scope))


@router.get("/packages/{id}/download", response_class=FileResponse)
def download(notebook: TheNotebook, id: str) -> FileResponse:
    made = expect(Package, notebook.get(id))
    if not (made.path and made.state == "completed"):
        raise NotFound("The notebook keeps no copy of this package.", "Package the findings again.")
    return FileResponse(kept_at(notebook, made.id), media_type="application/zip", filename=made.name, headers=SANDBOXED)
