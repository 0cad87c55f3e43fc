"""How two versions of a file differ, in the terms of its format."""

import json
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from carnet.base import disk, limits
from carnet.base.differences import unified
from carnet.base.errors import CarnetError
from carnet.base.model import Model
from carnet.base.progress import Watcher, unwatched
from carnet.base.tables import TABLES, read_table
from carnet.core.files.digests import Digests, members, read_manifest
from carnet.core.files.freshness import Checker
from carnet.core.files.opening import file_as_it_is, file_as_recorded, named_file
from carnet.core.files.paths import Places
from carnet.core.notebook import Notebook
from carnet.core.operations import Prose, Ref, operation
from carnet.core.standing import Standing
from carnet.store.record import Citation
from carnet.views.blocks import Cell, Code, Facts, Note, Table
from carnet.views.media import medium_of
from carnet.views.plots import Block

_MOST_ROWS = 500


class FileDiff(Model):
    path: str
    form: Literal["text", "table", "notebook", "image", "folder", "bytes"]
    blocks: list[Block]


def diff_files(name: str, before: Path, after: Path) -> FileDiff:
    """`name` gives the format. Images are for a page to show side by side, so they get only their sizes here."""
    with disk.explained(f"compare {name}"):
        sizes = before.stat().st_size, after.stat().st_size
        facts = Facts.of([("Before", f"{sizes[0]:,} bytes"), ("After", f"{sizes[1]:,} bytes")])
        if medium_of(name) == "image":
            return FileDiff(path=name, form="image", blocks=[facts])
        if max(sizes) > limits.DIFF_BYTES:
            note = Note(text=f"Files over {limits.DIFF_BYTES // limits.MIB} MiB are not compared in detail.")
            return FileDiff(path=name, form="bytes", blocks=[facts, note])
        suffix = PurePosixPath(name).suffix.lower()
        # A file that is not what its name says, or whose bytes alone differ, is still compared as text.
        with suppress(CarnetError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            if suffix in TABLES and (blocks := _tables(name, before, after)):
                return FileDiff(path=name, form="table", blocks=blocks)
            if suffix == ".ipynb" and (blocks := _notebooks(before, after)):
                return FileDiff(path=name, form="notebook", blocks=blocks)
        try:
            return FileDiff(
                path=name, form="text", blocks=_texts(before.read_bytes().decode(), after.read_bytes().decode())
            )
        except UnicodeDecodeError:
            return FileDiff(
                path=name, form="bytes", blocks=[facts, Note(text="It is not text, so only its size is shown.")]
            )


def diff_folders(name: str, before: Mapping[str, str], after: Mapping[str, str]) -> FileDiff:
    """From two manifests."""
    differing = sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
    rows = [
        [_change("Added" if path not in before else "Removed" if path not in after else "Changed"), path]
        for path in differing[:_MOST_ROWS]
    ]
    facts = Facts.of([("Files", f"{len(before):,} → {len(after):,}"), ("Differing", _count(len(differing)))])
    return FileDiff(path=name, form="folder", blocks=[facts, Table(columns=["Change", "File"], rows=rows)])


def _texts(before: str, after: str) -> list[Block]:
    if before == after:
        return [Note(text="The two are the same.")]
    if before.splitlines() == after.splitlines():
        return [Note(text="Only the line endings differ.")]
    return [Code(text=unified(before, after), language="diff")]


def _tables(name: str, before: Path, after: Path) -> list[Block]:
    old, new = read_table(before, name=name), read_table(after, name=name)
    shared = [column for column in new.columns if column in old.columns]
    old_rows, new_rows = (
        [tuple(row[place] for place in places) for row in table.rows]
        for table in (old, new)
        for places in [[table.columns.index(column) for column in shared]]
    )
    if old.columns == new.columns and old_rows == new_rows:
        return []
    removed, added = Counter(old_rows) - Counter(new_rows), Counter(new_rows) - Counter(old_rows)
    facts = Facts.of(
        [
            ("Rows", f"{len(old_rows):,} → {len(new_rows):,}"),
            ("Columns added", ", ".join(column for column in new.columns if column not in shared)),
            ("Columns removed", ", ".join(column for column in old.columns if column not in shared)),
            ("Columns", "In another order" if shared != sorted(shared, key=old.columns.index) else ""),
            ("Order", "The same rows, in another order" if old_rows != new_rows and not (removed or added) else ""),
        ]
    )
    if not (removed or added):
        return [facts]
    moved = [(row, pair) for row, pair in enumerate(zip(old_rows, new_rows, strict=False), 1) if pair[0] != pair[1]]
    rows: list[list[str | Cell]]
    if len(old_rows) == len(new_rows) and len(moved) <= 2 * added.total():  # Edited in place: show each cell.
        rows = [[str(row), *map(_cell, *pair)] for row, pair in moved[:_MOST_ROWS]]
        return [facts, Facts.of([("Rows changed", _count(len(moved)))]), Table(columns=["Row", *shared], rows=rows)]
    changes = {"Removed": removed, "Added": added}
    rows = [[_change(how), *row] for how, found in changes.items() for row in islice(found.elements(), _MOST_ROWS)]
    counts = Facts.of((f"Rows {how.lower()}", _count(found.total())) for how, found in changes.items())
    return [facts, counts, Table(columns=["Change", *shared], rows=rows)]


def _notebooks(before: Path, after: Path) -> list[Block]:
    """Cells are matched by their ids (nbformat 4.5), or else by their place."""
    old, new = (
        {cell.get("id", place): (place, cell) for place, cell in enumerate(json.loads(path.read_bytes())["cells"], 1)}
        for path in (before, after)
    )
    blocks: list[Block] = []
    for key, (place, cell) in (old | new).items():
        was: dict[str, Any] = old[key][1] if key in old else {}
        now: dict[str, Any] = new[key][1] if key in new else {}
        sources, outputs = [_joined(c.get("source")) for c in (was, now)], [_outputs(c) for c in (was, now)]
        title = f"Cell {place} ({cell['cell_type']})"
        if sources[0] != sources[1] or not (was and now):
            how = "added" if not was else "removed" if not now else "source changed"
            blocks += [Note(text=f"{title}: {how}"), *_texts(*sources)]
        if was and now and outputs[0] != outputs[1]:
            blocks += [Note(text=f"{title}: output changed"), *_texts(*outputs)]
    if [key for key in old if key in new] != [key for key in new if key in old]:
        blocks.append(Note(text="The cells are in another order."))
    return blocks or [Note(text="Every cell has the same source and output. Only metadata or layout differs.")]


def _outputs(cell: dict[str, Any]) -> str:
    lines = []
    for output in cell.get("outputs", ()):
        lines += [_joined(output.get("text")), output.get("ename", ""), output.get("evalue", "")]
        for media_type, value in output.get("data", {}).items():
            digest = sha256(json.dumps(value).encode()).hexdigest()[:12]
            lines.append(_joined(value) if media_type == "text/plain" else f"[{media_type} {digest}]")
    return "\n".join(filter(None, lines))


def _joined(text: str | list[str] | None) -> str:
    return "".join(text or "")


def _cell(was: str, now: str) -> str | Cell:
    return now if was == now else Cell(text=f"{was or '(empty)'} → {now or '(empty)'}", tone="warn")


def _change(how: str) -> Cell:
    return Cell(text=how, tone="good" if how == "Added" else "bad" if how == "Removed" else "warn")


def _count(found: int) -> str:
    return f"{found:,}" + (f", of which the first {_MOST_ROWS} are shown" if found > _MOST_ROWS else "")


def _name_of(notebook: Notebook, typed: str) -> str:
    with suppress(CarnetError):
        return Places(notebook).name_of(typed)
    return typed


@operation("GET", "/records/{id}/diff")
def diff(notebook: Notebook, id: Ref, path: Prose, *, watch: Watcher = unwatched) -> FileDiff:
    """How a cited file or folder differs now from when the record cited it, or the work beneath it read it."""
    item = notebook.get(id)
    names = {path, _name_of(notebook, path)}
    if not any(cited.path in names for cited in item.citations):
        with Checker(notebook, to_the_end=True, watch=watch) as checker:
            beneath = Standing(notebook, checker).reasons(item.id)
        for reason in [reason for reason in beneath if reason.path in names][:1]:
            item = notebook.get(id := reason.record)
    cited = named_file(item, path, notebook)
    before = file_as_recorded(notebook, id, path)
    if not (isinstance(cited, Citation) and cited.folder):
        return diff_files(before.label, before.path, file_as_it_is(notebook, id, path).path)
    digests = Digests.of(notebook)
    now = {file.path: digests.current(file.name, file.found, watch) for file in members(Places(notebook), cited.path)}
    digests.save()
    then = read_manifest(before.path)
    return diff_folders(cited.path, then, {path: now[path] for path in now if path in then or not cited.partial})
