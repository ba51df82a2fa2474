"""Reading tables with ruled cells, whose text may wrap or be missing without upsetting the row."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from tools.readers.body.grid import SEE_ABOVE, is_amount
from tools.readers.pdf.geometry import (
    Box,
    HeightIndex,
    Word,
    bounds,
    by_line,
    centre,
    close_runs,
    height,
    holds,
    middle,
    touches,
    width,
)
from tools.readers.pdf.tables.table import (
    Cells,
    Table,
    has_figure,
    is_wide_gap,
    rows_of,
    with_one_header,
    words_of,
)
from tools.readers.pdf.text import is_figure, is_year, joined_words

_SAME_PLACE = 3.0
_MAX_CROSSINGS = 100_000
_FEW_BANDS = 3
_PROSE_LINES = 12
_COMB_BOX = 26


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
    taken: set[Word] = set()
    grids = sorted(_grids(rules), key=lambda grid: width(bounds(grid[0])))
    placed = HeightIndex(words if grids else ())
    for level, upright in grids:
        box = bounds([*level, *upright])
        inside = [word for word in placed.beside(box) if holds(box, word) and word not in taken]
        bands = _bands(inside, level, upright)
        for part in _parts(bands):
            if _has_unruled_columns(part):
                continue
            if len(part) == 1 and _is_comb(part[0]):
                first, *others = words_of(part[0].cells)
                first.text = "".join(joined_words(cell) or " " for cell in part[0].cells).strip()
                first.right, cells = others[-1].right, [others]
            elif len(part) <= _FEW_BANDS and any(map(_is_panels, part)):
                boxed += (cells := [cell for band in part for cell in band.cells if cell])
            elif table := _table(part):
                tables.append(table)
                cells = [cell for band in part for cell in band.cells]
            else:
                continue
            taken.update(words_of(cells))
    return tables, boxed, [word for word in words if word not in taken]


def _grids(rules: Sequence[Box]) -> Iterator[tuple[list[Box], list[Box]]]:
    """Yield the horizontal and the vertical rules of each set that hangs together."""
    upright = [_flipped(rule) for rule in _joined(_flipped(r) for r in rules if height(r) > width(r))]
    level = _joined(rule for rule in rules if height(rule) <= width(rule)) if upright else []
    if len(level) * len(upright) > _MAX_CROSSINGS:
        return
    grids: list[tuple[set[Box], list[Box]]] = []
    placed = HeightIndex(level)
    for wall in (rule for rule in upright if height(rule) > 2 * _SAME_PLACE):  # Not the ticks of an axis.
        floors = {rule for rule in placed.beside(wall, _SAME_PLACE) if touches(rule, wall, _SAME_PLACE)}
        walls = [wall]
        for other in [grid for grid in grids if not floors.isdisjoint(grid[0])]:
            grids.remove(other)
            floors, walls = floors | other[0], walls + other[1]
        if floors:
            grids.append((floors, walls))
    yield from (
        (list(floors), walls)
        for floors, walls in grids
        if len(floors) + len(walls) > 3 and _is_regular(floors)
    )


def _is_regular(floors: Collection[Box]) -> bool:
    """Return whether horizontal rules are a table's, and not those of boxes that merely touch."""
    ordered = sorted(floors, key=lambda floor: floor.top)
    box = bounds(ordered)
    if len(ordered) <= _FEW_BANDS:
        return len(ordered) > 1 and min(width(ordered[0]), width(ordered[-1])) > 0.85 * width(box)
    at_border = sum(min(each.left - box.left, box.right - each.right) < 2 * _SAME_PLACE for each in ordered)
    return 2 * at_border > len(ordered)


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
    bands = [band for band in bands if any(band.cells)]
    for band, other in [*pairwise(bands), *pairwise(bands[::-1])]:
        _take_walls(band, other.walls)
    return bands


def _take_walls(band: _Band, walls: list[float]) -> None:
    """Give a band of one cell its neighbour's walls, if its text keeps to them.

    Some styles of table rule only every other row.
    """
    if len(band.cells) > 1 or len(walls) < 3:
        return
    cells: Cells = [[] for _ in walls[1:]]
    for run in (run for line in by_line(band.cells[0]) for run in close_runs(line)):
        if (at := _slot(walls, run[0].left + 1)) != _slot(walls, run[-1].right - 1):
            return
        cells[at] += run
    if sum(map(bool, cells)) > 1:
        band.walls, band.cells, band.is_open = walls, cells, [False] * len(cells)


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


def _is_comb(band: _Band) -> bool:
    """Return whether a band is a field of a form that has a small box for each character."""
    texts = [joined_words(cell) for cell in band.cells if cell]
    is_narrow = all(right - left < _COMB_BOX for left, right in pairwise(band.walls))
    return is_narrow and len(texts) > 2 and all(len(text) == 1 for text in texts)


def _has_unruled_columns(bands: Sequence[_Band]) -> bool:
    """Return whether rules part only groups of columns, so that a cell holds figures side by side."""
    lines = [line for band in bands for cell in band.cells[1:] for line in by_line(cell)]
    several = sum(_has_only_figures(line) and any(map(is_wide_gap, line, line[1:])) for line in lines)
    return several > 2 and 5 * several > len(lines)


def _has_only_figures(line: Sequence[Word]) -> bool:
    return all(is_figure(word.text) or (len(word.text) == 1 and not word.text.isalpha()) for word in line)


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
    # A box of nothing but figures needs the names in the box beside it.
    has_bare_figures = any(
        len(lines) > 2 and 2 * sum(map(_has_only_figures, lines)) > len(lines) for lines in cells
    )
    return is_prose or (any(map(is_list, cells)) and not has_bare_figures)


def _table(bands: Sequence[_Band]) -> Table | None:
    xs = sorted({wall for band in bands for wall in band.walls})
    rows: list[Cells] = []
    for band in bands:
        row: Cells = [[] for _ in xs[1:]]
        for left, cell, is_open in zip(band.walls, band.cells, band.is_open, strict=False):
            above = rows[-1][xs.index(left)] if is_open and rows else []
            row[xs.index(left)] = _repeated(above, is_first=left == xs[0]) if above else cell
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


def _repeated(cell: list[Word], *, is_first: bool) -> list[Word]:
    """Return what stands in the lower rows of a cell that spans rows. An amount must be summed once."""
    text = joined_words(cell)
    is_key = (is_first and text[0].isdecimal()) or is_year(text)
    return [replace(cell[0], text=SEE_ABOVE)] if is_amount(text) and not is_key else cell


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
            2 * sum(line[0].text[0].islower() for line in lines) >= len(lines)
            and not lines[0][0].text[0].islower()
            for lines in cells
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
