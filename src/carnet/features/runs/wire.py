"""A run's bytes: what went out and what came back, saved or still arriving."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from carnet.base import disk
from carnet.base.model import Model
from carnet.base.progress import Text
from carnet.core.items import expect
from carnet.core.jobs import spooled
from carnet.core.notebook import Notebook
from carnet.core.operations import Ref, operation
from carnet.features.models.reply import Reply
from carnet.features.runs.run import REQUEST_END, Run
from carnet.features.runs.stored import reply_of, request_of
from carnet.store.record import OUTCOME, PART_OF


class Wire(Model):
    id: str
    request: str | None = Field(description="The exact JSON that was sent. Null for a draft.")
    exact: bool = Field(True, description="False if a turn of the request was redacted, or is not in this notebook.")
    raw: str = Field(description="The reply's body as it arrived, less any echo of the key.")
    response: dict[str, Any] = Field(description="The chunks assembled, with any token probabilities.")


@operation("GET", "/runs/{id}/wire")
def read_wire(notebook: Notebook, id: Ref) -> Wire:
    """A run's full request and raw response."""
    run = expect(Run, notebook.get(id))
    ended = [link.source for link in notebook.index.incoming([run.id], PART_OF) if link.kind == OUTCOME]
    outcome = next(iter(notebook.index.records(ended[:1]).values()), None)
    with disk.explained("read the reply"):
        raw = reply_of(notebook, outcome) if outcome else b"".join(spooled(notebook, run.id))
    request, exact = request_of(notebook, notebook.record(run.id))
    if request and outcome and isinstance(end := outcome.data.get(REQUEST_END), dict):
        request = request.removesuffix(str(end.get("was"))) + str(end.get("now"))
    return Wire(
        id=run.id,
        request=request,
        exact=exact,
        raw=raw.decode(errors="replace"),
        response=Reply.replay([raw]).assembled(),
    )


def follow(notebook: Notebook, run_id: str) -> Iterator[list[Text]]:
    """A running run's text from its start, whichever process runs it. An empty list means: wait, and ask again."""
    reply = Reply()
    for chunk in spooled(notebook, run_id, follow=True):
        yield reply.feed(chunk)
    yield reply.close()
