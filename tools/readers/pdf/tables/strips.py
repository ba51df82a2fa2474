"""Cutting lines into pieces at their gaps, and finding the columns that the pieces make."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tools.readers.body.grid import is_amount
from tools.readers.headings.blocks import points_to_page
from tools.readers.pdf.geometry import (
    Box,
    Word,
    bounds,
    centre,
    gap_down,
    height,
    width,
)
from tools.readers.pdf.phrases import BOXES, BULLET, COLONS, Phrase, cells_of, phrases_of
from tools.readers.pdf.tables.table import has_figure, is_wide_gap
from tools.readers.pdf.text import is_year, joined_words

_MOST_COLUMNS = 100
ALIGNED = 1.5
_CURRENCY = re.compile(r"[$€£¥₹]\(?")
_LEADER = re.compile(r"[.·…]+")


@dataclass(slots=True)
class Strip:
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


def strip_of(line: list[Word]) -> Strip:
    """Cut a line at its wide gaps."""
    if not any(map(is_wide_gap, line, line[1:])) or points_to_page(joined_words(line[-6:])):
        whole = Phrase.of(line)
        return Strip([whole], bounds([whole]), is_row=False)
    pieces = pieces_of(line, is_wide_gap)
    phrases = phrases_of(line)
    is_row = len(cells_of(phrases, is_regular=len(phrases) > 2)) > 1
    gaps = [word.left - before.right for before, word in pairwise(line)]
    if len(phrases) == 1 and len(gaps) > 1 and max(gaps) - min(gaps) < 0.3 and line[-1].text[0].islower():
        pieces = [line]  # The text of a cell is justified.
    return Strip([Phrase.of(piece) for piece in pieces], bounds(line), is_row)


def pieces_of(line: Sequence[Word], is_gap: Callable[[Word, Word], bool]) -> list[list[Word]]:
    """Cut a line at its gaps. Currency signs, dots and check boxes stay with their neighbours."""
    pieces = [[line[0]]]
    for before, word in pairwise(line):
        if is_gap(before, word) and not _belong_together(before, word):
            pieces.append([])
        pieces[-1].append(word)
    return pieces


def _belong_together(before: Word, word: Word) -> bool:
    if _LEADER.fullmatch(word.text) or (_CURRENCY.fullmatch(before.text) and has_figure([word])):
        return True
    return before.text in BOXES and word.text not in BOXES and word.left - before.right < height(word)


def with_aligned_rows(strips: list[Strip]) -> list[Strip]:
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
                and not is_label(strip.pieces[0])
                and all(map(_line_up, row.pieces, strip.pieces))
            ):
                row.is_row = strip.is_row = True
    return strips


def is_label(piece: Phrase) -> bool:
    return piece.text.endswith(COLONS) or BULLET.fullmatch(f"{piece.text} ") is not None


def _line_up(one: Phrase, other: Phrase) -> bool:
    return (
        min(abs(one.left - other.left), abs(one.right - other.right), abs(centre(one) - centre(other)))
        < ALIGNED
    )


def columns_of(rows: Sequence[Strip]) -> list[Box]:
    """Return the columns from left to right, or none if the text is scattered.

    Narrow pieces go first, so that a wide one joins no two.
    """
    columns: list[Box] = []
    most = min(_MOST_COLUMNS, 3 * max(len(row.pieces) for row in rows))
    for piece in sorted((piece for row in rows for piece in row.pieces), key=width):
        under = columns_under(piece, columns)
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


def _is_one_column(rows: Sequence[Strip], left: Box, right: Box) -> bool:
    """Return whether two neighbours are one column, as when a heading is set left and its figures right."""
    rows = [_between(row, left.left, right.right) for row in rows]
    places = [[columns_under(part, (left, right)) for part in parts_of(row, (left, right))] for row in rows]
    whole = [[columns_under(piece, (left, right)) for piece in row.pieces] for row in rows]
    spanning = [each for row in rows for each in row.pieces if len(columns_under(each, (left, right))) > 1]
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


def _between(row: Strip, left: float, right: float) -> Strip:
    """Return a strip with only the pieces that may reach between two places."""
    start = max(bisect_left(row.pieces, left, key=lambda piece: piece.left) - 1, 0)
    return Strip(
        row.pieces[start : bisect_left(row.pieces, right, key=lambda piece: piece.left)], row.box, row.is_row
    )


def columns_under(piece: Phrase, columns: Sequence[Box]) -> list[int]:
    """Return the indexes of the columns that a piece reaches into."""
    return [
        at for at, column in enumerate(columns) if piece.left < column.right and column.left < piece.right
    ]


def parts_of(strip: Strip, columns: Sequence[Box]) -> Iterator[Phrase]:
    """Yield a strip's pieces. One that fills its cell and nearly touches the next is cut where they meet."""
    for piece in strip.pieces:
        start, under = 0, columns_under(piece, columns)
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
