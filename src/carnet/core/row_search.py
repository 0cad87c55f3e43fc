"""Which typed texts have a row of a private table, however it is delimited and rounded."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial

from carnet.core import shapes
from carnet.core.searched_data import Data, Searched, searched
from carnet.core.typed_rows import SHORTEST_ROW, Key

Words = tuple[bytes, ...]
_ENOUGH_VALUES = 5
"""Of a wide table, since a data frame prints only its outer columns."""
_RARE = 0.02
"""The share of a table's rows up to which a word is taken for a name, and not for a group."""
_LONGEST_LINE, _BLOCK = 2_000, 1_000
_BESIDE_VALUES = re.compile(r"""['"][\w .-]{1,60}['"] ?:|[“”‘’«»—…]""")
"""A record's keys, and typographic marks, which are not ASCII and so would stick to the first and last values."""
_AS_PRINTED = re.compile(rb"\.(\d\d)\d+"), re.compile(rb"[ t]00:00:00[.0z]*")
_has_a_number = re.compile(r"(?<![^,;\t])-?\d[\d.]*(?![^,;\t])").search
_DELIMITED_FIELDS = re.compile(
    r"(?<![^\s,;])[^\s,;]*+(?:[,;\t](?:[^\s,;]++(?: [^\s,;]++){0,3})?(?=[,;\t]))+[,;\t][^\s,;]+"
)


def sources_of_rows(texts: Mapping[Key, str], files: Data, *, guess: bool) -> dict[Key, str]:
    """For each text that has a row, the name of its table.

    With `guess`, a text that has the shape of a row is taken for one if some table's rows cannot all be read.
    """
    spelt = {key: f"{text}\n{_BESIDE_VALUES.sub(' ', text)}".replace("−", "-") for key, text in texts.items()}
    lines = defaultdict[bytes, list[tuple[Key, Words]]](list)
    for key, text in spelt.items():
        for line in dict.fromkeys(_rounded(text.encode(errors="replace").lower()).splitlines()):
            for word in set(words := tuple(line.split())):
                lines[word].append((key, words))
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


def _with_rows_of(file: Searched, lines: Mapping[bytes, list[tuple[Key, Words]]]) -> Iterator[Key]:
    """Those with a line that has a whole row, or enough of one that says whose it is. `lines` is by word."""
    data, first, is_table = shapes.in_lines(file)
    header = frozenset(word for word in shapes.header_of(first) if not word[:1].isdigit())
    known, rows = set(lines) - header, data.splitlines() if is_table else []
    is_of_results, joined = shapes.heads_statistics(first), cache(partial(_joined, header=header))
    identifiers = {word for word in known if shapes.is_identifier(word.decode(errors="replace"))}
    names = set() if is_of_results else _rare(set(filter(_is_word, known)), rows)
    for row in _rounded(b"\n".join(_near(rows, known | header, identifiers | names))).splitlines():
        values = set(row.split()) - header
        if len(shared := values & known) < 2:
            continue
        if shared == values and not is_of_results and _is_telling(whole := _joined(row.split(), header)):
            yield from (key for key, words in min(map(lines.__getitem__, shared), key=len) if whole in joined(words))
        marked = {word for word in values if len(word) > 3 or not word.isalpha()}  # "the" says nothing of a row.
        needed = max(2, min(len(marked) / 2, _ENOUGH_VALUES))
        for identifier in shared & identifiers if len(shared) >= needed else ():
            yield from (key for key, words in lines[identifier] if len(marked.intersection(words)) >= needed)
        for name in shared & names if len(shared) > 3 else ():
            yield from (key for key, words in lines[name] if _is_mostly(values, set(words) - header))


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


def _is_mostly(row: set[bytes], line: set[bytes]) -> bool:
    """As when only some columns are printed."""
    return len(common := row & line) > 3 and 3 * len(common) >= 2 * len(line) and _is_telling(b"".join(common))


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
    if shapes.heads_statistics(lines[0]):
        lines = [line for line in lines[1:] if shapes.is_identifier(re.split(r"[,;|\s]", line)[0])]
    runs = (run for line in lines for run in _DELIMITED_FIELDS.findall(shapes.ASIDE.sub("", line)[:_LONGEST_LINE]))
    if any(_has_a_number(run) and sum(map(str.isalnum, run)) >= SHORTEST_ROW for run in runs):
        return True
    return unread.is_cut and any(_among_values(line) for line in lines if not shapes.is_sentence(line))


def _among_values(text: str) -> list[str]:
    """The identifiers on lines that have another number too."""
    return [word for line in text.splitlines() if re.findall(r"\d[\d.]*", line)[1:] for word in _identifiers(line)]


def _identifiers(text: str) -> list[str]:
    return list(filter(shapes.is_identifier, re.findall(r"[\w.-]*\w", text)))
