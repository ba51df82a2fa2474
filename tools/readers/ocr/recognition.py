"""The two models of OCR: one finds the lines of text in a picture, and the other reads a line."""

import cmath
import math
from functools import cache
from typing import Any, NamedTuple

from PIL import Image

PIXELS = 3_200_000
"""The area at which a page is read: about 180 dots to the inch. Memory grows with it."""
_MAX_SIDE = 6000
_MAX_ENLARGEMENT = 2
_LONG_LINE = 6
"""In thicknesses of the line."""
_LEGIBLE = 0.7
_LEGIBLE_IF_SPARSE = 0.97


class Patch(NamedTuple):
    """Where a line of text stands. Its corners are in pixels, as `x + yj`."""

    top_left: complex
    top_right: complex
    bottom_right: complex
    bottom_left: complex

    @property
    def length(self) -> float:
        return abs(self.top_right - self.top_left)

    @property
    def thickness(self) -> float:
        return abs(self.bottom_left - self.top_left)

    @property
    def centre(self) -> complex:
        return sum(self) / 4

    @property
    def angle(self) -> float:
        return cmath.phase(self.top_right - self.top_left)

    @property
    def is_long(self) -> bool:
        return self.length > _LONG_LINE * self.thickness

    @property
    def is_tall(self) -> bool:
        return self.thickness > 1.5 * self.length

    def part(self, start: float, end: float) -> "Patch":
        """Return the stretch between two shares of its length."""
        top, bottom = self.top_right - self.top_left, self.bottom_right - self.bottom_left
        return Patch(
            *(self.top_left + share * top for share in (start, end)),
            *(self.bottom_left + share * bottom for share in (end, start)),
        )

    def turned(self) -> "Patch":
        """Return the same patch, to be read from its top down."""
        return Patch(*self[1:], self[0])


class Reading(NamedTuple):
    text: str
    confidence: float
    is_legible: bool


def scale_for(size: tuple[float, float]) -> float:
    """Return the factor that brings a page of this size to the one at which it is read."""
    return min(math.sqrt(PIXELS / math.prod(size)), _MAX_SIDE / max(size))


def at_reading_size(picture: Image.Image) -> Image.Image:
    scale = min(scale_for(picture.size), _MAX_ENLARGEMENT)
    return picture.resize((math.ceil(picture.width * scale), math.ceil(picture.height * scale)))


def find_lines(picture: Image.Image, scale: float = 1) -> list[Patch]:
    """Return the lines of an RGB picture. A smaller `scale` is quicker, and misses small print."""
    size = [max(round(side * scale / 32), 1) * 32 for side in picture.size]
    found = _engine()(picture.resize((size[0], size[1])), use_det=True, use_rec=False)
    if (boxes := getattr(found, "boxes", None)) is None:
        return []
    across, down = picture.width / size[0], picture.height / size[1]
    return [Patch(*(complex(x * across, y * down) for x, y in corners)) for corners in boxes.tolist()]


def read_line(picture: Image.Image, patch: Patch) -> Reading:
    corners = [part for at in (0, 3, 2, 1) for part in (patch[at].real, patch[at].imag)]
    size = (math.ceil(patch.length), math.ceil(patch.thickness))
    line = picture.transform(size, Image.Transform.QUAD, corners, Image.Resampling.BICUBIC)
    result = _engine()(line, use_det=False, use_rec=True)
    if not (getattr(result, "txts", None) and (text := result.txts[0].strip())):
        return Reading("", 0, is_legible=False)
    # Of a line in an unknown script, only the digits and commas are read, and those with confidence.
    is_sparse = patch.is_long and 2 * len(text.replace(" ", "")) < patch.length / patch.thickness
    confidence = float(result.scores[0])
    return Reading(text, confidence, confidence >= (_LEGIBLE_IF_SPARSE if is_sparse else _LEGIBLE))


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
            # It decides line by line which way is up, and so garbles some lines of an upright page.
            "Global.use_cls": False,
            # The picture has its size already.
            "Global.use_preprocess_img": False,
            "Global.use_vertical_padding": False,
            "Det.limit_side_len": 32,
        }
    )
