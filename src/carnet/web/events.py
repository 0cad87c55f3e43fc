"""Server-sent events: that the notebook changed."""

import asyncio
import time
from collections.abc import AsyncIterable

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from carnet.base.errors import CarnetError
from carnet.core.changes import pulse
from carnet.core.notebook import Notebook
from carnet.web.caller import TheNotebook

router = APIRouter(prefix="/api", tags=["events"])

_LOOK_SECONDS = 0.2
_HEARTBEAT_SECONDS = 2


@router.get("/events", response_class=EventSourceResponse)
async def notebook_events(request: Request, notebook: TheNotebook) -> AsyncIterable[ServerSentEvent]:
    """A `pulse` whenever any process changes the notebook, and the same one again every two seconds."""
    last, heartbeat_due = "", 0.0
    while not request.app.state.is_closing():
        current = await run_in_threadpool(_pulse_or_failure, notebook)
        if current != last or time.monotonic() > heartbeat_due:
            last, heartbeat_due = current, time.monotonic() + _HEARTBEAT_SECONDS
            yield ServerSentEvent(event="pulse", data=current)
        await asyncio.sleep(_LOOK_SECONDS)


def _pulse_or_failure(notebook: Notebook) -> str:
    try:
        return pulse(notebook)
    except CarnetError as error:
        return error.code  # A change all the same. The page asks again, and shows the failure.
