"""Splitting a model's inline thinking from its answer, as the text arrives."""

import re
from functools import cache
from typing import Literal, NamedTuple

from carnet.base.progress import Text


class _Block(NamedTuple):
    opening: str
    closings: tuple[str, ...]
    needs: Literal["either", "opening", "closing", "both"] = "either"
    """Which tags prove it. A closing tag may also end a whole turn, and an opening in words may be just words."""


_HARMONY_FINAL = "<|channel|>final<|message|>"
_BLOCKS = (
    _Block("<think>", ("</think>", "</think><response>")),  # Most models. Granite 3.3 adds the second.
    _Block("<thinking>", ("</thinking>",), "opening"),
    _Block("<thought>", ("</thought>",)),  # EXAONE Deep
    _Block("[THINK]", ("[/THINK]",)),  # Magistral, Ministral
    _Block("<|channel>thought", ("<channel|>",)),  # Gemma 4
    _Block("<seed:think>", ("</seed:think>",)),  # Seed-OSS
    _Block("<mm:think>", ("</mm:think>",)),  # MiniMax M3
    _Block("<ifm|think>", ("</ifm|think>",)),  # K2 Horizon
    _Block("◁think▷", ("◁/think▷",)),  # Kimi-VL
    _Block("<|open|>think<|sep|>", ("<|close|>think<|sep|>",)),  # Kimi K3
    _Block("<|START_THINKING|>", ("<|END_THINKING|>",)),  # Cohere
    _Block("<|inner_prefix|>", ("<|inner_suffix|>",)),  # Apertus
    _Block("<|begin_of_thought|>", ("<|end_of_thought|>",)),  # OpenThinker, Sky-T1
    _Block("Here are my reasoning steps:", ("[BEGIN FINAL RESPONSE]",), "closing"),  # Apriel
    _Block("<|channel|>analysis<|message|>", ("<|end|>", "<|start|>assistant", _HARMONY_FINAL), "opening"),  # gpt-oss
    _Block("analysis", ("assistantfinal",), "both"),  # gpt-oss, from a server that drops special tokens
    _Block("to=self<|message|>", ("<|eom|>",), "opening"),  # Muse
    _Block("<|content_thinking|>", ("<|end_message|>",), "opening"),  # Inkling
    _Block("Here is my thought process:", ("Here is my response:",), "both"),  # Granite 3.2
    _Block("Here's my thought process:", ("Here's my response:",), "both"),
)
_FRAMES = {
    "</think><response>": ("</response>",),
    "[BEGIN FINAL RESPONSE]": ("[END FINAL RESPONSE]", "<|end|>"),
    "<|start|>assistant": (),
    _HARMONY_FINAL: ("<|return|>", "<|end|>"),
    "<|channel|>final <|constrain|>json<|message|>": ("<|return|>", "<|end|>"),
    "to=user<|message|>": ("<|eot|>",),
    "<|message_model|>": (),
    "<|content_text|>": ("<|end_message|>", "<|content_model_end_sampling|>"),
    "<|open|>response<|sep|>": ("<|close|>response<|sep|>", "<|close|>message<|sep|>"),
    "<|START_RESPONSE|>": ("<|END_RESPONSE|>",),
    "<|START_TEXT|>": ("<|END_TEXT|>",),
    "<|begin_of_solution|>": ("<|end_of_solution|>",),
}
"""Tags that lead to an answer, each with those that follow it. Neither are a part of it."""

_OPENED_BY = {block.opening: block for block in _BLOCKS if block.needs in ("either", "opening")}
_CLOSED_BY = {closing: block for block in _BLOCKS if block.needs != "opening" for closing in block.closings}
_LEADING = (*_OPENED_BY, *(tag for tag in _FRAMES if tag not in _CLOSED_BY))
_ON_TRIAL = (*_OPENED_BY, *_CLOSED_BY)
_LONGEST = max(map(len, (*_LEADING, *_ON_TRIAL)))
_QUOTES = ("'", '"', "`", "‘", "“")


