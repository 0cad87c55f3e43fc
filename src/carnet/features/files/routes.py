"""Uploading a file to preview, and downloading it."""

from fastapi import Response
from fastapi.responses import FileResponse

from carnet.core.files.opening import OpenedFile
from carnet.features.files import library
from carnet.web.api import json_response
from carnet.web.caller import TheNotebook, TheOnce
from carnet.web.files import download
from carnet.web.uploads import TAKES_A_FILE, TheUpload, file_router

router = file_router()


@router.post("/evidence", response_model=library.Artifact, openapi_extra=TAKES_A_FILE)
def take_in(notebook: TheNotebook, upload: TheUpload, once: TheOnce) -> Response:
    """Take in the request's body as a file to look at. It belongs to no study."""
    return json_response(once(lambda: library.take_in_upload(notebook, upload), upload.name))


@router.get("/evidence/{id}/file", response_class=FileResponse)
def previewed_file(notebook: TheNotebook, id: str, file: str | None = None) -> FileResponse:
    """The file that a preview is of."""
    found = library.locate(notebook, id, file)
    return download(OpenedFile(path=found.path, label=found.file.name))
