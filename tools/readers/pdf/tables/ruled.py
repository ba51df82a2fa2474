"""Reading tables with ruled cells, whose text may wrap or be missing without upsetting the row."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tools.readers.pdf.geometry import (
    Box,
    Word,
    bounds,
    by_line,
    centre,
    height,
    holds,
    middle,
    touches,
    width,
)
from tools.readers.pdf.tables.table import Cells, Table, has_figure, rows_of, with_one_header, words_of
from tools.readers.pdf.text import is_figure

_SAME_PLACE = 3.0
_MAX_CROSSINGS = 100_000
_FEW_BANDS = 3
_PROSE_LINES = 12


@dataclass(slots=True)
class _Band:
    """The cells between two horizontal rules."""

    walls: list[float]
    """The edges of its cells, from the table's left to its right."""
    cells: Cells
    is_open: list[bool]
    """For each cell, whether it is the lower part of the cell above."""


def ruled_tables(
    words: Sequence[Word], rules: Sequence[Box]
) -> tuple[list[Table], list[list[Word]], list[Word]]:
    """Return the ruled tables, the words of each box that holds more than a cell's text, and the rest."""
    tables: list[Table] = []
    boxed: list[list[Word]] = []
    rest = list(words)
    for level, upright in sorted(_grids(rules), key=lambda grid: width(bounds(grid[0]))):
        box = bounds([*level, *upright])
        bands = _bands([word for word in rest if holds(box, word)], level, upright)
        taken: set[Word] = set()
        for part in _parts(bands):
            if len(part) <= _FEW_BANDS and any(map(_is_panels, part)):
                boxed += (cells := [cell for band in part for cell in band.cells if cell])
            elif table := _table(part):
                tables.append(table)
                cells = [cell for band in part for cell in band.cells]
            else:
                continue
            taken.update(words_of(cells))
        rest = [word for word in rest if word not in taken]
    return tables, boxed, rest


def _grids(rules: Sequence[Box]) -> Iterator[tuple[list[Box], list[Box]]]:
    """Yield the horizontal and the vertical rules of each set that hangs together."""
    upright = [_flipped(rule) for rule in _joined(_flipped(r) for r in rules if height(r) > width(r))]
    level = _joined(rule for rule in rules if height(rule) <= width(rule)) if upright else []
    if len(level) * len(upright) > _MAX_CROSSINGS:
        return
    grids: list[tuple[set[Box], list[Box]]] = []
    for wall in (rule for rule in upright if height(rule) > 2 * _SAME_PLACE):  # Not the ticks of an axis.
        floors, walls = {rule for rule in level if touches(rule, wall, _SAME_PLACE)}, [wall]
        for other in [grid for grid in grids if not floors.isdisjoint(grid[0])]:
            grids.remove(other)
            floors, walls = floors | other[0], walls + other[1]
        if floors:
            grids.append((floors, walls))
    yield from (
        (list(floors), walls) for floors, walls in grids if len(floors) > 1 and len(floors) + len(walls) > 3
    )


def _flipped(box: Box) -> Box:
    return Box(box.top, box.left, box.bottom, box.right)


def _joined(rules: Iterable[Box]) -> list[Box]:
    """Return horizontal rules from the top down, with those that are drawn a cell at a time made whole."""
    rules = list(rules)
    heights = _distinct(map(middle, rules))
    joined: list[Box] = []
    snapped = ((heights[bisect_right(heights, middle(rule)) - 1], rule.left, rule.right) for rule in rules)
    for y, left, right in sorted(snapped):
        if joined and joined[-1].top == y and left <= joined[-1].right + _SAME_PLACE:
            joined[-1] = joined[-1]._replace(right=max(right, joined[-1].right))
        else:
            joined.append(Box(left, y, right, y))
    return joined


def _distinct(places: Iterable[float], reach: float = _SAME_PLACE) -> list[float]:
    """Sort positions, and drop each that is nearly the same as the one before."""
    kept: list[float] = []
    for place in sorted(places):
        if not kept or place - kept[-1] > reach:
            kept.append(place)
    return kept


def _bands(words: Sequence[Word], level: Sequence[Box], upright: Sequence[Box]) -> list[_Band]:
    """Sort words into the grid's cells. Those of a cell that spans rows go to the first of them."""
    box, reach = bounds([*level, *upright]), 2 * _SAME_PLACE
    ys = _distinct([box.top, box.bottom, *(rule.top for rule in level)], reach)
    xs = _distinct([box.left, box.right, *(rule.left for rule in upright)], reach)
    bands: list[_Band] = []
    for top, bottom in pairwise(ys):
        # A wall goes from floor to ceiling, which the lines of a diagram do not.
        crossing = (
            rule.left for rule in upright if rule.top <= top + reach and rule.bottom >= bottom - reach
        )
        walls = sorted({xs[0], xs[-1], *(xs[bisect_right(xs, x) - 1] for x in crossing)})
        ceiling = [rule for rule in level if top <= rule.top <= top + reach]
        is_open = [
            bool(bands)
            and {left, right} <= set(bands[-1].walls)
            and not any(rule.left <= (left + right) / 2 <= rule.right for rule in ceiling)
            for left, right in pairwise(walls)
        ]
        bands.append(_Band(walls, [[] for _ in is_open], is_open))
    for word in words if bands and len(xs) > 1 else ():
        row, x = _slot(ys, middle(word)), centre(word)
        while bands[row].is_open[_slot(bands[row].walls, x)]:
            row -= 1
        bands[row].cells[_slot(bands[row].walls, x)].append(word)
    return [band for band in bands if any(band.cells)]