class Splitter:
    """Only a leading block is thinking. The result does not depend on where the text was cut into pieces.

    Some chat templates open the block themselves, so that only its end arrives. Text is therefore an answer on trial
    until a tag settles it: a bare closing tag turns what came before into thinking, and a quoted one is just words.
    """

    def __init__(self) -> None:
        self._mode: Literal["start", "thinking", "gap", "trial", "answer"] = "start"
        self._awaited: tuple[str, ...] = ()
        """The tags that end the thinking, or that follow the answer."""
        self._mentioned: set[_Block] = set()
        self._is_last = False
        self._held = ""
        self._thinking: list[str] = []
        self._answer: list[str] = []
        self._updates: list[Text] = []

    @property
    def thinking(self) -> str:
        return "".join(self._thinking).strip()

    @property
    def answer(self) -> str:
        return "".join(self._answer)

    @property
    def unclosed(self) -> bool:
        return self._mode == "thinking"

    def feed(self, text: str, *, thinks_apart: bool = False) -> list[Text]:
        """With `thinks_apart`, the server sends thinking in a field of its own, so no bare tag ends any."""
        rest, self._held, self._updates = self._held + text, "", []
        while rest:
            if self._mode == "trial" and thinks_apart:
                self._mode = "answer"
            rest = self._step(rest)
        return self._updates

    def close(self) -> list[Text]:
        """Release what was held back in case it began a tag."""
        self._is_last = True
        return self.feed("")

    def _step(self, text: str) -> str:
        """Take what the current mode can, and return the rest."""
        if self._mode in ("start", "gap"):
            return self._lead(text)
        before, tag, rest = self._partition(text, _ON_TRIAL if self._mode == "trial" else self._awaited)
        self._emit("thinking" if self.unclosed else "answer", before)
        if tag and self._mode == "trial":
            self._settle(tag)
        elif tag and self.unclosed:
            self._await_answer(tag)
        return rest

    def _lead(self, text: str) -> str:
        bare = text.lstrip()
        pattern, beginnings = _matchers(_LEADING)
        if bare in beginnings and not self._is_last:
            self._held = text
            return ""
        if not (found := pattern.match(bare)):
            text, self._mode = (text, "trial") if self._mode == "start" else (bare, "answer")
            return text
        if block := _OPENED_BY.get(found[0]):
            self._emit("thinking", "\n\n" * bool(self._thinking))
            self._mode, self._awaited = "thinking", block.closings
        else:
            self._await_answer(found[0])
        return bare[found.end() :]

    def _await_answer(self, tag: str) -> None:
        self._mode, self._awaited = "gap", _FRAMES.get(tag, ())

    def _settle(self, tag: str) -> None:
        block = _CLOSED_BY.get(tag) or _OPENED_BY[tag]
        if block not in self._mentioned and tag in block.closings and not "".join(self._answer[-1:]).endswith(_QUOTES):
            text = self.answer.lstrip()
            if block.needs != "both" or text.startswith(block.opening):
                self._thinking, self._answer = [text.removeprefix(block.opening)], []
                self._updates += [Text("answer", "", replaces=True), Text("thinking", self._thinking[0], replaces=True)]
                self._await_answer(tag)
                return
        self._mentioned.add(block)
        self._emit("answer", tag)

    def _partition(self, text: str, tags: tuple[str, ...]) -> tuple[str, str, str]:
        """Around the first of the tags. An end that may yet become one is held back."""
        if not tags:
            return text, "", ""
        pattern, beginnings = _matchers(tags)
        tail = () if self._is_last else range(max(0, len(text) - _LONGEST), len(text))
        end = next((place for place in tail if text[place:] in beginnings), len(text))
        if (found := pattern.search(text)) and found.start() < end:
            return text[: found.start()], found[0], text[found.end() :]
        self._held = text[end:]
        return text[:end], "", ""

    def _emit(self, channel: Literal["thinking", "answer"], text: str) -> None:
        if text:
            (self._thinking if channel == "thinking" else self._answer).append(text)
            self._updates.append(Text(channel, text))


@cache
def _matchers(tags: tuple[str, ...]) -> tuple[re.Pattern[str], frozenset[str]]:
    """A pattern that prefers the longest tag, and every unfinished beginning of one."""
    pattern = re.compile("|".join(map(re.escape, sorted(tags, key=len, reverse=True))))
    return pattern, frozenset(tag[:end] for tag in tags for end in range(len(tag)))
