"""Routes whose body, or whose answer, is a file. An upload goes straight to its place, a bounded piece at a time."""

from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any

from anyio import from_thread
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse
from starlette.requests import ClientDisconnect

from carnet.base import disk
from carnet.base.errors import BadInput
from carnet.base.model import validated
from carnet.core.files.attachments import Attachment, Caption, attach_upload
from carnet.core.files.opening import OpenedFile
from carnet.core.files.uploads import Upload
from carnet.features.files import library
from carnet.features.importers.importer import import_upload
from carnet.features.importers.intake import Imported
from carnet.features.voice import notes
from carnet.web.api import json_response
from carnet.web.caller import TheNotebook, TheOnce, TheStudy
from carnet.web.failures import Failure
from carnet.web.files import download

router = APIRouter(prefix="/api", tags=["files"], responses={"4XX": {"model": Failure}})

_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_TAKES_A_FILE: dict[str, Any] = {"requestBody": {"required": True, "content": _FILE}}


async def _upload(request: Request, name: Annotated[str, Query(description="The file's name, as a label.")]) -> Upload:
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise BadInput("The body must be the file itself, and this is a form.", "With curl, use --data-binary @FILE.")
    stated = request.headers.get("content-length", "")
    return Upload(name, _received(request), int(stated) if stated.isdecimal() else None)


TheUpload = Annotated[Upload, Depends(_upload)]


@router.post("/studies/{study}/attachments", response_model=Attachment, openapi_extra=_TAKES_A_FILE)
def attach(
    study: TheStudy,
    upload: TheUpload,
    once: TheOnce,
    body: Annotated[str, Query(description="A note on the file, in Markdown.")] = "",
    on: Annotated[str | None, Query(description="The entry or run that this is about.")] = None,
    tags: Annotated[tuple[str, ...], Query()] = (),
) -> Response:
    """Copy the request's body into a study."""
    caption = validated(Caption, {"body": body, "on": on, "tags": tags})
    return json_response(once(lambda: attach_upload(study, upload, caption), upload.name))


@router.post("/evidence", response_model=library.Artifact, openapi_extra=_TAKES_A_FILE)
def take_in(notebook: TheNotebook, upload: TheUpload, once: TheOnce) -> Response:
    """Take in the request's body as a file to look at. It belongs to no study."""
    return json_response(once(lambda: library.take_in_upload(notebook, upload), upload.name))


@router.post("/recordings", response_model=notes.Recording, openapi_extra=_TAKES_A_FILE)
def keep_recording(notebook: TheNotebook, upload: TheUpload, once: TheOnce) -> Response:
    """Take in the request's body as audio, to transcribe and review."""
    return json_response(once(lambda: notes.keep_upload(notebook, upload), upload.name))


@router.post("/imports/upload", response_model=Imported, openapi_extra=_TAKES_A_FILE)
def import_file(notebook: TheNotebook, upload: TheUpload, once: TheOnce, dry_run: bool = False) -> Response:
    """Bring in what the request's body holds and the notebook lacks. A folder is sent as a ZIP."""
    return json_response(once(lambda: import_upload(notebook, upload, dry_run=dry_run), upload.name))


@router.get("/evidence/{id}/file", response_class=FileResponse)
def previewed_file(notebook: TheNotebook, id: str, file: str | None = None) -> FileResponse:
    """The file that a preview is of."""
    found = library.locate(notebook, id, file)
    return download(OpenedFile(path=found.path, label=found.file.name))


@router.get("/recordings/{id}/audio", response_class=FileResponse)
def recorded_audio(notebook: TheNotebook, id: str) -> FileResponse:
    """The audio of an unsaved recording."""
    recording = notes.read_recording(notebook, id)
    return download(OpenedFile(path=notes.audio_path(notebook, recording), label=recording.file.name))


def _received(request: Request) -> Iterator[bytes]:
    """The body, for a route that runs in a worker thread."""
    stream = request.stream()
    try:
        while chunk := from_thread.run(_next_chunk, stream):
            yield chunk
    except ClientDisconnect:
        raise BadInput("The upload was cut off, so nothing was kept.") from None


async def _next_chunk(stream: AsyncIterator[bytes]) -> bytes:
    pieces, size = [], 0
    async for piece in stream:
        pieces.append(piece)
        if (size := size + len(piece)) >= disk.CHUNK_BYTES:
            break
    return b"".join(pieces)
