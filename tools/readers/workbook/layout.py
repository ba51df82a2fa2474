"""Writing a workbook's sheets as text: a heading for each, and below it its tables and loose lines."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from tools.document import Content
from tools.readers import limits
from tools.readers.headings.outline import composed, on_one_line
from tools.readers.joining import Titled, joined
from tools.readers.workbook.sheets import CellKind, Sheet, SheetCell, SheetRow
from tools.readers.writer import row_text

_SAMPLE_ROWS = 20
_MAX_HEADER_ROWS = 3
_EMPTY = SheetCell("")


def workbook_content(sheets: Iterable[Sheet]) -> Content:
    """Return the text and outline of the sheets that hold anything."""
    return joined(
        Titled(f"{sheet.name} (hidden sheet)" if sheet.is_hidden else sheet.name, Content(text))
        for sheet in sheets
        if (text := composed("\n\n".join(_SheetLayout(sheet).blocks())))
    )


class _SheetLayout:
    """Finds the tables among a sheet's cells. A group of rows is given by their numbers."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._rows = sheet.rows
        self._merged_across = {
            (each.top, each.left): each for each in sheet.merged if each.right > each.left + 1
        }
        self._length = 0

    def blocks(self) -> Iterator[str]:
        """Yield the sheet's tables and paragraphs in order, and then its notes."""
        self._repeat_merged_labels()
        for rows in _side_by_side(self._sheet.rows):
            self._rows = rows
            for group in self._groups():
                yield from self._group_blocks(group)
        yield from map(on_one_line, self._sheet.notes)

    def _repeat_merged_labels(self) -> None:
        """Repeat a cell that spans rows in each of them, unless it is an amount, which must count once."""
        numbers = sorted(self._rows)
        for top, left, bottom, _ in self._sheet.merged:
            row = self._rows.get(top, {})
            if (cell := row.get(left)) and (cell.kind is not CellKind.NUMBER or left == min(row)):
                for number in numbers[bisect_left(numbers, top) : bisect_left(numbers, bottom)]:
                    self._rows[number][left] = cell

    def _groups(self) -> Iterator[list[int]]:
        """Yield the rows of each table with the lines above it. An empty row alone does not end a table."""
        group: list[int] = []
        waiting: list[int] = []
        for run in _consecutive(self._rows):
            full = next((at for at, number in enumerate(run) if len(self._rows[number]) > 1), None)
            if full is None:
                waiting += run
                continue
            if group and self._starts_table(run[full:], group):
                yield group
                group = []
            group += waiting + run
            waiting = []
        yield from filter(None, (group, waiting))

    def _starts_table(self, run: Sequence[int], group: Sequence[int]) -> bool:
        """Return whether rows that follow an empty one are a new table, and not more of the one above."""
        first = self._rows[run[0]]
        recent = [self._rows[number] for number in group[-_SAMPLE_ROWS:]]
        known = {column for number in group[:_SAMPLE_ROWS] for column in self._rows[number]}
        if 2 * len(first.keys() - known) >= len(first):
            return True
        if len(run) == 1:
            return False
        if _is_bold(first) and not _is_bold(self._rows[run[1]]):
            return True
        valued = {column for row in recent for column, cell in row.items() if cell.kind is not CellKind.TEXT}
        return _is_text(first) and (bool(valued & first.keys()) or first.keys() > known)

    def _group_blocks(self, group: Sequence[int]) -> Iterator[str]:
        """Yield a group's title lines, and then its table."""
        width = max(len(self._rows[number]) for number in group[:_SAMPLE_ROWS])
        start = 0
        while start < len(group) and self._is_title(group[start : start + _SAMPLE_ROWS], width):
            start += 1
        for run in _consecutive(group[:start]):
            yield "\n".join(on_one_line(" ".join(_texts(self._rows[number]))) for number in run)
        if start < len(group):
            yield "\n".join(self._table_lines(group[start:]))

    def _is_title(self, numbers: Sequence[int], width: int) -> bool:
        """Return whether the first of these rows stands above a table whose fullest row has `width` cells."""
        row, *below = (self._rows[number] for number in numbers)
        if len(row) == 1:  # The header of two columns may leave its corner empty.
            is_header = width == 2 and bool(below) and len(below[0]) == 2 and min(row) == max(below[0])
            return not is_header or _is_text(below[0])
        if self._spans_columns(numbers[0]) and numbers[0] + 1 in self._rows:
            return False
        # A header may have gaps too, but then no fuller row of labels follows it.
        return 2 * len(row) <= width and any(
            2 * len(each) > width and (_is_text(each) or _is_bold(each)) for each in below
        )

    def _spans_columns(self, number: int) -> bool:
        return any((number, column) in self._merged_across for column in self._rows[number])

    def _table_lines(self, numbers: Sequence[int]) -> Iterator[str]:
        columns = sorted({column for number in numbers for column in self._rows[number]})
        depth = 1
        while depth < min(_MAX_HEADER_ROWS, len(numbers) - 1) and self._heads_columns(numbers[depth - 1]):
            depth += 1
        header = row_text(self._column_names(numbers[:depth], columns))
        yield header
        for number in numbers[depth:]:
            row = self._rows[number]
            line = row_text([row.get(column, _EMPTY).text for column in columns])
            self._length += len(line)
            limits.check_text(self._length)
            if line != header:
                yield line

    def _heads_columns(self, number: int) -> bool:
        """Return whether a merged cell of this row stands over several labels, as a year over quarters."""
        below = self._rows.get(number + 1, {})
        merges = filter(None, (self._merged_across.get((number, column)) for column in self._rows[number]))
        is_labels = all(
            cell.kind is CellKind.TEXT
            or cell.is_bold
            or column not in self._rows[number]
            or cell is self._rows[number][column]
            for column, cell in below.items()
        )
        return is_labels and any(
            sum(each.left <= column < each.right for column in below) > 1 for each in merges
        )

    def _column_names(self, numbers: Sequence[int], columns: Sequence[int]) -> list[str]:
        """Return each column's name, made of its labels in these header rows."""
        labels: dict[int, list[str]] = {column: [] for column in columns}
        for number in numbers:
            for left, cell in self._rows[number].items():
                merge = self._merged_across.get((number, left))
                end = bisect_left(columns, merge.right if merge else left + 1)
                for column in columns[bisect_left(columns, left) : end]:
                    labels[column].append(cell.text)
        return [" ".join(dict.fromkeys(each)) for each in labels.values()]


