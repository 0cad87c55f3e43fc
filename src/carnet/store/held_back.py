"""The lists that say what was held back from a study when it left, so that its absence elsewhere is not damage.

A name is that of a retained file, or the id of a record whose content stayed. Each writer has a list of its own.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from carnet.base import disk
from carnet.store.layout import Layout

FOLDER = "held-back"


def as_lines(names: Iterable[str]) -> bytes:
    return "".join(json.dumps({"name": name}) + "\n" for name in sorted(names)).encode()


def names_in(lines: Iterable[bytes]) -> set[str]:
    names = set()
    for line in lines:
        with suppress(ValueError, KeyError, TypeError):  # What a damaged line named counts as lost.
            names.add(str(json.loads(line)["name"]))
    return names


def declare(layout: Layout, study: str, writer: str, names: Iterable[str]) -> None:
    """Add to the study's list, which git takes. Those that are here are noted too, as here they can be lost."""
    names = set(names)
    here = {name for name in names if layout.stored_file(study, name).is_file()}
    _extend(layout.local(FOLDER, f"{study}.jsonl"), here)
    _extend(layout.inside("studies", study, FOLDER, f"{writer}.jsonl"), names)


def kept_elsewhere(layout: Layout, study: str) -> set[str]:
    """What was held back from this copy of the study."""
    lists = layout.inside("studies", study, FOLDER).glob("[!.]*.jsonl")
    return set[str]().union(*map(_read, lists)) - _read(layout.local(FOLDER, f"{study}.jsonl"))


def _read(path: Path) -> set[str]:
    return names_in(path.read_bytes().splitlines()) if path.is_file() and not path.is_symlink() else set()


def _extend(path: Path, names: set[str]) -> None:
    if names - _read(path):
        with disk.locked(disk.make_folder(path.parent)):
            disk.write_whole(path, as_lines(names | _read(path)))
