"""Joining words and lines into text, and mending the words that were broken at the end of a line."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from memory.language.scripts import starts_full_width
from memory.llm.tokens import count_tokens
from tools.readers.pdf.geometry import Word

_BREAK = "\x02"
"""Stands where a line ended in a hyphen, until the whole document is known."""
_HYPHENS = "-‐\u00ad"
_BROKEN_END = re.compile(rf"\w[{_HYPHENS}](?:~~)?$")
_BROKEN_WORD = re.compile(rf"(?<![\w-])([\w-]*?)(\w++)([{_HYPHENS}]){_BREAK}(?=(\w*+)(-?))")
_ADDRESS = re.compile(r"(?://|www\.|@)\S*$")
_CONJUNCTIONS = ("and", "und", "oder")
_WORD = re.compile(r"\w+")
_COMPOUND = re.compile(r"(?<!\w)(?=(\w++-\w++))")
_FIGURE = re.compile(
    r"[^\w]*(?:[A-Z]{1,3}\W*)?\d[\d\W]*(?:[A-Za-z]{1,3}\W*)?"
    r"|(?:\d\d?\.?[ -][^\W\d]{3,10}\.?[ -]|[^\W\d]{3,10}\.? \d\d?, )\d{4}"
)


def is_figure(text: str) -> bool:
    """Return whether the text is a number, an amount with at most a short unit, or a date."""
    return _FIGURE.fullmatch(text) is not None


def is_year(text: str) -> bool:
    return len(text) == 4 and text.isdecimal() and text.startswith(("19", "20"))


def is_broken(text: str) -> bool:
    """Return whether a line ends in a word with a hyphen."""
    return _BROKEN_END.search(text[-4:]) is not None


def line_separator(before: str, after: str) -> str:
    """Return what goes between two lines of one paragraph: a space, nothing, or the mark of a broken word."""
    if is_broken(before):
        return _BREAK
    ends = (before[-1:], after[:1])
    is_unspaced = any(map(starts_full_width, ends)) and all(
        starts_full_width(end) or not end.isalnum() for end in ends
    )
    return "" if is_unspaced else " "


def joined_lines(lines: Iterable[str]) -> str:
    texts = list(filter(None, lines))
    text = "".join(texts[:1]) + "".join(
        line_separator(line, after) + after for line, after in pairwise(texts)
    )
    return _with_long_strikes(text)


def joined_words(words: Sequence[Word]) -> str:
    return _with_long_strikes(" ".join([word.text for word in words]))


def _with_long_strikes(text: str) -> str:
    return text.replace("~~ ~~", " ").replace(f"~~{_BREAK}~~", _BREAK) if "~~" in text else text


class Spelling:
    """How one document spells its words, which tells a typesetter's hyphen from a word's own."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines

    def mended(self, text: str) -> str:
        """Close up the words that `joined_lines` marked as broken."""
        return _BROKEN_WORD.sub(self._mend, text).replace(_BREAK, "") if _BREAK in text else text

    def _mend(self, broken: re.Match[str]) -> str:
        start, head, hyphen, tail, next_hyphen = broken.groups()
        if hyphen == "\u00ad":
            return start + head
        if _ADDRESS.search(broken.string, max(broken.start() - 200, 0), broken.start()):
            return f"{start}{head}-"
        if tail in _CONJUNCTIONS and not self._is_word((head + tail).lower()):
            return f"{start}{head}- "  # As in "pre- and post-sale".
        return start + head + "-" * self._has_hyphen(head, tail, is_in_chain=bool(start or next_hyphen))

    def _has_hyphen(self, head: str, tail: str, *, is_in_chain: bool) -> bool:
        if not (head.isalpha() and tail[:1].isalpha()) or tail[0].isupper() != (
            len(head) > 1 and head.isupper()
        ):
            return True
        head, tail = head.lower(), tail.lower()
        if f"{head}-{tail}" in self._compounds:
            return True
        if self._words[head + tail] or _is_common(head + tail):
            return False
        if len(head) == 1 or is_in_chain:
            return len(head) == 1 or (self._is_word(head) and self._is_word(tail))
        return min(len(head), len(tail)) > 3 and self._is_word(head) and self._is_word(tail)

    def _is_word(self, part: str) -> bool:
        return self._words[part] > 1 or _is_common(part)

    @cached_property
    def _words(self) -> Counter[str]:
        return Counter(_WORD.findall(" ".join(self._lines).lower()))

    @cached_property
    def _compounds(self) -> set[str]:
        return {word for line in self._lines if "-" in line for word in _COMPOUND.findall(line.lower())}


def _is_common(word: str) -> bool:
    """Return whether a word is common enough to have a token of its own. That stands in for a dictionary."""
    return count_tokens(f" {word}") == 1
