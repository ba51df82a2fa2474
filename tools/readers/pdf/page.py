"""What PDFium knows about one page's text: its words, with their places and styles.

A call into PDFium costs microseconds. So places are asked for by the word, unless a word may change its style
or hold a gap, and a style is asked for only where another run of text starts.
"""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

import pypdfium2.raw as pdfium

from tools.readers.pdf.geometry import Box, Style, Word

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_LINE_END_HYPHEN = re.compile("[\x02\ufffe]")
"""How PDFium gives a hyphen at the end of a line. No line break follows it."""
_LINE = re.compile(r"[^\r\n\x02\ufffe]+[\x02\ufffe]?|[\x02\ufffe]")
_WORD = re.compile(r"[^\s\x00-\x1f]+")
_LAST_DIGIT = re.compile(r"[0-9](?![0-9])")
_SMALL_FORMS = frozenset("0123456789+-−")
_BOLD_FONT = re.compile(r"bold|black|heavy|demi|-medi|bx|simhei", re.IGNORECASE)
# In degrees. A scan's text may be skewed, but large type is slanted on purpose.
_MAX_SKEW = 12
_MAX_SKEW_IF_LARGE = 5
_LARGE_TYPE = 24
_PALE = 0.68
_WHITE = 0.97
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
        self._ink = [ctypes.c_double() for _ in range(4)]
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

    def run_at(self, index: int) -> int:
        """Return the address of the run that holds a character. A run is text that was drawn in one go."""
        return address_of(pdfium.FPDFText_GetTextObject(self._raw_text, index))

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
        is_invisible = mode == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE
        max_skew = _MAX_SKEW_IF_LARGE if size >= _LARGE_TYPE and not is_invisible else _MAX_SKEW
        return Style(
            size if math.isfinite(size) else 0,
            self._origin_of(index).top,
            font,
            # Fonts without a bold face are made bold by stroking their outline.
            bold or mode == pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE,
            round(angle) if abs(angle) > max_skew else 0,
            is_pale=_PALE < light < _WHITE,
            is_white=light >= _WHITE,
            is_invisible=is_invisible,
        )

    def _words_of_line(self, text: str, start: int, end: int) -> Iterator[Word]:
        raw, box_of, count_runs = self._raw_text, pdfium.FPDFText_GetLooseCharBox, pdfium.FPDFText_CountRects
        head, tail = pdfium.FS_RECTF(), pdfium.FS_RECTF()
        is_one_run = count_runs(raw, start, end - start) == 1
        last: Word | None = None
        for match in _WORD.finditer(text, start, end):
            (first, stop), word = match.span(), match[0]
            is_spaced = first > 0 and text[first - 1] not in "\n-"
            goes_on = last and (is_one_run or count_runs(raw, last.first, stop - last.first) == 1)
            if self._turn == 0 and (goes_on or count_runs(raw, first, stop - first) == 1):
                box_of(raw, first, head)
                box_of(raw, stop - 1, tail)
                left, top, right, bottom = head.left, -head.top, tail.right, -head.bottom
                style = last.style if last and goes_on else self.style_at(first)
                if (
                    0 < right - left < (stop - first) * style.size * _widest(word)
                    and not style.angle
                    and (word.isalpha() or not self._has_small_digit(word, first, style))
                ):
                    last = Word(word, left, top, right, bottom, style, first, is_spaced)
                    if not goes_on:
                        self._note_placing(last)
                    yield last
                    continue
            parts = self._parts(word, first)
            parts[0].is_spaced = is_spaced
            self._note_placing(parts[0])
            last = None
            yield from parts

    def _note_placing(self, word: Word) -> None:
        at = word.first
        if self._text[at - 1 : at] == "\n":  # PDFium may take each letter of a narrow table for a line.
            word.is_placed = True
        elif at > 1 and self._text[at - 1] == " " and self._is_made_up(at - 1):
            word.is_placed = self.run_at(at) != self.run_at(at - 2)
            word.is_set_apart = self._is_set_apart(word)

    def _is_set_apart(self, word: Word) -> bool:
        """Return whether the gap before a word, which was not typed, is other than a space."""
        at, size = word.first, word.style.size
        if not (self._types_spaces or (self._text[at - 2].isdigit() and self._text[at].isalnum())):
            return False
        font = pdfium.FPDFTextObj_GetFont(pdfium.FPDFText_GetTextObject(self._raw_text, at))
        pdfium.FPDFFont_GetGlyphWidth(font, ord(" "), size, space := ctypes.c_float())
        return abs(word.left - self._box(at - 2).right - space.value) > 0.015 * size

    def _is_made_up(self, index: int) -> bool:
        """Return whether PDFium put a character in, for a gap or the end of a line."""
        return bool(pdfium.FPDFText_IsGenerated(self._raw_text, index) == 1)

    @cached_property
    def _types_spaces(self) -> bool:
        """Whether the page has characters for spaces. Some programs only leave gaps."""
        spaces = [match.start() for match in re.finditer(" ", self._text)]
        sample = spaces[:: len(spaces) // 30 + 1]
        return 10 * sum(map(self._is_made_up, sample)) < 9 * len(sample)

    def _parts(self, text: str, first: int) -> list[Word]:
        """Return a word in parts, cut where its style changes or a gap opens."""
        parts: list[Word] = []
        run, drawn = self.run_at(first), self.style_at(first)
        for index, character in enumerate(text, first):
            left, top, right, bottom = self._box(index)
            last = parts[-1] if parts else None
            if last and last.style.angle:
                last.text += character
                last.left, last.top = min(left, last.left), min(top, last.top)
                last.right, last.bottom = max(right, last.right), max(bottom, last.bottom)
                continue
            if is_seam := last is not None and run != (run := self.run_at(index)):
                drawn = self.style_at(index)
            style = self._small_form(index, drawn) if character in _SMALL_FORMS else drawn
            if last and ("\udc00" <= character <= "\udfff" or _goes_on(last, character, left, style)):
                last.seams += (len(last.text),) * is_seam
                last.text += character
                last.right = max(right, last.right)
            else:
                parts.append(Word(character, left, top, right, bottom, style, index, is_spaced=False))
        return parts

    def _has_small_digit(self, word: str, first: int, style: Style) -> bool:
        digits = _LAST_DIGIT.finditer(word)
        return any(self._small_form(first + digit.start(), style) is not style for digit in digits)

    def _small_form(self, index: int, style: Style) -> Style:
        """Return the style that a digit or a sign seems to have.

        Many fonts have raised and lowered forms, which only their ink tells from the ordinary ones.
        """
        if self._turn or style.angle or not style.size:
            return style
        pdfium.FPDFText_GetCharBox(self._raw_text, index, *self._ink)
        foot = (self._ink[2].value + style.baseline) / style.size
        crown = (self._ink[3].value + style.baseline) / style.size
        if not self._text[index].isdigit():
            rise = 0.35 if 0.42 < foot < crown < 1 else 0
        elif 0.25 < crown - foot < 0.55:
            rise = 0.35 if 0.22 < foot < 0.6 else -0.15 if foot < -0.05 and crown < 0.38 else 0
        else:
            rise = 0
        if not rise:
            return style
        return style._replace(size=0.65 * style.size, baseline=style.baseline - rise * style.size)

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


def address_of(handle: Any) -> int:
    """Return a number that is the same for all handles of one of PDFium's objects."""
    return ctypes.addressof(handle.contents) if handle else 0


def _goes_on(part: Word, character: str, left: float, style: Style) -> bool:
    """Return whether a character that starts at `left` is the next one of a part."""
    gap = (left - part.right) / (style.size or 1)
    is_close = gap < _GAP or (gap < _GAP_BETWEEN_LETTERS and character.isalpha() and part.text[-1].isalpha())
    return is_close and style == part.style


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
