"""What PDFium knows about one page: its words with their places and fonts, and the lines drawn on it.

A call into PDFium costs microseconds, so places are asked for by the word and fonts by the line.
"""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

SOFT_HYPHEN = "\x02"
"""How PDFium gives a hyphen at the end of a line."""

_WORD = re.compile(r"[^\s\x00-\x1f]+\x02?")
_BOLD_FONT = re.compile(rb"bold|black|heavy|demi|-medi|bx|simhei", re.IGNORECASE)
_RULE_WIDTH = 2.5
_RULE_LENGTH = 4
_MAX_DRAWINGS = 20_000


class Box(NamedTuple):
    """A rectangle in points, measured as the page is read: to the right and downwards."""

    left: float
    top: float
    right: float
    bottom: float


class Word(NamedTuple):
    text: str
    left: float
    top: float
    right: float
    bottom: float
    first: int
    """The index of its first character on the page."""


class Page:
    """One open page of a PDF, turned so that most of its text is upright."""

    def __init__(self, page: Any) -> None:
        self._page = page
        self._text_page = page.get_textpage()
        self._raw = self._text_page.raw
        self._text = self._characters()
        samples = [match.start() for match in _WORD.finditer(self._text)]
        turns = Counter(self._turn_and_scale(index)[0] for index in samples[:: len(samples) // 9 + 1])
        self._turn = max(turns, key=turns.__getitem__, default=0)
        self.box = self.upright(*page.get_bbox())

    def close(self) -> None:
        self._text_page.close()
        self._page.close()

    def upright(self, left: float, bottom: float, right: float, top: float) -> Box:
        """Convert a rectangle from PDF's coordinates, so that most of the text runs from left to right."""
        if self._turn == 0:
            return Box(left, -top, right, -bottom)
        if self._turn == 1:
            return Box(bottom, left, top, right)
        return Box(-right, bottom, -left, top) if self._turn == 2 else Box(-top, -right, -bottom, -left)

    def words(self) -> Iterator[Word]:
        """Yield the words in the order in which they were drawn."""
        head, tail, box_of = pdfium.FS_RECTF(), pdfium.FS_RECTF(), pdfium.FPDFText_GetLooseCharBox
        for match in _WORD.finditer(self._text):
            first, end = match.span()
            box_of(self._raw, first, head)
            box_of(self._raw, end - 1, tail)
            if self._turn == 0 and (left := head.left) <= tail.left:  # The usual case, made quick.
                yield Word(match[0], left, -head.top, tail.right, -head.bottom, first)
                continue
            left, right = min(head.left, tail.left), max(head.right, tail.right)
            bottom, top = min(head.bottom, tail.bottom), max(head.top, tail.top)
            yield Word(match[0], *self.upright(left, bottom, right, top), first)

    def font_of(self, word: Word) -> tuple[float, bool]:
        """Return a word's font size and whether it is bold. Turned text, such as a stamp, has size 0."""
        turn, scale = self._turn_and_scale(word.first)
        size = pdfium.FPDFText_GetFontSize(self._raw, word.first) * scale
        font = ctypes.create_string_buffer(128)
        pdfium.FPDFText_GetFontInfo(self._raw, word.first, font, len(font), None)
        # Fonts without a bold face are made bold by stroking their outline.
        drawing = pdfium.FPDFTextObj_GetTextRenderMode(pdfium.FPDFText_GetTextObject(self._raw, word.first))
        bold = bool(_BOLD_FONT.search(font.value)) or drawing == pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE
        return (round(size * 2) / 2 if turn == self._turn and math.isfinite(size) else 0), bold

    def rules(self) -> Iterator[Box]:
        """Yield the page's thin straight lines, and the sides of its outlined rectangles."""
        edges = [ctypes.c_float() for _ in range(4)]
        filled, stroked = ctypes.c_int(), ctypes.c_int()
        for index in range(min(pdfium.FPDFPage_CountObjects(self._page.raw), _MAX_DRAWINGS)):
            drawing = pdfium.FPDFPage_GetObject(self._page.raw, index)
            if pdfium.FPDFPageObj_GetType(drawing) != pdfium.FPDF_PAGEOBJ_PATH:
                continue
            pdfium.FPDFPageObj_GetBounds(drawing, *edges)
            left, top, right, bottom = box = self.upright(*(edge.value for edge in edges))
            short, long = sorted((right - left, bottom - top))
            if short <= _RULE_WIDTH:
                if long >= _RULE_LENGTH:
                    yield box
            elif pdfium.FPDFPath_CountSegments(drawing) == 5:
                pdfium.FPDFPath_GetDrawMode(drawing, filled, stroked)
                if stroked.value:
                    yield from (Box(left, y, right, y) for y in (top, bottom))
                    yield from (Box(x, top, x, bottom) for x in (left, right))

    def has_image(self) -> bool:
        return next(self._page.get_objects(filter=[pdfium.FPDF_PAGEOBJ_IMAGE]), None) is not None

    def _characters(self) -> str:
        """Return the page's text, with exactly one character for each of PDFium's indexes."""
        count = max(self._text_page.count_chars(), 0)
        text: str = self._text_page.get_text_range(errors="replace") if count else ""
        if len(text) != count:
            codes = (pdfium.FPDFText_GetUnicode(self._raw, index) for index in range(count))
            text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
        return text.replace("\ufffe", SOFT_HYPHEN)

    def _turn_and_scale(self, index: int) -> tuple[int, float]:
        """Return a character's rotation in quarter turns, and the factor by which it is scaled."""
        matrix = pdfium.FS_MATRIX()
        pdfium.FPDFText_GetMatrix(self._raw, index, matrix)
        return round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4, math.hypot(matrix.c, matrix.d)
