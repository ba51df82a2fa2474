"""What the ink on a page shows before any letter is read: whether there is any, its rules and its gutters."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy
from PIL import Image

from tools.readers.ocr.recognition import Patch
from tools.readers.pdf.geometry import Box

FAINTEST_INK = 24
"""In shades of grey."""
# In thicknesses of a line.
_LEVEL_RULE = 3
_UPRIGHT_RULE = 1.3
_GUTTER_WIDTH = 0.55
_GUTTER_HEIGHT = 5


def is_blank(picture: Image.Image) -> bool:
    """Return whether a picture is as even as the back of a sheet. Dust is averaged away."""
    darkest, lightest = numpy.percentile(numpy.asarray(picture.convert("L").reduce(4)), (0.005, 99.995))
    return bool(lightest - darkest < FAINTEST_INK)


class Ink:
    """The ink of a straight page, in pixels. `letter` is the thickness of its usual line of text."""

    def __init__(self, picture: Image.Image, letter: float) -> None:
        import cv2

        def kernel(down: float, across: float) -> numpy.typing.NDArray[numpy.uint8]:
            return numpy.ones((math.ceil(down) | 1, math.ceil(across) | 1), numpy.uint8)

        # Only what is thin counts as ink, so shadows and shaded cells do not.
        grey = cv2.blur(numpy.asarray(picture.convert("L")), (2, 2))
        thin = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, kernel(letter / 2, letter / 2))
        ink = (thin > 1.5 * FAINTEST_INK).astype(numpy.uint8)
        self.rules: list[Box] = []
        for shape in (kernel(1, _LEVEL_RULE * letter), kernel(_UPRIGHT_RULE * letter, 1)):
            straight = cv2.morphologyEx(ink, cv2.MORPH_OPEN, shape)
            for left, top, across, down, _ in cv2.connectedComponentsWithStats(straight)[2][1:].tolist():
                x, y = left + across / 2, top + down / 2
                if min(across, down) < letter / 2:
                    self.rules.append(
                        Box(left, y, left + across, y) if across > down else Box(x, top, x, top + down)
                    )
        gutter = kernel(_GUTTER_HEIGHT * letter, _GUTTER_WIDTH * letter)
        self._is_gutter = cv2.morphologyEx(1 - ink, cv2.MORPH_OPEN, gutter)
        self._letter = letter

    def parted(self, line: Patch) -> Iterator[Patch]:
        """Yield a line's parts between gutters and rules. Close columns are often found as one line."""
        left, right, y = line.top_left.real, line.top_right.real, line.centre.imag
        if line.thickness > 1.5 * self._letter or right - left < 3 * line.thickness:
            yield line
            return
        row = self._is_gutter[int(y), int(left) : int(right)]
        edges = (numpy.flatnonzero(numpy.diff(row, prepend=0, append=0)) + left).tolist()
        gaps = list(zip(edges[::2], edges[1::2], strict=True))
        gaps += [
            (rule.left - 2, rule.left + 2)
            for rule in self.rules
            if rule.top < y - line.thickness / 2 and y + line.thickness / 2 < rule.bottom
        ]
        margin = line.thickness / 2
        inner = sorted(gap for gap in gaps if left + margin < gap[0] and gap[1] < right - margin)
        for before, after in pairwise([(left, left), *inner, (right, right)]):
            start = before[1] - min(margin, before[1] - before[0]) / 2
            end = after[0] + min(margin, after[1] - after[0]) / 2
            if end - start > margin / 2:
                yield line.part((start - left) / (right - left), (end - left) / (right - left))
