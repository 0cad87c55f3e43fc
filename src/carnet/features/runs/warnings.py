"""Codes for the ways in which a run was not what was asked for, so that many runs can be counted."""

from collections.abc import Mapping
from typing import Any

# A run stores its notices as text, so these words are a part of the format.
PROMPT_CUT = "cut the prompt without saying so"
THINKING_NOT_OFF = "Thinking was asked to be off"
THINKING_NOT_ON = "Thinking was asked to be on"
LIMIT_IGNORED = "The server did not honour the output limit"
_CODES = {
    PROMPT_CUT: "prompt_cut",
    THINKING_NOT_OFF: "thinking_not_off",
    THINKING_NOT_ON: "thinking_not_on",
    LIMIT_IGNORED: "limit_ignored",
}


def warnings_in(outcome: Mapping[str, Any]) -> tuple[str, ...]:
    """From the data of a run's outcome."""
    notices = str(outcome.get("notices", ""))
    codes = tuple(code for words, code in _CODES.items() if words in notices)
    return (*codes, "tool_call") if outcome.get("tool_calls") else codes
