"""A spreadsheet's cells as text, for base/tables.py."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from carnet.base import disk, limits
from carnet.base.errors import BadInput, TooLarge
from carnet.base.wording import counted, first_few

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")


class Rounded(str):
    """A cell that shows fewer digits than it holds, or a date whose day and month could be swapped."""

    stored: str


def sheet_names(path: Path, name: str) -> list[str]:
    """The visible sheets that hold something."""
    with _workbook(path, name) as workbook:
        return [sheet.name for sheet in _filled_sheets(workbook, merges=False)]


def all_rows(path: Path, name: str) -> Iterator[list[str]]:
    """Of every sheet, the hidden ones too, with all the digits that are stored."""
    from python_calamine import SheetTypeEnum

    with _workbook(path, name) as workbook:
        for about in workbook.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet:
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
                yield from (list(map(_text, cells)) for cells in _cells(sheet, name))


def sheet_cells(
    path: Path, name: str, chosen: str | None, notes: list[str], *, as_shown: bool, calculated: bool
) -> tuple[int, list[list[str]]]:
    """The number of a sheet's first filled row, and its rows from there. A row that is left out is empty."""
    merges = not name.lower().endswith(".ods")  # calamine does not read them there.
    with _workbook(path, name) as workbook:
        sheets = list(_filled_sheets(workbook, merges=merges))
        if not sheets:
            return 1, []
        sheet = _choose(sheets, name, chosen)
        if len(sheets) > 1 and chosen is None:
            notes.append(f"Read from the sheet “{sheet.name}”, the only one with several columns.")
        rows = [list(map(_text, cells)) for cells in _cells(sheet, name)]
        top, left = sheet.start or (0, 0)
        hidden = _show(path, name, sheet.name, rows, top, left) if as_shown else []
        if calculated and not as_shown:
            _show(path, name, sheet.name, [cells[:] for cells in rows], top, left)
        # A cell that is merged down several rows holds the value of each.
        for (first, column), (last, _) in sheet.merged_cell_ranges if merges else []:
            if first >= top and 0 <= column - left < sheet.width:
                for cells in rows[first - top + 1 : last - top + 1]:
                    cells[column - left] = rows[first - top][column - left]
    for place in hidden:
        rows[place] = []
    if hidden:
        numbers = first_few([top + place + 1 for place in hidden])
        notes.append(f"Left out: {counted(len(hidden), 'hidden row')} ({numbers}).")
    return top + 1, rows


def _cells(sheet: "CalamineSheet", name: str) -> list[list[Any]]:
    if sheet.height * sheet.width > limits.TABLE_CELLS:
        raise TooLarge(f"{name} has a sheet of more than {limits.TABLE_CELLS:,} cells.", "Split it.")
    return sheet.to_python(preserve_errors=True)


def _show(path: Path, name: str, sheet: str, rows: list[list[str]], top: int, left: int) -> list[int]:
    """Write the cells as they are shown, and give the places of the hidden rows below the header."""
    from xml.etree.ElementTree import ParseError

    from carnet.base.cell_formats import ShownSheet

    shown = ShownSheet(name, sheet, rows, top, left)
    try:
        shown.read(path)
    except (ParseError, LookupError, ValueError, StopIteration) as error:
        raise BadInput(f"The formats of {name} cannot be read: {error}.", "Save it again as xlsx or CSV.") from None
    return [place for place in shown.hidden if place]


def _choose(sheets: list["CalamineSheet"], name: str, chosen: str | None) -> "CalamineSheet":
    if chosen is None:
        matching = [sheet for sheet in sheets if sheet.width > 1] or sheets  # A "Read me" has one column.
    else:
        matching = [sheet for sheet in sheets if sheet.name.casefold() == chosen.casefold()]
    if len(matching) != 1:
        fault = "several sheets" if matching else f"no sheet {chosen!r}"
        raise BadInput(f"{name} has {fault}.", f"Name one of: {', '.join(sheet.name for sheet in sheets)}.")
    return matching[0]


@contextmanager
def _workbook(path: Path, name: str) -> Iterator["CalamineWorkbook"]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with disk.explained(f"read {name}"):
            if _unpacked_size(path) > limits.TABLE_BYTES:
                raise TooLarge(f"{name} unpacks to more than {limits.TABLE_BYTES // limits.GIB} GiB.", "Split it.")
            with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
                yield workbook
    except (CalamineError, zipfile.BadZipFile) as error:
        raise BadInput(f"{name} cannot be read as a spreadsheet: {error}.", "Save it again as xlsx or CSV.") from None


def _unpacked_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _filled_sheets(workbook: "CalamineWorkbook", *, merges: bool) -> Iterator["CalamineSheet"]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    for about in workbook.sheets_metadata:
        is_shown = about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
        if is_shown and (sheet := workbook.get_sheet_by_name(about.name, load_merged_cells=merges)).height:
            yield sheet


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # All the digits that a spreadsheet shows, and 4 for 4.0.
    return str(value).lower() if isinstance(value, bool) else str(getattr(value, "value", value))
