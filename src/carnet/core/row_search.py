"""Which typed texts have a row of a private table, however it is delimited and rounded."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Generic

from carnet.core import shapes
from carnet.core.searched_data import Data, Searched, searched
from carnet.core.typed_rows import SHORTEST_ROW, Key

_ENOUGH_VALUES = 5
"""Of a wide table, since a data frame prints only its outer columns."""
_LISTED_CELLS = 5
"""So many lines with nothing but a row's values are a pasted column."""
_RARE = 0.02
"""The share of a table's rows up to which a word is taken for a name, and not for a group."""
_LONGEST_LINE, _BLOCK = 2_000, 1_000
_BESIDE_VALUES = re.compile(r"""['"][\w .-]{1,60}['"] ?:|[“”‘’«»—…€£¥₹]""")
"""A record's keys, and typographic marks, which are not ASCII and so would stick to the first and last values."""
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_is_figure = re.compile(rb"(?!(19|20)\d\d$)(\d\.?){4,}").fullmatch
"""A number that few rows share: of four digits or more, and no year."""
_AS_PRINTED = re.compile(rb"\.(\d\d)\d+"), re.compile(rb"[ t]00:00:00[.0z]*")
_has_numbers = re.compile(r"\d[\d.]*+\D++\d").search
_has_a_number = re.compile(r"(?<![^,;\t])-?\d[\d.]*(?![^,;\t])").search
_DELIMITED_FIELDS = re.compile(
    r"(?<![^\s,;])[^\s,;]*+(?:[,;\t](?:[^\s,;]++(?: [^\s,;]++){0,3})?(?=[,;\t]))+[,;\t][^\s,;]+"
)


@dataclass(eq=False, slots=True)
class _Line(Generic[Key]):
    key: Key
    words: list[bytes]
    distinct: frozenset[bytes]
    is_single: bool

    def joined(self, header: frozenset[bytes]) -> bytes:
        return _joined(self.words, header)


def sources_of_rows(texts: Mapping[Key, str], files: Data, *, guess: bool) -> dict[Key, str]:
    """For each text that has a row, the name of its table.

    With `guess`, a text that has the shape of a row is taken for one if some table's rows cannot all be read.
    """
    lines = defaultdict[bytes, list[_Line[Key]]](list)
    for line in (line for key, text in texts.items() for line in _lines_of(key, text)):
        for word in line.distinct:
            lines[word].append(line)
    quotations = {key: list(map(_normal, shapes.QUOTATION.findall(text))) for key, text in texts.items()}
    found, likely, guessed = dict[Key, str](), dict[Key, str](), dict[Key, str]()
    for file in searched(files):
        found = dict.fromkeys([*_with_rows_of(file, lines), *_quoting(file, quotations)], file.name) | found
        if len(found) == len(texts):
            break
        for key in texts.keys() - found if file.is_named_as_a_table and not file.is_whole else ():
            if not file.is_text and any(word.lower().encode() in file.data for word in _among_values(texts[key])):
                likely.setdefault(key, file.name)
            elif guess and _has_the_shape(texts[key], file):
                guessed.setdefault(key, file.name)
    return guessed | likely | found


def _lines_of(key: Key, text: str) -> Iterator[_Line[Key]]:
    """In each spelling, and with all of them as one more, for a record that has a field to a line."""
    for spelt in {text, _BESIDE_VALUES.sub(" ", _THOUSANDS.sub("", text))}:
        words = _rounded(spelt.replace("−", "-").encode(errors="replace").lower())
        for line in {*words.splitlines(), words}:
            yield _Line(key, line.split(), frozenset(line.split()), is_single=b"\n" not in line)


def _with_rows_of(file: Searched, lines: Mapping[bytes, list[_Line[Key]]]) -> set[Key]:
    """Those with a line that has a whole row, or enough of one that says whose it is. `lines` is by word."""
    data, first, is_table = shapes.in_lines(file)
    header = frozenset(word for word in shapes.header_of(first) if not word[:1].isdigit())
    known, rows, found = set(lines) - header, data.splitlines() if is_table else [], set[Key]()
    is_of_results, joined = shapes.heads_statistics(first), cache(partial(_Line.joined, header=header))
    identifiers = {word for word in known if shapes.is_identifier(word.decode(errors="replace"))}
    names = set() if is_of_results else _rare(set(filter(_is_word, known)), rows)
    figures = set() if is_of_results else set(filter(_is_figure, known))
    telling, cells = identifiers | names | figures, defaultdict[Key, set[frozenset[bytes]]](set)

    def having(words: Iterable[bytes]) -> Iterator[_Line[Key]]:
        return (line for word in words for line in lines[word] if line.key not in found)

    for row in _rounded(b"\n".join(_near(rows, known | header, telling))).splitlines():
        values = set(row.split()) - header
        shared = values & known
        if (
            shared == values
            and len(values) > 1
            and not is_of_results
            and _is_telling(whole := _joined(row.split(), header))
        ):
            found.update(
                one.key for one in having([min(shared, key=lambda word: len(lines[word]))]) if whole in joined(one)
            )
        marked = {word for word in values if len(word) > 3 or not word.isalpha()}  # "the" says nothing of a row.
        for line in having(shared & telling):
            common = line.distinct & values
            if line.is_single and common == line.distinct:
                cells[line.key].add(common)
            needed = max(2 if line.is_single else 3, min(len(marked) / 2, _ENOUGH_VALUES))
            is_listed = len(cells[line.key]) >= _LISTED_CELLS
            is_of_the_row = not common.isdisjoint(identifiers) and len(common & marked) >= needed
            is_whose = line.is_single and _says_whose(common, line.distinct - header, names, identifiers)
            if is_listed or is_of_the_row or is_whose:
                found.add(line.key)
    return found


