"""The work of a run: send the request, keep what arrives, and check afterwards for a cut prompt or a full context."""

import re
import shlex
import time
from typing import Any

from carnet.base import limits
from carnet.base.errors import DiskError
from carnet.base.model import given
from carnet.base.progress import Text
from carnet.base.settings import Settings
from carnet.core.jobs import POLL_SECONDS, Job, Result, spooled
from carnet.features.models.endpoints import Target
from carnet.features.models.identify import context_once_loaded
from carnet.features.models.identity import Identity
from carnet.features.models.reply import Reply
from carnet.features.models.stream import Stream
from carnet.features.runs.run import MAY_STILL_BE_WORKING, PROMPT_CUT, Run, Timings
from carnet.features.runs.settings import RunSettings
from carnet.features.runs.stored import stored_reply
from carnet.features.runs.verdict import CLOSED_EARLY, PROBABLY_FULL, Ending, judge, notices

_CANCELLED = Ending("cancelled", f"It was cancelled, and what had arrived is kept. {MAY_STILL_BE_WORKING}")
_DEATH_SHOWS_WITHIN_SECONDS = 1
_SAYS_CONTEXT_IS_FULL = re.compile("context (size|length|window)", re.IGNORECASE)


class Receiver:
    def __init__(self, stream: Stream, settings: RunSettings, patience: Settings) -> None:
        self._stream = stream
        self._settings = settings
        self._patience = patience
        self._reply = Reply()
        self._size = 0
        self._began = self._last_heard = 0.0
        self._first_token: float | None = None

    def __call__(self, job: Job[Run]) -> Result:
        # Ctrl-C can land in the middle of an event, so what is kept then is read afresh from the spool.
        job.salvage = lambda _: self._judged(job, self._spooled(job), _CANCELLED)
        self._began = self._last_heard = time.monotonic()
        try:
            with self._stream:
                stopped = self._read(job)
            self._tell(job, self._reply.close())
            return self._judged(job, self._reply, stopped)
        except DiskError as error:  # No fault of the model's, so it must not count as one.
            return self._result(job, self._spooled(job), Ending("interrupted", str(error)))

    def _spooled(self, job: Job[Run]) -> Reply:
        return Reply.replay(spooled(job.study.notebook, job.id))

    def _read(self, job: Job[Run]) -> Ending | None:
        for batch in self._stream.batches(POLL_SECONDS):
            if batch is not None:
                self._last_heard = time.monotonic()
                self._size += len(batch)
                job.spool(batch)
                self._tell(job, self._reply.feed(batch))
            if self._reply.done:
                return None
            if stopped := self._reason_to_stop(job):
                return stopped
        if (failure := self._stream.failure) is None:
            return None
        if not self._stream.connected:
            return Ending("failed", f"The endpoint could not be reached: {failure}")
        return Ending("incomplete", f"{CLOSED_EARLY} ({failure})")

    def _tell(self, job: Job[Run], updates: list[Text]) -> None:
        if self._first_token is None and self._reply.pieces:
            self._first_token = self._last_heard
        for update in updates:
            job.tell(update)

    def _reason_to_stop(self, job: Job[Run]) -> Ending | None:
        now, limit = time.monotonic(), self._settings.max_tokens
        if job.is_cancelled():
            return _CANCELLED
        # An event holds a token, or with some servers one character of it.
        if limit and self._reply.pieces > 8 * limit + 64:
            cause = f"The server did not honour the limit of {limit:,} tokens, so Carnet closed the stream."
            return Ending("truncated", f"{cause} {MAY_STILL_BE_WORKING}")
        if self._size > limits.REPLY_BYTES:
            cause = f"the reply passed {limits.REPLY_BYTES // limits.MIB} MiB"
        elif now - self._last_heard > self._patience.silence_seconds:
            cause = f"the server was silent for {self._patience.silence_seconds:g} seconds"
        elif now - self._began > self._patience.run_seconds:
            cause = f"the run took over {self._patience.run_seconds:g} seconds in all"
        else:
            return None
        return Ending("incomplete", f"Carnet gave up, as {cause}. What had arrived is kept. {MAY_STILL_BE_WORKING}")

    def _judged(self, job: Job[Run], reply: Reply, stopped: Ending | None) -> Result:
        return self._result(job, reply, judge(reply, self._settings, self._stream.status, stopped))

    def _result(self, job: Job[Run], reply: Reply, ending: Ending) -> Result:
        data = {
            "finish_reason": reply.finish_reason,
            "usage": reply.usage,
            "timings": self._timings(reply).model_dump(exclude_none=True),
            "tool_calls": reply.tool_calls,
            "served_model": reply.model,
            "http_status": self._stream.status,
            "notices": notices(reply, self._settings),
        }
        raw = stored_reply(job.study, spooled(job.study.notebook, job.id), is_one_of_many=bool(job.intent.parent))
        content: dict[str, Any] = {
            "body": reply.answer,
            "texts": given({"thinking": reply.thinking, "error": ending.explanation}),
            "data": given(data) | raw.get("data", {}),
            "files": raw.get("files", ()),
        }
        return Result(ending.state, content)

    def _timings(self, reply: Reply) -> Timings:
        total = round(time.monotonic() - self._began, 4)
        if self._first_token is None:
            return Timings(total_seconds=total)
        generating = self._last_heard - self._first_token
        rate = round((reply.tokens - 1) / generating, 1) if reply.tokens > 1 and generating else None
        first = round(self._first_token - self._began, 4)
        return Timings(first_token_seconds=first, total_seconds=total, tokens_per_second=rate)


