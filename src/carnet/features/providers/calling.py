"""The one place where a request goes out through Pydantic AI, which takes over a second to import.

Only its model layer is used. The banner and the version check belong to its `Agent`, and so never run.
"""

import queue
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import httpx2
from anyio.from_thread import start_blocking_portal
from pydantic_ai import exceptions
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import (
    InstructionPart,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelResponse,
    ModelResponsePart,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
    ToolCallPart,
)
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_core import to_json

from carnet.base.progress import Text, Watcher
from carnet.base.secrets import scrubbed
from carnet.base.settings import load_settings
from carnet.core.jobs import POLL_SECONDS, Job, State
from carnet.features.costs.accounting import ModelCall, Purpose, begin_call, end_call
from carnet.features.models.http import is_loopback, without_key
from carnet.features.models.reply import whole_characters
from carnet.features.providers.choosing import ChosenModel

_ERROR_CHARACTERS = 2_000


@dataclass(frozen=True)
class Request:
    instructions: str
    messages: Sequence[ModelMessage]
    max_tokens: int
    tools: Sequence[ToolDefinition] = ()
    schema: dict[str, Any] | None = None

    def parameters(self) -> ModelRequestParameters:
        parameters = ModelRequestParameters(
            function_tools=list(self.tools), instruction_parts=[InstructionPart(self.instructions)]
        )
        if self.schema:
            return replace(parameters, output_mode="native", output_object=OutputObjectDefinition(self.schema, "reply"))
        return parameters

    def as_text(self) -> str:
        """At least all that is sent."""
        tools = [(tool.name, tool.description, tool.parameters_json_schema) for tool in self.tools]
        parts = ModelMessagesTypeAdapter.dump_python(list(self.messages), exclude_defaults=True)
        return to_json([self.instructions, [message["parts"] for message in parts], tools, self.schema]).decode()


class CallResult(NamedTuple):
    response: ModelResponse
    """Whatever arrived."""
    state: State
    problem: str
    call: ModelCall
    overflowed: bool
    """The server refused the request as too long for its context."""


def call(job: Job[Any], model: ChosenModel, purpose: Purpose, request: Request, watch: Watcher) -> CallResult:
    """Send a request once: through the budget, onto the record, and stopping when the job is cancelled."""
    most = model.most_usd(request.as_text(), request.max_tokens)
    intent = begin_call(job.study, job.id, purpose, model.label, most)
    exchange = _Exchange(model, request)
    try:
        with model.endpoint.in_use():
            exchange.follow(watch, job.is_cancelled)
    finally:
        state, problem = exchange.verdict()
        recorded = end_call(job.study, intent, state, **exchange.measured(is_free=most == 0))
    overflowed = isinstance(exchange.error, exceptions.ModelContextWindowExceededError)
    overflowed |= getattr(exchange.error, "provider_error_type", None) == "exceed_context_size_error"  # llama.cpp's
    return CallResult(exchange.response, state, problem, recorded, overflowed)


