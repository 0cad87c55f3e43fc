"""Whole conversations as an analysis reads them, and the tokens of a place within one."""

from typing import TYPE_CHECKING, Any, NamedTuple, NotRequired, TypedDict

from carnet.base.errors import BadInput
from carnet.features.analyze.requests import Place
from carnet.features.runs.run import Run

if TYPE_CHECKING:
    from carnet.features.analyze.loaded import Loaded

PLACES: dict[Place, str] = {
    "prompt-end": "the last token of the last prompt",
    "answer-start": "the token after which the answer begins",
    "answer-end": "the last token of the answer",
    "answer-mean": "the mean over the answer's tokens",
}
_MARK = "\ue000"


class Conversation(TypedDict):
    messages: list[dict[str, Any]]
    """Up to the last prompt."""
    variables: dict[str, bool]
    """For the chat template."""
    answer: NotRequired[str]


class Encoded(NamedTuple):
    ids: list[int]
    start: int
    """The place is the tokens from this one on."""


def conversation_of(run: Run) -> Conversation:
    # A record may be a stranger's, so it sets no other argument of the template.
    switches, mode = run.settings.extra.get("chat_template_kwargs"), run.settings.thinking
    thinking = {} if mode == "default" else {"enable_thinking": mode != "off"}
    if isinstance(switches, dict) and "enable_thinking" in switches:
        thinking["enable_thinking"] = bool(switches["enable_thinking"])
    return {"messages": run.settings.messages(run.prompt), "variables": thinking, "answer": run.reply.content}


def asking(conversation: Conversation, prompt: str) -> list[dict[str, Any]]:
    """Its messages with another last prompt."""
    *earlier, last = conversation["messages"]
    return [*earlier, last | {"content": prompt}]


def encoded(model: "Loaded", given: Conversation | str, place: Place) -> Encoded:
    """As far as the place, since no token sees what follows it. A text is raw: a prompt with no template or answer."""
    if isinstance(given, str):
        ids = model.encode(given)
    else:
        ids = model.encode_chat(given["messages"], **given["variables"])
        if place == "prompt-end":
            ids = ids[: _tokens_to_prompt_end(model, given)]
    if place in ("prompt-end", "answer-start"):
        return Encoded(ids, len(ids) - 1)
    if isinstance(given, str) or not given.get("answer", "").strip():
        raise BadInput(f"There is no answer, so {PLACES[place]} cannot be read.", "Choose the place prompt-end.")
    whole = model.fitting(ids + model.continuation(ids, given["answer"]))
    return Encoded(whole, len(ids) if place == "answer-mean" else len(whole) - 1)


def _tokens_to_prompt_end(model: "Loaded", given: Conversation) -> int:
    """A mark after the prompt shows where it ends, whatever the template trims or adds, and if its words recur."""
    text = model.chat_text(given["messages"], **given["variables"])
    marked = model.chat_text(asking(given, given["messages"][-1]["content"].rstrip() + _MARK), **given["variables"])
    if (end := marked.rfind(_MARK)) < 1 or not text.startswith(marked[:end]):
        raise BadInput(f"The chat template of {model.name} rewrites the last prompt.", "Choose the place answer-start.")
    spans = model.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    return sum(start < end for start, _ in spans["offset_mapping"])
