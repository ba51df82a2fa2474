"""Laying out the lines of a scanned page as those of a PDF are, with its columns and tables."""

import cmath
import math
from collections.abc import Iterable
from itertools import compress
from statistics import fmean, median

import numpy
from PIL import Image

from tools.readers.ocr.ink import rules_of, skew_of
from tools.readers.ocr.recognition import SeenLine, recognized
from tools.readers.pdf.geometry import Box, Style, Word, by_line, height, middle, width
from tools.readers.pdf.layout import Layout
from tools.readers.pdf.lines import lines_of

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
    """Read an RGB picture. The page's skew, and the noise in sizes and edges, are taken out."""
    lines, picture = recognized(scan)
    scale = _PAGE_POINTS / math.sqrt(math.prod(picture.size))
    centre = complex(*picture.size) / 2
    box = Box(-centre.real * scale, -centre.imag * scale, centre.real * scale, centre.imag * scale)
    if not lines:
        return Layout([], box)
    skew = skew_of(picture, fmean([line.angle for line in lines], [line.length**2 + 1 for line in lines]))
    usual = median(line.thickness for line in sorted(lines, key=lambda line: line.length)[len(lines) // 2 :])
    rules = [Box(*(side * scale for side in rule)) for rule in rules_of(picture, skew, usual)]
    words = [_word(line, (line.centre - centre) * cmath.rect(scale, -skew), scale, usual) for line in lines]
    _align(words, _SAME_EDGE * usual * scale)
    _level_cells(words, _SAME_ROW * usual * scale)
    words = [word for line in by_line(words) for word in line]
    for index, word in enumerate(words):
        word.first = index
    return Layout(lines_of(words, rules), box)


def _word(line: SeenLine, centre: complex, scale: float, usual: float) -> Word:
    """Return a whole line as one word around `centre`. `usual` is the thickness of the body's lines."""
    size = (
        scale * _FONT_SIZE * (usual if abs(line.thickness - usual) < _SAME_SIZE * usual else line.thickness)
    )
    reach = max(scale * (line.length / 2 - _PADDING * line.thickness), 1)
    top, bottom = centre.imag - size / 2, centre.imag + size / 2
    return Word(line.text, centre.real - reach, top, centre.real + reach, bottom, Style(size, bottom))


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
