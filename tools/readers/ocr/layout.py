"""Laying out the lines of a scanned page as those of a PDF are, with its columns and tables."""

import math
from collections.abc import Iterable
from itertools import compress
from statistics import median

import numpy
from PIL import Image

from tools.readers.ocr.ink import Ink
from tools.readers.ocr.recognition import Patch, find_lines, read_line
from tools.readers.ocr.straightening import straightened
from tools.readers.pdf.geometry import Box, Style, Word, by_line, height, middle, width
from tools.readers.pdf.layout import Layout
from tools.readers.pdf.lines import lines_of

ILLEGIBLE = "[illegible]"
_LEGIBLE_SHARE = 0.4
_PAGE_POINTS = 700
"""The side of a square with about the area of a sheet of paper."""
# Shares of the thickness of a line's box.
_FONT_SIZE = 0.8
_PADDING = 0.2
_SAME_SIZE = 0.35
_SAME_EDGE = 0.3
_SAME_ROW = 0.35
_CELL_LENGTH = 12


def layout_of_scan(scan: Image.Image) -> Layout:
    """Read an RGB picture. One that cannot be made out has no lines: a guess would pass for its text."""
    picture = straightened(scan)
    scale = _PAGE_POINTS / math.sqrt(math.prod(picture.size))
    box = Box(0, 0, picture.width * scale, picture.height * scale)
    if not (found := find_lines(picture)):
        return Layout([], box)
    usual = median(line.thickness for line in sorted(found, key=lambda line: line.length)[len(found) // 2 :])
    ink = Ink(picture, usual)
    words = [
        _word(text, line, scale, usual)
        for line, text in _texts(picture, [part for line in found for part in ink.parted(line)])
    ]
    _align(words, _SAME_EDGE * usual * scale)
    _level_cells(words, _SAME_ROW * usual * scale)
    words = [word for line in by_line(words) for word in line]
    for index, word in enumerate(words):
        word.first = index
    rules = [Box(*(side * scale for side in rule)) for rule in ink.rules]
    return Layout(lines_of(words, rules) if words else [], box)


def _texts(picture: Image.Image, lines: Iterable[Patch]) -> list[tuple[Patch, str]]:
    """Return each line with its text, or nothing if most of the page is illegible."""
    texts, legible, total = [], 0.0, 0.0
    for line in lines:
        # What is taller than wide is one character, or runs up or down the margin.
        is_one_character = line.thickness < 2.5 * line.length
        ways = [line] if is_one_character else [line, line.turned(), line.turned().turned().turned()]
        reading = max((read_line(picture, way) for way in ways), key=lambda each: each.confidence)
        total += line.length
        if reading.is_legible:
            legible += line.length
            texts.append((line, reading.text))
        elif line.is_long:  # A short one is a speck, a logo or a signature.
            texts.append((line, ILLEGIBLE))
    return texts if legible > _LEGIBLE_SHARE * total else []


def _word(text: str, line: Patch, scale: float, usual: float) -> Word:
    """Return a whole line as one word, without the noise in its size. `usual` is the body's thickness."""
    thickness = usual if line.is_tall or abs(line.thickness - usual) < _SAME_SIZE * usual else line.thickness
    size, centre = scale * _FONT_SIZE * thickness, scale * line.centre
    reach = max(scale * (line.length / 2 - _PADDING * thickness), 1)
    top, bottom = centre.imag - size / 2, centre.imag + size / 2
    return Word(text, centre.real - reach, top, centre.real + reach, bottom, Style(size, bottom))


def _align(words: Iterable[Word], tolerance: float) -> None:
    """Give words that start at nearly the same place the same left edge, by which a column is found."""
    waiting = list(words)
    while waiting:
        lefts = numpy.array([word.left for word in waiting])
        is_near = abs(lefts - lefts[:, None]) <= tolerance
        chosen = is_near[is_near.sum(axis=1).argmax()]
        edge = float(numpy.median(lefts[chosen]))
        for word in compress(waiting, chosen):
            word.left = min(edge, word.right - 1)
        waiting = list(compress(waiting, ~chosen))


def _level_cells(words: Iterable[Word], tolerance: float) -> None:
    """Put short texts that stand side by side on one baseline. A letter such as `g` lowers its box."""
    first = None
    for word in sorted((each for each in words if width(each) < _CELL_LENGTH * height(each)), key=middle):
        if first is None or middle(word) - middle(first) > tolerance:
            first = word
        word.top, word.bottom, word.style = first.top, first.bottom, first.style
