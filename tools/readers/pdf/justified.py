"""Closing the spaces of justified text, which in a narrow cell may be as wide as those between cells."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from tools.readers.pdf.geometry import Word
from tools.readers.pdf.tables.table import is_wide_gap

_SPACE = 0.25
"""In ems."""


def close_stretched_spaces(words: Sequence[Word]) -> None:
    """Widen words to a space from the next, where three or more of one sentence are equally far apart."""
    for gap, group in groupby(pairwise(words), lambda pair: _stretch(*pair)):
        if gap and len(pairs := list(group)) > 1:
            for before, word in pairs:
                before.right = word.left - _SPACE * word.style.size


def _stretch(before: Word, word: Word) -> float:
    """Return the width of a wide space that was typed before a word in lower case, and else 0."""
    is_typed = word.style is before.style and word.first == before.first + len(before.text) + 1
    if is_typed and word.text[0].islower() and not word.is_placed and is_wide_gap(before, word):
        return round(word.left - before.right)
    return 0
