"""Routes whose body is a file. An upload goes straight to its place, a bounded piece at a time."""

from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any

from anyio import from_thread
from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.requests import ClientDisconnect

from carnet.base import disk
from carnet.base.errors import BadInput
from carnet.base.model import validated
from carnet.core.files.attachments import Attachment, Caption, attach_upload
from carnet.core.files.uploads import Upload
from carnet.web.api import json_response
from carnet.web.caller import TheOnce, TheStudy
from carnet.web.failures import Failure


def file_router() -> APIRouter:
    return APIRouter(prefix="/api", tags=["files"], responses={"4XX": {"model": Failure}})


router = file_router()

_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
TAKES_A_FILE: dict[str, Any] = {"requestBody": {"required": True, "content": _FILE}}


async def _upload(request: Request, name: Annotated[str, Query(description="The file's name, as a label.")]) -> Upload:
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise BadInput("The body must be the file itself, and this is a form.", "With curl, use --data-binary @FILE.")
    stated = request.headers.get("content-length", "")
    return Upload(name, _received(request), int(stated) if stated.isdecimal() else None)


TheUpload = Annotated[Upload, Depends(_upload)]


@router.post("/studies/{study}/attachments", response_model=Attachment, openapi_extra=TAKES_A_FILE)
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
