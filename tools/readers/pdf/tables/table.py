"""A table, and how lines of text make up its rows."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tools.readers.body.grid import is_amount
from tools.readers.pdf.geometry import (
    Box,
    HeightIndex,
    Word,
    bounds,
    by_line,
    gap_across,
    height,
    is_level,
    middle,
    width,
)
from tools.readers.pdf.text import is_broken, is_figure, is_year, joined_lines, joined_words

_WIDE_SPACE = 0.42
"""In ems."""
_SHORT_CELL_WORDS = 2

_LEADING_DOTS = re.compile(r"^(?:\. )+(?=\w)")

Cells = list[list[Word]]
"""The words in each column of one row, or of one line of a row."""


@dataclass(slots=True)
class Table:
    """Rows of equally many cells."""

    rows: list[list[str]]
    columns: list[Box]
    box: Box
    is_ruled: bool = False

    @classmethod
    def of(cls, rows: Sequence[Cells], columns: Sequence[Box], *, is_ruled: bool = False) -> "Table":
        words = [word for row in rows for cell in row for word in cell]
        return cls([list(map(cell_text, row)) for row in rows], list(columns), bounds(words), is_ruled)


def cell_text(words: Sequence[Word]) -> str:
    """Return a cell's text, without the dots that lead the eye to the next cell."""
    if len(words) < 2 or any(word.style.angle for word in words):
        text = joined_words(words)
    else:
        text = joined_lines(map(joined_words, by_line(words)))
    text = _LEADING_DOTS.sub("", text)
    bare = text.rstrip(". ·…")
    return bare if bare and len(text) - len(bare) > 2 and not text.endswith(f"{bare[-1]}...") else text


def is_wide_gap(before: Word, word: Word) -> bool:
    """Return whether more than a space lies between two words. A typewriter's is as wide as a letter."""
    gap, size = word.left - before.right, word.style.size
    if word.is_set_apart and gap > 0.1 * size and word.style.size == before.style.size:
        return True
    return gap > _WIDE_SPACE * size and not all(
        abs(gap - width(each) / len(each.text)) < 0.03 * size for each in (before, word)
    )


def words_of(cells: Cells) -> list[Word]:
    return [word for cell in cells for word in cell]


def rows_of(lines: Sequence[Cells], rules: Sequence[Box] = ()) -> list[Cells]:
    """Join lines into rows, where no drawn cells show which of them belong together."""
    boxes = [bounds(words_of(line)) for line in lines]
    pairs = list(pairwise(boxes))
    steps = [
        words_of(after)[0].style.baseline - words_of(line)[0].style.baseline
        for line, after in pairwise(lines)
    ]
    placed = HeightIndex(rules)
    is_ruled = [
        any(
            middle(box) < rule.top < middle(after) and gap_across(rule, after) < 0
            for rule in placed.beside(bounds([box, after]))
        )
        for box, after in pairs
    ]
    # Rows may be told apart by rules, or by more space than lies between the lines of a cell.
    whole = [at for at, (box, after) in enumerate(pairs) if not is_level(box, after, 0.25)]
    tight = min((steps[at] for at in whole), default=0) + 1.2
    clashes = [at for at in whole if _clashes(lines[at], lines[at + 1])]
    has_spacing = all(steps[at] > tight for at in clashes) and sum(steps[at] > tight for at in whole) > 1
    has_rules = sum(is_ruled) > 2 and all(is_ruled[at] for at in clashes)

    widths = [
        width(bounds(words)) if (words := words_of(list(column))) else 0
        for column in zip(*lines, strict=True)
    ]
    uncased = _uncased_columns(lines, whole, clashes)
    rows = [[list(cell) for cell in lines[0]]]
    for at, line in enumerate(lines[1:]):
        row, step = rows[-1], steps[at]
        is_close = step < 1.35 * height(boxes[at + 1])
        if is_ruled[at] or _clashes(row, line) or (len(rows) == 1 and _is_first_record(row, line)):
            goes_on = False
        elif at not in whole:
            goes_on = True
        elif has_rules or (has_spacing and step <= tight):
            is_partial = not (all(line) and all(lines[at]))
            goes_on = (is_close or (has_rules and is_partial and step < 2 * height(boxes[at + 1]))) and (
                is_partial or len(rows) == 1 or _reads_on(row, line, uncased)
            )
        else:
            goes_on = (
                is_close
                and not has_spacing
                and _is_wrapped(row, line, uncased)
                and not _would_fit(lines[at], line, widths)
            )
        if goes_on:
            for cell, more in zip(row, line, strict=True):
                cell += more
        else:
            rows.append([list(cell) for cell in line])
    return rows


