"""Reading tables whose columns show only in how their text lines up."""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, pairwise
from statistics import median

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
    middle,
    width,
)
from tools.readers.pdf.phrases import COLONS, Phrase
from tools.readers.pdf.tables.strips import (
    ALIGNED,
    Strip,
    columns_of,
    columns_under,
    parts_of,
    strip_of,
    with_aligned_rows,
)
from tools.readers.pdf.tables.table import Cells, Table, has_figure, is_wide_gap, rows_of, words_of
from tools.readers.pdf.tables.tight import with_tight_rows

_FEWEST_ROWS = 3
_TERSE_WORDS = 4
_MOST_WRAPPED_LINES = 6
_ROW_GAP = 2.4
"""The most space between two rows, in heights of a line."""


def unruled_tables(phrases: Sequence[Phrase], rules: Sequence[Box]) -> tuple[list[Table], list[Phrase]]:
    """Return the tables among the phrases, and the phrases that are left."""
    if not _may_hold_table(phrases):
        return [], list(phrases)
    words = [word for phrase in phrases for word in phrase.words if not word.style.angle]
    strips = with_aligned_rows(with_tight_rows([strip_of(line) for line in by_line(words)]))
    level = [rule for rule in rules if width(rule) > height(rule)]
    tables: list[Table] = []
    taken: set[Word] = set()
    waiting = list(_runs(strips, range(len(strips))))
    while waiting:
        run = waiting.pop()
        if (seam := _seam(strips, run)) is not None:
            waiting += (*_runs(strips, range(run.start, seam)), *_runs(strips, range(seam, run.stop)))
            continue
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


def _may_hold_table(phrases: Sequence[Phrase]) -> bool:
    """Return whether any text stands side by side. This spares a page of prose the search."""
    ordered = sorted(phrases, key=lambda phrase: phrase.bottom)
    parted = sum(
        any(
            word.is_placed and gap_across(before, word) < height(word)
            for before, word in pairwise(each.words)
        )
        or (len(each.words) > 1 and each.words[-1].text[-1].isdigit() and is_wide_gap(*each.words[-2:]))
        for each in phrases
    )
    return parted + sum(is_level(*pair) for pair in pairwise(ordered)) > 1


def _runs(strips: Sequence[Strip], among: range) -> Iterator[range]:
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


def _seam(strips: Sequence[Strip], run: range) -> int | None:
    """Return where a run's widest space lies, if the rows above and below it have different columns."""
    gaps = {at: gap_down(strips[at - 1].box, strips[at].box) for at in run[1:]}
    seam = max(gaps, key=gaps.__getitem__)
    if gaps[seam] < median(gaps.values()) + 0.6 * height(strips[seam].box):
        return None
    above, below = (
        [each for each in part if each.is_row] for part in (strips[run.start : seam], strips[seam : run.stop])
    )
    if min(len(above), len(below)) < _FEWEST_ROWS:
        return None
    # One part of a table may leave some columns empty, but each of its own lies in one of them.
    upper, lower = columns_of(above), columns_of(below)
    few, many = sorted((upper, lower), key=len)
    places = [[at for at, other in enumerate(many) if gap_across(column, other) < 0] for column in few]
    is_within = all(len(place) == 1 for place in places) and len({*map(tuple, places)}) == len(few)
    return None if is_within or len(columns_of([*above, *below])) == len(upper) == len(lower) else seam


def _header_groups(strips: Sequence[Strip]) -> tuple[list[Strip], list[Box]]:
    """Return the first strip if it only names groups of columns, and the columns of the other rows."""
    top = strips[0]
    rows = [each for at, each in enumerate(strips[1:]) if each.is_row or (at < 2 < len(each.pieces))]
    is_second_header = (
        len(rows) > 2 and len(rows[0].pieces) > 2 and not (rows[0].has_amounts or top.has_amounts)
    )
    if is_second_header and len(top.pieces) < len(columns := columns_of(rows)):
        spans = _spans(top, columns)
        if all(spans) and any(len(span) > 1 for span in spans) and sum(map(len, spans)) > len(columns) / 2:
            return [top], columns
    return [], columns_of([strip for strip in strips if strip.is_row])


