"""Merging Carnet into a host's project settings, and taking it out again. All else in them is kept."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import Field

from carnet.base import disk
from carnet.base.differences import unified
from carnet.base.errors import BadInput, Conflict, NotAllowed
from carnet.base.model import Model
from carnet.base.secrets import scrubbed
from carnet.core.notebook import Notebook
from carnet.features.hosts.table import HOSTS, SESSION_START, STUDY_TOOL

Table = MutableMapping[str, Any]
Edit = Callable[[Table, str, bool], None]
_OUR_HOOK = re.compile(r"\bcarnet'? hook \w+ \|\| true$")


class Change(Model):
    path: str
    difference: str
    before: str = Field(exclude=True)
    after: str = Field(exclude=True, description="Empty to remove the file.")


class Plan(Model):
    host: str
    undo: bool
    changes: list[Change]
    summary: str


def plan(notebook: Notebook, host: str, *, undo: bool = False) -> Plan:
    """What would change. Nothing does until it is applied."""
    if host not in HOSTS:
        raise BadInput(f"Carnet knows no host {host!r}.", f"Use one of: {', '.join(HOSTS)}.")
    about = HOSTS[host]
    edits: dict[str, list[Edit]] = {about.servers_file: [_server]}
    edits.setdefault(about.hooks_file, []).append(_hooks)
    if about.variables:
        edits.setdefault(about.variables[0], []).append(partial(_variable, about.variables[1]))
    changes = []
    for name, steps in edits.items():
        before = _read(notebook, name)
        after = _edited(name, before, steps, host, undo)
        if after != before:
            changes.append(Change(path=name, difference=scrubbed(unified(before, after)), before=before, after=after))
    summary = f"{about.title} is not connected." if undo else f"{about.title} is connected. {about.then}"
    return Plan(host=host, undo=undo, changes=changes, summary=summary)


def apply(notebook: Notebook, planned: Plan) -> None:
    if notebook.author.role != "person":
        raise NotAllowed("Only a person may change a host's settings, and the caller is an agent.", "Ask the user.")
    if moved := [change.path for change in planned.changes if _read(notebook, change.path) != change.before]:
        raise Conflict(f"{moved[0]} changed meanwhile, so nothing was changed.", "Run the command again.")
    if not planned.undo:
        notebook.store.prepare()  # A hook never creates a notebook.
    for change in planned.changes:
        path = (notebook.project / change.path).resolve()
        with disk.explained(f"write {change.path}"):
            if change.after:
                path.parent.mkdir(exist_ok=True)
                mode = path.stat().st_mode if path.exists() else 0o644
                disk.write_whole(path, change.after.encode())
                path.chmod(mode)
            else:
                path.unlink()
                if path.parent != notebook.project and not any(path.parent.iterdir()):
                    path.parent.rmdir()


def connect(notebook: Notebook, host: str, *, undo: bool = False) -> Plan:
    """Set `claude`, `codex` or `gemini` up to keep this notebook, without asking."""
    apply(notebook, planned := plan(notebook, host, undo=undo))
    return planned


def _read(notebook: Notebook, name: str) -> str:
    path = notebook.project / name
    if not path.resolve().is_relative_to(notebook.project):
        raise NotAllowed(
            f"{name} leads outside the project, so nothing was changed.", "docs/agents.md has the settings."
        )
    with disk.explained(f"read {name}"), _understood(name):
        return path.read_bytes().decode("utf-8-sig") if path.exists() else ""


def _edited(name: str, text: str, steps: list[Edit], host: str, undo: bool) -> str:
    is_toml = name.endswith(".toml")
    with _understood(name):
        original, settings = (tomlkit.parse(text) if is_toml else json.loads(text.strip() or "{}") for _ in range(2))
        for step in steps:
            step(settings, host, undo)
        if settings == original:
            return text
        if is_toml:
            written = tomlkit.dumps(settings).strip()
        else:
            indent = re.search(r"^[ \t]+", text, re.MULTILINE)
            written = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) * bool(settings)
        return written and f"{written}\n"


@contextmanager
def _understood(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, AttributeError) as error:
        raise BadInput(
            f"{name} is not settings that Carnet can merge into, so nothing was changed: {error}",
            "Fix it. Remove any comments from JSON, as they would be lost.",
        ) from None


@contextmanager
def _table(settings: Table, *keys: str) -> Iterator[Table]:
    """The table at these keys. It is made if need be, and does not stay if it is left empty."""
    if not keys:
        yield settings
        return
    if keys[0] not in settings:
        settings[keys[0]] = {}
    with _table(settings[keys[0]], *keys[1:]) as inner:
        yield inner
    if not settings[keys[0]]:
        del settings[keys[0]]


def _server(settings: Table, host: str, undo: bool) -> None:
    with _table(settings, HOSTS[host].servers_key, "carnet") as server:
        if undo:
            server.clear()
        else:
            server.update({"command": _program(), "args": ["mcp"]})
            _variable(("env",), server, host, undo)


def _variable(keys: tuple[str, ...], settings: Table, host: str, undo: bool) -> None:
    """A name that the user chose for the agent stays."""
    with _table(settings, *keys) as variables:
        if not undo:
            variables["CARNET_AGENT"] = variables.get("CARNET_AGENT") or host
        elif variables.get("CARNET_AGENT") == host:
            del variables["CARNET_AGENT"]


def _hooks(settings: Table, host: str, undo: bool) -> None:
    about = HOSTS[host]
    # Exit status 2 would block the host's tool, and a Carnet that is broken or gone must not.
    ours = {"type": "command", "command": f"{shlex.quote(_program())} hook {host} || true", "timeout": about.timeout}
    tools = "|".join([about.shell_tool, *about.edit_tools])
    matchers = {SESSION_START: "", about.before: f"^({tools})$"} | dict.fromkeys(
        about.after, f"^({tools}|{STUDY_TOOL})$"
    )
    with _table(settings, "hooks") as events:
        for event, matcher in matchers.items():
            group = ({"matcher": matcher} if matcher else {}) | {"hooks": [ours]}
            groups = events.get(event, [])
            if undo or group not in groups:
                events[event] = [*filter(None, map(_without_ours, groups)), *([] if undo else [group])]
                if not events[event]:
                    del events[event]


def _without_ours(group: dict[str, Any]) -> dict[str, Any] | None:
    hooks = group.get("hooks", [])
    theirs = [hook for hook in hooks if not _OUR_HOOK.search(hook.get("command", ""))]
    return group if theirs == hooks else group | {"hooks": theirs} if theirs else None


def _program() -> str:
    """By name where any shell finds it, so that the settings can be shared. In a virtual environment, by path."""
    own = Path(sys.executable).with_name("carnet")
    found = shutil.which("carnet", path=os.pathsep.join(p for p in os.get_exec_path() if Path(p) != own.parent))
    with suppress(OSError):
        if not own.exists() or (found and own.samefile(found)):
            return "carnet"
    return str(own)
