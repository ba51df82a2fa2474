"""Turning a scan or a photo upright, and taking out its skew and perspective, by how its text lies."""

import math
from collections.abc import Sequence
from itertools import product
from statistics import fmean, median

import numpy
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageStat

from tools.readers.ocr.ink import FAINTEST_INK
from tools.readers.ocr.recognition import Patch, at_reading_size, find_lines, read_line, scale_for

Matrix = NDArray[numpy.float64]

_ROUGH_SCALE = 0.55
_SAMPLED_LINES = 4
_SURE = 0.97
_INK_POINTS = 20_000
_FEWEST_LINES = 6
"""Fewer lines cannot show a perspective."""
# The steepest slope and the strongest taper that are looked for.
_ROW_RANGE = (0.06, 0.2)
_COLUMN_RANGE = (0.15, 0.25)
_CLEAR_GAIN = 1.2
_SWAP_AXES = numpy.array([[0.0, 1, 0], [1, 0, 0], [0, 0, 1]])


def straightened(picture: Image.Image) -> Image.Image:
    """Return an RGB picture at the size for reading, with its lines level and its margins upright."""
    picture = at_reading_size(picture)
    lines = find_lines(picture, _ROUGH_SCALE)
    if not lines:
        return picture
    lines = _the_right_way_up(picture, lines)
    ahead = sum((line.top_right - line.top_left) * line.length for line in lines)
    radius = max(picture.size) / 2
    centred = numpy.array([[1, 0, -picture.width / 2], [0, 1, -picture.height / 2], [0, 0, radius]])
    warp = _rotation(math.atan2(ahead.imag, ahead.real)) @ centred

    is_page = len(lines) >= _FEWEST_LINES
    ink = _moved(warp, _ink_in(picture, lines))
    slope, taper = _best_fit(ink, 2 / radius, _ROW_RANGE[0], _ROW_RANGE[1] * is_page)
    warp = _rotation(math.atan(slope)) @ _levelling(0, taper) @ warp
    if is_page:
        ends = [(line[left] + line[3 - left]) / 2 for line in lines for left in (0, 1)]
        points = _moved(_SWAP_AXES @ warp, numpy.array([(end.real, end.imag) for end in ends]).T)
        step = median(line.thickness for line in lines) / 2 / radius
        fit = _best_fit(points, step, *_COLUMN_RANGE)
        # Among ragged lines some ends line up by chance.
        if _sharpness(points, step, *fit) > _CLEAR_GAIN * _sharpness(points, step, 0, 0):
            warp = _SWAP_AXES @ _levelling(*fit) @ _SWAP_AXES @ warp
    return _warped(picture, warp, radius)


def _the_right_way_up(picture: Image.Image, lines: list[Patch]) -> list[Patch]:
    """Return the lines that run the page's main way, each with its corners as it is read."""
    is_sideways = sum(line.thickness - line.length for line in lines) > 0
    lines = [line.turned() for line in lines] if is_sideways else lines
    lines = sorted((line for line in lines if not line.is_tall), key=lambda line: -line.length) or lines
    flipped = [line.turned().turned() for line in lines]

    def confidence(turned: Sequence[Patch]) -> float:
        return fmean(read_line(picture, line).confidence for line in turned[:_SAMPLED_LINES])

    return lines if (upright := confidence(lines)) >= _SURE or upright >= confidence(flipped) else flipped


def _ink_in(picture: Image.Image, lines: Sequence[Patch]) -> Matrix:
    """Return a sample of the points at the edges of letters, as a row of x and a row of y."""
    mask = Image.new("1", picture.size)
    for line in lines:
        ImageDraw.Draw(mask).polygon([(corner.real, corner.imag) for corner in line], 1)
    down, across = numpy.gradient(numpy.asarray(picture.convert("L"), dtype=numpy.float32))
    points = numpy.array(numpy.nonzero((abs(down) + abs(across) > FAINTEST_INK) & numpy.asarray(mask)))
    return points[::-1, :: points.shape[1] // _INK_POINTS + 1].astype(float)


def _best_fit(points: Matrix, step: float, max_slope: float, max_taper: float) -> tuple[float, float]:
    """Return the slope and the taper under which the points fall most sharply into rows of height `step`."""
    best = (0.0, 0.0)
    for zoom in (1, 0.15) if points.size else ():
        shares = sorted(numpy.linspace(-zoom, zoom, 21), key=abs)
        slopes, tapers = (
            dict.fromkeys(start + share * reach for share in shares)
            for start, reach in zip(best, (max_slope, max_taper), strict=True)
        )
        best = max(product(slopes, tapers), key=lambda fit: _sharpness(points, step, *fit))
    return best


def _sharpness(points: Matrix, step: float, slope: float, taper: float) -> float:
    """Count the pairs of points that share a row. Rows overlap, so that their borders do not matter."""
    x, y = points
    # Measured where the points are, so that merely shrinking them gains nothing.
    rows = (y - slope * x) * (1 + taper * x.mean()) / (1 + taper * x) * 3 / step
    counts = numpy.convolve(numpy.bincount((rows - rows.min()).astype(int)), (1, 1, 1))
    return float((counts**2).sum() / 3 - len(rows))


def _rotation(angle: float) -> Matrix:
    """Return the matrix that levels a line which runs at `angle`."""
    cos, sin = math.cos(angle), math.sin(angle)
    return numpy.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def _levelling(slope: float, taper: float) -> Matrix:
    """Return the matrix that levels rows which have this slope, and which fan out by `taper`."""
    return numpy.array([[1, 0, 0], [-slope, 1, 0], [taper, 0, 1]])


def _moved(warp: Matrix, points: Matrix) -> Matrix:
    x, y, weight = warp @ numpy.vstack([points, numpy.ones(points.shape[1])])
    return numpy.array([x / weight, y / weight])


def _warped(picture: Image.Image, warp: Matrix, radius: float) -> Image.Image:
    """Apply `warp`, which gives places in units of `radius` pixels, and keep all of the picture in view."""
    corners = _moved(warp, numpy.array(list(product((0, picture.width), (0, picture.height))), float).T)
    (left, top), (across, down) = corners.min(axis=1), numpy.ptp(corners, axis=1)
    scale = min(radius, scale_for((across, down)))
    back = numpy.linalg.inv(warp) @ numpy.array([[1 / scale, 0, left], [0, 1 / scale, top], [0, 0, 1]])
    return picture.transform(
        (math.ceil(across * scale), math.ceil(down * scale)),
        Image.Transform.PERSPECTIVE,
        (back / back[2, 2]).flatten()[:8].tolist(),
        Image.Resampling.BICUBIC,
        fillcolor=tuple(ImageStat.Stat(picture).median),
    )