def has_figure(cell: Sequence[Word]) -> bool:
    return is_figure(joined_words(cell))


def _clashes(row: Cells, line: Cells) -> bool:
    """Return whether both have a figure in the same column, and so cannot be one row."""
    return any(
        cell and more and has_figure(more) and has_figure(cell) and not is_broken(cell[-1].text)
        for cell, more in zip(row, line, strict=True)
    )


def _is_first_record(header: Cells, line: Cells) -> bool:
    """Return whether a line has a figure under one of the header's names, or has lost its bold type."""
    pairs = [(name, cell) for name, cell in zip(header, line, strict=True) if name and cell]
    if len(pairs) > 1 and all(name[0].style.bold and not cell[0].style.bold for name, cell in pairs):
        return True
    return any(
        is_amount(text := joined_words(cell)) and not is_year(text) and not is_broken(name[-1].text)
        for name, cell in pairs
    )


def _uncased_columns(lines: Sequence[Cells], whole: Sequence[int], clashes: Sequence[int]) -> set[int]:
    """Return the columns in which a row starts in lower case, so that a small letter is no sign of wrapping.

    `whole` and `clashes` index the lines that the next one lies under, and that it cannot go on from.
    """

    def is_plainly_over(line: Cells, after: Cells) -> bool:
        is_short = all(len(cell) <= _SHORT_CELL_WORDS for cell in line)
        is_repeated = bool(line[0]) and joined_words(line[0]) == joined_words(after[0])
        return is_repeated or (is_short and all(line) and all(after))

    ends = clashes or [at for at in whole if at and is_plainly_over(lines[at], lines[at + 1])]
    return {at for end in ends for at, cell in enumerate(lines[end + 1]) if cell and _is_lower(cell)}


def _is_lower(cell: Sequence[Word]) -> bool:
    return cell[0].text[0].islower()


def _reads_on(row: Cells, line: Cells, uncased: Collection[int]) -> bool:
    """Return whether the line's first cell carries on the words of the cell above it."""
    at = next(at for at, more in enumerate(line) if more)
    if not (cell := row[at]):
        return False
    is_name = any(map(str.isupper, line[at][0].text[1:2]))  # Such as "eBay".
    return is_broken(cell[-1].text) or (
        _is_lower(line[at]) and not (_is_lower(cell) or is_name or at in uncased)
    )


def _is_wrapped(row: Cells, line: Cells, uncased: Collection[int]) -> bool:
    """Return whether a line goes on with a row, judging by their words alone."""
    if not line[0] and not any(map(has_figure, line)):
        return all(cell for cell, more in zip(row, line, strict=True) if more) and (
            2 * sum(map(bool, line)) <= len(line) or _reads_on(row, line, uncased)
        )
    # Cells are set at the top of their row or at its foot, so one of the lines has only the ends of cells.
    has_ends = _has_only_ends(line, row) or _has_only_ends(row, line)
    return has_ends and _reads_on(row, line, uncased) and not (all(row) and all(line))


def _would_fit(above: Cells, line: Cells, widths: Sequence[float]) -> bool:
    """Return whether a line of several cells starts with a word that had room on the line above."""
    if sum(map(bool, line)) < 2 or not (above[0] and line[0]) or is_broken(above[0][-1].text):
        return False
    return width(bounds(above[0])) + 0.5 * height(line[0][0]) + width(line[0][0]) < widths[0]


def _has_only_ends(line: Cells, other: Cells) -> bool:
    return all(whole and not has_figure(end) for end, whole in zip(line, other, strict=True) if end)


def with_one_header(rows: list[list[str]], spans: Sequence[range]) -> list[list[str]]:
    """Join two header rows. `spans` are the columns that each cell of the upper one stands over."""
    upper = list(rows[0])
    for span in spans:
        upper[span.start : span.stop] = [" ".join(filter(None, upper[span.start : span.stop]))] * len(span)
    header = [
        top if top == below else f"{top} {below}".strip() for top, below in zip(upper, rows[1], strict=True)
    ]
    return [header, *rows[2:]]