def _side_by_side(rows: dict[int, SheetRow]) -> Iterator[dict[int, SheetRow]]:
    """Split a sheet at the empty columns that part tables. Others only space out the columns of one."""
    edges = [0]
    used = sorted({column for row in rows.values() for column in row})
    for before, band in pairwise(_consecutive(used)):
        if len(before) > 1 and len(band) > 1 and _is_own_table(rows, before, band):
            edges.append(band[0])
    if len(edges) == 1:
        yield rows
        return
    for left, right in pairwise([*edges, used[-1] + 1]):
        cut = ((number, {at: row[at] for at in row if left <= at < right}) for number, row in rows.items())
        yield {number: row for number, row in cut if row}


def _is_own_table(rows: dict[int, SheetRow], before: Sequence[int], band: Sequence[int]) -> bool:
    """Return whether the columns `band` have their own row labels, and other rows than those `before`."""
    left, right = (
        {number for number, row in rows.items() if len(row.keys() & columns) > 1}
        for columns in (before, band)
    )
    is_labelled = all(rows[number].get(band[0], _EMPTY).kind is CellKind.TEXT for number in right)
    return left != right and len(right) > 1 and is_labelled and len(list(_consecutive(right))) == 1


def _consecutive(numbers: Iterable[int]) -> Iterator[list[int]]:
    """Yield the runs of numbers without a gap, in order."""
    for _, run in groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0]):
        yield [number for _, number in run]


def _texts(row: SheetRow) -> list[str]:
    return [row[column].text for column in sorted(row)]


def _is_text(row: SheetRow) -> bool:
    return all(cell.kind is CellKind.TEXT for cell in row.values())


def _is_bold(row: SheetRow) -> bool:
    return all(cell.is_bold for cell in row.values())
