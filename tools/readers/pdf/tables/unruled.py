"""Reading tables whose columns show only in how their text lines up."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from memory.language.section_numbers import heading_number
from tools.readers.pdf.geometry import (
    Box,
    Word,
    bounds,
    by_line,
    centre,
    gap_across,
    gap_down,
    height,
    is_level,
    width,
)
from tools.readers.pdf.phrases import COLONS, Phrase, cells_of, phrases_of
from tools.readers.pdf.tables.table import Cells, Table, has_figure, rows_of, with_one_header, words_of

_FEWEST_ROWS = 3
_MOST_WRAPPED_LINES = 6
_ROW_GAP = 2.4
"""The most space between two rows, in heights of a line."""
_WIDE_SPACE = 0.42
"""In ems."""
_ALIGNED = 1.5
_CURRENCY = re.compile(r"[$€£¥₹]\(?")
_LEADER = re.compile(r"[.·…]+")


@dataclass(slots=True)
class _Strip:
    """All the text at one height, in pieces that are more than a space apart."""

    pieces: list[Phrase]
    box: Box
    is_row: bool


def unruled_tables(phrases: Sequence[Phrase], rules: Sequence[Box]) -> tuple[list[Table], list[Phrase]]:
    """Return the tables among the phrases, and the phrases that are left."""
    if sum(is_level(*pair) for pair in pairwise(sorted(phrases, key=lambda phrase: phrase.bottom))) < 2:
        return [], list(phrases)
    words = [word for phrase in phrases for word in phrase.words if not word.style.angle]
    strips = [_strip(line) for line in by_line(words)]
    level = [rule for rule in rules if width(rule) > height(rule)]
    tables: list[Table] = []
    taken: set[Word] = set()
    waiting = list(_runs(strips, range(len(strips))))
    while waiting:
        run = waiting.pop()
        rows = [strips[at] for at in run if strips[at].is_row]
        columns = _columns(rows)
        if outside := [at for at in run if not strips[at].is_row and not _fits(strips[at], columns)]:
            for start, stop in pairwise([run.start - 1, *outside, run.stop]):
                waiting += _runs(strips, range(start + 1, stop))
        elif len(columns) > 1 and _is_aligned(rows, columns):
            found = _rows([strips[at] for at in _widened(run, strips, columns, taken)], columns, level)
            if _is_table(found):
                tables.append(_table(found, columns, strips[run.start]))
                taken.update(word for row in found for word in words_of(row))
    rest = ([word for word in phrase.words if word not in taken] for phrase in phrases)
    return tables, [Phrase.of(each) for each in rest if each] if taken else list(phrases)


def _strip(line: list[Word]) -> _Strip:
    pieces = [line[:1]]
    for before, word in pairwise(line):
        is_attached = _LEADER.fullmatch(word.text) or (
            _CURRENCY.fullmatch(before.text) and has_figure([word])
        )
        if _is_wide(before, word) and not is_attached:
            pieces.append([])
        pieces[-1].append(word)
    phrases = phrases_of(line)
    is_row = len(cells_of(phrases, is_regular=len(phrases) > 2)) > 1
    return _Strip([Phrase.of(piece) for piece in pieces], bounds(line), is_row)


def _is_wide(before: Word, word: Word) -> bool:
    """Return whether more than a space lies between two words. A typewriter's is as wide as a letter."""
    gap, size = word.left - before.right, word.style.size
    is_typed = all(abs(gap - width(each) / len(each.text)) < 0.03 * size for each in (before, word))
    return gap > _WIDE_SPACE * size and not is_typed


def _runs(strips: Sequence[_Strip], among: range) -> Iterator[range]:
    """Yield each stretch from one row to another, with no wide space and few other lines between its rows."""
    rows: list[int] = []
    for at in among:
        strip = strips[at]
        is_far = rows and gap_down(strips[at - 1].box, strip.box) > _ROW_GAP * height(strip.box)
        if rows and (is_far or at - rows[-1] > _MOST_WRAPPED_LINES):
            if len(rows) > 1:
                yield range(rows[0], rows[-1] + 1)
            rows = []
        if strip.is_row:
            rows.append(at)
    if len(rows) > 1:
        yield range(rows[0], rows[-1] + 1)


def _columns(rows: Sequence[_Strip]) -> list[Box]:
    """Return the columns from left to right. Narrow pieces go first, so that a wide one joins no two."""
    columns: list[Box] = []
    for piece in sorted((piece for row in rows for piece in row.pieces), key=width):
        under = _under(piece, columns)
        if len(under) == 1:
            columns[under[0]] = bounds([columns[under[0]], piece])
        elif not under:
            columns = sorted([*columns, bounds([piece])])
    at = 0
    while at + 1 < len(columns):
        if _is_one_column(rows, columns[at], columns[at + 1]):
            columns[at : at + 2] = [bounds(columns[at : at + 2])]
        else:
            at += 1
    return columns


def _is_one_column(rows: Sequence[_Strip], left: Box, right: Box) -> bool:
    """Return whether two neighbours are one column, as when a heading is set left and its figures right."""
    places = [[_under(part, (left, right)) for part in _parts(row, (left, right))] for row in rows]
    across = sum([0, 1] in row for row in places)
    apart = sum([0] in row and [1] in row for row in places)
    if across or apart:
        return across > apart or (across == apart and [0, 1] not in places[0])
    below = {at for row in places[1:] for under in row for at in under}
    return len(below) == 1 and any(under and under[0] not in below for under in places[0])


