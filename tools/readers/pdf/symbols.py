"""Giving words the characters that their glyphs show."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

from tools.readers.pdf.geometry import Word
from tools.readers.symbol_fonts import as_shown

_OWN_BULLET = re.compile("[\ue000-\ue00f]")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_UNNAMED = re.compile("[A-Za-z\uf020-\uf0ff]")
_SIGN_FONT = re.compile("symbol|dings|dingbats|cmsy|mathsy|cmex|mathex", re.IGNORECASE)
_BOXES_AND_BULLETS = "\uf0a7\uf0a8\uf0d8\uf0fb\uf0fc\uf0fd\uf0fe"
_TEX_SIGNS = str.maketrans("01289fghijk", "′∞∈∀∃{}⟨⟩|‖", "7")
"""Codes of TeX's font of signs that PDFium may leave as they are. The 7 is the tail of ↦."""
_TEX_LARGE_SIGNS = dict(
    zip(
        b"PXQYRZHIS[T\\WV_^LMNO`apqrshi\"#no&'()\x20!",
        "∑∑∏∏∫∫∮∮⋃⋃⋂⋂⋁⋀⋁⋀⨁⨁⨂⨂∐∐√√√√[][]{}⌈⌉{}()",
        strict=True,
    )
)
_BRACKET_PIECE = re.compile("[\uf8e5-\uf8fe]")
_MATH_LETTERS = re.compile("[\U0001d400-\U0001d7ff\u210e]+")
_NEGATED = "\u0338"


def spell_symbols(words: Sequence[Word]) -> None:
    """Rewrite the words that are set in a font of signs, and make the letters of formulas plain."""
    sign_fonts = set(filter(_SIGN_FONT.search, {word.style.font for word in words}))
    for word in words:
        if not word.text.isascii():
            word.text = _plain(word.text)
        if word.style.font in sign_fonts:
            word.text = _shown(word.text, word.style.font)
    # TeX draws the slash of ≠ before the sign that it crosses.
    for slash, sign in [pair for pair in pairwise(words if sign_fonts else ()) if pair[0].text == _NEGATED]:
        slash.text, sign.text, sign.is_spaced = "", sign.text[:1] + _NEGATED + sign.text[1:], slash.is_spaced


def _plain(text: str) -> str:
    if _HALF_CHARACTER.search(text):
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _MATH_LETTERS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), _BRACKET_PIECE.sub("", text))


def _shown(text: str, font: str) -> str:
    name = font.lower()
    if "cmsy" in name or "mathsy" in name:
        return re.sub("6(.?)", rf"\1{_NEGATED}", text).translate(_TEX_SIGNS)
    if "cmex" in name or "mathex" in name:
        return text.translate(_TEX_LARGE_SIGNS)
    if "opensymbol" in name and _OWN_BULLET.fullmatch(text):
        return "•"
    if "opensymbol" in name:  # LibreOffice's stand-in for both fonts keeps their codes, and not their names.
        return _UNNAMED.sub(
            lambda code: as_shown(code[0], "Wingdings" if code[0] in _BOXES_AND_BULLETS else "Symbol"), text
        )
    if "symbol" in name:  # PDFium has already named most of its signs, and has made µ of `m`.
        return _UNNAMED.sub(lambda code: as_shown(code[0], font), text)
    return as_shown(text, font)
