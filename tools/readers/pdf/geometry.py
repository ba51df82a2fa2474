"""Boxes and words, and how they lie to one another. Measures are in points, to the right and downwards."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

_PHRASE_GAP = 0.8
"""In heights of a line."""


class Placed(Protocol):
    """Anything that takes up a rectangle of the page."""

    @property
    def left(self) -> float: ...
    @property
    def top(self) -> float: ...
    @property
    def right(self) -> float: ...
    @property
    def bottom(self) -> float: ...


class Box(NamedTuple):
    """A rectangle, measured as the page is read."""

    left: float
    top: float
    right: float
    bottom: float


class Style(NamedTuple):
    """How a run of text is drawn."""

    size: float
    baseline: float
    font: str = ""
    bold: bool = False
    angle: int = 0
    """In degrees from the page's main direction. A slight skew counts as 0."""
    is_pale: bool = False
    is_white: bool = False
    is_invisible: bool = False


@dataclass(slots=True, eq=False)
class Word:
    """A word, or a part of one that is drawn in one style."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    style: Style
    first: int = -1
    """The index of its first character on the page, or -1 if it is no part of the page's text."""
    is_spaced: bool = True
    """Whether a space stands before it."""
    is_struck: bool = False


def set_usual_height(word: Word) -> None:
    """Give a word the height that is usual for its size. Some fonts claim far less, or far more."""
    size, baseline = word.style[:2]
    word.top, word.bottom = baseline - 0.88 * size, baseline + 0.22 * size


def bounds(parts: Sequence[Placed]) -> Box:
    """Return the smallest box around all the parts."""
    lefts, tops, rights, bottoms = zip(*[(p.left, p.top, p.right, p.bottom) for p in parts], strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


def width(part: Placed) -> float:
    return part.right - part.left


def height(part: Placed) -> float:
    return part.bottom - part.top


def centre(part: Placed) -> float:
    """Return the position halfway across a part."""
    return (part.left + part.right) / 2


def middle(part: Placed) -> float:
    """Return the position halfway down a part."""
    return (part.top + part.bottom) / 2


def holds(outer: Placed, inner: Placed) -> bool:
    """Return whether the midpoint of `inner` lies in `outer`."""
    return outer.top <= middle(inner) <= outer.bottom and outer.left <= centre(inner) <= outer.right


def gap_across(one: Placed, other: Placed) -> float:
    """Return the horizontal distance between two parts. It is negative if one stands over the other."""
    return max(other.left - one.right, one.left - other.right)


def gap_down(one: Placed, other: Placed) -> float:
    """Return the vertical distance between two parts. It is negative if one stands beside the other."""
    return max(other.top - one.bottom, one.top - other.bottom)


def touches(one: Placed, other: Placed, reach: float = 0) -> bool:
    return gap_down(one, other) <= reach and gap_across(one, other) <= reach


def is_level(one: Placed, other: Placed, share: float = 0.4) -> bool:
    """Return whether two parts stand side by side for more than `share` of the lower one's height."""
    overlap = min(one.bottom, other.bottom) - max(one.top, other.top)
    return overlap > share * min(one.bottom - one.top, other.bottom - other.top)


def mirrored(box: Placed) -> Box:
    return Box(-box.right, box.top, -box.left, box.bottom)


def close_runs(words: Iterable[Word]) -> Iterator[list[Word]]:
    """Yield the runs of consecutive words that stand close together on one line."""
    run: list[Word] = []
    for word in words:
        if run:
            before, reach = run[-1], _PHRASE_GAP * (word.bottom - word.top)
            is_usual = word.top == before.top and 0 <= word.left - before.right < reach  # Made quick.
            if not (is_usual or _follows(before, word)):
                yield run
                run = []
        run.append(word)
    if run:
        yield run


def _follows(before: Word, word: Word) -> bool:
    tallest = max(height(before), height(word))
    return gap_down(before, word) < -0.3 * tallest and gap_across(before, word) < _PHRASE_GAP * tallest


def by_line(words: Iterable[Word]) -> list[list[Word]]:
    """Sort words into lines by their places alone: from the top down, and each from left to right."""
    lines: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.style.baseline):
        if lines and word.style.baseline - lines[-1][0].style.baseline < 0.3 * height(word):
            lines[-1].append(word)
        else:
            lines.append([word])
    return [sorted(line, key=lambda word: word.left) for line in lines]
