"""Whether a text or a table that came by no path repeats private data: by its shape, and by a search of that data."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from carnet.core import shapes
from carnet.core.searched_data import Data, Searched, searched

_FEW = 5
"""A value in fewer rows than this points to individuals, and one in more to a group."""
AGGREGATE_ROWS = 200
_SHORTEST_PASSAGE, _PIECE, _STEP, _PIECES = 16, 40, 8, 400
_INDEX = ("", "index")

_is_markup = re.compile(r"#+ |```|[-=*_|: ]*$").match
_is_of_a_person = re.compile(r"(subj|subject|participant|patient|respondent|person|user)( ?(id|no))?|p?id").fullmatch


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[str]]


class Verdict(NamedTuple):
    source: str | None = None
    """The private file that it repeats."""
    is_doubtful: bool = False
    """Whether it may repeat any."""


def judge(text: str, tables: Sequence[Table], files: Data) -> Verdict:
    lines = [line.strip() for line in text.splitlines()]
    tables = [*tables, *_markdown_tables(lines)]
    if any(len(table.rows) > AGGREGATE_ROWS for table in tables):
        return Verdict(is_doubtful=True)
    lines = [line for line in lines if not (line.startswith("|") or _is_markup(line))]
    fragments = [line for line in lines if not shapes.is_sentence(line)]
    cells = [cell for table in tables for row in table.rows for cell in row if cell.count(" ") > 3]
    pieces = list(
        dict.fromkeys(piece for line in (*lines, *cells, *shapes.QUOTATION.findall(text)) for piece in _pieces(line))
    )
    pieces = pieces[:: len(pieces) // _PIECES + 1]
    values = [*fragments, *(word for line in fragments for word in line.split() if shapes.is_identifier(word))]
    are_whole, lengths = [], []
    for file in searched(files):
        letters = file.data.translate(None, shapes.MARKS)
        if any(piece in letters for piece in pieces) or ((tables or values) and _has_rows(file, tables, values)):
            return Verdict(file.name)
        are_whole.append(file.is_whole)
        lengths += [shapes.in_lines(file)[0].strip().count(b"\n")] if tables and file.is_named_as_a_table else []
    if shapes.looks_like_rows(lines) or any(_is_by_person(table, lengths) for table in tables):
        return Verdict(is_doubtful=True)
    is_plain = (any(map(_is_prose, lines)) or not lines) and all(map(looks_aggregated, tables))
    return Verdict(is_doubtful=not (is_plain or (are_whole and all(are_whole))))


def _is_prose(line: str) -> bool:
    """A sentence, or a phrase that is no name."""
    return bool(shapes.is_sentence(line) or re.search(r"[^\W\d] [a-z]{2}", line))


def _pieces(line: str) -> list[bytes]:
    """Only letters and digits, so that quoting, delimiters and wrapping make no difference."""
    letters = line.encode(errors="replace").lower().translate(None, shapes.MARKS)
    starts = [*range(0, len(letters) - _PIECE, _STEP), max(len(letters) - _PIECE, 0)]
    return [letters[start : start + _PIECE] for start in starts] if len(letters) >= _SHORTEST_PASSAGE else []


def _has_rows(file: Searched, tables: Sequence[Table], values: Sequence[str]) -> bool:
    """Whether the file has all rows of a table, or has one of these names, identifiers or rows in few of its own."""
    data, first, is_table = shapes.in_lines(file)
    header = shapes.header_of(first) if is_table else frozenset()
    has_names = is_table and not shapes.heads_statistics(first)  # A table of results has terms.
    cells = {*values, *(cell for table in tables for row in table.rows for cell in row)}
    cells.update(filter(shapes.is_identifier, (column for table in tables for column in table.columns)))
    telling = {shapes.words_of(cell) for cell in cells if shapes.is_identifier(cell) or (has_names and _is_name(cell))}
    telling.update(row for table in tables for row in _observed(table, header) if has_names)
    wholes = [[shapes.words_of(*row[table.columns[0] in _INDEX :]) for row in table.rows] for table in tables]
    wanted = frozenset[bytes]().union(*telling, *(row for rows in wholes for row in rows))
    places = defaultdict[bytes, set[int]](set)
    for number, line in enumerate(shapes.spaced(data).split(b"\n") if wanted else ()):
        for word in wanted.intersection(line.split()):
            places[word].add(number)

    def count(words: frozenset[bytes]) -> int:
        return len(set.intersection(*(places[word] for word in words))) if words else 0

    is_copied = any(rows and all(count(row) for row in rows if row) for rows in wholes)
    return is_copied or any(0 < count(words) < _FEW for words in telling if not words <= header)


def _observed(table: Table, header: frozenset[bytes]) -> list[frozenset[bytes]]:
    """Its rows, less what was computed: in the columns that the file has too, if those are several."""
    shared = [
        at for at, column in enumerate(table.columns) if shapes.words_of(column) and shapes.words_of(column) <= header
    ]
    rows = (row for row in table.rows if len(shared) > 1 and not shapes.names_a_statistic(row[0]))
    return [shapes.words_of(*(row[at] for at in shared if row[at:])) for row in rows]


def _is_name(cell: str) -> bool:
    return bool(re.search(r"[^\W\d]{2}", cell)) and not (shapes.names_a_statistic(cell) and " " not in cell)


def looks_aggregated(table: Table) -> bool:
    """Its columns are named as statistics, or its rows are, as in a data frame's `describe()`."""
    labels = [row[0] for row in table.rows]
    is_named = shapes.is_of_statistics(table.columns) or shapes.is_of_statistics(["", *labels])
    return is_named and not any(map(shapes.is_identifier, labels))


def names_its_rows(table: Table) -> bool:
    """Whether each has words of its own, as a group or a term has."""
    labels = {tuple(cell for cell in row if re.search(r"[^\W\d]{2}", cell)) for row in table.rows}
    return () not in labels and len(labels) == len(table.rows)


def _is_by_person(table: Table, lengths: Sequence[int]) -> bool:
    """A column says so, or its rows have no names and are about as many as a private table's."""
    if len(table.rows) > 1 and any(_is_of_a_person(shapes.plain_name(column)) for column in table.columns):
        return not (names_its_rows(table) and looks_aggregated(table))  # An exam has subjects too.
    is_as_long = any(0.8 * length <= len(table.rows) <= length + 1 for length in lengths)
    return is_as_long and len(table.rows) >= _FEW and not names_its_rows(table)


def _markdown_tables(lines: Sequence[str]) -> Iterator[Table]:
    rows: list[list[str]] = []
    for line in (*lines, ""):
        if line.startswith("|"):
            rows += [] if _is_markup(line) else [[cell.strip() for cell in line.strip("|").split("|")]]
        elif rows:
            yield Table(rows[0], rows[1:] or rows)
            rows = []
