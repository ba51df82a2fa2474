"""A paragraph of a document that does not mark its headings, and what its words and type suggest."""

import re
from dataclasses import dataclass

from memory.text import CELL_BREAK
from tools.readers.headings.outline import MAX_TITLE_CHARS

LARGE = 1.12
_MAX_TITLE_WORDS = 20
_MAX_HAN_TITLE_CHARS = 50
_HAN = re.compile("[\u4e00-\u9fff]")
_PAGE_REFERENCE = re.compile(r"(?:(?:[.·…_] ?){4}|……) ?(?:\d{1,4}|[ivx]{1,5})$")
_WORD = re.compile(r"[^\W\d_]{2}")
_MINOR_WORD = re.compile("from|with|without|into|upon|under|this|between|against|after|before")
_SENTENCE_BREAK = re.compile(r"[a-z]{3}\. [A-Z]|[。；]")


@dataclass(frozen=True, slots=True)
class Block:
    text: str
    """With single spaces."""
    start: int
    size: float = 1.0
    """Of its type, as a multiple of the body's."""
    bold: bool = False
    indent: int = 0
    apart: bool = True
    """There is space above it."""

    @property
    def is_large(self) -> bool:
        return self.size >= LARGE

    @property
    def stands_out(self) -> bool:
        return self.is_large or self.bold

    @property
    def points_to_page(self) -> bool:
        """As an entry in a table of contents does."""
        return _PAGE_REFERENCE.search(self.text[-24:]) is not None


def reads_as_title(text: str) -> bool:
    """Short, with words in it, and neither a sentence nor a table's row."""
    if len(text) > (_MAX_HAN_TITLE_CHARS if _HAN.match(text) else MAX_TITLE_CHARS):
        return False
    words = text.split()
    if len(words) > _MAX_TITLE_WORDS or CELL_BREAK in f" {text} " or _SENTENCE_BREAK.search(text):
        return False
    if text.endswith("."):  # As in "Governing Law."
        is_capitalised = text.removeprefix("[")[0].isupper()
        return is_capitalised and not any(word[0].islower() for word in words if not _is_minor(word))
    return bool(_WORD.search(text) or _HAN.search(text)) and not text.endswith((",", ";", "，", "、"))


def _is_minor(word: str) -> bool:
    return len(word) <= 3 or bool(_MINOR_WORD.fullmatch(word))
