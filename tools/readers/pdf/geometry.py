"""Boxes and words, and how they lie to one another. Measures are in points, to the right and downwards."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

_PHRASE_GAP = 0.8
"""In heights of a line."""
_FEW_PARTS = 40
_BAND = 8
_MOST_BANDS = 200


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
    is_placed: bool = False
    """Whether it was put in its place anew, and not typed after the word before."""
    is_set_apart: bool = False
    """Whether it was placed at a distance that its writer would not have used for a space."""
    seams: tuple[int, ...] = ()
    """The offsets in its text at which another run of text starts."""


_Part = TypeVar("_Part", bound=Placed)


class HeightIndex(Generic[_Part]):
    """Parts sorted into bands across the page, so that a part's neighbours are found quickly."""

    def __init__(self, parts: Iterable[_Part] = ()) -> None:
        self._parts = list(parts)
        self._sorted = 0
        self._bands: defaultdict[int, list[int]] = defaultdict(list)
        self._oversized: list[int] = []

    def add(self, part: _Part) -> None:
        self._parts.append(part)

    def beside(self, other: Placed, reach: float = 0) -> list[_Part]:
        """Return the parts at the height of `other`, or within `reach` of it, in the order of adding."""
        top, bottom = other.top - reach, other.bottom + reach
        parts = self._parts
        if len(parts) > _FEW_PARTS and (bands := _bands(top, bottom)):
            self._sort_new_parts()
            found = set(self._oversized).union(*(self._bands.get(band, ()) for band in bands))
            parts = [parts[at] for at in sorted(found)]
        return [part for part in parts if part.top <= bottom and part.bottom >= top]

    def _sort_new_parts(self) -> None:
        for at, part in enumerate(self._parts[self._sorted :], self._sorted):
            if bands := _bands(part.top, part.bottom):
                for band in bands:
                    self._bands[band].append(at)
            else:
                self._oversized.append(at)
        self._sorted = len(self._parts)


def _bands(top: float, bottom: float) -> range | None:
    is_usual = 0 <= bottom - top < _BAND * _MOST_BANDS
    return range(int(top // _BAND), int(bottom // _BAND) + 1) if is_usual else None


def set_usual_height(word: Word) -> None:
    """Give a word the height that is usual for its size. Some fonts claim far less, or far more."""
    size, baseline = word.style[:2]
    word.top, word.bottom = baseline - 0.88 * size, baseline + 0.22 * size


def bounds(parts: Sequence[Placed]) -> Box:
    """Return the smallest box around all the parts."""
    if len(parts) == 1:
        return Box(parts[0].left, parts[0].top, parts[0].right, parts[0].bottom)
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
    is_near_across = other.left - reach <= one.right and one.left <= other.right + reach
    return is_near_across and other.top - reach <= one.bottom and one.top <= other.bottom + reach


def is_level(one: Placed, other: Placed, share: float = 0.4) -> bool:
    """Return whether two parts stand side by side for more than `share` of the lower one's height."""
    if one.bottom <= other.top or other.bottom <= one.top:
        return False
    shared = min(one.bottom, other.bottom) - max(one.top, other.top)
    return shared > share * min(one.bottom - one.top, other.bottom - other.top)


def overlap(one: Placed, other: Placed) -> Box:
    """Return the box that two parts share. Its width or height is negative if they share none."""
    left, top = max(one.left, other.left), max(one.top, other.top)
    return Box(left, top, min(one.right, other.right), min(one.bottom, other.bottom))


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
