"""Importing an uploaded file, and following an import on the page."""

from fastapi import Response

from carnet.core.jobs import local_jobs
from carnet.core.notebook import Notebook
from carnet.features.importers.importer import import_upload
from carnet.features.importers.intake import Imported
from carnet.web.api import json_response
from carnet.web.caller import TheNotebook, TheOnce
from carnet.web.events import Stream, changes_of
from carnet.web.uploads import TAKES_A_FILE, TheUpload, file_router

router = file_router()


@router.post("/imports/upload", response_model=Imported, openapi_extra=TAKES_A_FILE)
def import_file(notebook: TheNotebook, upload: TheUpload, once: TheOnce, dry_run: bool = False) -> Response:
    """Bring in what the request's body holds and the notebook lacks. A folder is sent as a ZIP."""
    return json_response(once(lambda: import_upload(notebook, upload, dry_run=dry_run), upload.name))


def import_jobs(notebook: Notebook, _: str) -> Stream:
    shown = {"id", "title", "progress"}
    return changes_of(
        lambda: [job.model_dump(include=shown) for job in local_jobs(notebook) if job.kind == "import"], 0.4
    )
