"""Finding the rows of a table whose cells are no more than a space apart, as a browser sets them.

No gap in such a row tells anything by its width. But its texts were placed one by one, and they keep to
their columns for line after line.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tools.readers.body.grid import is_amount
from tools.readers.headings.blocks import points_to_page
from tools.readers.pdf.geometry import Box, Word, gap_down, height
from tools.readers.pdf.phrases import COLONS, Phrase
from tools.readers.pdf.tables.strips import Strip, is_label, pieces_of
from tools.readers.pdf.tables.table import is_wide_gap
from tools.readers.pdf.text import joined_words

_MOST_FONTS = 2


class _Column(NamedTuple):
    left: float
    right: float
    lines: int
    """A bit for each line that has text in the column."""


def with_tight_rows(strips: list[Strip]) -> list[Strip]:
    """Cut the strips of each tight table into their cells, and count them as rows."""
    lines = [_cells_of(strip) for strip in strips]
    for run in _runs(strips, lines):
        rows = [at for at in run if len(lines[at]) > 1]
        if _are_enough([lines[at] for at in rows], sum(strips[at].is_row for at in rows)):
            for at in rows:
                strips[at] = Strip(lines[at], strips[at].box, is_row=True)
    return strips


def _are_enough(rows: Sequence[Sequence[Phrase]], plain_rows: int) -> bool:
    """Return whether so many cells would not keep to their columns by chance. `plain_rows` have wide gaps."""
    if len(rows) == 2:
        return min(map(len, rows)) > 2 and (len(rows[0]) > 3 or rows[0][0].font()[1])
    return plain_rows > 1 or sum(len(row) > 2 or is_amount(row[1].text) for row in rows) > 2


def _cells_of(strip: Strip) -> list[Phrase]:
    """Return a line's cells. A line of a formula, a list or a table of contents has one."""
    words = strip.words
    cells = strip.pieces
    if any(word.is_placed for word in words[1:]):
        cells = [Phrase.of(piece) for piece in pieces_of(words, _is_between_cells)]
    is_one = len(cells) > 1 and (
        is_label(cells[0])
        or any(cell.text.endswith((*COLONS, ",")) for cell in cells[:-1])
        or len({word.style.font for word in words}) > _MOST_FONTS
        or points_to_page(joined_words(words[-6:]))
    )
    return [Phrase.of(words)] if is_one else cells


def _is_between_cells(before: Word, word: Word) -> bool:
    # A change of font has text placed anew within a cell, too.
    return is_wide_gap(before, word) or (word.is_placed and word.style.font == before.style.font)


def _runs(strips: Sequence[Strip], lines: Sequence[Sequence[Phrase]]) -> Iterator[range]:
    """Yield each stretch of lines in which no two cells of a line come to share a column."""
    start = 0
    while start < len(lines):
        stop, columns = start + 1, _with_line([], lines[start], 0) if len(lines[start]) > 1 else []
        while (
            columns
            and stop < len(lines)
            and _is_next_row(strips[stop - 1].box, strips[stop].box)
            and (columns := _with_line(columns, lines[stop], stop - start))
        ):
            stop += 1
        yield range(start, stop)
        start = stop


def _is_next_row(above: Box, box: Box) -> bool:
    tall = max(height(above), height(box))
    return min(height(above), height(box)) > 0.8 * tall and -0.25 * tall < gap_down(above, box) < 1.5 * tall


def _with_line(columns: Sequence[_Column], cells: Sequence[Phrase], number: int) -> list[_Column]:
    """Return the columns widened to hold a line's cells, or none if two cells of any line would share one."""
    joined: list[_Column] = []
    for each in sorted([*columns, *(_Column(cell.left, cell.right, 1 << number) for cell in cells)]):
        if not joined or each.left >= joined[-1].right:
            joined.append(each)
        elif (last := joined[-1]).lines & each.lines:
            return []
        else:
            joined[-1] = _Column(last.left, max(last.right, each.right), last.lines | each.lines)
    return joined
