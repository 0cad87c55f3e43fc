"""Deciding a run's state from its reply, and explaining it."""

from typing import NamedTuple

from carnet.core.jobs import State
from carnet.features.models.reply import Reply
from carnet.features.runs.run import LIMIT_IGNORED, MAY_STILL_BE_WORKING, THINKING_NOT_OFF, THINKING_NOT_ON
from carnet.features.runs.settings import RunSettings

CLOSED_EARLY = f"The server closed the connection before the answer ended. {MAY_STILL_BE_WORKING}"
PROBABLY_FULL = "Its context is probably full."


class Ending(NamedTuple):
    """A state, with its explanation unless it is `completed`."""

    state: State
    explanation: str | None = None


def judge(reply: Reply, settings: RunSettings, status: int | None, stopped: Ending | None) -> Ending:
    """`stopped` is why the reading stopped, if it did before the body's end."""
    at_limit = settings.max_tokens is not None and reply.tokens >= settings.max_tokens
    if reply.finish_reason == "length" or (not reply.finish_reason and at_limit):
        return Ending("truncated", _why_truncated(reply, settings))
    code = f" (HTTP {status})" if status and status >= 300 else ""
    if reply.error or code or reply.finish_reason == "error" or (reply.stray and not stopped):
        message = reply.error or reply.stray or "it gave no reason"
        remedy = " (Check the key, or name its variable with --key-env.)" * (status == 401)
        return Ending("failed", f"The endpoint reported an error{code}: {message}{remedy}")
    if not (reply.finish_reason or reply.done):
        return stopped or Ending("incomplete", CLOSED_EARLY)
    if flaw := _flaw(reply):
        return Ending("incomplete", flaw)
    return Ending("completed")


def notices(reply: Reply, settings: RunSettings) -> list[str]:
    """Where what happened is not what was asked for."""
    found = []
    if settings.thinking == "off" and reply.thinking:
        found.append(f"{THINKING_NOT_OFF}, and the model emitted thinking all the same.")
    if settings.thinking == "on" and reply.answer and not reply.thinking:
        found.append(f"{THINKING_NOT_ON}, and the model emitted none.")
    if settings.max_tokens and reply.tokens > settings.max_tokens + 1:
        found.append(f"{LIMIT_IGNORED}: it counts {reply.tokens:,} tokens.")
    return found


def _why_truncated(reply: Reply, settings: RunSettings) -> str:
    if settings.max_tokens is None:
        return "The server's own limit ran out before the answer ended."
    limit = f"The {settings.max_tokens:,}-token limit, which thinking and answer share,"
    if 0 < reply.tokens < settings.max_tokens - 1:
        return (
            f"The server cut the output off at {reply.tokens:,} tokens, short of the limit of "
            f"{settings.max_tokens:,} that thinking and answer share. {PROBABLY_FULL}"
        )
    if reply.thinking and not reply.answer.strip():
        return f"{limit} ran out during thinking: reasoning used the whole budget, so there is no answer."
    return f"{limit} ran out before the answer ended."


def _flaw(reply: Reply) -> str | None:
    """What keeps a reply that the server ended from being a whole answer."""
    if reply.finish_reason in ("abort", "content_filter"):
        return f"The server cut the answer off, giving the reason {reply.finish_reason!r}."
    if reply.unreadable:
        return f"{reply.unreadable} of the server's events cannot be read, so text may be missing."
    if reply.unclosed:
        return "The model never closed its thinking, so there is no answer."
    if reply.answer.strip() or reply.tool_calls:
        return None
    if reply.thinking:
        return "The model emitted thinking, and then no answer."
    return "The answer is empty. One possible cause is that the prompt overflowed the model's context."
