"""What is drawn on a page besides its text: straight lines, small shapes, filled areas and pictures."""

import ctypes
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium
from pypdfium2 import PdfMatrix

from tools.readers.pdf.geometry import Box, height, width
from tools.readers.pdf.page import Page, lightness

MAX_SHAPE = 24
_RULE_WIDTH = 2.5
_RULE_LENGTH = 3
_MAX_OBJECTS = 30_000
_MAX_SEGMENTS = 10_000
_MAX_DEPTH = 8
_WHITE = 0.97


class Shape(NamedTuple):
    """A drawing that is small enough to be a check box, or the mark in one."""

    box: Box
    kind: str
    """`square`, `circle` or `other`."""
    is_outlined: bool
    is_solid: bool


class Drawings:
    """The drawings of one page, including those inside its reusable parts."""

    def __init__(self, page: Page) -> None:
        self.rules: list[Box] = []
        """Horizontal and vertical lines, and the sides of outlined rectangles."""
        self.shapes: list[Shape] = []
        self.pictures: list[Box] = []
        self.backdrops: list[Box] = []
        """Whatever white text could be seen against."""
        self._page = page
        self._segments_left = _MAX_SEGMENTS
        self._edges = [ctypes.c_float() for _ in range(4)]
        self._colour = [ctypes.c_uint() for _ in range(4)]
        count = pdfium.FPDFPage_CountObjects(page.raw)
        drawn = _objects((pdfium.FPDFPage_GetObject(page.raw, at) for at in range(count)), None, _MAX_DEPTH)
        for drawing, kind, matrix in islice(drawn, _MAX_OBJECTS):
            pdfium.FPDFPageObj_GetBounds(drawing, *self._edges)
            edges = [edge.value for edge in self._edges]
            box = page.upright(*(matrix.on_rect(*edges) if matrix else edges))
            if kind == pdfium.FPDF_PAGEOBJ_PATH:
                self._add_path(drawing, box, matrix)
            else:
                self.backdrops.append(box)
                if kind == pdfium.FPDF_PAGEOBJ_IMAGE:
                    self.pictures.append(box)
        if next(drawn, None):
            self.backdrops.append(page.box)

    def _add_path(self, path: Any, box: Box, outer: Any) -> None:
        filled, stroked = ctypes.c_int(), ctypes.c_int()
        pdfium.FPDFPath_GetDrawMode(path, filled, stroked)
        is_outlined, fill = bool(stroked.value), 1.0
        if filled.value:
            fill = lightness(self._colour) if pdfium.FPDFPageObj_GetFillColor(path, *self._colour) else 0
        if fill < _WHITE:
            self.backdrops.append(box)
        short, long = sorted((width(box), height(box)))
        if short <= _RULE_WIDTH:
            if long >= _RULE_LENGTH and (is_outlined or fill < _WHITE):
                self.rules.append(box)
            return
        count = pdfium.FPDFPath_CountSegments(path)
        if count > self._segments_left:
            return
        self._segments_left -= count
        figures = list(self._figures(path, count, outer))
        if long <= MAX_SHAPE and figures:
            kind = _kind_of(figures[0], box)
            is_ring = len(figures) == 2 and kind != "other" and fill < _WHITE
            self.shapes.append(Shape(box, kind, is_outlined or is_ring, fill < 0.6 and not is_ring))
        for figure in figures:
            if is_outlined:
                self.rules += filter(
                    _is_rule, (_between(*side) for side in pairwise(figure) if not side[1][2])
                )
            elif fill < _WHITE and _is_rule(extent := _between(*figure)):
                self.rules.append(extent)

    def _figures(self, path: Any, count: int, outer: Any) -> Iterator[list[tuple[float, float, bool]]]:
        """Yield the points of each connected part of a path, with whether a curve leads to the point."""
        matrix = _matrix_of(path, outer)
        x, y = ctypes.c_float(), ctypes.c_float()
        figure: list[tuple[float, float, bool]] = []
        for index in range(count):
            segment = pdfium.FPDFPath_GetPathSegment(path, index)
            pdfium.FPDFPathSegment_GetPoint(segment, x, y)
            kind = pdfium.FPDFPathSegment_GetType(segment)
            if kind == pdfium.FPDF_SEGMENT_MOVETO and figure:
                yield figure
                figure = []
            point = matrix.on_point(x.value, y.value)
            figure.append((*self._page.upright(*point, *point)[:2], kind == pdfium.FPDF_SEGMENT_BEZIERTO))
        if figure:
            yield figure


def _objects(drawings: Iterator[Any], matrix: Any, depth: int) -> Iterator[tuple[Any, int, Any]]:
    """Yield each drawing that is not text, with its kind and the matrix of the parts that it lies in."""
    for drawing in drawings:
        kind = pdfium.FPDFPageObj_GetType(drawing)
        if kind == pdfium.FPDF_PAGEOBJ_FORM and depth:
            count = pdfium.FPDFFormObj_CountObjects(drawing)
            inside = (pdfium.FPDFFormObj_GetObject(drawing, at) for at in range(count))
            yield from _objects(inside, _matrix_of(drawing, matrix), depth - 1)
        elif kind != pdfium.FPDF_PAGEOBJ_TEXT:
            yield drawing, kind, matrix


def _matrix_of(drawing: Any, outer: Any) -> Any:
    pdfium.FPDFPageObj_GetMatrix(drawing, raw := pdfium.FS_MATRIX())
    return PdfMatrix.from_raw(raw).multiply(outer) if outer else PdfMatrix.from_raw(raw)


def _between(*points: tuple[float, float, bool]) -> Box:
    xs, ys, _ = zip(*points, strict=True)
    return Box(min(xs), min(ys), max(xs), max(ys))


def _is_rule(box: Box) -> bool:
    short, long = sorted((width(box), height(box)))
    return short <= min(_RULE_WIDTH, long / 8) and long >= _RULE_LENGTH


def _kind_of(figure: list[tuple[float, float, bool]], box: Box) -> str:
    """Return whether a figure is a square, which may have rounded corners, a circle, or something else."""
    is_closed = len(figure) > 4 and abs(figure[0][0] - figure[-1][0]) + abs(figure[0][1] - figure[-1][1]) < 1
    if not is_closed or abs(width(box) - height(box)) > 0.25 * width(box):
        return "other"
    sides = [_between(*side) for side in pairwise(figure) if not side[1][2]]
    sides = [side for side in sides if width(side) + height(side) > 0.2 * width(box)]
    if not sides:
        return "circle"
    return "square" if len(sides) == 4 and all(min(width(s), height(s)) < 0.5 for s in sides) else "other"
