"""The page of every process's jobs."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from carnet.core.jobs import list_jobs
from carnet.web.caller import TheNotebook
from carnet.web.frame import page

router = APIRouter()


@router.get("/execution")
def execution(request: Request, notebook: TheNotebook, last: Annotated[int, Query(ge=1, le=1000)] = 30) -> HTMLResponse:
    return page(request, "execution.html", jobs=list_jobs(notebook, limit=last), last=last)
