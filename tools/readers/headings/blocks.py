"""Paragraphs as candidates for headings, and the test of whether words read as a title."""

import re
from dataclasses import dataclass

from memory.language.scripts import has_han
from memory.text import CELL_BREAK
from tools.readers.headings.outline import MAX_TITLE_CHARS

SENTENCE_END = tuple(".!?:。！？：；؟")
LARGE = 1.12
"""The multiple of the body's font size from which text counts as large."""
_MAX_TITLE_WORDS = 20
_MAX_HAN_TITLE_CHARS = 50
_PAGE_REFERENCE = re.compile(r"(?:(?:[.·…_] ?){4}|……) ?(?:\d{1,4}|[ivx]{1,5})$")
_WORD = re.compile(r"[^\W\d_]{2}")
_MINOR_WORD = re.compile("from|with|without|into|upon|under|this|between|against|after|before")
_SENTENCE_BREAK = re.compile(r"[a-z]{3}\. [A-Z]|[。；]")


@dataclass(frozen=True, slots=True)
class Block:
    """A paragraph of a document that does not mark its headings, with its font and position."""

    text: str
    """On one line, with single spaces."""
    start: int
    size: float = 1.0
    """Its font size, as a multiple of the body's."""
    bold: bool = False
    indent: int = 0
    apart: bool = True
    """Whether there is space above it."""

    @property
    def is_large(self) -> bool:
        return self.size >= LARGE

    @property
    def stands_out(self) -> bool:
        return self.is_large or self.bold

    @property
    def points_to_page(self) -> bool:
        return points_to_page(self.text)


def points_to_page(text: str) -> bool:
    """Return whether a line ends in dots and a page number, as an entry in a table of contents does."""
    return _PAGE_REFERENCE.search(text[-24:]) is not None


def reads_as_title(text: str) -> bool:
    """Return whether the text is short, has words in it, and is neither a sentence nor a table's row."""
    if len(text) > (_MAX_HAN_TITLE_CHARS if has_han(text[:1]) else MAX_TITLE_CHARS):
        return False
    words = text.split()
    if len(words) > _MAX_TITLE_WORDS or CELL_BREAK in f" {text} " or _SENTENCE_BREAK.search(text):
        return False
    if text.endswith("."):  # As in "Governing Law."
        is_capitalised = text.removeprefix("[")[0].isupper()
        return is_capitalised and not any(word[0].islower() for word in words if not _is_minor(word))
    return bool(_WORD.search(text) or has_han(text)) and not text.endswith((",", ";", "，", "、"))


def _is_minor(word: str) -> bool:
    return len(word) <= 3 or bool(_MINOR_WORD.fullmatch(word))
