"""Parting the texts of two cells that stand so close that they look like one word."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median_low

from tools.readers.pdf.geometry import (
    Box,
    HeightIndex,
    Word,
    bounds,
    centre,
    gap_across,
    height,
    is_level,
    middle,
    width,
)
from tools.readers.pdf.page import Page
from tools.readers.pdf.text import is_figure

_NEAR_LINES = 6
_SAME_EDGE = 0.3
_CLEAR = 0.14
"""In ems. PDFium sees no space in a gap that is narrow beside wide letters or digits."""


def cut_at_walls(page: Page, words: list[Word], rules: Sequence[Box]) -> list[Word]:
    """Return the words, cut wherever a vertical rule passes between two texts that were placed separately."""
    walls = [rule for rule in rules if height(rule) > width(rule)]
    if not walls:
        return words
    placed, places_at = HeightIndex(walls), dict[float, list[float]]()
    parts: list[Word] = []
    for word in words:
        if (y := middle(word)) not in places_at:
            places_at[y] = [centre(wall) for wall in placed.beside(Box(0, y, 0, y))]
        crossing = [x for x in places_at[y] if word.left < x < word.right]
        parts += _cut(page, word, crossing) if crossing and not word.style.angle else [word]
    return parts


def _cut(page: Page, word: Word, walls: Sequence[float]) -> Iterable[Word]:
    characters = page.characters_of(word)
    cuts = [
        at
        for at, (before, after) in enumerate(pairwise(characters), 1)
        if any(centre(before) < x < centre(after) for x in walls)
        and after.left - before.right > 0.05 * word.style.size
    ]
    return _parts(word, characters, cuts) if cuts else [word]


def cut_at_columns(page: Page, words: list[Word]) -> list[Word]:
    """Return the words, cut wherever a text that fills its cell runs into the next column."""
    long = [word for word in words if len(word.text) > 2]
    seamed = sum(len(word.seams) > 1 for word in long)
    if 2 * seamed > len(long) or not any(
        word.seams for word in words
    ):  # Some programs draw letter by letter.
        return words
    placed = HeightIndex(words)
    parts: list[Word] = []
    for word in words:
        if not word.seams or word.style.angle:
            parts.append(word)
            continue
        characters = page.characters_of(word)
        near = [each for each in placed.beside(word, _NEAR_LINES * height(word)) if not is_level(each, word)]
        cuts = [
            at
            for at in word.seams
            if _is_gap(characters, at) or _is_between_cells(characters[:at], characters[at:], near)
        ]
        parts += _parts(word, characters, cuts) if cuts else [word]
    return parts


def _is_gap(characters: Sequence[Word], at: int) -> bool:
    """Return whether a character stands clear of the one before, unlike most of its word."""
    gaps = [after.left - before.right for before, after in pairwise(characters)]
    return gaps[at - 1] - max(median_low(gaps), 0) > _CLEAR * characters[at].style.size


def _is_between_cells(head: Sequence[Word], tail: Sequence[Word], near: Sequence[Word]) -> bool:
    """Return whether other lines have a cell under a word's head, and the next in line with its tail."""
    first, second = bounds(head), bounds(tail)
    is_number = is_figure("".join(character.text for character in tail))
    return (
        sum(
            cell.is_placed
            and is_level(before, cell)
            and gap_across(before, first) < 0
            and (
                abs(cell.left - second.left) < _SAME_EDGE
                or (is_number and abs(cell.right - second.right) < _SAME_EDGE)
            )
            for before, cell in pairwise(near)
        )
        > 1
    )


def _parts(word: Word, characters: Sequence[Word], cuts: Sequence[int]) -> Iterator[Word]:
    """Yield a word's parts, each with a little room before the next, even where they overlap on the page."""
    for start, stop in pairwise([0, *cuts, len(characters)]):
        box = bounds(characters[start:stop])
        part = replace(word, text=word.text[start:stop], left=box.left, right=box.right, seams=())
        if start:
            part.first += start
            part.is_spaced = part.is_placed = part.is_set_apart = True
        if stop < len(characters):
            part.right = max(min(part.right, characters[stop].left - 0.12 * word.style.size), part.left)
        yield part
