"""Serving a record's files. They may be a stranger's, so each is a download that can run nothing."""

from pathlib import PurePosixPath

from fastapi import APIRouter
from fastapi.responses import FileResponse

from carnet.core.files.opening import OpenedFile, file_as_it_is, file_as_recorded
from carnet.views.media import media_type
from carnet.web.caller import TheNotebook

router = APIRouter(prefix="/api", tags=["files"])

# A figure's SVG is styled inline.
SANDBOXED = {
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
}


@router.get("/records/{id}/files/{name}", response_class=FileResponse)
def recorded(notebook: TheNotebook, id: str, name: str) -> FileResponse:
    """A file as the record cited or attached it. Its name here is its digest and extension."""
    return download(file_as_recorded(notebook, id, name))


@router.get("/records/{id}/files/{name}/current", response_class=FileResponse)
def current(notebook: TheNotebook, id: str, name: str) -> FileResponse:
    """What is now at the path that the record cited."""
    return download(file_as_it_is(notebook, id, name))


def download(file: OpenedFile) -> FileResponse:
    name = PurePosixPath(file.label.replace("\\", "/")).name or "file"
    return FileResponse(file.path, media_type=media_type(name), filename=name, headers=SANDBOXED)
