"""Finding and reading the lines of text in a picture, whichever way up it is."""

import cmath
import math
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

from PIL import Image

PIXELS = 3_200_000
"""The area at which a page is read: about 180 dots to the inch. Memory grows with it."""
_MAX_SIDE = 8000
_MAX_ENLARGEMENT = 2
_SURE = 0.9
_LEGIBLE_SHARE = 0.4
_LEGIBLE_LINE = 0.7
_LEGIBLE_SPARSE_LINE = 0.97
_LONG_LINE = 6
ILLEGIBLE = "[illegible]"

Point = tuple[float, float]


class SeenLine(NamedTuple):
    text: str
    corners: list[Point]
    """Clockwise from the top left, in pixels of the picture."""
    confidence: float

    @property
    def length(self) -> float:
        return math.dist(self.corners[0], self.corners[1])

    @property
    def thickness(self) -> float:
        return math.dist(self.corners[0], self.corners[3])

    @property
    def centre(self) -> complex:
        return sum(complex(*corner) for corner in self.corners) / 4

    @property
    def angle(self) -> float:
        return cmath.phase(complex(*self.corners[1]) - complex(*self.corners[0]))

    @property
    def is_long(self) -> bool:
        return self.length > _LONG_LINE * self.thickness

    @property
    def is_legible(self) -> bool:
        """Of a line in an unknown script, only the digits and commas are read, and those with confidence."""
        is_sparse = self.is_long and 2 * len(self.text.replace(" ", "")) < self.length / self.thickness
        return bool(self.text) and self.confidence >= (_LEGIBLE_SPARSE_LINE if is_sparse else _LEGIBLE_LINE)


def recognized(picture: Image.Image) -> tuple[list[SeenLine], Image.Image]:
    """Return the lines of an RGB picture, and the picture once it has been scaled and turned upright.

    A picture that cannot be made out has no lines, since a guess would pass for its text.
    """
    scale = min(math.sqrt(PIXELS / math.prod(picture.size)), _MAX_SIDE / max(picture.size), _MAX_ENLARGEMENT)
    picture = picture.resize((math.ceil(picture.width * scale), math.ceil(picture.height * scale)))
    lines = _lines(picture)
    if sum(line.thickness - line.length for line in lines if len(line.text) != 1) > 0:
        picture = picture.transpose(Image.Transpose.ROTATE_90)
        lines = _lines(picture)
    if lines and _confidence(lines) < _SURE:
        turned = picture.transpose(Image.Transpose.ROTATE_180)
        if _confidence(others := _lines(turned)) > _confidence(lines):
            picture, lines = turned, others
    legible = sum(line.length for line in lines if line.is_legible)
    if legible <= _LEGIBLE_SHARE * sum(line.length for line in lines):
        return [], picture
    # What is short and illegible is a speck, a logo or a signature.
    kept = [line for line in lines if line.is_legible or line.is_long]
    return [line if line.is_legible else line._replace(text=ILLEGIBLE) for line in kept], picture


def _lines(picture: Image.Image) -> list[SeenLine]:
    result = _engine()(picture)
    if not getattr(result, "txts", None):
        return []
    return [
        SeenLine(text.strip(), corners.tolist(), score)
        for text, corners, score in zip(result.txts, result.boxes, result.scores, strict=True)
    ]


def _confidence(lines: list[SeenLine]) -> float:
    return fmean([line.confidence for line in lines], [line.length + 1 for line in lines]) if lines else 0


@cache
def _engine() -> Any:
    import cv2
    from rapidocr import RapidOCR

    # Each thread would take address space from the reader, and a core from the replies.
    cv2.setNumThreads(0)
    return RapidOCR(
        params={
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            "EngineConfig.onnxruntime.inter_op_num_threads": 1,
            "Global.log_level": "critical",
            "Global.text_score": 0.0,
            # It decides line by line which way is up, and so garbles some lines of an upright page.
            "Global.use_cls": False,
            # The picture has its size already.
            "Global.use_preprocess_img": False,
            "Global.use_vertical_padding": False,
            "Det.limit_side_len": 32,
        }
    )
