"""The page of models, pools and endpoints."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from carnet.core.jobs import list_jobs
from carnet.features.models import models, pools
from carnet.features.models.endpoints import endpoints_at_a_glance
from carnet.features.models.servers import log_of
from carnet.web.caller import TheNotebook
from carnet.web.frame import fragment, page

router = APIRouter()


@router.get("/models")
def models_and_pools(request: Request, notebook: TheNotebook) -> HTMLResponse:
    tasks = [job for job in list_jobs(notebook) if job.kind in ("download", "start")]
    return page(
        request,
        "models.html",
        library=models.list_models(notebook),
        suggestions=models.suggest(notebook),
        pools=pools.list_pools(notebook),
        tasks=[job for job in tasks if job.state == "running"],
        last_task=next(iter(tasks), None),
        free_memory=models.free_memory(),
    )


@router.get("/models/endpoints")
def endpoints(removable: bool = False) -> HTMLResponse:
    """Apart from the pages that show it, so that they never wait for a server."""
    return fragment("endpoints.html", endpoints=endpoints_at_a_glance(busy=True), removable=removable)


@router.get("/models/log")
def log(request: Request, name: str) -> HTMLResponse:
    return page(request, "server_log.html", log=log_of(name))
