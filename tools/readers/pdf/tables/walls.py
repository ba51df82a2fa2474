"""Parting the texts of two cells that stand so close to their rule that they look like one word."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from tools.readers.pdf.geometry import Box, HeightIndex, Word, bounds, centre, height, middle, width
from tools.readers.pdf.page import Page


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


def _cut(page: Page, word: Word, walls: Sequence[float]) -> Iterator[Word]:
    characters = page.characters_of(word)
    cuts = [
        at
        for at, (before, after) in enumerate(pairwise(characters), 1)
        if any(centre(before) < x < centre(after) for x in walls)
        and after.left - before.right > 0.05 * word.style.size
    ]
    if not cuts:
        yield word
        return
    for start, stop in pairwise([0, *cuts, len(characters)]):
        box, is_spaced = bounds(characters[start:stop]), word.is_spaced or start > 0
        yield Word(word.text[start:stop], *box, word.style, word.first + start, is_spaced, word.is_struck)
