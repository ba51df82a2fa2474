"""What is drawn on a page besides its text: straight lines, small shapes, filled areas and pictures."""

import ctypes
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium
from pypdfium2 import PdfMatrix

from tools.readers.pdf.geometry import Box, height, overlap, touches, width
from tools.readers.pdf.page import Page, address_of, lightness

MAX_SHAPE = 24
MAX_SHAPES = 600
"""A page with more is a chart or a map, and has no check boxes."""
_MAX_TICK = 36
_RULE_WIDTH = 2.5
_RULE_LENGTH = 3
_MAX_OBJECTS = 30_000
_MAX_SEGMENTS = 10_000
_MAX_DEPTH = 8
_MAX_CLIP_SEGMENTS = 20
_FACET_SEGMENTS = 6
_LETTER_SEGMENTS = 18
_WHITE = 0.97
_SOLID = 0.6
_BLACK = 0.05
_FADED = 128
"""An opacity, of 255."""

_Point = tuple[float, float, bool]
"""A place, and whether a curve leads to it."""


class Shape(NamedTuple):
    """A drawing that is small enough to be a check box, or the mark in one."""

    box: Box
    kind: str
    """`square`, `circle` or `other`."""
    is_outlined: bool
    is_solid: bool


class Cover(NamedTuple):
    """An opaque rectangle in white or black, which hides the runs of text that were drawn before it."""

    left: float
    top: float
    right: float
    bottom: float
    runs_before: int
    is_black: bool


class _Setting(NamedTuple):
    """What a drawing takes over from the reusable parts that it lies in."""

    clip: Box
    matrix: Any = None
    is_faded: bool = False
    is_blended: bool = False
    depth: int = 0


