"""Serving a record's files and figures. They may be a stranger's, so none of them can run anything."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from carnet.core.files.opening import OpenedFile, file_as_it_is, file_as_recorded
from carnet.views import vega
from carnet.views.media import media_type
from carnet.views.plots import Block, Figure
from carnet.web.caller import TheNotebook

router = APIRouter(prefix="/api", tags=["files"])

# A figure's SVG is styled inline.
SANDBOXED = {
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
}
FigureFormat = vega.FigureFormat

# A browser's PDF viewer refuses to run in a sandbox. With nosniff, nothing else can be made of these bytes.
PDF_POLICY = {"Content-Security-Policy": "default-src 'none'; frame-ancestors 'self'"}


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


def figure_response(figure: Figure, format: FigureFormat) -> Response:
    headers = PDF_POLICY if format == "pdf" else SANDBOXED
    kind = {"svg": "image/svg+xml", "pdf": "application/pdf", "png": "image/png"}[format]
    return Response(vega.to_bytes(figure.spec(), format), media_type=kind, headers=headers)


def drawn(blocks: Iterable[Block]) -> list[str]:
    """The data URL of each figure among the blocks."""
    return [vega.to_data_url(block.spec()) for block in blocks if isinstance(block, Figure)]
