"""Idempotent writes: one that is repeated, because its reply was lost, returns the first result.

Only a record's id is remembered on disk, so that a redaction has no copy to find here. Any other result is remembered
by this process alone.
"""

import hashlib
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from pydantic_core import to_json

from carnet.base import limits
from carnet.base.errors import NotFound
from carnet.core.items import Item
from carnet.core.notebook import Notebook

T = TypeVar("T")
_KEY_SECONDS = 24 * 3600
_in_flight: WeakValueDictionary[Path, threading.Lock] = WeakValueDictionary()
_registering = threading.Lock()
_other_results: deque[tuple[Path, Any]] = deque(maxlen=32)


def once(notebook: Notebook, call: object, write: Callable[[], T], *, key: str = "") -> tuple[T, bool]:
    """What `write` gives, or else what the same call gave before; and whether this was such a retry.

    A caller that gives a `key` says by it which calls are one. Without a key, a retry is a guess: the same call a
    moment later, while its result still stands.
    """
    identity = to_json([notebook.author, key, call], inf_nan_mode="strings")
    mark = notebook.store.layout.local("calls", hashlib.sha256(identity).hexdigest())
    with _registering:
        lock = _in_flight.setdefault(mark, threading.Lock())
    with lock:
        if mark in (others := dict(_other_results.copy())):
            return others[mark], True
        with suppress(OSError, NotFound):
            if mark.is_file() and _age(mark) < (_KEY_SECONDS if key else limits.RETRY_SECONDS):
                earlier = notebook.get(mark.read_text("latin-1")[:16])
                if key or _still_stands(earlier):
                    return cast(T, earlier), True
        result = write()
        if isinstance(result, Item):
            with suppress(OSError):  # It is on record, which a full disk now must not hide.
                _remember(mark, result.id)
        else:
            _other_results.append((mark, result))
        return result, False


def _still_stands(item: Item) -> bool:
    """If not, the same words mean something new: to cite a file as it is now, or to try a failed run again."""
    has_moved = any(cited.freshness in ("changed", "missing") for cited in item.citations)
    has_failed = getattr(item, "state", "completed") not in ("completed", "truncated", "draft")
    return not (has_moved or has_failed or item.superseded_by or item.redacted or item.archived)


def _age(mark: Path) -> float:
    return abs(time.time() - mark.stat().st_mtime)


def _remember(mark: Path, record_id: str) -> None:
    mark.parent.mkdir(mode=0o700, exist_ok=True)
    mark.unlink(missing_ok=True)
    mark.write_text(record_id)
    if mark.name.startswith("00"):  # One call in 256 tidies up.
        for old in [other for other in mark.parent.iterdir() if _age(other) > _KEY_SECONDS]:
            old.unlink()