def _says_whose(common: frozenset[bytes], line: frozenset[bytes], names: set[bytes], identifiers: set[bytes]) -> bool:
    """As when only some columns are printed: a name in a line that is mostly of the row, or a person and a figure."""
    if len(common) > 3 and common & names and 3 * len(common) >= 2 * len(line) and _is_telling(b"".join(common)):
        return True
    figures = set(filter(_is_figure, common))
    is_named = any((common & names | common & identifiers) - {figure} for figure in figures)
    is_exact = any(not figure.endswith(b"00") for figure in figures)  # A round one may be a group's median.
    return is_named or (is_exact and sum(map(_is_word, common)) > 1)


def _quoting(file: Searched, quotations: Mapping[Key, list[list[bytes]]]) -> Iterator[Key]:
    """Those that quote a passage from below a table's header, such as someone's answer."""
    wanted = {word for own in quotations.values() for words in own for word in words}
    if wanted and file.is_named_as_a_table:
        below = file.data.partition(b"\n")[2] if shapes.header_of(shapes.in_lines(file)[1]) else file.data
        present = _counts(wanted, below.replace(b".", b" ").splitlines()).keys()
        letters = below.translate(None, shapes.MARKS)
        for key, own in quotations.items():
            if any(words[3:] and present >= set(words) and b"".join(words) in letters for words in own):
                yield key


def _normal(quotation: str) -> list[bytes]:
    return quotation.encode(errors="replace").lower().replace(b".", b" ").translate(shapes.SPACED).split()


def _counts(words: set[bytes], rows: list[bytes]) -> Counter[bytes]:
    blocks = (b" ".join(rows[at : at + _BLOCK]).translate(shapes.SPACED) for at in range(0, len(rows), _BLOCK))
    return Counter(word for block in blocks for word in filter(words.__contains__, block.split()))


def _rare(words: set[bytes], rows: list[bytes]) -> set[bytes]:
    return {word for word, count in _counts(words, rows).items() if count <= max(4, _RARE * len(rows))}


def _near(rows: list[bytes], known: set[bytes], telling: set[bytes]) -> Iterable[bytes]:
    """Those worth rounding, which is slow: they begin with a known word, decimals apart, or have a telling one."""
    starts = {word.partition(b".")[0] for word in known}
    split = ((row, words) for row in rows if (words := row.translate(shapes.SPACED).split()))
    return {row for row, words in split if words[0].partition(b".")[0] in starts or not telling.isdisjoint(words)}


def _is_word(word: bytes) -> bool:
    return len(word) > 2 and not word[:1].isdigit()


def _rounded(data: bytes) -> bytes:
    """To two decimals, and with no midnight after a date, since each program prints those its own way."""
    decimals, midnight = _AS_PRINTED
    return shapes.spaced(decimals.sub(rb".\1", midnight.sub(b"", data)))


def _is_telling(row: bytes) -> bool:
    return len(row.translate(None, shapes.MARKS)) >= SHORTEST_ROW


def _joined(words: Iterable[bytes], header: frozenset[bytes]) -> bytes:
    """Without the names of columns, which a record puts between its values."""
    return b" %b " % b" ".join(word for word in words if word not in header)


def _has_the_shape(text: str, unread: Searched) -> bool:
    """Fields with only a delimiter between them, or an identifier among values, unless they are headed as results."""
    lines = [line.strip(" |") for line in text.replace("`", " ").splitlines()]
    if shapes.heads_statistics(lines[0]) or re.search(r"(?i)[,;|\t] ?(n|count|freq)$", lines[0]):
        lines = [line for line in lines[1:] if shapes.is_identifier(re.split(r"[,;|\s]", line)[0])]
    runs = (run for line in lines for run in _DELIMITED_FIELDS.findall(shapes.ASIDE.sub("", line)[:_LONGEST_LINE]))
    if any(_has_a_number(run) and sum(map(str.isalnum, run)) >= SHORTEST_ROW for run in runs):
        return True
    return unread.is_cut and bool(_among_values("\n".join(line for line in lines if not shapes.is_sentence(line))))


def _among_values(text: str) -> list[str]:
    """The identifiers that have another number on their line, or are one field of a record that has."""
    lines = (line for line in text.splitlines() if _has_numbers(text if len(line.split()) < 4 else line))
    return [word for line in lines for word in _identifiers(line)]


def _identifiers(text: str) -> list[str]:
    return list(filter(shapes.is_identifier, re.findall(r"[\w.-]*\w", text)))
