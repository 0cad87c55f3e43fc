"""What a run asks for, and the request that says so."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, JsonValue, field_validator
from pydantic.json_schema import SkipJsonSchema

from carnet.base import limits
from carnet.base.model import Input
from carnet.core.operations import Prose
from carnet.features.models.conversation import Message, Request
from carnet.features.models.conversation import ThinkingMode as ThinkingMode

SAMPLING = frozenset(["temperature", "seed"])
_NOT_RUN = "This call was not run, so it has no result."
_OWN_FIELDS = {
    *("model", "messages", "input", "stream", "temperature", "seed"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens"),
}


def _extra_only(extra: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if taken := sorted(_OWN_FIELDS & extra.keys()):
        raise ValueError(f"{', '.join(taken)} cannot be an extra field, as Carnet sets it from the run's own settings")
    if extra.get("n", 1) != 1:
        raise ValueError("a run keeps one answer, so n must be 1; repeat the run with other seeds")
    if not isinstance(extra.get("chat_template_kwargs", {}), dict):
        raise ValueError("chat_template_kwargs must be an object")
    return extra


Name = Annotated[str, Field(min_length=1, max_length=limits.TITLE_CHARACTERS)]
"""Of a model, an endpoint or a variable."""
Temperature = Annotated[float, Field(ge=0, le=100)]
Seed = Annotated[int, Field(ge=-(2**63), lt=2**63)]
MaxTokens = Annotated[int, Field(ge=1, le=10_000_000, description="Thinking and answer share it.")]
Extra = Annotated[dict[str, JsonValue], AfterValidator(_extra_only), Field(description="More request fields.")]


def call_text(call: dict[str, Any]) -> str:
    function = call.get("function") or {}
    return f"[Tool call: {function.get('name', '')}({function.get('arguments', '')})]"


class Turn(Input):
    role: Literal["user", "assistant"]
    content: Prose
    tool_calls: list[dict[str, Any]] = Field(default_factory=list, exclude_if=lambda calls: not calls)

    @field_validator("tool_calls")
    @classmethod
    def _are_calls(cls, calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if not all(isinstance(call.get("function"), dict) for call in calls):
            raise ValueError("each must have a function, with its name and arguments")
        return calls

    @property
    def text(self) -> str:
        """For a reader."""
        return "\n".join(filter(None, [self.content, *map(call_text, self.tool_calls)]))

    def messages(self, place: int) -> list[dict[str, Any]]:
        """The protocol wants an id, JSON arguments and a result for each call. Mistral's ids have nine characters."""
        calls = [
            {
                "id": call.get("id") or f"call{place:03}{number:02}",
                "type": "function",
                "function": call["function"] | {"arguments": call["function"].get("arguments") or "{}"},
            }
            for number, call in enumerate(self.tool_calls)
        ]
        results = ({"role": "tool", "tool_call_id": call["id"], "content": _NOT_RUN} for call in calls)
        return [{"role": self.role, "content": self.content, **({"tool_calls": calls} if calls else {})}, *results]


class RunSettings(Input):
    """A null is left to the server, as in a call that was recorded from a script."""

    system: Prose = ""
    turns: Sequence[Turn] = Field((), description="The conversation before the prompt. It never holds thinking.")
    thinking: ThinkingMode = "default"
    temperature: Temperature | None = 0
    seed: Seed | None = 0
    max_tokens: MaxTokens | None = 2048
    extra: Extra = Field(default_factory=dict)
    chosen: SkipJsonSchema[frozenset[str]] = Field(frozenset(), exclude=True)
    """Those of `SAMPLING` that the user gave. The others are defaults, which a model may do without."""

    def retry_limit(self) -> int | None:
        """The output limit to offer after this one ran out. There is no promise that it will be enough."""
        most = limits.PAGE_OUTPUT_TOKENS[1]
        return min(most, max(most // 2, 2 * self.max_tokens)) if self.max_tokens and self.max_tokens < most else None

    def messages(self, prompt: str) -> list[dict[str, Any]]:
        system = [{"role": "system", "content": self.system}] if self.system else []
        earlier = (message for place, turn in enumerate(self.turns) for message in turn.messages(place))
        return [*system, *earlier, {"role": "user", "content": prompt}]

    def request(self, prompt: str) -> Request:
        messages = [
            Message(one["role"], one["content"], (), one.get("tool_calls", ()), (), one.get("tool_call_id", ""))
            for one in self.messages(prompt)
        ]
        numbers = self.temperature, self.seed, self.max_tokens
        return Request(messages, self.thinking, *numbers, defaults=SAMPLING - self.chosen, extra=self.extra)

    def as_sent(self, sent: Request) -> "RunSettings":
        return self.model_copy(update={name: getattr(sent, name) for name in (*SAMPLING, "max_tokens")})
