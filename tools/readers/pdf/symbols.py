"""Giving words the characters that their glyphs show."""

import re
from collections.abc import Sequence
from itertools import pairwise

from tools.readers.pdf.geometry import Word
from tools.readers.symbol_fonts import as_shown

_PRIVATE = re.compile("[\uf020-\uf0ff]")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_UNNAMED = re.compile("[A-Za-z\uf020-\uf0ff]")
_SIGN_FONT = re.compile("symbol|dings|dingbats|cmsy|mathsy", re.IGNORECASE)
_BOXES_AND_BULLETS = "\uf0a7\uf0a8\uf0d8\uf0fb\uf0fc\uf0fd\uf0fe"
_TEX_SIGNS = str.maketrans("01289fghijk", "′∞∈∀∃{}⟨⟩|‖", "7")
"""Codes of TeX's font of signs that PDFium may leave as they are. The 7 is the tail of ↦."""
_NEGATED = "\u0338"


def spell_symbols(words: Sequence[Word]) -> None:
    """Rewrite the words that are set in a font of signs, and join characters that come as two halves."""
    sign_fonts = set(filter(_SIGN_FONT.search, {word.style.font for word in words}))
    for word in words:
        if not word.text.isascii() and _HALF_CHARACTER.search(word.text):
            word.text = word.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if word.style.font in sign_fonts:
            word.text = _shown(word.text, word.style.font)
    # TeX draws the slash of ≠ before the sign that it crosses.
    for slash, sign in [pair for pair in pairwise(words if sign_fonts else ()) if pair[0].text == _NEGATED]:
        slash.text, sign.text, sign.is_spaced = "", sign.text[:1] + _NEGATED + sign.text[1:], slash.is_spaced


def _shown(text: str, font: str) -> str:
    name = font.lower()
    if "cmsy" in name or "mathsy" in name:
        return re.sub("6(.?)", rf"\1{_NEGATED}", text).translate(_TEX_SIGNS)
    if "opensymbol" in name:  # LibreOffice's stand-in for both fonts keeps their codes, and not their names.
        return _PRIVATE.sub(
            lambda code: as_shown(code[0], "Wingdings" if code[0] in _BOXES_AND_BULLETS else "Symbol"), text
        )
    if "symbol" in name:  # PDFium has already named most of its signs, and has made µ of `m`.
        return _UNNAMED.sub(lambda code: as_shown(code[0], font), text)
    return as_shown(text, font)
