"""Where what a command printed is kept.

It may repeat any data that the command read, and a journal line can only leave whole. Git may come to ignore that
data at any later time, so after any data the text is a file, and Privacy decides about it when it would leave.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from carnet.base.errors import DiskError
from carnet.core.files.paths import Places
from carnet.core.notebook import Study
from carnet.features.steps.scripts import language_of
from carnet.features.steps.step import INPUT
from carnet.store.record import Citation


def has_data(citations: Iterable[Citation]) -> bool:
    """Whether one of these is private, or is an input and no script."""
    return any(
        cited.local or cited.path.startswith("@") or (cited.role in (None, INPUT) and not language_of(cited.path))
        for cited in citations
    )


def outside_data(study: Study, data: dict[str, Any]) -> list[str]:
    """Of an outcome's data: the files but scripts that it read beyond the project, which may be private."""
    paths = (path for path in data.get("read_outside", ()) if path.startswith("/") and not language_of(path))
    return list(map(Places(study.notebook).outside_name, paths))


def printed(
    study: Study, texts: dict[str, str], *, after_data: bool, inputs_unseen: bool = False, outside: Sequence[str] = ()
) -> dict[str, Any]:
    """The `texts` and the `files` of an outcome. With `inputs_unseen`, it may have read data that it does not cite."""
    if not (after_data or inputs_unseen or outside):
        return {"texts": texts, "files": []}
    marks = {name: mark for name, mark in {"inputs_unseen": inputs_unseen, "repeats": list(outside)}.items() if mark}
    try:
        kept = {
            name: study.retain(f"{name}.txt", [text.encode(errors="replace")]) for name, text in texts.items() if text
        }
    except DiskError as error:
        return {"texts": dict.fromkeys(texts, f"[This was not kept. {error.cause}]"), "files": []}
    return {"texts": {}, "files": [file.model_copy(update={"text": name, **marks}) for name, file in kept.items()]}