class Drawings:
    """The drawings of one page, including those inside its reusable parts."""

    def __init__(self, page: Page) -> None:
        self.rules: list[Box] = []
        """Horizontal and vertical lines, and the sides of outlined rectangles."""
        self.slashes: list[Box] = []
        """The boxes of straight lines that rise or fall a little."""
        self.shapes: list[Shape] = []
        self.pictures: list[Box] = []
        self.backdrops: list[Box] = []
        """Whatever white text could be seen against."""
        self.covers: list[Cover] = []
        self.runs: list[tuple[Any, Any]] = []
        """The runs of text in the order of drawing, each with the matrix of the parts that it lies in."""
        self.clipped: set[int] = set()
        """The addresses of the runs that lie outside the area to which their drawing is limited."""
        self.faded: set[int] = set()
        """The addresses of the runs in a part that is mostly transparent."""
        self.curves = 0
        """How many segments the intricate filled paths have. Text that was turned into outlines has many."""
        self._page = page
        self._objects_left, self._segments_left = _MAX_OBJECTS, _MAX_SEGMENTS
        self._clips: dict[int, Box] = {}
        self._edges = [ctypes.c_float() for _ in range(4)]
        self._colour = [ctypes.c_uint() for _ in range(4)]
        count = pdfium.FPDFPage_CountObjects(page.raw)
        self._add_all((pdfium.FPDFPage_GetObject(page.raw, at) for at in range(count)), _Setting(page.box))

    def box_of(self, drawing: Any, matrix: Any) -> Box:
        pdfium.FPDFPageObj_GetBounds(drawing, *self._edges)
        edges = [edge.value for edge in self._edges]
        return self._page.upright(*(matrix.on_rect(*edges) if matrix else edges))

    @cached_property
    def after_spaces(self) -> set[int]:
        """The addresses of the runs that follow a space drawn on its own, which PDFium's text leaves out."""
        return {address_of(run) for space, (run, _) in pairwise(self.runs) if not width(self.box_of(*space))}

    def _add_all(self, drawings: Iterator[Any], setting: _Setting) -> None:
        for drawing in drawings:
            kind = pdfium.FPDFPageObj_GetType(drawing)
            if kind == pdfium.FPDF_PAGEOBJ_TEXT:
                self._add_run(drawing, setting)
                continue
            self._objects_left -= 1
            if self._objects_left < 0:
                self.backdrops.append(self._page.box)
                return
            if kind == pdfium.FPDF_PAGEOBJ_FORM and setting.depth < _MAX_DEPTH:
                self._add_part(drawing, setting)
            elif kind == pdfium.FPDF_PAGEOBJ_PATH:
                self._add_path(drawing, self.box_of(drawing, setting.matrix), setting)
            else:
                self.backdrops.append(box := self.box_of(drawing, setting.matrix))
                if kind == pdfium.FPDF_PAGEOBJ_IMAGE:
                    self.pictures.append(box)

    def _add_part(self, part: Any, outer: _Setting) -> None:
        is_faded = pdfium.FPDFPageObj_GetFillColor(part, *self._colour) and self._colour[3].value < _FADED
        setting = _Setting(
            self._clip_of(part, outer),
            _matrix_of(part, outer.matrix),
            outer.is_faded or bool(is_faded),
            outer.is_blended or bool(pdfium.FPDFPageObj_HasTransparency(part)),
            outer.depth + 1,
        )
        count = pdfium.FPDFFormObj_CountObjects(part)
        self._add_all((pdfium.FPDFFormObj_GetObject(part, at) for at in range(count)), setting)

    def _add_run(self, run: Any, setting: _Setting) -> None:
        self.runs.append((run, setting.matrix))
        if setting.is_faded:
            self.faded.add(address_of(run))
        clip = self._clip_of(run, setting)
        if clip != self._page.box and not touches(self.box_of(run, setting.matrix), clip):
            self.clipped.add(address_of(run))

    def _clip_of(self, drawing: Any, setting: _Setting) -> Box:
        """Return a box outside of which nothing of a drawing shows."""
        clip, box = pdfium.FPDFPageObj_GetClipPath(drawing), setting.clip
        for path in range(pdfium.FPDFClipPath_CountPaths(clip)):
            # The drawings under one clip share its points.
            key = address_of(pdfium.FPDFClipPath_GetPathSegment(clip, path, 0))
            if key not in self._clips:
                count = pdfium.FPDFClipPath_CountPathSegments(clip, path)
                segments = (pdfium.FPDFClipPath_GetPathSegment(clip, path, at) for at in range(count))
                is_simple = 0 < count <= _MAX_CLIP_SEGMENTS
                points = [self._point(each, setting.matrix) for each in segments] if is_simple else []
                self._clips[key] = _between(*points) if points else self._page.box
            box = overlap(box, self._clips[key])
        return box

    def _add_path(self, path: Any, box: Box, setting: _Setting) -> None:
        filled, stroked = ctypes.c_int(), ctypes.c_int()
        pdfium.FPDFPath_GetDrawMode(path, filled, stroked)
        is_outlined, fill = bool(stroked.value), 1.0
        if filled.value:
            fill = lightness(self._colour) if pdfium.FPDFPageObj_GetFillColor(path, *self._colour) else 0.5
        if fill < _WHITE:
            self.backdrops.append(box)
        short, long = sorted((width(box), height(box)))
        if short <= _RULE_WIDTH:
            if long >= _RULE_LENGTH and (is_outlined or fill < _WHITE):
                self.rules.append(box)
            return
        count = pdfium.FPDFPath_CountSegments(path)
        if filled.value and count > _LETTER_SEGMENTS:
            self.curves += count
        is_cover = filled.value and (fill > _WHITE or fill < _BLACK) and self.runs and not setting.is_blended
        # Shaded cells and the facets of a chart are many, and can be neither a rule nor a tick.
        is_shading = not is_outlined and count <= _FACET_SEGMENTS and (fill >= _SOLID or long > _MAX_TICK)
        is_detail = len(self.shapes) > MAX_SHAPES and long < MAX_SHAPE / 2
        if count > self._segments_left or ((is_shading or is_detail) and not is_cover):
            return
        self._segments_left -= count
        figures = list(self._figures(path, count, setting.matrix))
        if is_cover and _is_rectangle(figures) and not pdfium.FPDFPageObj_HasTransparency(path):
            shown = overlap(box, self._clip_of(path, setting))
            self.covers.append(Cover(*shown, len(self.runs), fill < _BLACK))
        self._add_figures(figures, box, fill, is_outlined=is_outlined)

    def _add_figures(self, figures: list[list[_Point]], box: Box, fill: float, *, is_outlined: bool) -> None:
        if is_outlined and len(figures) > 1:  # One path may draw several boxes, or a box and its tick.
            for figure in figures:
                if not _is_rule(extent := _between(*figure)):
                    self._add_shape([figure], extent, fill, is_outlined=True)
        elif figures:
            self._add_shape(figures, box, fill, is_outlined=is_outlined)
        for figure in figures:
            if is_outlined:
                self.rules += filter(
                    _is_rule, (_between(*side) for side in pairwise(figure) if not side[1][2])
                )
            elif fill < _WHITE and _is_rule(extent := _between(*figure)):
                self.rules.append(extent)

    def _add_shape(self, figures: list[list[_Point]], box: Box, fill: float, *, is_outlined: bool) -> None:
        if is_outlined and len(figures[0]) == 2 and height(box) < min(width(box), MAX_SHAPE):
            self.slashes.append(box)
        long = max(width(box), height(box))
        if not 0 < long <= _MAX_TICK:
            return
        kind = _kind_of(figures[0], box)
        if long <= MAX_SHAPE or kind == "other":
            is_ring = len(figures) == 2 and kind != "other" and fill < _WHITE
            self.shapes.append(Shape(box, kind, is_outlined or is_ring, fill < _SOLID and not is_ring))

    def _figures(self, path: Any, count: int, outer: Any) -> Iterator[list[_Point]]:
        """Yield the points of each connected part of a path."""
        matrix = _matrix_of(path, outer)
        figure: list[_Point] = []
        for index in range(count):
            segment = pdfium.FPDFPath_GetPathSegment(path, index)
            kind = pdfium.FPDFPathSegment_GetType(segment)
            if kind == pdfium.FPDF_SEGMENT_MOVETO and figure:
                yield figure
                figure = []
            figure.append(self._point(segment, matrix, is_curved=kind == pdfium.FPDF_SEGMENT_BEZIERTO))
        if figure:
            yield figure

    def _point(self, segment: Any, matrix: Any, *, is_curved: bool = False) -> _Point:
        x, y = self._edges[:2]
        pdfium.FPDFPathSegment_GetPoint(segment, x, y)
        point = matrix.on_point(x.value, y.value) if matrix else (x.value, y.value)
        box = self._page.upright(*point, *point)
        return box.left, box.top, is_curved


