"""What a line or a cell looks like: a row, a sentence, an identifier or the name of a statistic."""

import re
from collections.abc import Sequence
from itertools import pairwise

from carnet.core.searched_data import Searched

MARKS = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_BETWEEN_WORDS = MARKS.translate(None, b".\n")
SPACED = bytes.maketrans(_BETWEEN_WORDS, b" " * len(_BETWEEN_WORDS))
_LAST_ZEROS = re.compile(rb"\.0*(?=\s|\Z)|(\.\d*[1-9])0+\b")
ASIDE = re.compile(r"`[^`]{0,200}`|[(\[][-−\d.,; %]{1,60}[)\]]|(?<=\d),(?=\d{3}\b)")
QUOTATION = re.compile(r'(?m)(?<=["“«])[^"“”«»]{30,400}(?=["”»])|(?<=^>).{30,}')
_TIGHT_DELIMITER = re.compile(r"[,;|](?=\S)")
_is_record = re.compile(
    r"""['"][\w .-]{1,60}['"] ?: ?\S|\S\t+\S|^[\[(]+['"\d][^,]*, ?['"\d]|^\[?[A-Z]\w*\(\w+="""
).search
_is_aligned = re.compile(r"[^\s.?!:] {2,}\S").search
is_sentence = re.compile(r"[^\W\d] [^\W\dA-Z]+,? [^\W\d]|\w ?[=<≈] ?[-−.\d]|[\u3040-\u9fff]{6}").search
_is_statistic = re.compile(
    r"(.* )?(n|count|freq|mean|median|sd|std|se|sem|stderr|error|estimate|coef|coefficient|beta|statistic|t|z|p|pr"
    r"|pval|pvalue|ci|conf|lower|upper|min|max|or|hr|percent|pct|prop|rate|accuracy|auc|slope|intercept|r2)( .*)?"
    r"|0 025|0 975|interval|iqr|range|diff|difference"
).fullmatch


def words_of(*cells: str) -> frozenset[bytes]:
    return frozenset(spaced(" ".join(cells).encode(errors="replace").lower()).split())


def spaced(data: bytes) -> bytes:
    return _LAST_ZEROS.sub(rb"\1", data.translate(SPACED))


def in_lines(file: Searched) -> tuple[bytes, str, bool]:
    """A file with a line for each record, its first line, and whether it is a table."""
    data = file.data.replace(b"},", b"\n").replace(b"\r", b"\n")
    first = data.partition(b"\n")[0][:10_000].decode(errors="replace")
    return data, first, (file.is_text and file.is_named_as_a_table) or looks_like_rows([first])


def header_of(first: str) -> frozenset[bytes]:
    return frozenset() if first.startswith(("{", "[")) else words_of(first)


def is_identifier(cell: str) -> bool:
    return "." not in cell and bool(re.search(r"\d{5}|[A-Za-z][-_]?\d\d", cell))


def names_a_statistic(name: str) -> bool:
    return bool(_is_statistic(plain_name(name)))


def plain_name(name: str) -> str:
    return " ".join(re.findall("[a-z0-9]+", name[:60].lower()))


def is_of_statistics(columns: Sequence[str]) -> bool:
    """Whether most columns after the first, which labels the rows, are named as statistics are."""
    named = list(filter(None, columns[1:]))
    return 2 * sum(map(names_a_statistic, named)) > len(named)


def heads_statistics(line: str) -> bool:
    return is_of_statistics(re.split(r" *[,;|\t] *| {2,}", line.strip(" |")))


def looks_like_rows(lines: Sequence[str]) -> bool:
    """Records, delimited fields, or columns as a data frame prints them."""
    plain = [ASIDE.sub("", line) for line in lines]
    if any(map(_is_record, lines)) or any(3 * len(_TIGHT_DELIMITER.findall(one)) > one.count(" ") for one in plain):
        return True
    return any(all(pair) for pair in pairwise(map(_is_in_columns, plain)))


def _is_in_columns(line: str) -> bool:
    words = line.split()
    is_numbers = 2 * sum(any(map(str.isdigit, word)) for word in words) > len(words)
    return not re.match(r"[-*+] |\d+[.)] ", line) and bool(_is_aligned(line) or (is_numbers and not is_sentence(line)))
