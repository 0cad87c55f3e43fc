"""What Carnet made from records and keeps under `local/`: reviews, and packages for download.

They repeat a record cut short, reworded or compressed, so they are found by its id and not by its text.
"""

import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from carnet.store.layout import Layout

_SHORT_ID = 8
_IDS = re.compile(rb"\b([0-9a-z]{8})(?:[0-9a-z]{8})?\b")


def quoting(layout: Layout, ids: Collection[str]) -> list[Path]:
    wanted = {id[:_SHORT_ID].encode() for id in ids}
    kept = [*layout.local("reviews").glob("*.json"), *layout.local("packages").glob("*.zip")]
    return [path for path in kept if path.is_file() and not path.is_symlink() and _names_any(_lines(path), wanted)]


def _names_any(lines: Iterable[bytes], wanted: set[bytes]) -> bool:
    try:
        return any(not wanted.isdisjoint(_IDS.findall(line)) for line in lines)
    except (zipfile.BadZipFile, KeyError):
        return True  # It is no package that anyone could use, and there is no telling what it holds.


def _lines(path: Path) -> Iterator[bytes]:
    if path.suffix == ".json":
        yield path.read_bytes()
        return
    with zipfile.ZipFile(path) as package, package.open("records.json") as records:
        yield from records