def _under(piece: Phrase, columns: Sequence[Box]) -> list[int]:
    return [
        at for at, column in enumerate(columns) if piece.left < column.right and column.left < piece.right
    ]


def _parts(strip: _Strip, columns: Sequence[Box]) -> Iterator[Phrase]:
    """Yield a strip's pieces. One that fills its cell and nearly touches the next is cut where they meet."""
    for piece in strip.pieces:
        start, under = 0, _under(piece, columns)
        for at, (before, word) in enumerate(pairwise(piece.words), 1) if len(under) > 1 else ():
            if any(
                before.right <= right.left + 0.5
                and word.left >= left.right - 0.5
                and min(abs(word.left - right.left), abs(before.right - left.right)) < 0.5
                for left, right in pairwise(columns[under[0] : under[-1] + 1])
            ):
                yield Phrase.of(piece.words[start:at])
                start = at
        yield Phrase.of(piece.words[start:]) if start else piece


def _fits(strip: _Strip, columns: Sequence[Box]) -> bool:
    """Return whether a line that is not clearly a row keeps to the columns, and is no heading."""
    first = strip.pieces[0]
    if first.font()[1] and heading_number(" ".join(piece.text for piece in strip.pieces)):
        return False
    return all(len(_under(part, columns)) == 1 for part in _parts(strip, columns))


def _is_aligned(rows: Sequence[_Strip], columns: Sequence[Box]) -> bool:
    """Return whether most cells share an edge or their centre with another of their column."""
    lines = [_cells(row, columns) for row in rows]
    aligned = total = 0
    for at in range(len(columns)):
        boxes = [bounds(line[at]) for line in lines if line[at]]
        edges = [
            sorted(each) for each in zip(*((box.left, centre(box), box.right) for box in boxes), strict=True)
        ]
        aligned += max((sum(b - a < _ALIGNED for a, b in pairwise(edge)) for edge in edges), default=0)
        total += max(len(boxes) - 1, 1)
    across = sum(len(_under(part, columns)) > 1 for row in rows[1:] for part in _parts(row, columns))
    return aligned >= 0.5 * total and 3 * across < len(rows)


def _widened(run: range, strips: Sequence[_Strip], columns: Sequence[Box], taken: set[Word]) -> range:
    """Add the lines above and below that may be the wrapped parts of the first and the last row."""

    def belongs(at: int, inner: int) -> bool:
        if not 0 <= at < len(strips) or strips[at].pieces[0].words[0] in taken:
            return False
        strip, gap = strips[at], gap_down(strips[at].box, strips[inner].box) / height(strips[inner].box)
        is_lead_in = at < inner and strip.box.right <= columns[1].left and gap > -0.25
        is_header = 2 * sum(map(bool, _cells(strip, columns))) > len(columns)
        is_near = gap < (_ROW_GAP / 2 if is_header else 0.35) and not strip.pieces[0].text.endswith(COLONS)
        is_uncut = all(len(_under(piece, columns)) == 1 for piece in strip.pieces)
        return is_near and is_uncut and not is_lead_in and not strip.is_row and _fits(strip, columns)

    start, stop = run.start, run.stop
    while belongs(start - 1, start):
        start -= 1
    while belongs(stop, stop - 1):
        stop += 1
    return range(start, stop)


def _cells(strip: _Strip, columns: Sequence[Box]) -> Cells:
    cells: Cells = [[] for _ in columns]
    for part in _parts(strip, columns):
        nearest = _under(part, columns) or [
            min(range(len(columns)), key=lambda at: gap_across(part, columns[at]))
        ]
        cells[nearest[0]] += part.words
    return cells


def _rows(strips: Sequence[_Strip], columns: Sequence[Box], rules: Sequence[Box]) -> list[Cells]:
    """Return the rows, without those at the top and the bottom that fill only one cell."""
    box = bounds([strip.box for strip in strips])
    near = [rule for rule in rules if box.top < rule.top < box.bottom and width(rule) > 0]
    rows = rows_of([_cells(strip, columns) for strip in strips], near)
    full = [at for at, row in enumerate(rows) if sum(map(bool, row)) > 1]
    return rows[full[0] : full[-1] + 1] if full else []


def _is_table(rows: Sequence[Cells]) -> bool:
    """Return whether the rows are a table, and not separate blocks of text that stand side by side."""
    if len(rows) < _FEWEST_ROWS and not (len(rows) == 2 and sum(map(bool, rows[1])) > 2):
        return False
    drawn = [[word.first for word in words_of(row) if word.first >= 0] or [0] for row in rows]
    if 2 * sum(max(row) < min(after) or after == [0] for row, after in pairwise(drawn)) >= len(rows) - 1:
        return True
    has_figures = any(2 * sum(map(has_figure, column)) > len(rows) for column in zip(*rows, strict=True))
    return has_figures and sum(sum(map(bool, row)) > 1 for row in rows) >= 0.8 * len(rows)


def _table(rows: Sequence[Cells], columns: Sequence[Box], top: _Strip) -> Table:
    table = Table.of(rows, columns)
    spans = [
        range(under[0], under[-1] + 1)
        for part in _parts(top, columns)
        if len(under := _under(part, columns)) > 1
    ]
    is_upper_row = bounds(words_of(rows[0])) == top.box
    is_named = all(rows[1][at] for span in spans for at in span) and not (
        rows[0][0] and any(map(has_figure, rows[1]))
    )
    if spans and len(rows) > 2 and is_upper_row and is_named:
        table.rows = with_one_header(table.rows, spans)
    return table
