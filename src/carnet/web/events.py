"""The page's one event stream: that the notebook changed, and whatever else its tabs follow.

A feature provides `streams`: functions of the notebook and an id, each followed as "NAME:ID" by its own name.
"""

import asyncio
import time
from collections.abc import AsyncIterable, Callable, Iterator
from contextlib import suppress
from math import inf
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from carnet.base.errors import CarnetError
from carnet.core.changes import notebook_version, output_sizes
from carnet.core.features import provided
from carnet.core.jobs import POLL_SECONDS
from carnet.core.notebook import Notebook
from carnet.web.caller import TheNotebook

router = APIRouter(prefix="/api", tags=["events"])

Stream = Iterator[object | None]
"""Gives None, and does not wait, when it has nothing new."""

_CHECK_SECONDS = 0.2
_HEARTBEAT_SECONDS = 2


@router.get("/events", response_class=EventSourceResponse)
async def notebook_events(
    request: Request, notebook: TheNotebook, follow: Annotated[tuple[str, ...], Query(include_in_schema=False)] = ()
) -> AsyncIterable[ServerSentEvent]:
    """A `pulse` whenever any process changes the notebook, and the same one again every two seconds."""
    offered = {stream.__name__: stream for stream in (job_output, *provided("streams"))}
    streams = {"pulse": changes_of(lambda: _version_or_failure(notebook), _CHECK_SECONDS, _HEARTBEAT_SECONDS)}
    for topic in follow:
        name, _, id = topic.partition(":")
        if name in offered and topic.isprintable():
            streams[topic] = offered[name](notebook, id)
    while not request.app.state.is_closing():
        events = await run_in_threadpool(lambda: list(_next_of_each(streams)))
        for event in events:
            yield event
        if not events:
            await asyncio.sleep(POLL_SECONDS if follow else _CHECK_SECONDS)


def _next_of_each(streams: dict[str, Stream]) -> Iterator[ServerSentEvent]:
    for topic, stream in streams.items():
        with suppress(CarnetError):  # That stream ends. The others may be another tab's, and go on.
            if (data := next(stream, None)) is not None:
                yield ServerSentEvent(event=topic, data=data)


def changes_of(read: Callable[[], object], every: float, repeat_after: float = inf) -> Stream:
    """What `read` gives, at first and whenever it differs. Both times are in seconds."""
    last, sent_at = None, -inf
    while True:
        current, now = read(), time.monotonic()
        if current != last or now > sent_at + repeat_after:
            last, sent_at = current, now
            yield current
        while time.monotonic() < now + every:
            yield None


def job_output(notebook: Notebook, _: str) -> Stream:
    return changes_of(lambda: output_sizes(notebook), 0.5)


def _version_or_failure(notebook: Notebook) -> str:
    try:
        return notebook_version(notebook)
    except CarnetError as error:
        return error.code  # A change all the same. The page asks again, and shows the failure.
