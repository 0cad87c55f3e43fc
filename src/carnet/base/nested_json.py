"""Finding the rows of a table in a JSON document that is one object."""

from collections.abc import Iterator
from typing import Any

from carnet.base.errors import BadInput
from carnet.base.wording import first_few

_DEPTH = 8
Row = dict[str, Any]


def rows_in(document: Row, name: str, path: str | None, notes: list[str]) -> list[Row]:
    """`path` names a list of objects by its keys, as in `data.paragraphs.qas`."""
    if path is None and (rows := _whole(document)) is not None:
        return rows
    found = list(dict.fromkeys(_paths(document, ())))
    outermost = [one for one in found if not any(one[:end] in found for end in range(len(one)))]
    spelt = {".".join(one): one for one in found}
    if path is None and not found:
        return [document]
    if path is None and len(outermost) == 1:
        path = ".".join(outermost[0])
        inner = [one for one in spelt if one != path]
        deeper = f" --sheet chooses a list inside them: {first_few(inner, 10)}." if inner else ""
        notes.append(f"The rows are those under “{path}”.{deeper}")
    if path is None or path not in spelt:
        fault = f"no list of objects at {path!r}" if path else "several lists of objects"
        raise BadInput(f"{name} has {fault}.", f"Choose one with --sheet: {first_few(list(spelt), 20) or 'none'}.")
    return list(_under(document, spelt[path], {}))


def _whole(document: Row) -> list[Row] | None:
    """Columns as lists or as pandas writes them, or else rows by their ids."""
    values = list(document.values())
    if values and all(isinstance(one, list) and len(one) == len(values[0]) and not _is_rows(one) for one in values):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    if len(values) < 2 or not all(isinstance(one, dict) and one and one.keys() == values[0].keys() for one in values):
        return None
    if all(key.isdecimal() for key in values[0]):
        return [{column: cells[key] for column, cells in document.items()} for key in values[0]]
    if all(map(_is_rows, values[0].values())):
        return None
    return [{"(key)": key} | row for key, row in document.items()]


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(one, dict) for one in value)


def _paths(holder: Row, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for key, value in holder.items() if len(above) < _DEPTH else ():
        if _is_rows(value):
            yield (*above, key)
        if isinstance(value, dict) or _is_rows(value):
            yield from _paths(value if isinstance(value, dict) else value[0], (*above, key))


def _under(value: Any, path: tuple[str, ...], inherited: Row) -> Iterator[Row]:
    """A row has the other fields of the list items that it lies in, as a question has its paragraph's text."""
    for one in value if isinstance(value, list) else [value]:
        if not path:
            yield inherited | one if isinstance(one, dict) else one
        elif isinstance(one, dict) and one.get(path[0]) is not None:
            own = {key: cell for key, cell in one.items() if key != path[0]} if isinstance(value, list) else {}
            yield from _under(one[path[0]], path[1:], inherited | own)