class _Exchange:
    """It runs on an event loop of its own, so that the caller can always stop waiting, and may itself be in a loop."""

    def __init__(self, model: ChosenModel, request: Request) -> None:
        self.error: Exception | None = None
        self._model, self._request = model, request
        self._stream: StreamedResponse | None = None
        self._arrived: queue.SimpleQueue[Text | None] = queue.SimpleQueue()
        self._has_ended = False

    @property
    def response(self) -> ModelResponse:
        response = self._stream.get() if self._stream else ModelResponse([])
        return replace(response, parts=list(map(_with_whole_characters, response.parts)))

    def follow(self, watch: Watcher, is_cancelled: Callable[[], bool]) -> None:
        with start_blocking_portal() as portal:
            receiving = portal.start_task_soon(self._receive)
            try:
                while not is_cancelled():
                    try:
                        arrived = [self._arrived.get(timeout=POLL_SECONDS)]
                    except queue.Empty:
                        continue
                    arrived += (self._arrived.get() for _ in range(self._arrived.qsize()))
                    for piece in filter(None, arrived):
                        watch(piece)
                    if arrived[-1] is None:
                        self._has_ended = True
                        return
            finally:
                receiving.cancel()

    async def _receive(self) -> None:
        patience, url = load_settings(), self._model.endpoint.url
        settings = ModelSettings(
            max_tokens=self._request.max_tokens,
            timeout=patience.silence_seconds,
            request_timeout=patience.run_seconds,
        )
        try:
            async with (
                httpx2.AsyncClient(trust_env=not is_loopback(url), verify=url.startswith("https:")) as client,
                model_request_stream(
                    _connected(self._model, client),
                    self._request.messages,
                    model_settings=settings,
                    model_request_parameters=self._request.parameters(),
                    instrument=False,
                ) as self._stream,
            ):
                async for event in self._stream:
                    if piece := _text_of(event):
                        self._arrived.put(piece._replace(text=whole_characters(piece.text)))
        except Exception as error:  # The SDKs let through whatever a server's odd reply makes them raise.
            self.error = error
        finally:
            self._arrived.put(None)

    def verdict(self) -> tuple[State, str]:
        if not self._has_ended:
            return "cancelled", "It was stopped."
        if self.error:
            told = without_key(_explained(self.error).encode(errors="replace"), self._model.endpoint.key).decode()
            return "failed", f"{self._model.label} failed: {scrubbed(told)[:_ERROR_CHARACTERS]}"
        response = self.response
        if response.finish_reason == "length":
            return "truncated", f"The reply was cut off at its limit of {self._request.max_tokens:,} tokens."
        if response.finish_reason in ("content_filter", "error"):
            return "failed", f"The provider ended the reply early: {response.finish_reason}."
        if not ((response.text or "").strip() or response.tool_calls):
            return "incomplete", "The model gave no answer."
        return "completed", ""

    def measured(self, *, is_free: bool) -> dict[str, Any]:
        usage = self.response.usage
        if self._has_ended and not self.error and usage.input_tokens:
            cached = {"cache_read_tokens": usage.cache_read_tokens, "cache_write_tokens": usage.cache_write_tokens}
            usd = self._model.usd(usage.input_tokens, usage.output_tokens, **cached)
            return {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens, "usd": usd}
        was_refused = not self._stream and getattr(self.error, "status_code", 500) < httpx2.codes.INTERNAL_SERVER_ERROR
        return {"usd": 0 if is_free or was_refused else None}


def _with_whole_characters(part: ModelResponsePart) -> ModelResponsePart:
    if isinstance(part, TextPart | ThinkingPart):
        return replace(part, content=whole_characters(part.content))
    if isinstance(part, ToolCallPart) and isinstance(part.args, str):
        return replace(part, args=whole_characters(part.args))
    return part


def _explained(error: Exception) -> str:
    body = getattr(error, "body", None)
    body = body.get("error", body) if isinstance(body, dict) else body
    if message := body.get("message") if isinstance(body, dict) else body:
        return str(message)
    return str(getattr(error, "message", error)) or type(error).__name__


def _text_of(event: ModelResponseStreamEvent) -> Text | None:
    match event:
        case PartStartEvent(part=TextPart(content=text)) | PartDeltaEvent(delta=TextPartDelta(content_delta=text)):
            return Text("answer", text) if text else None
        case PartStartEvent(part=ThinkingPart(content=thought)):
            return Text("thinking", thought) if thought else None
        case PartDeltaEvent(delta=ThinkingPartDelta(content_delta=more)):
            return Text("thinking", more) if more else None
    return None


def _connected(model: ChosenModel, client: httpx2.AsyncClient) -> Model:
    """Each SDK is given its address and key, so that it takes neither from the environment, and it never retries."""
    given: dict[str, Any] = {
        "base_url": model.endpoint.url,
        "api_key": model.endpoint.key or "none",
        "http_client": client,
        "max_retries": 0,
    }
    if model.provider == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AnthropicProvider(anthropic_client=AsyncAnthropic(**given))
        return AnthropicModel(model.name, provider=anthropic, settings=ModelSettings(cache=True))

    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(openai_client=AsyncOpenAI(**given))
    if model.provider == "openai":
        unstored = OpenAIResponsesModelSettings(openai_store=False)
        return OpenAIResponsesModel(model.name, provider=provider, settings=unstored)
    profile = OpenAIModelProfile(
        supports_json_schema_output=True,
        openai_supports_strict_tool_definition=False,
        openai_chat_supports_max_completion_tokens=model.endpoint.url.startswith("https://api.openai.com/"),
        openai_chat_supports_multiple_system_messages=False,
        openai_chat_streaming_requires_finish_reason=True,
    )
    return OpenAIChatModel(model.name, provider=provider, profile=profile)
