"""Blocks as LaTeX tables, which need no package. They have the rules of booktabs if that is loaded."""

import re
from collections.abc import Iterable, Iterator, Sequence

from carnet.base.latex import escaped
from carnet.views.blocks import Facts, Media, Note, Table
from carnet.views.plots import Block

# At \footnotesize, on the 345 pt line and 550 pt page of the standard classes.
_LINE_CHARACTERS = 80
_PAGE_LINES = 40
_GAP, _WIDEST = 2.5, 32
_MINUS = re.compile(r"(?<![\w.)%-])-(?=\.?\d)")
_RULES = "".join(rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom"))
_SMALL = r"\footnotesize\setlength{\tabcolsep}{5pt}"


def latex_table(title: str, blocks: Iterable[Block]) -> str:
    """A float with a caption. What does not fit on one page is set in the text instead, as a float would be cut off."""
    blocks = list(blocks)
    tables = [table for block in blocks if (table := _as_table(block))]
    notes = (block.text for block in blocks if isinstance(block, Note))
    caption = escaped(" ".join([title + "." * title[-1:].isalnum(), *notes]))
    pieces = [piece for table in tables for piece in _pieces(table)]
    body = _joined(pieces)
    if sum(lines for _, lines in pieces) > _PAGE_LINES + 3:
        return "\n".join([r"\begin{center}", rf"{caption}\par\nopagebreak\medskip{_SMALL}", body, r"\end{center}", ""])
    label = "-".join(re.findall("[a-z0-9]+", title.lower())[:8]) or "result"
    opening = [r"\begin{table}", rf"\centering{_SMALL}", rf"\caption{{{caption}}}", rf"\label{{tab:{label}}}"]
    return "\n".join([*opening, body, r"\end{table}", ""])


def tabular(table: Table) -> str:
    """With no float around it. A long or wide one is several, each with the heading and the first column."""
    return f"{{{_joined(_pieces(table))}}}"


def _joined(pieces: Iterable[tuple[str, int]]) -> str:
    return f"{_RULES}%\n" + "\n\\par\\medskip\n".join(text for text, _ in pieces)


def _as_table(block: Block) -> Table | None:
    if isinstance(block, Facts) and block.facts:
        return Table(columns=["", ""], rows=list(map(list, block.facts)))
    if isinstance(block, Media):
        return Table(columns=["", ""], rows=[[block.file, block.caption or block.alt]])
    return block if isinstance(block, Table) and block.columns else None


def _pieces(table: Table) -> Iterator[tuple[str, int]]:
    """Each with its height in lines."""
    cells = [table.columns, *(list(map(str, row)) for row in table.rows)]
    lengths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    widths, numeric = [min(length, _WIDEST) or 1 for length in lengths], table.numeric_columns()
    for places in _side_by_side(widths):
        aligned = "".join(
            f"p{{{_WIDEST / _LINE_CHARACTERS}\\linewidth}}" if lengths[n] > _WIDEST else "r" if n in numeric else "l"
            for n in places
        )
        header, *rows = ([row[place] for place in places] for row in cells)
        page: list[list[str]] = []
        lines = 0
        for row in rows:
            height = max(-(-len(cell) // _WIDEST) for cell in row) or 1
            if page and lines + height > _PAGE_LINES:
                yield _tabular(aligned, header, page), lines + 3
                page, lines = [], 0
            page.append(row)
            lines += height
        yield _tabular(aligned, header, page), lines + 3


def _side_by_side(widths: Sequence[int]) -> Iterator[list[int]]:
    places = [0]
    for place in range(1, len(widths)):
        if places[1:] and sum(widths[one] + _GAP for one in (*places, place)) > _LINE_CHARACTERS:
            yield places
            places = [0]
        places.append(place)
    yield places


def _tabular(aligned: str, header: list[str], rows: list[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(escaped(_MINUS.sub("−", cell)) for cell in cells) + r" \\"

    heading = [line(header), r"\midrule"] * any(header)
    opening = [rf"\begin{{tabular}}{{{aligned}}}", r"\toprule", *heading]
    return "\n".join([*opening, *map(line, rows), r"\bottomrule", r"\end{tabular}"])
