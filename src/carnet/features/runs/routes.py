"""A run's text as it arrives, as server-sent events."""

import asyncio
from collections.abc import AsyncIterable
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from carnet.core.items import expect
from carnet.core.jobs import POLL_SECONDS
from carnet.core.notebook import Notebook
from carnet.features.runs.run import Run
from carnet.features.runs.wire import follow
from carnet.web.caller import TheNotebook
from carnet.web.events import Stream

router = APIRouter(prefix="/api", tags=["events"])


def _run(notebook: TheNotebook, id: str) -> Run:
    return expect(Run, notebook.get(id))


def run_text(notebook: Notebook, id: str) -> Stream:
    """For the live window."""
    for batch in follow(notebook, _run(notebook, id).id):
        yield {"text": batch} if batch else None
    yield {"end": _run(notebook, id).model_dump(include={"state", "error", "notices", "thinking", "answer"})}


@router.get("/runs/{id}/live", response_class=EventSourceResponse)
async def run_events(
    request: Request, notebook: TheNotebook, run: Annotated[Run, Depends(_run)]
) -> AsyncIterable[ServerSentEvent]:
    """A running run's `text` from its start, as lists of [channel, text, replaces], and at its `end` the whole run."""
    batches = follow(notebook, run.id)
    while (batch := await run_in_threadpool(next, batches, None)) is not None:
        if request.app.state.is_closing():
            return
        if batch:
            yield ServerSentEvent(event="text", data=batch)
        else:
            await asyncio.sleep(POLL_SECONDS)
    yield ServerSentEvent(event="end", data=await run_in_threadpool(_run, notebook, run.id))
