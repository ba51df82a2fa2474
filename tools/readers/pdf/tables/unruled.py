"""Reading tables whose columns show only in how their text lines up."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise

from memory.language.section_numbers import heading_number
from tools.readers.body.grid import is_amount
from tools.readers.headings.blocks import points_to_page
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
    middle,
    width,
)
from tools.readers.pdf.phrases import BOXES, BULLET, COLONS, Phrase, cells_of, phrases_of
from tools.readers.pdf.tables.table import Cells, Table, has_figure, is_wide_gap, rows_of, words_of
from tools.readers.pdf.text import is_year, joined_words

_FEWEST_ROWS = 3
_MOST_COLUMNS = 100
_TERSE_WORDS = 4
_MOST_WRAPPED_LINES = 6
_ROW_GAP = 2.4
"""The most space between two rows, in heights of a line."""
_ALIGNED = 1.5
_CURRENCY = re.compile(r"[$€£¥₹]\(?")
_LEADER = re.compile(r"[.·…]+")


@dataclass(slots=True)
class _Strip:
    """All the text at one height, in pieces that are more than a space apart."""

    pieces: list[Phrase]
    box: Box
    is_row: bool

    @property
    def words(self) -> list[Word]:
        return [word for piece in self.pieces for word in piece.words]

    @property
    def has_amounts(self) -> bool:
        return any(is_amount(piece.text) and not is_year(piece.text) for piece in self.pieces[1:])


def unruled_tables(phrases: Sequence[Phrase], rules: Sequence[Box]) -> tuple[list[Table], list[Phrase]]:
    """Return the tables among the phrases, and the phrases that are left."""
    side_by_side = sum(
        is_level(*pair) for pair in pairwise(sorted(phrases, key=lambda phrase: phrase.bottom))
    )
    if (
        side_by_side
        + sum(
            len(each.words) > 1 and each.words[-1].text[-1].isdigit() and is_wide_gap(*each.words[-2:])
            for each in phrases
        )
        < 2
    ):
        return [], list(phrases)
    words = [word for phrase in phrases for word in phrase.words if not word.style.angle]
    strips = _with_aligned_rows([_strip(line) for line in by_line(words)])
    level = [rule for rule in rules if width(rule) > height(rule)]
    tables: list[Table] = []
    taken: set[Word] = set()
    waiting = list(_runs(strips, range(len(strips))))
    while waiting:
        run = waiting.pop()
        upper, columns = _header_groups([strips[at] for at in run])
        run = run[len(upper) :]
        rows = [strips[at] for at in run if strips[at].is_row]
        if not columns:
            continue
        if outside := [at for at in run if not strips[at].is_row and not _fits(strips[at], columns)]:
            for start, stop in pairwise([run.start - len(upper) - 1, *outside, run.stop]):
                waiting += _runs(strips, range(start + 1, stop))
        elif len(columns) > 1 and _is_aligned(rows, columns):
            whole = _widened(run, strips, columns, taken.union(*(each.words for each in upper)))
            found = _rows([strips[at] for at in whole], columns, level)
            if _is_table(found, level):
                tables.append(_table(found, columns, upper))
                taken.update(*map(words_of, found), *(each.words for each in upper))
    rest = ([word for word in phrase.words if word not in taken] for phrase in phrases)
    return tables, [Phrase.of(each) for each in rest if each] if taken else list(phrases)


def _strip(line: list[Word]) -> _Strip:
    pieces = [line[:1]]
    if not any(map(is_wide_gap, line, line[1:])) or points_to_page(joined_words(line[-6:])):
        whole = Phrase.of(line)
        return _Strip([whole], bounds([whole]), is_row=False)
    for before, word in pairwise(line):
        is_attached = _LEADER.fullmatch(word.text) or (
            _CURRENCY.fullmatch(before.text) and has_figure([word])
        )
        is_ticked = (
            before.text in BOXES and word.text not in BOXES and word.left - before.right < height(word)
        )
        if is_wide_gap(before, word) and not (is_attached or is_ticked):
            pieces.append([])
        pieces[-1].append(word)
    phrases = phrases_of(line)
    is_row = len(cells_of(phrases, is_regular=len(phrases) > 2)) > 1
    gaps = [word.left - before.right for before, word in pairwise(line)]
    if len(phrases) == 1 and len(gaps) > 1 and max(gaps) - min(gaps) < 0.3 and line[-1].text[0].islower():
        pieces = [line]  # The text of a cell is justified.
    return _Strip([Phrase.of(piece) for piece in pieces], bounds(line), is_row)


def _with_aligned_rows(strips: list[_Strip]) -> list[_Strip]:
    """Count as a row each strip whose narrow gaps line up with those of a row next to it.

    Two such strips are rows by themselves if each holds an amount.
    """
    for ordered in (strips, strips[::-1]):
        for row, strip in pairwise(ordered):
            if (
                not strip.is_row
                and 1 < len(strip.pieces) == len(row.pieces)
                and (row.is_row or (row.has_amounts and strip.has_amounts))
                and gap_down(row.box, strip.box) < height(strip.box)
                and not _is_label(strip.pieces[0])
                and all(map(_line_up, row.pieces, strip.pieces))
            ):
                row.is_row = strip.is_row = True
    return strips


def _is_label(piece: Phrase) -> bool:
    return piece.text.endswith(COLONS) or BULLET.fullmatch(f"{piece.text} ") is not None


def _line_up(one: Phrase, other: Phrase) -> bool:
    return (
        min(abs(one.left - other.left), abs(one.right - other.right), abs(centre(one) - centre(other)))
        < _ALIGNED
    )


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


def _header_groups(strips: Sequence[_Strip]) -> tuple[list[_Strip], list[Box]]:
    """Return the first strip if it only names groups of columns, and the columns of the other rows."""
    top = strips[0]
    rows = [each for at, each in enumerate(strips[1:]) if each.is_row or (at < 2 < len(each.pieces))]
    is_second_header = (
        len(rows) > 2 and len(rows[0].pieces) > 2 and not (rows[0].has_amounts or top.has_amounts)
    )
    if is_second_header and len(top.pieces) < len(columns := _columns(rows)):
        spans = _spans(top, columns)
        if all(spans) and any(len(span) > 1 for span in spans) and sum(map(len, spans)) > len(columns) / 2:
            return [top], columns
    return [], _columns([strip for strip in strips if strip.is_row])


def _spans(top: _Strip, columns: Sequence[Box]) -> list[range]:
    """Return the columns that each piece of a header is centred on, or starts at."""
    spans = []
    starts = [
        next((at for at, each in enumerate(columns) if abs(each.left - piece.left) < _ALIGNED), None)
        for piece in top.pieces
    ]
    if all(start is not None for start in starts):
        edges = [start or 0 for start in starts] + [len(columns)]
        return [range(start, stop if start else 1) for start, stop in pairwise(edges)]
    nearest = [min(top.pieces, key=lambda piece: abs(centre(piece) - centre(column))) for column in columns]
    for piece in top.pieces:
        own = [
            at
            for at, each in enumerate(nearest)
            if each is piece and (at or gap_across(piece, columns[0]) < 0)
        ]
        centred = (
            range(first, last + 1)
            for first, last in combinations_with_replacement(own, 2)
            if (first or not last)
            and abs(centre(piece) - centre(box := bounds(columns[first : last + 1])))
            < (0.2 if last > first else 0.5) * width(box)
        )
        spans.append(max(centred, key=len, default=range(0)))
    return spans


def _columns(rows: Sequence[_Strip]) -> list[Box]:
    """Return the columns from left to right, or none if the text is scattered.

    Narrow pieces go first, so that a wide one joins no two.
    """
    columns: list[Box] = []
    most = min(_MOST_COLUMNS, 3 * max(len(row.pieces) for row in rows))
    for piece in sorted((piece for row in rows for piece in row.pieces), key=width):
        under = _under(piece, columns)
        if len(under) == 1:
            columns[under[0]] = bounds([columns[under[0]], piece])
        elif not under:
            columns = sorted([*columns, bounds([piece])])
            if len(columns) > most:
                return []
    at = 0
    while at + 1 < len(columns):
        if _is_one_column(rows, columns[at], columns[at + 1]):
            columns[at : at + 2] = [bounds(columns[at : at + 2])]
        else:
            at += 1
    return columns


def _is_one_column(rows: Sequence[_Strip], left: Box, right: Box) -> bool:
    """Return whether two neighbours are one column, as when a heading is set left and its figures right."""
    rows = [_between(row, left.left, right.right) for row in rows]
    places = [[_under(part, (left, right)) for part in _parts(row, (left, right))] for row in rows]
    whole = [[_under(piece, (left, right)) for piece in row.pieces] for row in rows]
    spanning = [each for row in rows for each in row.pieces if len(_under(each, (left, right))) > 1]
    if (
        any(is_amount(each.text) for each in spanning)
        and not any([0] in row and [1] in row for row in whole)
        and 2 * sum(is_amount(each.text) for each in spanning) <= len(rows)
    ):
        places = whole  # A space in a figure such as 1 200 may fall between the two by chance.
    across = sum([0, 1] in row for row in places)
    apart = sum([0] in row and [1] in row for row in places)
    if across or apart:
        return across > apart or (across == apart and [0, 1] not in places[0])
    below = {at for row in places[1:] for under in row for at in under}
    return len(below) == 1 and any(under and under[0] not in below for under in places[0])


def _between(row: _Strip, left: float, right: float) -> _Strip:
    """Return a strip with only the pieces that may reach between two places."""
    start = max(bisect_left(row.pieces, left, key=lambda piece: piece.left) - 1, 0)
    return _Strip(
        row.pieces[start : bisect_left(row.pieces, right, key=lambda piece: piece.left)], row.box, row.is_row
    )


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
    lines = [_cells(strip, columns) for strip in strips]
    if (count := _header_lines(strips, near)) > 1:
        header = [words_of(list(column)) for column in zip(*lines[:count], strict=True)]
        rows = [header, *rows_of(lines[count:], near)]
    else:
        rows = rows_of(lines, near)
    full = [at for at, row in enumerate(rows) if sum(map(bool, row)) > 1]
    return rows[full[0] : full[-1] + 1] if full else []


def _header_lines(strips: Sequence[_Strip], rules: Sequence[Box]) -> int:
    """Return how many lines of words stand above the first rule, if figures follow it, and else 0."""
    for at, (above, below) in enumerate(pairwise(strips[:_MOST_WRAPPED_LINES]), 1):
        if above.has_amounts:
            break
        if any(middle(above.box) < rule.top < middle(below.box) for rule in rules):
            return at if below.has_amounts else 0
    return 0


def _is_table(rows: Sequence[Cells], rules: Sequence[Box]) -> bool:
    """Return whether the rows are a table, and not separate blocks of text that stand side by side."""
    is_pair = len(rows) == 2 and (sum(map(bool, rows[1])) > 2 or all(map(all, rows)))
    if (len(rows) < _FEWEST_ROWS and not is_pair) or _is_scattered(rows):
        return False
    drawn = [[word.first for word in words_of(row) if word.first >= 0] or [0] for row in rows]
    if 2 * sum(max(row) < min(after) or after == [0] for row, after in pairwise(drawn)) >= len(rows) - 1:
        return True
    if sum(sum(map(bool, row)) > 1 for row in rows) < 0.8 * len(rows):
        return False
    header, first = (bounds(words_of(row)) for row in rows[:2])
    has_header_rule = any(
        middle(header) < rule.top < middle(first)
        and rule.left < header.left + 1
        and rule.right > header.right - 1
        for rule in rules
    )
    has_figures = any(
        2 * sum(map(has_figure, column)) > sum(map(bool, column)) for column in zip(*rows, strict=True)
    )
    is_terse = all(len(cell) <= _TERSE_WORDS for row in rows for cell in row)
    return has_figures or has_header_rule or (is_terse and len(rows[0]) > 2 and all(rows[0]))


def _is_scattered(rows: Sequence[Cells]) -> bool:
    """Return whether no row comes near filling the columns, as with the labels of a diagram."""
    return max(sum(map(bool, row)) for row in rows) < 0.7 * len(rows[0])


def _table(rows: Sequence[Cells], columns: Sequence[Box], upper: Sequence[_Strip]) -> Table:
    """Return the table, with the name of each group of columns before the names in it."""
    table = Table.of(rows, columns)
    for top in upper:
        table.box = bounds([table.box, top.box])
        for piece, span in zip(top.pieces, _spans(top, columns), strict=True):
            for at in span:
                table.rows[0][at] = f"{piece.text} {table.rows[0][at]}".strip()
    return table
