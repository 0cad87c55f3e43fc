"""The application: guards around the API, the pages and their assets."""

from collections.abc import Callable
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles

from carnet.core.features import folders, resolved
from carnet.core.notebook import Notebook
from carnet.web import events, files, uploads
from carnet.web.api import add_operations
from carnet.web.failures import explain_failures
from carnet.web.frame import note_version
from carnet.web.guards import Guards
from carnet.web.launch import Secrets


def create_app(notebook: Notebook, secrets: Secrets, is_closing: Callable[[], bool] = lambda: False) -> FastAPI:
    app = FastAPI(
        title="Carnet",
        version=version("carnet"),
        description="Send the token from the server's address as `Authorization: Bearer`.",
        openapi_url="/api/openapi.json",
        docs_url=None,  # Both of FastAPI's viewers load from a CDN.
        redoc_url=None,
    )
    app.state.notebook, app.state.is_closing = notebook, is_closing
    app.add_middleware(Guards, secrets=secrets)
    explain_failures(app)
    for module in (events, files, uploads, *resolved(lambda feature: feature.routes)):
        app.include_router(module.router)
    add_operations(app)
    for module in resolved(lambda feature: feature.pages):
        app.include_router(module.router, include_in_schema=False, dependencies=[Depends(note_version)])
    static = StaticFiles(packages=[("carnet.web", "static")])
    static.all_directories += folders("static")
    app.mount("/static", static)
    return app
