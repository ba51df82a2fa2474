"""Finding the text that a line is drawn through."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from tools.readers.pdf.geometry import (
    Box,
    HeightIndex,
    Word,
    bounds,
    centre,
    gap_across,
    height,
    holds,
    middle,
    width,
)
from tools.readers.pdf.page import Page

# Heights above the baseline, in ems. An underline is lower, and the top of a cell is higher.
_LOWEST = 0.14
_HIGHEST = 0.55
_OVERHANG = 1.5
_LARGEST_TYPE = 72


def with_strikes(
    page: Page, words: list[Word], rules: Sequence[Box], strokes: Sequence[Box]
) -> tuple[list[Word], list[Box]]:
    """Return the words, marked and split where they are struck out, and the rules that strike nothing.

    `strokes` are known to strike text out. One of the `rules` does so only if it ends where the text does.
    """
    lines = [(rule, False) for rule in rules if width(rule) > height(rule)] + [
        (each, True) for each in strokes
    ]
    if not lines:
        return words, list(rules)
    ordered = sorted((word for word in words if not word.style.angle), key=_baseline)
    reach = min(max((word.style.size for word in ordered), default=0), _LARGEST_TYPE) * _HIGHEST
    through: dict[Word, list[Box]] = {}
    for line, is_certain in lines:
        y, lowest = middle(line), 0 if is_certain else _LOWEST
        near = ordered[
            bisect_left(ordered, y, key=_baseline) : bisect_left(ordered, y + reach, key=_baseline)
        ]
        crossed = [
            word
            for word in near
            if lowest * word.style.size < word.style.baseline - y < _HIGHEST * word.style.size
            and gap_across(word, line) < -0.2 * word.style.size
        ]
        if crossed and (is_certain or _ends_with(line, crossed)):
            for word in crossed:
                through.setdefault(word, []).append(line)
    used = {line for lines in through.values() for line in lines}
    parts = (_parts(page, word, through[word]) if word in through else [word] for word in words)
    return list(chain.from_iterable(parts)), [rule for rule in rules if rule not in used]


def slashes_through(words: Sequence[Word], slashes: Sequence[Box]) -> Iterator[Box]:
    """Yield a level stroke for each slanted line that goes from corner to corner of some words."""
    placed = HeightIndex(words if slashes else ())
    for slash in slashes:
        crossed = [word for word in placed.beside(slash) if holds(slash, word)]
        if crossed and len((text := crossed[0]).text) > 1:
            box, size = bounds(crossed), text.style.size
            if (
                max(abs(box.left - slash.left), abs(box.right - slash.right), height(slash) - size)
                < 0.4 * size
            ):
                y = text.style.baseline - 0.3 * size
                yield Box(box.left, y, box.right, y)


def _baseline(word: Word) -> float:
    return word.style.baseline


def _ends_with(line: Box, words: Sequence[Word]) -> bool:
    text, size = bounds(words), words[0].style.size
    overhang = max(text.left - line.left, line.right - text.right)
    return overhang < min(_OVERHANG * size, width(text)) and height(line) < 0.25 * size


def _parts(page: Page, word: Word, lines: Sequence[Box]) -> Iterator[Word]:
    def is_crossed(character: Word) -> bool:
        return any(line.left <= centre(character) <= line.right for line in lines)

    characters = page.characters_of(word) if len(word.text) > 1 else [word]
    for is_struck, group in groupby(characters, key=is_crossed):
        run = list(group)
        text = "".join(character.text for character in run)
        yield Word(text, *bounds(run), word.style, run[0].first, run[0].is_spaced, is_struck)
