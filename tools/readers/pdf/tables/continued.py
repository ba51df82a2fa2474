"""Joining the parts of a table that a page break has cut."""

import re
from collections.abc import Sequence

from tools.readers.pdf.geometry import Box, gap_across, width
from tools.readers.pdf.tables.table import Table
from tools.readers.pdf.text import is_figure, joined_lines

_DIGIT = re.compile(r"\d")


def repeats_header(table: Table, part: Table) -> bool:
    return _letters(table.rows[0]) == _letters(part.rows[0])


def extend(table: Table, part: Table) -> bool:
    """Add the rows of `part` to a table if they carry it on, and return whether they do.

    A header that `part` repeats is left out, and a row that the page break cut in two is made whole.
    """
    is_repeated = repeats_header(table, part) and len(part.columns) == len(table.columns)
    places = range(len(table.columns)) if is_repeated else _places(part.columns, table.columns)
    if places is None:
        return False
    rows = [
        [row[places.index(at)] if at in places else "" for at in range(len(table.columns))]
        for row in part.rows
    ]
    figures = [at for at, column in enumerate(zip(*table.rows[1:], strict=True)) if _is_figures(column)]
    if is_repeated:
        header = (
            2 if len(rows) > 2 and table.rows[1:2] == rows[1:2] and not any(map(is_figure, rows[1])) else 1
        )
        rows = rows[header:]
    elif (named := [rows[0][at] for at in figures if rows[0][at]]) and all(map(_is_name, named)):
        return False  # It has a header of its own.
    if rows and len(table.rows) > 1 and _is_rest_of_row(rows[0], table.rows, figures):
        table.rows[-1] = [joined_lines(pair) for pair in zip(table.rows[-1], rows.pop(0), strict=True)]
    table.rows += rows
    return True


def _letters(row: Sequence[str]) -> str:
    return "".join(filter(str.isalnum, "".join(row)))


def _is_name(cell: str) -> bool:
    return not is_figure(cell) and sum(map(str.isalpha, cell)) > 2


def _is_figures(column: Sequence[str]) -> bool:
    return sum(map(is_figure, column)) > 0.8 * sum(map(bool, column))


def _places(own: Sequence[Box], columns: Sequence[Box]) -> Sequence[int] | None:
    """Return which of `columns` each of `own` stands under, or None if they do not line up."""
    # Facing pages have different margins.
    for shift in (0, columns[0].left - own[0].left):
        moved = [box._replace(left=box.left + shift, right=box.right + shift) for box in own]
        places = [min(range(len(columns)), key=lambda at: gap_across(box, columns[at])) for box in moved]
        if len(set(places)) == len(own) and all(
            gap_across(box, columns[at]) < -0.4 * min(width(box), width(columns[at]))
            and sum(gap_across(box, other) < -8 for other in columns) < 2
            for box, at in zip(moved, places, strict=True)
        ):
            return places
    return None


def _is_rest_of_row(row: Sequence[str], rows: Sequence[Sequence[str]], figures: Sequence[int]) -> bool:
    """Return whether a row is the end of the last of `rows`: neither is whole, and no figures collide."""
    last = rows[-1]
    always = [at for at in range(len(row)) if all(each[at] for each in rows[1:-1])]
    if any(row[at] and last[at] for at in figures) or len(rows) < 3:
        return False
    if any(
        _DIGIT.search(cell) and _DIGIT.sub("0", cell) == _DIGIT.sub("0", above)
        for cell, above in zip(row, last, strict=True)
    ):
        return False  # Two dates, say, under a cell that spans both their rows.
    lacks_figures = any(at in always and not row[at] for at in figures)
    return (0 in always and not row[0]) or (lacks_figures and row[0][:1].islower())
