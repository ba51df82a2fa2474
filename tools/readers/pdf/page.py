"""What PDFium knows about one page's text: its words, with their places and styles.

A call into PDFium costs microseconds. So places are asked for by the word, unless a word may change its style
or hold a gap, and a style is asked for only where the height of the text changes.
"""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import pypdfium2.raw as pdfium

from tools.readers.pdf.geometry import Box, Style, Word

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_LINE_END_HYPHEN = re.compile("[\x02\ufffe]")
"""How PDFium gives a hyphen at the end of a line. No line break follows it."""
_LINE = re.compile(r"[^\r\n\x02\ufffe]+[\x02\ufffe]?|[\x02\ufffe]")
_WORD = re.compile(r"[^\s\x00-\x1f]+")
_BOLD_FONT = re.compile(r"bold|black|heavy|demi|-medi|bx|simhei", re.IGNORECASE)
_MAX_SKEW = 12
_PALE = 0.68
_WHITE = 0.99
# Gaps that part a word, in ems. The letters of a title may be spaced widely.
_GAP = 0.45
_GAP_BETWEEN_LETTERS = 1.0


class Page:
    """One open page of a PDF, turned so that most of its text is upright."""

    def __init__(self, page: Any) -> None:
        self.raw = page.raw
        self._page = page
        self._text_page = page.get_textpage()
        self._raw_text = self._text_page.raw
        self._text = self._characters()
        self._rectangle, self._matrix = pdfium.FS_RECTF(), pdfium.FS_MATRIX()
        self._font = ctypes.create_string_buffer(128)
        self._colour = [ctypes.c_uint() for _ in range(4)]
        self._origin = ctypes.c_double(), ctypes.c_double()
        self._turn = self._main_turn()
        self.box = self.upright(*page.get_bbox())
        self.has_right_to_left = RIGHT_TO_LEFT.search(self._text) is not None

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
        """Yield the words in the order in which they were drawn, in parts where their style changes.

        A line with right-to-left text comes a character at a time, since PDFium's order is unreliable there.
        """
        text = _LINE_END_HYPHEN.sub("-", self._text)
        for line in _LINE.finditer(self._text):
            start, end = line.span()
            if self.has_right_to_left and RIGHT_TO_LEFT.search(line[0]):
                yield from self._placed_characters(text, start, end)
            else:
                yield from self._words_of_line(text, start, end)

    def characters_of(self, word: Word) -> list[Word]:
        """Split a word, as it came from `words`, into its characters."""
        return [
            Word(character, *self._box(index), word.style, index, word.is_spaced and index == word.first)
            for index, character in enumerate(word.text, word.first)
        ]

    def style_at(self, index: int) -> Style:
        raw, matrix = self._raw_text, self._matrix
        angle = (self._angle(index) - 90 * self._turn + 180) % 360 - 180
        scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
        size = abs(pdfium.FPDFText_GetFontSize(raw, index)) * scale
        self._font.value = b""
        pdfium.FPDFText_GetFontInfo(raw, index, self._font, len(self._font), None)
        font, bold = _font_of(self._font.value)
        mode = pdfium.FPDFTextObj_GetTextRenderMode(pdfium.FPDFText_GetTextObject(raw, index))
        is_outline = mode in (pdfium.FPDF_TEXTRENDERMODE_STROKE, pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE)
        colour_of = pdfium.FPDFText_GetStrokeColor if is_outline else pdfium.FPDFText_GetFillColor
        light = lightness(self._colour) if colour_of(raw, index, *self._colour) else 0
        return Style(
            size if math.isfinite(size) else 0,
            self._origin_of(index).top,
            font,
            # Fonts without a bold face are made bold by stroking their outline.
            bold or mode == pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE,
            round(angle) if abs(angle) > _MAX_SKEW else 0,
            is_pale=_PALE < light < _WHITE,
            is_white=light >= _WHITE,
            is_invisible=mode == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE,
        )

    def _words_of_line(self, text: str, start: int, end: int) -> Iterator[Word]:
        raw, box_of, count_runs = self._raw_text, pdfium.FPDFText_GetLooseCharBox, pdfium.FPDFText_CountRects
        head, tail = pdfium.FS_RECTF(), pdfium.FS_RECTF()
        is_one_run = count_runs(raw, start, end - start) == 1
        last: Word | None = None
        for match in _WORD.finditer(text, start, end):
            first, stop = match.span()
            is_spaced = first > 0 and text[first - 1] not in "\n-"
            if self._turn == 0 and last:  # The usual case, made quick.
                box_of(raw, first, head)
                box_of(raw, stop - 1, tail)
                left, top, right, bottom = head.left, -head.top, tail.right, -head.bottom
                if (
                    (
                        is_one_run
                        or (top == last.top == -tail.top and count_runs(raw, first, stop - first) == 1)
                    )
                    and 0 < right - left < (stop - first) * last.style.size * _widest(match[0])
                    and (is_one_run or left - last.right < last.style.size)
                ):
                    yield (last := Word(match[0], left, top, right, bottom, last.style, first, is_spaced))
                    continue
            parts = self._parts(match[0], first, last)
            parts[0].is_spaced = is_spaced
            last = parts[-1]
            yield from parts

    def _parts(self, text: str, first: int, last: Word | None) -> list[Word]:
        """Return a word in parts, cut where its height changes or a gap opens. `last` is the word before."""
        parts: list[Word] = []
        for index, character in enumerate(text, first):
            left, top, right, bottom = self._box(index)
            is_alike = last and abs(top - last.top) + abs(bottom - last.bottom) < 0.01
            if last and parts and last.style.angle:
                last.text += character
                last.left, last.top = min(left, last.left), min(top, last.top)
                last.right, last.bottom = max(right, last.right), max(bottom, last.bottom)
                continue
            if last and is_alike:
                gap = (left - last.right) / (last.style.size or 1)
                is_alike = gap < _GAP or (
                    gap < _GAP_BETWEEN_LETTERS and character.isalpha() and last.text[-1].isalpha()
                )
            if last and parts and (is_alike or "\udc00" <= character <= "\udfff"):
                last.text += character
                last.right = max(right, last.right)
            else:
                style = last.style if last and is_alike else self.style_at(index)
                parts.append(last := Word(character, left, top, right, bottom, style, index, is_spaced=False))
        return parts

    def _placed_characters(self, text: str, start: int, end: int) -> Iterator[Word]:
        """Yield a line's characters. Those of one glyph share its left edge."""
        for match in _WORD.finditer(text, start, end):
            for index, character in enumerate(match[0], match.start()):
                box = self._box(index)._replace(left=self._origin_of(index).left)
                yield Word(character, *box, self.style_at(index), index, is_spaced=False)

    def _box(self, index: int) -> Box:
        pdfium.FPDFText_GetLooseCharBox(self._raw_text, index, box := self._rectangle)
        return self.upright(box.left, box.bottom, box.right, box.top)

    def _origin_of(self, index: int) -> Box:
        x, y = self._origin
        pdfium.FPDFText_GetCharOrigin(self._raw_text, index, x, y)
        return self.upright(x.value, y.value, x.value, y.value)

    def _angle(self, index: int) -> float:
        """Return a character's rotation in degrees, and leave its matrix in `_matrix`."""
        pdfium.FPDFText_GetMatrix(self._raw_text, index, self._matrix)
        angle = math.degrees(math.atan2(self._matrix.b, self._matrix.a))
        return angle if math.isfinite(angle) else 0

    def _main_turn(self) -> int:
        """Return the quarter turns of most of the text. Slanted text, such as a watermark, has no say."""
        starts = [match.start() for match in _WORD.finditer(self._text)]
        angles = map(self._angle, starts[:: len(starts) // 15 + 1])
        turns = Counter(round(angle / 90) % 4 for angle in angles if abs((angle + 45) % 90 - 45) <= _MAX_SKEW)
        return max(turns, key=turns.__getitem__, default=self._page.get_rotation() // 90)

    def _characters(self) -> str:
        """Return the page's text, with exactly one character for each of PDFium's indexes."""
        count = max(self._text_page.count_chars(), 0)
        text: str = self._text_page.get_text_range(errors="replace") if count else ""
        if len(text) != count:
            codes = (pdfium.FPDFText_GetUnicode(self._raw_text, index) for index in range(count))
            text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
        return text


def lightness(colour: list[ctypes.c_uint]) -> float:
    """Return how light a colour of red, green, blue and opacity looks on white paper, from 0 to 1."""
    red, green, blue, opacity = colour
    return 1 - (1 - (0.3 * red.value + 0.59 * green.value + 0.11 * blue.value) / 255) * opacity.value / 255


def _widest(word: str) -> float:
    """Return the most ems a character that a word can take without a gap in it."""
    return 0.66 if word[-1] <= "9" else 1.05


@lru_cache(maxsize=256)
def _font_of(name: bytes) -> tuple[str, bool]:
    """Return a font's name, and whether it is bold."""
    font = name.decode("latin-1")
    return font, _BOLD_FONT.search(font) is not None
