"""What the ink on a page shows before any letter is read: whether there is any, its skew, and its rules."""

import math

import numpy
from PIL import Image

from tools.readers.pdf.geometry import Box

_FAINTEST_INK = 24
"""In shades of grey."""
_SKEW_STEPS = numpy.radians(numpy.linspace(-3, 3, 61))


def is_blank(picture: Image.Image) -> bool:
    """Return whether a picture is as even as the back of a sheet. Dust is averaged away."""
    darkest, lightest = numpy.percentile(numpy.asarray(picture.convert("L").reduce(4)), (0.005, 99.995))
    return bool(lightest - darkest < _FAINTEST_INK)


def skew_of(picture: Image.Image, guess: float) -> float:
    """Return the angle near `guess`, clockwise in radians, along which the letters line up best."""
    grey = numpy.asarray(picture.convert("L").reduce(2), dtype=numpy.int16)
    down, across = numpy.nonzero(abs(numpy.diff(grey)) > _FAINTEST_INK)
    if not len(down):
        return guess

    def sharpness(angle: float) -> int:
        rows = down * math.cos(angle) - across * math.sin(angle)
        return int((numpy.bincount((rows - rows.min()).astype(int)) ** 2).sum())

    return float(max(guess + _SKEW_STEPS, key=sharpness))


def rules_of(picture: Image.Image, skew: float, letter: float) -> list[Box]:
    """Return the straight lines, in pixels from the centre of the picture once its skew is taken out.

    `letter` is the height of a line of text, which no stroke of a letter passes.
    """
    import cv2

    grey = picture.convert("L").rotate(math.degrees(skew), Image.Resampling.BILINEAR, True, fillcolor=255)
    reach = 2 * round(letter / 4) + 3
    # Only what is thin counts as ink, so shadows and shaded cells do not.
    thin = cv2.morphologyEx(numpy.asarray(grey), cv2.MORPH_BLACKHAT, numpy.ones((reach, reach), "uint8"))
    ink = (thin > 1.5 * _FAINTEST_INK).astype("uint8")
    rules = []
    for shape in ((1, math.ceil(3 * letter)), (math.ceil(1.1 * letter), 1)):
        straight = cv2.morphologyEx(ink, cv2.MORPH_OPEN, numpy.ones(shape, "uint8"))
        for left, top, across, down, _ in cv2.connectedComponentsWithStats(straight)[2][1:].tolist():
            x, y = left + (across - grey.width) / 2, top + (down - grey.height) / 2
            if min(across, down) < letter / 2:
                is_level = across > down
                x_reach, y_reach = is_level * across / 2, (not is_level) * down / 2
                rules.append(Box(x - x_reach, y - y_reach, x + x_reach, y + y_reach))
    return rules
