"""Turning a table with merged and split cells into one header row and records that can each be read alone."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import regex

from memory.errors import TooLarge
from tools.readers import limits
from tools.readers.body.parts import Cell, Part, Row, Table

_MAX_CELLS = 2_000_000
_MAX_HEADER_ROWS = 4
SEE_ABOVE = "↑"
"""What stands in the lower rows of a merged amount. A query takes it for a missing value."""
_AMOUNT = regex.compile(
    r"[(+−-]?(?:[A-Z]{0,2}\p{Sc} ?|[A-Z]{3} )?[+−-]?"
    r"(?:\d{1,3}(?:[ .,'’]\d{2,3})+|\d+)(?:[.,]\d+)?"
    r"(?: ?\p{Sc}| ?\p{L}{1,3}\.?)?\)?\p{No}*"
)
_DATE = regex.compile(r"\d\d?\.\d\d?\.(?:\d\d){1,2}")
_YEAR = regex.compile(r"(?:19|20)\d\d")


class SpanningCell(NamedTuple):
    """A cell as HTML and ODT give it: by how far it reaches, and not by where it stands."""

    parts: list[Part]
    columns: int
    rows: int


def placed(rows: Iterable[tuple[list[SpanningCell], bool]]) -> Table:
    """Build a table from each row's cells and whether it is a header. Cells go around those from above."""
    table, size = Table([]), 0
    reaching: dict[int, tuple[Cell, int]] = {}
    for index, (cells, is_header) in enumerate(rows):
        reaching = {left: (cell, end) for left, (cell, end) in reaching.items() if index < end}
        row = [Cell([], cell.left, cell.right, continues=True) for cell, _ in reaching.values()]
        left = 0
        for parts, columns, height in cells:
            while left in reaching:
                left = reaching[left][0].right
            row.append(Cell(parts, left, left + max(columns, 1)))
            reaching[left] = (row[-1], index + height)
        table.rows.append(Row(sorted(row, key=lambda cell: cell.left), is_header))
        size += len(row)
        if size > _MAX_CELLS:  # A few bytes can span or repeat any number.
            raise TooLarge(f"A table may have at most {_MAX_CELLS:,} cells. Split it.")
    return table


@dataclass(eq=False)
class _Area:
    """A cell's text. The same area stands in every place of the grid that the cell covers."""

    text: str
    row: int = -1
    column: int = -1


def flattened(table: Table, texts: Sequence[Sequence[str]]) -> tuple[list[str], list[list[str]]]:
    """Return a table's titles and its rows, all of one width. `texts` holds the text of each row's cells.

    A title is a first row that spans the table. Several header rows become one. A cell that spans rows is
    repeated in each, unless it is an amount, which a sum would then count twice.
    """
    grid = _grid(table, texts)
    top = 0
    while top < len(grid) - 1 and len(grid[top]) > 1 and _is_title(grid[top]):
        top += 1
    bottom = top + _header_height(grid[top:], [row.is_header for row in table.rows[top:]])
    # A lone first row may be a line of a form, whose value must not be repeated.
    is_header = bottom > top + 1 or table.rows[top].is_header
    header = [
        " ".join(area.text for area in dict.fromkeys(column) if area.text and (is_header or area.column == x))
        for x, column in enumerate(zip(*grid[top:bottom], strict=True))
    ]
    has_keys = [_holds_keys(column, index) for index, column in enumerate(zip(*grid[bottom:], strict=True))]
    records = [
        [_cell_text(area, x, y, is_key=has_keys[x]) for x, area in enumerate(row)]
        for y, row in enumerate(grid[bottom:], bottom)
    ]
    return [row[0].text for row in grid[:top]], [header, *records]


def _cell_text(area: _Area, column: int, row: int, *, is_key: bool) -> str:
    if area.column != column:
        return ""
    return area.text if area.row == row or is_key or not is_amount(area.text) else SEE_ABOVE


def _grid(table: Table, texts: Sequence[Sequence[str]]) -> list[list[_Area]]:
    edges = _column_edges(table)
    limits.check_text(len(edges) * len(table.rows))
    grid: list[list[_Area]] = []
    for y, (row, row_texts) in enumerate(zip(table.rows, texts, strict=True)):
        areas = [_Area("") for _ in edges]
        for cell, text in zip(row.cells, row_texts, strict=True):
            first = bisect_left(edges, cell.left)
            end = max(bisect_left(edges, cell.right), first + 1)
            area = grid[-1][first] if cell.continues and grid else _Area(text, y, first)
            areas[first:end] = [area] * (end - first)
        grid.append(areas)
    return grid


def _column_edges(table: Table) -> list[int]:
    """Return the last left edge of each column.

    Borders that were dragged apart make edges that no one row has both of. Those are one column's.
    """
    rows_at: defaultdict[int, set[int]] = defaultdict(set)
    for index, row in enumerate(table.rows):
        for cell in row.cells:
            rows_at[cell.left].add(index)
    edges = sorted(rows_at)
    for left, right in sorted(pairwise(edges), key=lambda pair: pair[1] - pair[0]):
        kept = edges[bisect_left(edges, right)]
        if rows_at[left].isdisjoint(rows_at[kept]):
            rows_at[kept] |= rows_at[left]
            edges.remove(left)
    return edges


def _is_title(row: list[_Area]) -> bool:
    return row[0] is row[-1]


def _header_height(grid: list[list[_Area]], are_marked: list[bool]) -> int:
    """Return how many rows make the header: those marked as such, and those that divide its groups."""
    most = min(_MAX_HEADER_ROWS, len(grid) - 1)
    if all(are_marked[: most + 1]):  # People also mark a whole table.
        are_marked = [False] * len(grid)
    height = 1
    while height < most:
        is_marked = all(are_marked[: height + 1]) and not _is_title(grid[height])
        if not (is_marked or _divides(grid[height - 1], grid[height])):
            break
        height += 1
    return height


def _divides(upper: list[_Area], lower: list[_Area]) -> bool:
    """Return whether the lower row only names the parts of the upper row's groups of columns."""
    beneath: defaultdict[_Area, set[_Area]] = defaultdict(set)
    for above, below in zip(upper, lower, strict=True):
        if below is not above and below.text:
            if is_amount(below.text) and not _YEAR.fullmatch(below.text):
                return False
            if above.text:
                beneath[above].add(below)
    return bool(beneath) and all(len(parts) > 1 for parts in beneath.values())


def _holds_keys(column: Sequence[_Area], index: int) -> bool:
    """Return whether a column's numbers name their rows, as years do, or order numbers at the far left."""
    numbers = (area.text for area in column if is_amount(area.text))
    return all(number[0].isdecimal() if index == 0 else _YEAR.fullmatch(number) for number in numbers)


def is_amount(text: str) -> bool:
    """Return whether a cell holds a number that a query could add up."""
    return bool(len(text) < 40 and _AMOUNT.fullmatch(text) and not _DATE.fullmatch(text))
