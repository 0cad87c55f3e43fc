"""A folder's identity: the list of its files with their digests, one JSON object a line."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from carnet.base import disk, limits
from carnet.base.errors import NotFound, TooLarge
from carnet.base.progress import Progress, Watcher
from carnet.core.files.digests import Digests
from carnet.core.files.paths import Found, Places
from carnet.store.layout import NOTEBOOK_FOLDER

# Tools leave these in a folder without its data having changed.
LEFT_OUT = frozenset({".git", NOTEBOOK_FOLDER, "__pycache__", ".ipynb_checkpoints", ".DS_Store"})


class Member(NamedTuple):
    path: str
    """Relative to the folder."""
    name: str
    found: Found


def members(places: Places, name: str, on_each: Callable[[], None] = lambda: None) -> list[Member]:
    """Every file below a folder, in order. Links are followed as far as a cited path's would be."""
    found: list[Member] = []
    with disk.explained(f"list {name}"):
        for member in _walk(places, name, "", (places.find(name).path,)):
            on_each()
            found.append(member)
            if len(found) > limits.FOLDER_FILES:
                raise TooLarge(f"{name} holds over {limits.FOLDER_FILES:,} files.", "Cite the folders inside it.")
    return found


def manifest_of(name: str, files: list[Member], digests: Digests, watch: Watcher) -> Iterator[bytes]:
    """A folder's manifest, line by line, with one measure of progress for all of it."""
    total, done = sum(member.found.stamp.size for member in files), 0

    def within(update: object) -> None:
        watch(Progress(f"Reading {name}", done + getattr(update, "done", 0), total, "bytes"))

    for member in files:
        within(None)
        sha256 = digests.current(member.name, member.found, within)
        yield json.dumps({"path": member.path, "size": member.found.stamp.size, "sha256": sha256}).encode() + b"\n"
        done += member.found.stamp.size


def read_manifest(path: Path) -> dict[str, str]:
    """Each file's digest, by its path."""
    with path.open("rb") as lines:
        return {row["path"]: row["sha256"] for row in map(json.loads, lines)}


def _walk(places: Places, folder: str, prefix: str, above: tuple[str, ...]) -> Iterator[Member]:
    for leaf in sorted(set(os.listdir(above[-1])) - LEFT_OUT):  # noqa: PTH208
        name = f"{folder}/{prefix}{leaf}"
        try:
            found = places.find(name)
        except NotFound:  # A broken link, or a file that has just gone.
            continue
        if not found.is_folder:
            yield Member(prefix + leaf, name.encode(errors="backslashreplace").decode(), found)
        elif found.path not in above:
            yield from _walk(places, folder, f"{prefix}{leaf}/", (*above, found.path))
