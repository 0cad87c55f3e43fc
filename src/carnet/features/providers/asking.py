"""One prompt and its answer, which may be held to a schema."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from carnet.base.model import describe
from carnet.base.progress import Watcher
from carnet.core.jobs import Job, Result, State
from carnet.features.costs.accounting import ModelCall, Purpose
from carnet.features.providers.choosing import ChosenModel

Schema = TypeVar("Schema", bound=BaseModel)


@dataclass(frozen=True)
class Answer(Generic[Schema]):
    text: str
    """Whatever arrived."""
    state: State
    """`completed` only for a whole reply that fits the schema."""
    problem: str
    call: ModelCall
    value: Schema | None = None

    def failure(self) -> Result:
        """The outcome of a job whose answer is not `completed`. It keeps the raw reply and the cost."""
        state: State = "cancelled" if self.state == "cancelled" else "failed"
        return Result(state, {"texts": {"reply": self.text, "error": self.problem}, "data": {"usd": self.call.usd}})


def ask(
    job: Job[Any],
    model: ChosenModel,
    purpose: Purpose,
    instructions: str,
    prompt: str,
    *,
    max_tokens: int,
    schema: type[Schema] | None = None,
    watch: Watcher | None = None,
) -> Answer[Schema]:
    """One call, as a part of a job, never retried. Over the budget it raises; once sent, it gives an Answer."""
    from pydantic_ai.messages import ModelRequest, UserPromptPart

    from carnet.features.providers.calling import Request, call

    request = Request(
        instructions,
        [ModelRequest([UserPromptPart(prompt)])],
        max_tokens,
        schema=schema.model_json_schema() if schema else None,
    )
    reply = call(job, model, purpose, request, watch or job.tell)
    text = reply.response.text or ""
    if reply.state != "completed" or not schema:
        return Answer(text, reply.state, reply.problem, reply.call)
    try:
        return Answer(text, "completed", "", reply.call, schema.model_validate_json(text))
    except ValidationError as error:
        return Answer(text, "failed", f"The reply is not in the form asked for: {describe(error.errors())}", reply.call)
