"""Reading tables with ruled cells, whose text may wrap or be missing without upsetting the row."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tools.readers.pdf.page import Box, Word

_SAME_PLACE = 3.0
_MAX_RULES = 3000


@dataclass(frozen=True, slots=True)
class TableRow:
    cells: list[list[Word]]

    @property
    def words(self) -> list[Word]:
        return sorted((word for cell in self.cells for word in cell), key=lambda word: word.first)


def ruled_rows(words: Sequence[Word], rules: Sequence[Box]) -> list[TableRow]:
    """Return the table rows that the page's drawn lines enclose, with the words in each cell."""
    upright = [rule for rule in rules if rule.bottom - rule.top > rule.right - rule.left]
    if not 2 < len(upright) < _MAX_RULES:
        return []
    level = _joined_rules(rule for rule in rules if rule.bottom - rule.top <= rule.right - rule.left)
    bands: defaultdict[tuple[float, float], list[Word]] = defaultdict(list)
    for word in words:
        x, y = (word.left + word.right) / 2, (word.top + word.bottom) / 2
        heights = [rule.top for rule in level if rule.left <= x <= rule.right]
        if 0 < (below := bisect_left(heights, y)) < len(heights):
            bands[heights[below - 1], heights[below]].append(word)

    # A cell that spans rows joins the first of them.
    by_top: dict[float, tuple[float, list[Word]]] = {}
    for (top, bottom), inside in sorted(bands.items()):
        by_top.setdefault(top, (bottom, []))[1].extend(inside)

    rows = []
    for top, (bottom, inside) in by_top.items():
        # A wall goes from floor to ceiling, which the lines of a diagram do not.
        reach = 2 * _SAME_PLACE
        crossing = (rule for rule in upright if rule.top <= top + reach and rule.bottom >= bottom - reach)
        walls = _distinct((rule.left + rule.right) / 2 for rule in crossing)
        cells: list[list[Word]] = [[] for _ in range(len(walls) + 1)]
        for word in inside:
            cells[bisect_left(walls, (word.left + word.right) / 2)].append(word)
        # The outermost are there only for tables that are open at the sides.
        cells = [cell for at, cell in enumerate(cells) if cell or 0 < at < len(walls)]
        if len(cells) > 1 and not _holds_several_rows(cells):
            rows.append(TableRow(cells))
    return rows


def _joined_rules(rules: Iterable[Box]) -> list[Box]:
    """Return horizontal rules from the top down, with those that are drawn a cell at a time made whole."""
    rules = list(rules)
    heights = _distinct(rule.top for rule in rules)
    joined: list[Box] = []
    snapped = (
        (heights[bisect_left(heights, rule.top - _SAME_PLACE)], rule.left, rule.right) for rule in rules
    )
    for y, left, right in sorted(snapped):
        if joined and joined[-1].top == y and left <= joined[-1].right + _SAME_PLACE:
            joined[-1] = joined[-1]._replace(right=max(right, joined[-1].right))
        else:
            joined.append(Box(left, y, right, y))
    return joined


def _distinct(places: Iterable[float]) -> list[float]:
    """Sort positions, and drop each that is nearly the same as the one before."""
    kept: list[float] = []
    for place in sorted(places):
        if not kept or place - kept[-1] > _SAME_PLACE:
            kept.append(place)
    return kept


def _holds_several_rows(cells: Sequence[Sequence[Word]]) -> bool:
    """Return whether the cells span several rows, as in a table that rules only its columns.

    Such cells have equally many lines, or a stack of figures.
    """
    filled = [cell for cell in cells if cell]
    lines = [
        1 + sum(after.top > (word.top + word.bottom) / 2 for word, after in pairwise(cell)) for cell in filled
    ]
    has_stacked_figures = any(
        count > 1 and count == len(cell) and all(word.text.strip("%)")[-1:].isdigit() for word in cell)
        for cell, count in zip(filled, lines, strict=True)
    )
    return len(filled) > 1 and min(lines) > 1 and (has_stacked_figures or min(lines) == max(lines) > 2)