def _spans(top: Strip, columns: Sequence[Box]) -> list[range]:
    """Return the columns that each piece of a header is centred on, or starts at."""
    spans = []
    starts = [
        next((at for at, each in enumerate(columns) if abs(each.left - piece.left) < ALIGNED), None)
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


def _fits(strip: Strip, columns: Sequence[Box]) -> bool:
    """Return whether a line that is not clearly a row keeps to the columns, and is no heading."""
    first = strip.pieces[0]
    if first.font()[1] and heading_number(" ".join(piece.text for piece in strip.pieces)):
        return False
    return all(len(columns_under(part, columns)) == 1 for part in parts_of(strip, columns))


def _is_aligned(rows: Sequence[Strip], columns: Sequence[Box]) -> bool:
    """Return whether most cells share an edge or their centre with another of their column."""
    if len(rows) == 2 and len(rows[0].pieces) == len(columns) > 2 and rows[0].pieces[0].font()[1]:
        return True  # A bold header is often centred, and a table's last page may have one row under it.
    lines = [_cells(row, columns) for row in rows]
    aligned = total = 0
    for at in range(len(columns)):
        boxes = [bounds(line[at]) for line in lines if line[at]]
        edges = [
            sorted(each) for each in zip(*((box.left, centre(box), box.right) for box in boxes), strict=True)
        ]
        aligned += max((sum(b - a < ALIGNED for a, b in pairwise(edge)) for edge in edges), default=0)
        total += max(len(boxes) - 1, 1)
    across = sum(len(columns_under(part, columns)) > 1 for row in rows[1:] for part in parts_of(row, columns))
    return aligned >= 0.5 * total and 3 * across < len(rows)


def _widened(run: range, strips: Sequence[Strip], columns: Sequence[Box], taken: set[Word]) -> range:
    """Add the lines above and below that may be the wrapped parts of the first and the last row."""

    def belongs(at: int, inner: int) -> bool:
        if not 0 <= at < len(strips) or strips[at].pieces[0].words[0] in taken:
            return False
        strip, gap = strips[at], gap_down(strips[at].box, strips[inner].box) / height(strips[inner].box)
        is_lead_in = at < inner and strip.box.right <= columns[1].left and gap > -0.25
        is_header = 2 * sum(map(bool, _cells(strip, columns))) > len(columns)
        is_near = gap < (_ROW_GAP / 2 if is_header else 0.35) and not strip.pieces[0].text.endswith(COLONS)
        is_uncut = all(len(columns_under(piece, columns)) == 1 for piece in strip.pieces)
        return is_near and is_uncut and not is_lead_in and not strip.is_row and _fits(strip, columns)

    start, stop = run.start, run.stop
    while belongs(start - 1, start):
        start -= 1
    while belongs(stop, stop - 1):
        stop += 1
    return range(start, stop)


def _cells(strip: Strip, columns: Sequence[Box]) -> Cells:
    cells: Cells = [[] for _ in columns]
    for part in parts_of(strip, columns):
        nearest = columns_under(part, columns) or [
            min(range(len(columns)), key=lambda at: gap_across(part, columns[at]))
        ]
        cells[nearest[0]] += part.words
    return cells


def _rows(strips: Sequence[Strip], columns: Sequence[Box], rules: Sequence[Box]) -> list[Cells]:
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


def _header_lines(strips: Sequence[Strip], rules: Sequence[Box]) -> int:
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


def _table(rows: Sequence[Cells], columns: Sequence[Box], upper: Sequence[Strip]) -> Table:
    """Return the table, with the name of each group of columns before the names in it."""
    table = Table.of(rows, columns)
    for top in upper:
        table.box = bounds([table.box, top.box])
        for piece, span in zip(top.pieces, _spans(top, columns), strict=True):
            for at in span:
                table.rows[0][at] = f"{piece.text} {table.rows[0][at]}".strip()
    return table
