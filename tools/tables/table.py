"""Loading a table from its lines of text, and describing it to a model."""

import re
import sys
import unicodedata
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from memory.text import CELL_BREAK, Span, ellipsise
from tools.tables.columns import TEXT, Column, ColumnReader, Conventions
from tools.tables.grids import Grid
from tools.tables.marks import unstruck, without_note_mark
from tools.tables.names import identifier, in_sql, made_unique
from tools.tables.problems import Problem
from tools.tables.totals import other_than_records

SHOWN_ROWS = 3
_SHOWN_CHARS = 60
_DECIMAL_COMMA = re.compile(r"\d,\d\d?(?![\d,])")
_DATE_FORMAT = re.compile(r"(?i)\b(?:(dd?)\W?mm?|mm?\W?dd?)\W?yy")


@dataclass(frozen=True, slots=True)
class Table:
    """A table's records, as typed columns."""

    columns: Sequence[Column]
    starts: Sequence[int]
    ends: Sequence[int]
    """With `starts`, the span of each record in the document's text."""
    left_out: Sequence[Span]
    """The totals, notes and struck-out rows, which are no records."""

    @property
    def nbytes(self) -> int:
        return sum(sys.getsizeof(column.cells) for column in self.columns) + 16 * len(self.starts)

    def describe(self, name: str, title: str) -> str:
        """Return the columns with their types and labels, and the first records."""
        samples = zip(*map(_first_cells, self.columns), strict=True)
        return "\n".join(
            [
                f"TABLE {in_sql(name)}, {len(self.starts)} rows{f' ({title})' if title else ''}",
                *map(_described, self.columns),
                CELL_BREAK.join(column.name for column in self.columns),
                *(CELL_BREAK.join(cells) for cells in samples if self.starts),
            ]
        )


def load_tables(text: str, grids: Sequence[Grid], stated: Conventions, *, is_prose: bool) -> list[Table]:
    """Load the tables of a text. What `stated` says holds where a column's own cells leave it open."""
    commas_likely_group = is_prose and not _DECIMAL_COMMA.search(text)
    return [_load(text, grid, stated, commas_likely_group) for grid in grids]


def _load(text: str, grid: Grid, stated: Conventions, commas_likely_group: bool) -> Table:
    lines = [(span, cells) for span, cells in grid.rows(text) if any(cells) and cells != grid.names]
    rows = [cells if len(cells) == grid.width else _fitted(cells, grid.width) for _, cells in lines]
    has_struck = text.find("~~", grid.body, grid.end) >= 0
    left_out = _struck_and_other_than_records(rows) if has_struck else other_than_records(rows)
    left_out |= _footnotes([cells for _, cells in lines], grid.width)
    records = [row for at, row in enumerate(rows) if at not in left_out]
    spans = [span for at, (span, _) in enumerate(lines) if at not in left_out]

    titles = [without_note_mark(unstruck(title)) or title for title in _fitted(grid.names, grid.width)]
    names = made_unique(identifier(title) or f"column_{at}" for at, title in enumerate(titles, 1))
    cells = list(zip(*records, strict=True)) or [()] * grid.width
    kept = [at for at in range(grid.width) if titles[at] or any(cells[at])] or [0]
    readers = [ColumnReader(names[at], cells[at]) for at in kept]
    conventions = _conventions(readers, titles, stated)
    columns = [
        replace(reader.typed(conventions, commas_likely_group=commas_likely_group), title=titles[at])
        for at, reader in zip(kept, readers, strict=True)
    ]
    if shifted := next((span for span, cells in lines if any(cells[grid.width :])), None):
        problem = Problem("extra_cells", {"row": ellipsise(text[slice(*shifted)], 2 * _SHOWN_CHARS)})
        columns[1:] = [replace(each, problem=problem, is_usable_as_text=False) for each in columns[1:]]
    starts, ends = (array("q", (span[side] for span in spans)) for side in (0, 1))
    return Table(columns, starts, ends, [lines[at][0] for at in sorted(left_out)])


def _fitted(cells: Sequence[str], width: int) -> list[str]:
    return [*cells[:width], *[""] * (width - len(cells))]


def _struck_and_other_than_records(rows: Sequence[Sequence[str]]) -> set[int]:
    """Return the places of the wholly struck-out rows, and of the totals and notes among the rest."""
    standing = {at: cells for at, row in enumerate(rows) if any(cells := list(map(unstruck, row)))}
    places = list(standing)
    others = {places[at] for at in other_than_records(list(standing.values()))}
    return others | (set(range(len(rows))) - standing.keys())


def _footnotes(rows: Sequence[Sequence[str]], width: int) -> set[int]:
    """Return the places of the last lines, as far as they are not divided into cells."""
    last = max((at for at, cells in enumerate(rows) if len(cells) > 1), default=-1)
    return set(range(last + 1, len(rows))) if width > 1 else set()


def _conventions(readers: Sequence[ColumnReader], titles: Sequence[str], stated: Conventions) -> Conventions:
    """Complete what is stated with what the table's columns, or a format in its header, agree on."""
    formats = [bool(match[1]) for match in map(_DATE_FORMAT.search, titles) if match]
    commas = _agreed(answer for reader in readers for answer in reader.decimal_commas)
    days = _agreed([*formats, *(answer for reader in readers for answer in reader.days_first)])
    return Conventions(
        commas if stated.decimal_comma is None else stated.decimal_comma,
        days if stated.day_first is None else stated.day_first,
    )


def _agreed(answers: Iterable[bool]) -> bool | None:
    return different.pop() if len(different := set(answers)) == 1 else None


def _first_cells(column: Column) -> list[str]:
    return [ellipsise(cell, _SHOWN_CHARS) for cell in column.cells.split("\n", SHOWN_ROWS)[:SHOWN_ROWS]]


def _described(column: Column) -> str:
    values = [*column.labels, ""] if column.labels and column.blanks else column.labels
    labels = ", ".join(f"'{ellipsise(label, _SHOWN_CHARS)}'" for label in values)
    remark = "free text" if column.is_prose else f"in {column.unit}" if column.unit else labels
    remarks = [
        f'headed "{ellipsise(column.title, _SHOWN_CHARS)}"' if _name_says_less(column) else "",
        remark,
        "NULL in some rows" if column.type != TEXT and (column.blanks or column.missing) else "",
    ]
    said = "; ".join(filter(None, remarks))
    return f"- {in_sql(column.name)} {column.type.partition('(')[0]}{f': {said}' if said else ''}"


def _name_says_less(column: Column) -> bool:
    """Return whether the name lacks a sign of its header, such as a currency, or had to be numbered."""
    has_sign = any(unicodedata.category(each).startswith("S") for each in column.title)
    return has_sign or (bool(column.title) and column.name != identifier(column.title))
