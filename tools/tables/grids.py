"""Where the tables stand in a document's text. Only their first rows are read here, so it is quick.

Readers write a row as one line, with `CELL_BREAK` between its cells. Markdown keeps its own bars.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from memory.text import CELL_BREAK, Span
from tools.tables.headers import SAMPLE_ROWS, Header, find_header

DELIMITED_SUFFIXES = (".csv", ".tsv")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xltx", ".xls", ".ods")

_LONE_BAR = re.compile(r"(?<!\S)\|(?!\S)")
_UNESCAPED_BAR = re.compile(r"(?<!\\)\|")
_EMPHASIS = re.compile(r"(\*{1,3}|__|`)(.+)\1")
_RULE = re.compile(r"[ \t|]*+:?-++:?[ \t]*+\|[-:| \t]*+")
_DRAWN = re.compile(r"[+|]-{4}|-{4}[+|]")
_LINE = re.compile(r"[^\n]+")
_LINES = re.compile(r"[^\n]++(?:\n[^\n]++)*+")
_LINES_WITH_BARS = re.compile(r"(?:[^\n|]*+\|[^\n]*+\n?)++")


@dataclass(frozen=True, slots=True)
class Grid:
    """The place and the header of one table."""

    start: int
    """Where its header starts, or its first record if it has none."""
    body: int
    """Where its first record starts."""
    end: int
    names: Sequence[str]
    """The header's cells, if there is a header."""
    width: int
    is_markdown: bool = False

    def rows(self, text: str) -> Iterator[tuple[Span, list[str]]]:
        """Yield the span and the cells of each line below the header."""
        return ((line.span(), self.cells(line[0])) for line in _LINE.finditer(text, self.body, self.end))

    def cells(self, line: str) -> list[str]:
        return _markdown_cells(line) if self.is_markdown else _cells(line)


def is_spreadsheet(filename: str) -> bool:
    return filename.lower().endswith((*DELIMITED_SUFFIXES, *WORKBOOK_SUFFIXES))


def escaped(cell: str) -> str:
    """Put a backslash before each bar that could be taken for the end of the cell."""
    return _LONE_BAR.sub(r"\\|", cell) if "|" in cell else cell


def find_grids(text: str, headings: Collection[int], *, is_spreadsheet: bool) -> list[Grid]:
    """Return the text's tables, in order. `headings` are the offsets at which its headings start.

    A spreadsheet holds nothing but tables, so there a single column is one too.
    """
    grids: list[Grid] = []
    for start, end in _spreadsheet_blocks(text, headings) if is_spreadsheet else _blocks_with_bars(text):
        if not (grid := _grid(text, start, end, least_width=1 if is_spreadsheet else 2)):
            continue
        if grids and _continues(grids[-1], grid) and not text[grids[-1].end : start].strip():
            grids[-1] = replace(grids[-1], end=grid.end)
        else:
            grids.append(grid)
    if is_spreadsheet and len(grids) == 1:
        return grids
    # Beside a wider table on its sheet, a single column is a title or a note.
    starts = sorted(headings)
    with_wider = {bisect_right(starts, grid.start) for grid in grids if grid.width > 1}
    return [
        grid
        for grid in grids
        if text.find("\n", grid.start, grid.end) >= 0
        and (grid.width > 1 or bisect_right(starts, grid.start) not in with_wider)
    ]


def _spreadsheet_blocks(text: str, headings: Collection[int]) -> Iterator[Span]:
    return (
        block.span() for block in _LINES.finditer(text) if block.start() not in headings or "\n" in block[0]
    )


def _blocks_with_bars(text: str) -> Iterator[Span]:
    end = 0
    while (bar := text.find("|", end)) >= 0:
        block = _LINES_WITH_BARS.match(text, text.rfind("\n", 0, bar) + 1)
        assert block
        end = block.end()
        yield block.start(), end - (text[end - 1] == "\n")


def _grid(text: str, start: int, end: int, least_width: int) -> Grid | None:
    lines = list(islice(_LINE.finditer(text, start, end), SAMPLE_ROWS))
    if len(lines) > 1 and _RULE.fullmatch(lines[1][0]) and least_width > 1:
        names = _markdown_cells(lines[0][0])
        return Grid(start, min(lines[1].end() + 1, end), end, names, len(names), is_markdown=True)
    rows = [_cells(line[0]) for line in lines]
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda each: (widths[each], each))
    # Bars also draw diagrams, where they frame mostly nothing, or meet lines of dashes.
    is_framed = all(not row[0] and not row[-1] for row in rows)
    is_drawing = least_width > 1 and (is_framed or sum(bool(_DRAWN.search(line[0])) for line in lines) > 1)
    if width < least_width or is_drawing or (least_width > 1 and widths[width] * 2 <= len(rows)):
        return None
    header = find_header(rows) if any(map(any, rows)) else Header((), 0, 0)
    starts = [*(line.start() for line in lines), end]
    return Grid(
        starts[header.row], starts[header.first_record], end, header.names, max(width, len(header.names))
    )


def _continues(first: Grid, second: Grid) -> bool:
    """Return whether the second is the rest of the first, as after a page break or an empty row."""
    is_alike = (first.width, first.is_markdown) == (second.width, second.is_markdown)
    return is_alike and not first.is_markdown and (not second.names or second.names == first.names)


def _cells(line: str) -> list[str]:
    cells = [cell.strip() for cell in f" {line} ".split(CELL_BREAK)]
    return [cell.replace(r"\|", "|") for cell in cells] if r"\|" in line else cells


def _markdown_cells(line: str) -> list[str]:
    cells = _UNESCAPED_BAR.split(line.strip().removeprefix("|"))
    plain = [" ".join(cell.replace(r"\|", "|").split()) for cell in (cells if cells[-1] else cells[:-1])]
    return [match[2] if (match := _EMPHASIS.fullmatch(cell)) else cell for cell in plain]
