"""Uploading and downloading a recording."""

from fastapi import Response
from fastapi.responses import FileResponse

from carnet.core.files.opening import OpenedFile
from carnet.features.voice import notes
from carnet.web.api import json_response
from carnet.web.caller import TheNotebook, TheOnce
from carnet.web.files import download
from carnet.web.uploads import TAKES_A_FILE, TheUpload, file_router

router = file_router()


@router.post("/recordings", response_model=notes.Recording, openapi_extra=TAKES_A_FILE)
def keep_recording(notebook: TheNotebook, upload: TheUpload, once: TheOnce) -> Response:
    """Take in the request's body as audio, to transcribe and review."""
    return json_response(once(lambda: notes.keep_upload(notebook, upload), upload.name))


@router.get("/recordings/{id}/audio", response_class=FileResponse)
def recorded_audio(notebook: TheNotebook, id: str) -> FileResponse:
    """The audio of an unsaved recording."""
    recording = notes.read_recording(notebook, id)
    return download(OpenedFile(path=notes.audio_path(notebook, recording), label=recording.file.name))
