"""Telling a table's header from the titles above it and the records below it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, zip_longest
from typing import Literal, NamedTuple

from tools.tables.dates import read_date
from tools.tables.marks import unstruck
from tools.tables.numbers import is_placeholder, read_amount

SAMPLE_ROWS = 40
_TITLE_ROWS = 20
_RECORDS_IN_A_ROW = 3
_YEAR = re.compile(r"(?:19|20)\d\d")

_CellKind = Literal["empty", "text", "year", "number", "date"]
_Kinds = Sequence[_CellKind]


class Header(NamedTuple):
    names: Sequence[str]
    """Empty if the table has no header."""
    row: int
    """The place of the header among the rows, or of the first record if there is none."""
    first_record: int


def find_header(rows: Sequence[Sequence[str]]) -> Header:
    """Find the header among a table's first rows: the fullest row with words above the columns of figures."""
    if len(rows) > 1 and all(len(row) == 2 and row[0].endswith((":", "：")) for row in rows[:2]):
        return Header((), 0, 0)  # A form, with a label and a value in each row.
    kinds = [[_kind(cell) for cell in row] for row in rows]
    columns = [_usual(each) for each in zip_longest(*kinds[len(kinds) // 2 :], fillvalue="empty")]
    figures = {at: kind for at, kind in enumerate(columns) if kind not in ("empty", "text")}
    if not figures:
        return _above_text(rows)
    is_record = [_fitting(row, figures) * 2 > len(figures) for row in kinds]
    body = next(at for at in range(len(rows) + 1) if all(is_record[at : at + _RECORDS_IN_A_ROW]))
    candidates = [at for at in range(min(body, _TITLE_ROWS)) if _names_figures(kinds[at], figures)]
    if not candidates:
        first = next(at for at, row in enumerate(rows) if _fullness(row) * 2 > _fullness(rows[-1]))
        return Header((), first, first)
    row = max(candidates, key=lambda at: _fullness(rows[at]))
    has_units = row + 1 < body and _holds_units(kinds[row + 1], figures)
    return Header(_with_groups(rows[row], rows[row - 1] if row else ()), row, row + 1 + has_units)


def has_figures(cells: Sequence[str]) -> bool:
    """Return whether any of the cells is a number or a date. A year is not, as it often heads a column."""
    return any(_kind(cell) in ("number", "date") for cell in cells)


def _kind(cell: str) -> _CellKind:
    if is_placeholder(cell := unstruck(cell)):
        return "empty"
    if _YEAR.fullmatch(cell):
        return "year"
    return "number" if read_amount(cell) else "date" if read_date(cell) else "text"


def _usual(kinds: _Kinds) -> _CellKind:
    filled = Counter[_CellKind](kind for kind in reversed(kinds) if kind != "empty")
    return max(filled, key=filled.__getitem__, default="empty")


def _fitting(row: _Kinds, figures: Mapping[int, _CellKind]) -> int:
    """Count the cells that hold what their column of figures usually does."""
    return sum(kind == figures.get(at) for at, kind in enumerate(row))


def _names_figures(row: _Kinds, figures: Mapping[int, _CellKind]) -> bool:
    above = [kind for at, kind in enumerate(row) if at in figures and kind != "empty"]
    return _fitting(row, figures) * 2 < len(above)


def _fullness(row: Sequence[str]) -> int:
    """Count a row's different cells. An empty corner above the rows' labels counts too."""
    return len(set(filter(None, row))) + (len(row) > 1 and not row[0] and all(row[1:]))


def _above_text(rows: Sequence[Sequence[str]]) -> Header:
    """Take the first row that is no title for the header, unless its cells recur among the records."""
    most = max(map(_fullness, rows))
    row = next(at for at, cells in enumerate(rows) if _fullness(cells) * 2 > most or not most)
    names = rows[row]
    records = [cells for cells in rows[row + 1 :] if cells != names]
    if any(name and name == cell for cells in records for name, cell in zip(names, cells, strict=False)):
        return Header((), row, row)
    return Header(names, row, row + 1)


def _holds_units(kinds: _Kinds, figures: Mapping[int, _CellKind]) -> bool:
    """Return whether a row has no figures, and nothing but blanks outside the columns of figures."""
    return all(kind == "empty" or (kind == "text" and at in figures) for at, kind in enumerate(kinds))


def _with_groups(names: Sequence[str], above: Sequence[str]) -> list[str]:
    """Complete empty and repeated names from the row above, if that names groups of columns."""
    if len(above) != len(names) or sum(map(bool, above)) < 2:
        return list(names)
    groups: list[str] = list(accumulate(above, lambda left, cell: cell or left, initial=""))[1:]
    uses = Counter(names)
    return [
        f"{group} {name}" if name and uses[name] > 1 else name or own
        for name, group, own in zip(names, groups, above, strict=True)
    ]
