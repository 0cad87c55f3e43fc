"""The tools that other features provide. Each is a function of the chat's study, and returns a dict or a Review."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

from carnet.core.features import provided
from carnet.core.reviews import Review
from carnet.features.agents.conversation import AgentSession
from carnet.features.agents.tools.tool import RECALLED, AgentTool, as_json, fields_of, fitting, shortened, tool
from carnet.features.agents.tools.writing import waiting

_TEXT_CHARACTERS = 500


def offered_tools() -> list[AgentTool]:
    reading = [_as_tool(function, writes=False) for function in provided("agent_reading_tools")]
    return reading + [_as_tool(function, writes=True) for function in provided("agent_tools")]


def _as_tool(function: Callable[..., dict[str, Any] | Review], *, writes: bool) -> AgentTool:
    @wraps(function)
    def act(conversation: AgentSession, **given: Any) -> dict[str, Any]:
        given |= {"watch": conversation.watch} if "watch" in inspect.signature(function).parameters else {}
        reply = function(conversation.study, **given)
        if isinstance(reply, Review):
            return waiting(conversation, reply)
        return reply if writes else {"note": RECALLED} | reply

    return replace(tool(fields_of(function), writes=writes)(act), fit=_bounded)


def _bounded(whole: dict[str, Any]) -> dict[str, Any]:
    """Its lists take in turn the room that is left, and `left_out` counts the rows that did not fit."""
    lists = {name: rows for name, rows in whole.items() if isinstance(rows, list)}
    reply: dict[str, Any] = {
        name: [] if name in lists else shortened(value, _TEXT_CHARACTERS) for name, value in whole.items()
    }
    for name, rows in lists.items():
        reply[name] = fitting([shortened(row, _TEXT_CHARACTERS) for row in rows], used=len(as_json(reply)))
    return reply | ({"left_out": sum(len(rows) - len(reply[name]) for name, rows in lists.items())} if lists else {})
