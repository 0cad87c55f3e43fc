"""What Codex leaves out of its events and has in its transcript: where a command runs, and its exit status.

The transcript's form is no promise of Codex's, so whatever is not found there is unknown.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from carnet.base import limits

_TAIL_BYTES = 4 * limits.MIB
_LOOKS, _PAUSE_SECONDS = 10, 0.05


def working_folder(event: dict[str, Any]) -> str:
    for payload in _about_the_call(event):
        with suppress(KeyError, TypeError, ValueError):
            return str(json.loads(payload["arguments"])["workdir"] or "")
    return ""


def exit_code(event: dict[str, Any]) -> int | None:
    for _ in range(_LOOKS if event.get("transcript_path") else 0):  # It is written while the hook starts.
        for payload in _about_the_call(event):
            if isinstance(code := payload.get("item", {}).get("exit_code"), int):
                return code
        time.sleep(_PAUSE_SECONDS)
    return None


def _about_the_call(event: dict[str, Any]) -> Iterator[dict[str, Any]]:
    with suppress(OSError, KeyError, TypeError), Path(event["transcript_path"]).open("rb") as transcript:
        call = event["tool_use_id"]
        transcript.seek(max(0, transcript.seek(0, os.SEEK_END) - _TAIL_BYTES))
        for line in reversed([line for line in transcript if call.encode() in line]):
            with suppress(ValueError, KeyError, AttributeError):
                payload = json.loads(line)["payload"]
                if call in (payload.get("call_id"), payload.get("item", {}).get("id")):
                    yield payload
