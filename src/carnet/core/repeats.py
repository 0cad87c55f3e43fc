"""Whether a text or a table that came by no path repeats private data: by its shape, and by a search of that data."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from carnet.core.searched_data import Data, Searched, searched
from carnet.core.typed_rows import SHORTEST_ROW, Key

_FEW = 5
"""A value in fewer rows than this points to individuals, and one in more to a group."""
AGGREGATE_ROWS = 200
_SHORTEST_PASSAGE, _PIECE, _PIECES = 16, 48, 200
_LONGEST_LINE = 2_000
_INDEX = ("", "index")

_MARKS = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_BETWEEN_WORDS = _MARKS.translate(None, b".\n")
_SPACED = bytes.maketrans(_BETWEEN_WORDS, b" " * len(_BETWEEN_WORDS))
_LAST_ZEROS = re.compile(rb"\.0*(?=\s|\Z)|(\.\d*[1-9])0+\b")
_ASIDE = re.compile(r"`[^`]{0,200}`|[(\[][-−\d.,; %]{1,60}[)\]]|(?<=\d),(?=\d{3}\b)")
_BESIDE_VALUES = re.compile(r"""['"][\w .-]{1,60}['"] ?:|[“”‘’«»—…]""")
"""A record's keys, and typographic marks, which are not ASCII and so would stick to the first and last values."""
_TIGHT_DELIMITER = re.compile(r"[,;|](?=\S)")
_is_record = re.compile(
    r"""['"][\w .-]{1,60}['"] ?: ?\S|\S\t+\S|^[\[(]+['"\d][^,]*, ?['"\d]|^\[?[A-Z]\w*\(\w+="""
).search
_is_aligned = re.compile(r"[^\s.?!:] {2,}\S").search
_is_sentence = re.compile(r"[^\W\d] [^\W\dA-Z]+,? [^\W\d]|\w ?[=<≈] ?[-−.\d]|[\u3040-\u9fff]{6}").search
_is_markup = re.compile(r"#+ |```|[-=*_|: ]*$").match
_is_statistic = re.compile(
    r"(.* )?(n|count|freq|mean|median|sd|std|se|sem|stderr|error|estimate|coef|coefficient|beta|statistic|t|z|p|pr"
    r"|pval|pvalue|ci|conf|lower|upper|min|max|or|hr|percent|pct|prop|rate|accuracy|auc|slope|intercept|r2)( .*)?"
    r"|0 025|0 975|interval|iqr|range"
).fullmatch
_is_of_a_person = re.compile(r"(subj|subject|participant|patient|respondent|person|user)( ?(id|no))?|p?id").fullmatch
_DELIMITED_FIELDS = re.compile(
    r"(?<![^\s,;])[^\s,;]*+(?:[,;\t](?:[^\s,;]++(?: [^\s,;]++){0,3})?(?=[,;\t]))+[,;\t][^\s,;]+"
)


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
    fragments = [line for line in lines if not _is_sentence(line)]
    cells = [cell for table in tables for row in table.rows for cell in row if cell.count(" ") > 3]
    pieces = list(dict.fromkeys(piece for line in (*lines, *cells) for piece in _pieces(line)))
    pieces = pieces[:: len(pieces) // _PIECES + 1]
    values = [*fragments, *(word for line in fragments for word in line.split() if _is_identifier(word))]
    are_whole, lengths = [], []
    for file in searched(files):
        letters = file.data.translate(None, _MARKS)
        if any(piece in letters for piece in pieces) or ((tables or values) and _has_rows(file, tables, values)):
            return Verdict(file.name)
        are_whole.append(file.is_whole)
        lengths += [_in_lines(file)[0].strip().count(b"\n")] if tables and file.is_named_as_a_table else []
    if _looks_like_rows(lines) or any(_is_by_person(table, lengths) for table in tables):
        return Verdict(is_doubtful=True)
    is_plain = (len(fragments) < len(lines) or not lines) and all(map(looks_aggregated, tables))
    return Verdict(is_doubtful=not (is_plain or (are_whole and all(are_whole))))


def sources_of_rows(texts: Mapping[Key, str], files: Data) -> dict[Key, str]:
    """For each text that has a whole row of a private table, however it is delimited, the name of that table.

    If a table's rows cannot all be read, a text that may have one is taken to.
    """
    spelt = {key: f"{text}\n{_BESIDE_VALUES.sub(' ', text)}".replace("−", "-") for key, text in texts.items()}
    left = {key: _spaced(text.encode(errors="replace").lower()).split() for key, text in spelt.items()}
    stems = {word.rstrip(b"0.") for words in left.values() for word in words}
    found, suspected = {}, dict[Key, str]()
    for file in searched(files):
        if file.is_named_as_a_table and not file.is_whole:
            suspected |= {key: file.name for key in left.keys() - suspected if _may_have_a_row(texts[key], file)}
        data, first, is_table = _in_lines(file)
        if not is_table or not (rows := list(_rows_made_of(stems, data))):
            continue
        header = frozenset(word for word in _header(first) if not word[:1].isdigit())
        values = {_joined(row, header) for row in rows if len(set(row) - header) > 1}
        telling = [row for row in values if len(row.translate(None, _MARKS)) >= SHORTEST_ROW]
        for key, words in list(left.items()):
            if any(map(_joined(words, header).__contains__, telling)):
                found[key] = file.name
                del left[key]
        if not left:
            break
    return suspected | found


def _may_have_a_row(text: str, unread: Searched) -> bool:
    """Fields with only a delimiter between them, or an identifier among values, unless they are headed as results."""
    lines = [line.strip(" |`") for line in text.replace("`", " ").splitlines()]
    if _is_of_statistics(re.split(r" *[,;|\t] *| {2,}", lines[0])):
        lines = [line for line in lines[1:] if _is_identifier(re.split(r"[,;|\s]", line)[0])]
    runs = (run for line in lines for run in _DELIMITED_FIELDS.findall(_ASIDE.sub("", line)[:_LONGEST_LINE]))
    if any(re.search(r"\d", run) and sum(map(str.isalnum, run)) >= SHORTEST_ROW for run in runs):
        return True
    words = (word for line in lines if not _is_sentence(line) for word in re.findall(r"[\w.-]+", line))
    return any(unread.is_cut or word.lower().encode() in unread.data for word in filter(_is_identifier, words))


def _rows_made_of(stems: set[bytes], data: bytes) -> Iterator[list[bytes]]:
    """The lines that have no other words, give or take the zeros that end a number."""
    for line in data.translate(_SPACED).split(b"\n"):
        words = line.split()
        if words and words[0].rstrip(b"0.") in stems and all(word.rstrip(b"0.") in stems for word in words):
            yield _spaced(line).split()


def _joined(words: Iterable[bytes], header: frozenset[bytes]) -> bytes:
    """Without the names of columns, which a record puts between its values."""
    return b" %b " % b" ".join(word for word in words if word not in header)


def _pieces(line: str) -> list[bytes]:
    """Only letters and digits, so that quoting, delimiters and wrapping make no difference."""
    letters = line.encode(errors="replace").lower().translate(None, _MARKS)
    starts = [*range(0, len(letters) - _PIECE, _PIECE), max(len(letters) - _PIECE, 0)]
    return [letters[start : start + _PIECE] for start in starts] if len(letters) >= _SHORTEST_PASSAGE else []


def _spaced(data: bytes) -> bytes:
    return _LAST_ZEROS.sub(rb"\1", data.translate(_SPACED))


def _words(*cells: str) -> frozenset[bytes]:
    return frozenset(_spaced(" ".join(cells).encode(errors="replace").lower()).split())


def _in_lines(file: Searched) -> tuple[bytes, str, bool]:
    """A file with a line for each record, its first line, and whether it is a table."""
    data = file.data.replace(b"},", b"\n").replace(b"\r", b"\n")
    first = data.partition(b"\n")[0][:10_000].decode(errors="replace")
    return data, first, (file.is_text and file.is_named_as_a_table) or _looks_like_rows([first])


def _header(first: str) -> frozenset[bytes]:
    return frozenset() if first.startswith(("{", "[")) else _words(first)


def _has_rows(file: Searched, tables: Sequence[Table], values: Sequence[str]) -> bool:
    """Whether the file has all rows of a table, or has one of these names, identifiers or rows in few of its own."""
    data, first, is_table = _in_lines(file)
    header = _header(first) if is_table else frozenset()
    has_names = is_table and not _is_of_statistics(re.split("[,;\t]", first))  # A table of results has terms.
    cells = {*values, *(cell for table in tables for row in table.rows for cell in row)}
    cells.update(filter(_is_identifier, (column for table in tables for column in table.columns)))
    telling = {_words(cell) for cell in cells if _is_identifier(cell) or (has_names and _is_name(cell))}
    telling.update(row for table in tables for row in _observed(table, header) if has_names)
    wholes = [[_words(*row[table.columns[0] in _INDEX :]) for row in table.rows] for table in tables]
    wanted = frozenset[bytes]().union(*telling, *(row for rows in wholes for row in rows))
    places = defaultdict[bytes, set[int]](set)
    for number, line in enumerate(_spaced(data).split(b"\n") if wanted else ()):
        for word in wanted.intersection(line.split()):
            places[word].add(number)

    def count(words: frozenset[bytes]) -> int:
        return len(set.intersection(*(places[word] for word in words))) if words else 0

    is_copied = any(rows and all(count(row) for row in rows if row) for rows in wholes)
    return is_copied or any(0 < count(words) < _FEW for words in telling if not words <= header)


def _observed(table: Table, header: frozenset[bytes]) -> list[frozenset[bytes]]:
    """Its rows, less what was computed: in the columns that the file has too, if those are several."""
    shared = [at for at, column in enumerate(table.columns) if _words(column) and _words(column) <= header]
    rows = (row for row in table.rows if len(shared) > 1 and not _names_a_statistic(row[0]))
    return [_words(*(row[at] for at in shared if row[at:])) for row in rows]


def _is_identifier(cell: str) -> bool:
    return "." not in cell and bool(re.search(r"\d{5}|[A-Za-z][-_]?\d\d", cell))


def _is_name(cell: str) -> bool:
    return bool(re.search(r"[^\W\d]{2}", cell)) and not (_names_a_statistic(cell) and " " not in cell)


def _names_a_statistic(name: str) -> bool:
    return bool(_is_statistic(_plain(name)))


def _plain(name: str) -> str:
    return " ".join(re.findall("[a-z0-9]+", name[:60].lower()))


def _is_of_statistics(columns: Sequence[str]) -> bool:
    """Whether most columns after the first, which labels the rows, are named as statistics are."""
    named = list(filter(None, columns[1:]))
    return 2 * sum(map(_names_a_statistic, named)) > len(named)


def looks_aggregated(table: Table) -> bool:
    return _is_of_statistics(table.columns) and not any(_is_identifier(row[0]) for row in table.rows)


def names_its_rows(table: Table) -> bool:
    """Whether each has words of its own, as a group or a term has."""
    labels = {tuple(cell for cell in row if re.search(r"[^\W\d]{2}", cell)) for row in table.rows}
    return () not in labels and len(labels) == len(table.rows)


def _is_by_person(table: Table, lengths: Sequence[int]) -> bool:
    """A column says so, or its rows have no names and are about as many as a private table's."""
    if len(table.rows) > 1 and any(_is_of_a_person(_plain(column)) for column in table.columns):
        return not (names_its_rows(table) and looks_aggregated(table))  # An exam has subjects too.
    is_as_long = any(0.8 * length <= len(table.rows) <= length + 1 for length in lengths)
    return is_as_long and len(table.rows) >= _FEW and not names_its_rows(table)


def _looks_like_rows(lines: Sequence[str]) -> bool:
    """Records, delimited fields, or columns as a data frame prints them."""
    plain = [_ASIDE.sub("", line) for line in lines]
    if any(map(_is_record, lines)) or any(3 * len(_TIGHT_DELIMITER.findall(one)) > one.count(" ") for one in plain):
        return True
    return any(all(pair) for pair in pairwise(map(_is_in_columns, plain)))


def _is_in_columns(line: str) -> bool:
    words = line.split()
    is_numbers = 2 * sum(any(map(str.isdigit, word)) for word in words) > len(words)
    return not re.match(r"[-*+] |\d+[.)] ", line) and bool(_is_aligned(line) or (is_numbers and not _is_sentence(line)))


def _markdown_tables(lines: Sequence[str]) -> Iterator[Table]:
    rows: list[list[str]] = []
    for line in (*lines, ""):
        if line.startswith("|"):
            rows += [] if _is_markup(line) else [[cell.strip() for cell in line.strip("|").split("|")]]
        elif rows:
            yield Table(rows[0], rows[1:] or rows)
            rows = []
