"""Importing an uploaded file."""

from fastapi import Response

from carnet.features.importers.importer import import_upload
from carnet.features.importers.intake import Imported
from carnet.web.api import json_response
from carnet.web.caller import TheNotebook, TheOnce
from carnet.web.uploads import TAKES_A_FILE, TheUpload, file_router

router = file_router()


@router.post("/imports/upload", response_model=Imported, openapi_extra=TAKES_A_FILE)
def import_file(notebook: TheNotebook, upload: TheUpload, once: TheOnce, dry_run: bool = False) -> Response:
    """Bring in what the request's body holds and the notebook lacks. A folder is sent as a ZIP."""
    return json_response(once(lambda: import_upload(notebook, upload, dry_run=dry_run), upload.name))
