"""Blocks as LaTeX tables, which need no package. They have the rules of booktabs if that is loaded."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from textwrap import wrap

from carnet.base.latex import escaped
from carnet.base.wording import printable
from carnet.views.blocks import Facts, Media, Note, Table
from carnet.views.plots import Block

# At \footnotesize, on the 345 pt line and 550 pt page of the standard classes.
_LINE_CHARACTERS, _PAGE_LINES, _CAPTION_CHARACTERS = 82, 50, 58
_GAP, _WIDEST_NAME, _WIDEST, _NARROWEST_HEADING, _UNBROKEN = 2, 22, 32, 12, 14
_MOST_KEYS = 3
_RULES = 4
"""The lines that a table's heading and rules take."""
_MINUS = re.compile(r"(?<![\w.)%-])-(?=\.?\d)")
_IS_A_VALUE = re.compile(r"[-+−(]*\d[\d.,]*(e[-+]?\d+)?%?($|\s\(| to )|none scored|no such case|\(no interval").match
_PLAIN_RULES = "".join(rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom"))
_OPENING = "\n".join([_PLAIN_RULES, r"\centering\footnotesize\setlength{\tabcolsep}{4pt}"])
Rows = list[list[str]]


def latex_table(title: str, blocks: Iterable[Block]) -> str:
    """Its notes are the caption."""
    blocks = list(blocks)
    notes = (block.text for block in blocks if isinstance(block, Note))
    caption = " ".join([title + "." * title[-1:].isalnum(), *notes])
    return floats([table for block in blocks if (table := _as_table(block))], caption, [title])


def floats(tables: Sequence[Table], caption: str, names: Sequence[str]) -> str:
    """A table that is too wide is cut between its columns, and one that is too long goes on in another float.

    The label is made of `names`.
    """
    pieces = [(rows, keys, _widths(rows, keys)) for table in tables for rows, keys in _side_by_side(table)]
    return _floats("table", _pages(pieces, caption), caption, names)


def paper_table(rows: Rows, caption: str, names: Sequence[str], note: str, comments: Iterable[str]) -> str:
    """One table, whose first row is its heading. A row of one cell is the title of those below it.

    Where the line is too short, each interval goes under its value. It spans both columns of a page that has two.
    """
    header, *body = ([" ".join(cell.split()) for cell in row] for row in rows)
    longest = max(len(row[0]) for row in (header, *body) if row[1:])

    def of_values() -> list[int]:
        return _widths([row for row in (header, *body) if row[1:]], 1)[1:]

    if _overflow([min(longest, _WIDEST_NAME), *of_values()]) > 0:
        body = [[name, *(cell.replace(" (", "\n(", 1) for cell in cells)] for name, *cells in body]
    of_names = min(longest, max(_NARROWEST_HEADING, -_overflow([0, *of_values()])))
    pages = _pages([([header, *body], 1, [of_names, *of_values()])], caption + note)
    note = _breakable(note).replace(r"\dag{}", r"$\dagger$")  # As in the cells, and from no bitmap font.
    pages[-1] += [rf"\parbox{{\linewidth}}{{\raggedright {note}}}"] * bool(note)
    said = (f"% {line}\n" for comment in comments for line in wrap(printable(" ".join(comment.split())), 118))
    return "".join(said) + _floats("table*", pages, caption, names)


def _pages(pieces: Iterable[tuple[Rows, int, list[int]]], caption: str) -> list[list[str]]:
    pages: list[list[str]] = [[]]
    room = _PAGE_LINES - len(caption) // _CAPTION_CHARACTERS
    for (header, *rest), keys, widths in pieces:
        while rest:
            if pages[-1] and room < _RULES + min(len(rest), 12):
                pages.append([])
                room = _PAGE_LINES
            taken: Rows = []
            room -= _RULES
            while rest and (room > 0 or len(taken[-1] if taken else ()) < len(header)):
                taken.append(row := rest.pop(0))
                room -= 2 if len(row) < len(header) else max(map(_lines, row, widths))
            if rest and len(rest[0]) == len(header):  # Its title is said again.
                rest[:0] = [row for row in taken if len(row) < len(header)][-1:]
            pages[-1].append(_tabular(header, taken, keys, widths))
    return pages


def _floats(kind: str, pages: list[list[str]], caption: str, names: Sequence[str]) -> str:
    label = "tab:" + (
        "-".join(word for name in names for word in re.findall("[a-z0-9]+", name.lower())[:8]) or "result"
    )
    captions = [rf"\caption{{{_breakable(caption)}}}" + f"\n\\label{{{label}}}"]
    captions += [r"\addtocounter{table}{-1}\caption{Continued.}"] * (len(pages) - 1)
    begin, end = rf"\begin{{{kind}}}", rf"\end{{{kind}}}"
    return "\n".join(
        "\n".join([begin, _OPENING, title, r"\medskip", "\n\\par\\medskip\n".join(page), end, ""])
        for title, page in zip(captions, pages, strict=True)
    )


def _as_table(block: Block) -> Table | None:
    if isinstance(block, Facts) and block.facts:
        return Table(columns=["", ""], rows=list(map(list, block.facts)))
    if isinstance(block, Media):
        return Table(columns=["", ""], rows=[[block.file, block.caption or block.alt]])
    return block if isinstance(block, Table) and block.columns else None


def _side_by_side(table: Table) -> Iterator[tuple[Rows, int]]:
    """Pieces that fit the line, each with its heading, and how many columns begin every piece to name its rows."""
    rows = [table.columns, *([str(cell).replace("\n", " ") for cell in row] for row in table.rows)]
    is_named_twice = len(table.columns) > 2 and not _holds_values(rows[1:], 1) and _holds_values(rows[1:], 2)
    counts = range(1 + is_named_twice, min(_MOST_KEYS + 1, len(table.columns)))
    telling = (count for count in counts if len({tuple(row[:count]) for row in rows[1:]}) == len(table.rows))
    keys = next(telling, 1 + is_named_twice)
    widths, pieces = _widths(rows, keys), [list(range(keys))]

    def fits(places: Iterable[int]) -> bool:
        return _overflow([widths[place] for place in places]) <= 0

    # Neighbours that are filled in the same rows, as a difference and its pairs are, stay together if they can.
    for _, alike in groupby(range(keys, len(widths)), lambda place: [bool(row[place]) for row in rows]):
        group = list(alike)
        for places in [group] if fits([*range(keys), *group]) else [[place] for place in group]:
            if pieces[-1][keys:] and not fits([*pieces[-1], *places]):
                pieces.append(list(range(keys)))
            pieces[-1] += places
    for piece in pieces:
        kept = [row for row in rows[1:] if piece is pieces[0] or any(row[place] for place in piece[keys:])]
        yield [[row[place] for place in piece] for row in (rows[0], *kept)], keys


def _holds_values(rows: Rows, place: int) -> bool:
    return all(_IS_A_VALUE(row[place]) for row in rows if row[place])


def _widths(rows: Rows, keys: int) -> list[int]:
    """In characters. A heading wraps before it widens its column, and long names wrap more if that saves a cut."""
    widths = [
        min(
            _WIDEST_NAME if place < keys else _WIDEST,
            max([min(len(heading), _NARROWEST_HEADING), *map(_length, cells), 1]),
        )
        for place, (heading, *cells) in enumerate(zip(*rows, strict=True))
    ]
    unbroken = (len(word) for row in rows for word in row[0].split() if len(word) <= _UNBROKEN + 6)
    if 0 < (excess := _overflow(widths)) <= widths[0] - max([_UNBROKEN + 2, *unbroken]):
        widths[0] -= excess
    return widths


def _overflow(widths: list[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1) - _LINE_CHARACTERS


def _length(cell: str) -> int:
    return max(map(len, cell.split("\n")))


def _lines(cell: str, width: int) -> int:
    return 1 + cell.count("\n") if _length(cell) <= width else len(wrap(cell, max(1, width - 2)))


def _tabular(header: list[str], rows: Rows, keys: int, widths: list[int]) -> str:
    whole = [row for row in rows if len(row) == len(header)]
    wraps = [any(_length(row[place]) > width for row in whole) for place, width in enumerate(widths)]
    sides = ["r" if place and _holds_values(whole, place) else "l" for place in range(len(widths))]
    kinds = "".join(
        rf"p{{{width / _LINE_CHARACTERS:.2f}\linewidth}}" if is_wrapped else side
        for width, is_wrapped, side in zip(widths, wraps, sides, strict=True)
    )

    def text(place: int, cell: str) -> str:
        cell = _MINUS.sub("−", cell)
        if wraps[place]:
            return rf"\raggedright {_breakable(cell)}"
        return stack(place, "t", cell.split("\n"))

    def stack(place: int, anchor: str, lines: list[str]) -> str:
        stacked = r"\\".join(map(_marked if sides[place] == "r" else escaped, lines))
        begin = rf"\begin{{tabular}}[{anchor}]{{@{{}}{sides[place]}@{{}}}}"
        return rf"{begin}{stacked}\end{{tabular}}" if lines[1:] else stacked

    def heading(place: int, name: str) -> str:
        return stack(place, "b", wrap(name, widths[place] + 1))

    def title(name: str, *, is_first: bool) -> str:
        lines = r"\\".join(map(escaped, wrap(name, _LINE_CHARACTERS - 10)))
        spanning = rf"\multicolumn{{{len(header)}}}{{@{{}}l@{{}}}}{{\itshape\shortstack[l]{{{lines}}}}} \\"
        return "\\noalign{\\medskip}\n" * (not is_first) + spanning

    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + (r" \tabularnewline" if wraps[-1] else r" \\")  # \raggedright redefines \\.

    is_grouped = keys == 2 and sides[1] == "l"
    body = [
        line(text(place, "" if is_grouped and (place, cell) == (0, above) else cell) for place, cell in enumerate(row))
        if len(row) == len(header)
        else title(row[0], is_first=above is None)
        for above, row in zip([None, *(row[0] for row in rows)], rows, strict=False)
    ]
    top = [line(heading(*one) for one in enumerate(header)), r"\midrule"] * any(header)
    return "\n".join(
        [rf"\begin{{tabular}}{{@{{}}{kinds}@{{}}}}", r"\toprule", *top, *body, r"\bottomrule", r"\end{tabular}"]
    )


def _marked(value: str) -> str:
    """The marks after an interval stand outside its column, so that the numbers stay in line."""
    plain = value.rstrip("*†")
    if plain == value or not plain.endswith(")"):
        return escaped(value)
    return escaped(plain) + r"\rlap{$^{" + value[len(plain) :].replace("†", r"\dagger") + "}$}"


def _breakable(text: str) -> str:
    """A long name, such as a model's, may break after its separators, or else where the line ends."""

    def word(one: str) -> str:
        if len(one) <= _UNBROKEN + 6 or not one.isascii():
            return escaped(one)
        return r"\allowbreak{}".join(map(escaped, re.findall(rf"[^/_-]{{1,{_UNBROKEN}}}[/_-]*|[/_-]+", one)))

    return " ".join(map(word, text.split()))