def with_context_checks(result: Result, target: Target, identity: Identity, messages: list[dict[str, Any]]) -> Result:
    if result.state == "cancelled":
        return result
    data, texts = result.content["data"], result.content["texts"]
    if context := context_once_loaded(target):
        identity = identity.model_copy(update={"context": context})
        data["identity"] = identity.known()
    note_cut_prompt(result, identity.context, messages)
    if _context_was_full(result, identity.context):
        data["context_full"] = True
        cause = texts["error"].removesuffix(PROBABLY_FULL).rstrip(". ")
        texts["error"] = f"{cause}. The context is full. {_how_to_make_room(target, identity.context)}"
    elif texts.get("error", "").endswith(PROBABLY_FULL):
        texts["error"] += f" If so, a higher limit will not help. {_how_to_make_room(target, identity.context)}"
    service = target.endpoint.service
    broke_off = result.state in ("incomplete", "failed") and not data.get("finish_reason")
    if service and broke_off and service.has_ended(_DEATH_SHOWS_WITHIN_SECONDS):
        texts["error"] = (
            f"{service.name} ended during this run. What had arrived is kept. {service.why_ended()}".strip()
        )
    return result


def note_cut_prompt(result: Result, context: int | None, messages: list[dict[str, Any]]) -> Result:
    data = result.content.get("data", {})
    if cut := cut_prompt_notice(data.get("usage", {}), context, messages):
        data["notices"] = [*data.get("notices", []), cut]
    return result


def cut_prompt_notice(usage: dict[str, Any], context: int | None, messages: list[dict[str, Any]]) -> str | None:
    """Some servers drop the start of a long prompt, or earlier turns, and say nothing. Their counts give them away."""
    if not isinstance(read := usage.get("prompt_tokens"), int) or read <= 0:
        return None
    # A word takes at least one token in the tokenizers in use, so the margin is ample.
    words = sum(len(message["content"].split()) for message in messages)
    if words >= 50 and read < 0.9 * words:
        return f"The server {PROMPT_CUT}: it read {read:,} tokens of {words:,} words."
    if context and read >= context - 1:
        return f"The server probably {PROMPT_CUT}: it read {read:,} tokens, its whole context."
    return None


def _context_was_full(result: Result, context: int | None) -> bool:
    if result.state == "failed":
        return bool(_SAYS_CONTEXT_IS_FULL.search(result.content["texts"]["error"]))
    used = [result.content["data"].get("usage", {}).get(name) for name in ("prompt_tokens", "completion_tokens")]
    total = sum(count for count in used if isinstance(count, int))
    return result.state == "truncated" and context is not None and total >= context - 1


def _how_to_make_room(target: Target, context: int | None) -> str:
    from carnet.features.models import library

    if not (context and target.endpoint.service and (model := library.find(target.model))):
        return "Shorten the conversation, or give the server a larger context size."
    most = model.weights.trained_context
    if most and context >= most:
        return f"Shorten the conversation, as {model.name} was trained on no more than {most:,} tokens."
    larger = min(4 * context, most or 4 * context)
    if target.endpoint.origin == "pool":
        return f"Shorten the conversation, or remove the pool and create it again with `--context {larger}`."
    command = f"carnet models context {shlex.quote(model.name)} {larger}"
    return f"Shorten the conversation, or raise the context size with `{command}`, and stop and start the model."
