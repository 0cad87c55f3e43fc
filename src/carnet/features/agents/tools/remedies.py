"""Carnet's messages name commands and options. An agent knows those as tools and parameters.

As on the page, where an option becomes the label of its field, a message is written once and reworded as it is shown.
What no tool can do stays a command, for a shell or for the user.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

# By command: its tool, and the parameters that its arguments are.
_TOOLS = {
    "add": "notebook kind title",
    "briefing": "briefing",
    "card": "save_result card",
    "done": "mark_done id",
    "log": "search",
    "new": "study title",
    "package": "draft_package findings",
    "paper check": "check_paper manuscript",
    "paper value": "name_value name source",
    "run": "run prompt",
    "search": "search query",
    "show": "read id",
    "status": "status",
    "studies": "study",
    "update": "draft_update ids",
    "use": "study id",
    "why": "why path",
}
_OF_A_CORRECTION = {"--supersedes", "--keep-links", "--on", "--cite"}
"""Advice that starts with one of these is about an entry, whichever tool gives it."""
_MESSAGES = {"action", "next_step", "remedy", "why", "first", "correction", "warnings", "notices", "error"}
"""The fields of replies that hold Carnet's own words. All others may hold a person's or a model's."""
_NAMED = re.compile(r"“[^”]*”|`([^`\n]+)`|^(carnet [^`\n]*[^.`\n])$|(?<![\w-])(--[a-z][a-z-]*)")
_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|(\S+)""")
_TWICE = re.compile(r"(the `\w+` tool) or \1")


def reworded(reply: Any, tool: str, *, is_message: bool = False) -> Any:
    """A JSON value, with each of its messages as `for_an_agent` gives it."""
    if isinstance(reply, dict):
        return {name: reworded(inner, tool, is_message=name in _MESSAGES) for name, inner in reply.items()}
    if isinstance(reply, list | tuple):
        return [reworded(inner, tool, is_message=is_message) for inner in reply]
    return for_an_agent(reply, tool) if is_message and isinstance(reply, str) else reply


def for_an_agent(message: str, tool: str) -> str:
    """`tool` is the one that was called. What the message quotes stays as it is."""

    def replacement(found: re.Match[str]) -> str:
        words = ["".join(groups) for groups in _WORD.findall("".join(found.groups("")))]
        if words[:1] == ["carnet"]:
            return _call(words[1:]) or found[0]
        if not (words and words[0].startswith("--")):
            return found[0]
        given = _arguments(words, "notebook" if words[0] in _OF_A_CORRECTION else tool, iter(()))
        return f"`{given}`" if given else "the `study` tool" if words == ["--study"] else found[0]

    return _TWICE.sub(r"\1", _NAMED.sub(replacement, message))


def _call(words: list[str]) -> str | None:
    length = 2 if " ".join(words[:2]) in _TOOLS and words[1:] else 1
    tool, *positional = _TOOLS.get(" ".join(words[:length]), "-").split()
    if tool not in _parameters() or (given := _arguments(words[length:], tool, iter(positional))) is None:
        return None
    return f"`{tool}({given})`" if given else f"the `{tool}` tool"


def _arguments(words: list[str], tool: str, positional: Iterator[str]) -> str | None:
    """None unless the tool has a parameter for each. An option that is given once for each item is a list of them."""
    parameters, rest, given = _parameters().get(tool, {}), iter(words), []
    for word in rest:
        stem = word[2:].replace("-", "_") if (is_option := word.startswith("--")) else next(positional, "")
        if not (name := next((name for name in (stem, f"{stem}s") if name in parameters), None)):
            return None
        form = parameters[name].get("type")
        value = "true" if form == "boolean" else "…" if form == "object" else next(rest, "") if is_option else word
        given.append(f"{name}=[{value}]" if value and form == "array" else f"{name}={value}" if value else name)
    return ", ".join(given)


@cache
def _parameters() -> dict[str, Mapping[str, Any]]:
    from carnet.features.agents.tools import TOOLS

    return {tool.name: tool.schema.get("properties", {}) for tool in TOOLS}
