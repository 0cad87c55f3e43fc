"""Privacy's decisions as a preview lists them: what is held back and what goes, grouped by folder."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from pydantic import Field

from carnet.base.model import Model
from carnet.base.wording import counted
from carnet.core.privacy import Judged, caution, own_name, why
from carnet.core.private_data import Derived
from carnet.core.private_paths import Held, Reason
from carnet.store.record import Citation, File, Record
from carnet.views.blocks import Cell, Note, Scalar, Table

if TYPE_CHECKING:
    from carnet.views.plots import Block

T = TypeVar("T")
FROM_OUTSIDE = "It was uploaded, or attached from outside the project."
_ROWS = 100


class Listed(Model):
    path: str = Field(description="Give it to `include`. A record and its own files are under `records/ID`.")
    size: int | None = None
    sha256: str | None = None
    reason: Reason | None = Field(None, description="Null for what goes.")
    source: str | None = Field(None, description="The path whose inclusion would let it go.")
    why: str = ""
    outside: bool = Field(False, description=FROM_OUTSIDE)
    made_from: str | None = Field(None, description="Of a file that goes: the private data that it was made from.")
    repeats: str | None = Field(None, description="Of a file that goes: the private file of which it has rows.")


class Listing(Model):
    """What goes, and what stays."""

    goes: list[Listed] = Field(default_factory=list, description="Files.")
    held_back: list[Listed] = Field(default_factory=list, description="Files.")
    held_back_records: list[Listed] = Field(default_factory=list, description="Those whose text cannot go as it is.")

    @classmethod
    def of(
        cls, judged: Iterable[Judged], takes: Callable[[Record, Citation | File], bool] = lambda record, file: True
    ) -> "Listing":
        """`takes` says which files the destination has room for. One with no copy is listed only if it is private."""
        files: dict[tuple[str, str | None], Listed] = {}
        records: dict[str, Listed] = {}
        for record, line, its_files in judged:
            if line:
                records.setdefault(own_name(record), listed(own_name(record), line))
            for file, name, copy, held, outside, derived in its_files:
                if (copy or held) and takes(record, file):
                    one = listed(name, held, file.size, file.sha256, outside=outside)
                    files[name, file.sha256] = _with_origin(one, derived) if derived else one
        return cls.of_files(files.values(), records.values())

    @classmethod
    def of_files(cls, files: Iterable[Listed], records: Iterable[Listed] = ()) -> "Listing":
        files = sorted(files, key=lambda file: file.path)
        goes, stay = [file for file in files if not file.reason], [file for file in files if file.reason]
        return cls(goes=goes, held_back=stay, held_back_records=list(records))

    def blocks(self) -> "list[Block]":
        """What goes although it was made from private data comes first, and then what stays.

        A row's first cell names, as its `file`, what to give to include or exclude it.
        """
        blocks: list[Block] = []
        if made := [file for file in self.goes if file.made_from]:
            repeating = [file for file in made if file.repeats]
            rows = f" Private rows are in {len(repeating):,}." * bool(repeating)
            blocks += [Note(text=f"Made from private data, and going: {counted(len(made), 'file')}.{rows}", warns=True)]
            for files in filter(None, (repeating, [file for file in made if not file.repeats])):
                blocks += _by_folder(files, "Goes, from private data", "file")
        if self.held_back:
            blocks += [Note(text=f"Held back: {counted(len(self.held_back), 'file')}.", warns=True)]
            blocks += _by_folder(self.held_back, "Held back", "file")
        if self.held_back_records:
            count = counted(len(self.held_back_records), "record")
            blocks += [
                Note(text=f"Held-back data, a likely secret or private work is in the text of {count}.", warns=True)
            ]
            blocks += _by_folder(self.held_back_records, "Record", "record")
        if outside := [file for file in self.goes if file.outside]:
            count = counted(len(outside), "file")
            blocks += [Note(text=f"From outside the project, so Carnet cannot tell what is private: {count}.")]
            blocks += _by_folder(outside, "Goes, from outside", "file")
        inside = [file for file in self.goes if not (file.outside or file.made_from)]
        return blocks + (_by_folder(inside, "Goes", "file") if inside else [])


def listed(
    name: str, held: Held | None, size: int | None = None, sha256: str | None = None, *, outside: bool = False
) -> Listed:
    file = Listed(path=name, size=size, sha256=sha256, outside=outside)
    return file.model_copy(
        update={"reason": held.reason, "source": held.source, "why": why(held, name)} if held else {}
    )


def _with_origin(file: Listed, derived: Derived) -> Listed:
    return file.model_copy(update={"made_from": derived.source, "repeats": derived.repeats, "why": caution(derived)})


def grouped(files: Iterable[T], key: Callable[[T], tuple[str, str, bool]], few: int = 5) -> list[tuple[str, list[T]]]:
    """By folder and reason, each group under its deepest common folder. A few files stay apart.

    `key` gives a file's path, its reason, and whether it must stay apart in any case.
    """
    groups: defaultdict[tuple[str, str], dict[str, list[T]]] = defaultdict(dict)
    for file in files:
        path, reason, is_apart = key(file)
        top = path if is_apart else path.partition("/")[0] if "/" in path else "."
        groups[top, reason].setdefault(path, []).append(file)
    rows: list[tuple[str, list[T]]] = []
    for (top, _), by_path in sorted(groups.items(), key=lambda group: group[0]):
        if len(by_path) <= few:
            rows += by_path.items()
        else:
            shared = os.path.commonprefix([path.split("/")[:-1] for path in by_path])  # noqa: RUF071
            rows.append((f"{'/'.join(shared) or top}/", [file for same in by_path.values() for file in same]))
    return rows


def _chosen_by(name: str, first: Listed) -> str | None:
    return None if name in ("./", "records/") or first.reason == "credential" else name.rstrip("/")


def _by_folder(files: list[Listed], heading: str, noun: str) -> "list[Block]":
    groups = grouped(files, lambda file: (file.path, file.why, file.reason == "secret"))
    rows: Iterator[dict[str, Scalar | Cell]] = (
        {
            heading: Cell(text=name, file=_chosen_by(name, members[0])),
            f"{noun.capitalize()}s": f"{len(members):,}" if members[1:] else "",
            "Bytes": f"{size:,}" if (size := sum(one.size or 0 for one in members)) else "",
            "Why": members[0].why,
        }
        for name, members in groups[:_ROWS]
    )
    rest = sum(len(members) for _, members in groups[_ROWS:])
    return [Table.of(rows), *([Note(text=f"And {counted(rest, f'more {noun}')}.")] if rest else [])]