def _slot(edges: Sequence[float], place: float) -> int:
    return bisect_left(edges, place, 1, len(edges) - 1) - 1


def _parts(bands: Sequence[_Band]) -> Iterator[list[_Band]]:
    """Split a grid where its columns change. A band of one cell is a row only between like rows."""
    part: list[_Band] = []
    walls: set[float] = set()
    for at, band in enumerate(bands):
        own = set(band.walls)
        if len(own) == 2:
            fits = bool(part) and at + 1 < len(bands) and bands[at + 1].walls == part[-1].walls
        else:
            fits = own <= walls or walls <= own
        if not fits and part:
            yield part
            part, walls = [], set()
        if fits or len(own) > 2:
            part.append(band)
            walls |= own
    if part:
        yield part


def _is_panels(band: _Band) -> bool:
    """Return whether the band's cells are boxes side by side, each with a list or a column of its own."""

    def is_list(lines: Sequence[Sequence[Word]]) -> bool:
        parted = [
            line
            for line in lines
            if any(after.left - word.right > 1.8 * height(word) for word, after in pairwise(line))
        ]
        return (
            len(parted) > 1
            and 2 * len(parted) >= len(lines)
            and any(has_figure(line[-1:]) for line in parted)
        )

    cells = [by_line(cell) for cell in band.cells if cell]
    is_prose = all(len(lines) > _PROSE_LINES and len(words_of(lines)) > 4 * len(lines) for lines in cells)
    return is_prose or any(map(is_list, cells))


def _table(bands: Sequence[_Band]) -> Table | None:
    xs = sorted({wall for band in bands for wall in band.walls})
    rows: list[Cells] = []
    for band in bands:
        row: Cells = [[] for _ in xs[1:]]
        for left, cell, is_open in zip(band.walls, band.cells, band.is_open, strict=False):
            above = rows[-1][xs.index(left)] if is_open and rows else []
            # A figure that spans rows is given once, or a sum would count it twice.
            row[xs.index(left)] = above if above and (left == xs[0] or not has_figure(above)) else cell
        rows += _split(row, is_main=len(bands) <= _FEW_BANDS)
    if not any(sum(map(bool, row)) > 1 for row in rows):
        return None
    used = [
        at
        for at in range(len(xs) - 1)
        if len(rows) < 2 or xs[at + 1] - xs[at] > 12 or any(row[at] for row in rows)
    ]
    table = Table.of(
        [[row[at] for at in used] for row in rows],
        [Box(xs[at], 0, xs[at + 1], 0) for at in used],
        is_ruled=True,
    )
    if len(bands) > 1 and len(rows) > 2 and len(used) == len(xs) - 1 and _has_two_headers(bands, table):
        spans = [range(xs.index(left), xs.index(right)) for left, right in pairwise(bands[0].walls)]
        table.rows = with_one_header(table.rows, spans)
    return table


def _has_two_headers(bands: Sequence[_Band], table: Table) -> bool:
    """Return whether the second band names the columns under the wide cells of the first."""
    upper, lower = bands[:2]
    is_named = not any(map(is_figure, table.rows[1])) or not upper.cells[0]
    return set(upper.walls) < set(lower.walls) and (any(lower.is_open) or is_named)


def _split(row: Cells, *, is_main: bool) -> list[Cells]:
    """Split a band that holds several rows, as in a table that rules only its columns.

    Such a band has stacks of figures, or equally many entries in each cell. `is_main` says that the table
    has few other bands.
    """
    cells = [by_line(cell) for cell in row if cell]
    stacks = [len(lines) for lines in cells if len(lines) > 1 and all(map(has_figure, lines))]
    counts = {len(lines) for lines in cells}
    is_entries = (
        len(counts) == 1
        and max(counts) > 2
        and not any(
            line[0].text[0].islower() and not lines[0][0].text[0].islower()
            for lines in cells
            for line in lines
        )
    )
    is_stacked = sum(len(lines) > 1 for lines in cells) > 1 and (
        is_main or len(stacks) > 1 or sum(stacks) > 3
    )
    if len(cells) < 2 or not ((stacks and is_stacked) or (is_main and is_entries)):
        return [row]
    column_of = {word: at for at, cell in enumerate(row) for word in cell}
    return rows_of(
        [
            [[word for word in line if column_of[word] == at] for at in range(len(row))]
            for line in by_line(column_of)
        ]
    )
