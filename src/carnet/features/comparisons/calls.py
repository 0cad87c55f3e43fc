"""A script's chat completion request, read as a run's prompt and settings. The run also keeps its exact bytes."""

from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from carnet.base.errors import BadInput
from carnet.features.runs.settings import RunSettings

_NOT_EXTRA = {"model", "messages", "stream", "stream_options", "n"}


class Call(NamedTuple):
    model: str
    prompt: str
    settings: RunSettings


def read_call(body: bytes) -> Call:
    try:
        request = from_json(body)
        *earlier, last = [(message["role"], _text(message)) for message in request["messages"]]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise BadInput("The request is not JSON with a list of messages, so it was not sent.") from None
    extra = {name: value for name, value in request.items() if name not in _NOT_EXTRA}
    limits = [extra.pop(name, None) for name in ("max_completion_tokens", "max_tokens")]
    given = {
        "system": "\n\n".join(text for role, text in earlier if role in ("system", "developer")),
        "turns": [_turn(role, text) for role, text in earlier if role not in ("system", "developer")],
        "temperature": extra.pop("temperature", None),
        "seed": extra.pop("seed", None),
        "max_tokens": limits[0] or limits[1],
        "extra": extra,
    }
    unknown = dict.fromkeys(["temperature", "seed", "max_tokens"])
    settings = unknown | {name: value for name, value in given.items() if _is_valid(name, value)}
    return Call(str(request.get("model", "")), _turn(*last)["content"], RunSettings.model_validate(settings))


def _is_valid(name: str, value: Any) -> bool:
    """What Carnet would not send is still the script's to send, as llama.cpp's `max_tokens` of -1 is."""
    try:
        RunSettings.model_validate({name: value})
    except ValidationError:
        return False
    return True


def _turn(role: str, text: str) -> dict[str, str]:
    if role in ("user", "assistant"):
        return {"role": role, "content": text}
    return {"role": "user", "content": f"[{role}] {text}"}


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    parts = [content] if isinstance(content, str) else [part.get("text") or f"[{part['type']}]" for part in content]
    calls = [to_json(calls).decode()] if (calls := message.get("tool_calls")) else []
    return "\n".join(filter(None, [*parts, *calls]))
