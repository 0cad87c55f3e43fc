"""How a Dyno request ended, as the outcome of a run."""

from typing import Any

from pydantic_core import to_json

from carnet.base.model import given
from carnet.features.importers.documents import Damaged, parse_json
from carnet.features.importers.dyno.shapes import DYNO, Entry
from carnet.features.importers.fields import IMPORTED, origin
from carnet.features.models.reply import Reply
from carnet.features.runs.settings import RunSettings
from carnet.features.runs.verdict import Ending, judge, notices


class Completion:
    """A `result`, `error` or `cancelled` entry. Its body is JSON, or only a message or a finish reason."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        try:
            told = parse_json(entry.body.encode())
        except Damaged:
            told = None
        self._told: dict[str, Any] = told if isinstance(told, dict) else given({"body": entry.body})
        response = self._told.get("response")
        self._response = Reply.replay([_events([response] if isinstance(response, dict) else [])])

    @property
    def request(self) -> str | None:
        return to_json(self._told["request"]).decode() if "request" in self._told else None

    @property
    def finish_reason(self) -> str | None:
        if self.entry.kind != "result" or "response" in self._told:
            return self._response.finish_reason
        stated = next((self._told[key] for key in ("finish_reason", "finishReason", "body") if key in self._told), "")
        titled = self.entry.title.rpartition(" · ")[2] if " · " in self.entry.title else ""
        return next((text for text in (str(stated).strip(), titled) if text.isidentifier()), None)

    def raw_reply(self) -> bytes | None:
        """Dyno keeps the events and not their bytes. A line that starts with a colon is a comment."""
        chunks, response = self._told.get("stream_chunks"), self._told.get("response")
        if chunks and isinstance(chunks, list):
            assembled = b": Dyno assembled them as %b\n" % to_json(response) if response else b""
            return b": Rebuilt from the events that Dyno kept.\n%b\n%b" % (assembled, _events(chunks))
        return b": Dyno kept only the assembled response.\n\n" + _events([response]) if response else None

    def origin(self, *, with_request: bool) -> dict[str, Any]:
        """A run is shown with its outcome's data, so this must not take the name of the run's own origin."""
        remarks = {name: self._told.get(name) for name in ("endpoint", "note")}
        held = {"response", "stream_chunks", "error", "incomplete", *remarks, *(() if with_request else ["request"])}
        unmapped = {name: value for name, value in self._told.items() if name not in held}
        unmapped |= self.entry.besides("iteration", "answer", "thinking")
        return {f"{IMPORTED}_outcome": origin(DYNO, self.entry.id, unmapped, **remarks)[IMPORTED]}

    def content(self, settings: RunSettings) -> dict[str, Any]:
        """The outcome record's fields. A result is judged as any reply is."""
        entry, response = self.entry, self._response
        answer = response.answer if entry.answer is None else entry.answer
        thinking = response.thinking if entry.thinking is None else entry.thinking
        choice = {"message": {"content": answer, "reasoning": thinking}, "finish_reason": self.finish_reason}
        reply = Reply.replay([_events([{"choices": [choice], "usage": response.usage}]), b"data: [DONE]\n\n"])
        message = str(self._told.get("error") or self._told.get("body") or "Dyno recorded no reason.")
        stopped = Ending("cancelled" if entry.kind == "cancelled" else "failed", message)
        ending = judge(reply, settings, None, None) if entry.kind == "result" else stopped
        data = {"finish_reason": self.finish_reason, "usage": response.usage, "served_model": response.model}
        return {
            "outcome": ending.state,
            "body": answer,
            "texts": given({"thinking": thinking, "error": ending.explanation}),
            "data": given(data | {"notices": notices(reply, settings) if entry.thinking is not None else None}),
        }


def _events(chunks: list[Any]) -> bytes:
    return b"".join(b"data: %b\n\n" % to_json(chunk) for chunk in chunks)
