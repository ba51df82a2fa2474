"""Finding the grids that rules make, and sorting words into their cells."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tools.readers.pdf.geometry import (
    Box,
    HeightIndex,
    Word,
    bounds,
    by_line,
    centre,
    close_runs,
    height,
    middle,
    touches,
    width,
)
from tools.readers.pdf.tables.table import (
    Cells,
)

_SAME_PLACE = 3.0
_MAX_CROSSINGS = 100_000
FEW_BANDS = 3


@dataclass(slots=True)
class Band:
    """The cells between two horizontal rules."""

    walls: list[float]
    """The edges of its cells, from the table's left to its right."""
    cells: Cells
    is_open: list[bool]
    """For each cell, whether it is the lower part of the cell above."""


def grids_of(rules: Sequence[Box]) -> Iterator[tuple[list[Box], list[Box]]]:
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
    if len(ordered) <= FEW_BANDS:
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


def bands_of(words: Sequence[Word], level: Sequence[Box], upright: Sequence[Box]) -> list[Band]:
    """Sort words into the grid's cells. Those of a cell that spans rows go to the first of them."""
    box, reach = bounds([*level, *upright]), 2 * _SAME_PLACE
    ys = _distinct([box.top, box.bottom, *(rule.top for rule in level)], reach)
    xs = _distinct([box.left, box.right, *(rule.left for rule in upright)], reach)
    bands: list[Band] = []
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
        bands.append(Band(walls, [[] for _ in is_open], is_open))
    for word in words if bands and len(xs) > 1 else ():
        row, x = _slot(ys, middle(word)), centre(word)
        while bands[row].is_open[_slot(bands[row].walls, x)]:
            row -= 1
        bands[row].cells[_slot(bands[row].walls, x)].append(word)
    bands = [band for band in bands if any(band.cells)]
    for band, other in [*pairwise(bands), *pairwise(bands[::-1])]:
        _take_walls(band, other.walls)
    return bands


def _take_walls(band: Band, walls: list[float]) -> None:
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