def _matrix_of(drawing: Any, outer: Any) -> Any:
    pdfium.FPDFPageObj_GetMatrix(drawing, raw := pdfium.FS_MATRIX())
    return PdfMatrix.from_raw(raw).multiply(outer) if outer else PdfMatrix.from_raw(raw)


def _between(*points: _Point) -> Box:
    xs, ys, _ = zip(*points, strict=True)
    return Box(min(xs), min(ys), max(xs), max(ys))


def _is_rule(box: Box) -> bool:
    short, long = sorted((width(box), height(box)))
    return short <= min(_RULE_WIDTH, long / 8) and long >= _RULE_LENGTH


def _is_rectangle(figures: list[list[_Point]]) -> bool:
    if len(figures) != 1 or len(figures[0]) not in (4, 5):
        return False
    return all(min(abs(a[0] - b[0]), abs(a[1] - b[1])) < 0.5 for a, b in pairwise(figures[0]))


def _kind_of(figure: list[_Point], box: Box) -> str:
    """Return whether a figure is a square, which may have rounded corners, a circle, or something else."""
    is_closed = len(figure) > 4 and abs(figure[0][0] - figure[-1][0]) + abs(figure[0][1] - figure[-1][1]) < 1
    if not is_closed or abs(width(box) - height(box)) > 0.25 * width(box):
        return "other"
    sides = [_between(*side) for side in pairwise(figure) if not side[1][2]]
    sides = [side for side in sides if width(side) + height(side) > 0.2 * width(box)]
    if not sides:
        return "circle"
    return "square" if len(sides) == 4 and all(min(width(s), height(s)) < 0.5 for s in sides) else "other"
