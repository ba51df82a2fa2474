"""Finding quoted words in a text, whatever a model or a page layout did to case, spaces and punctuation."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from io import StringIO
from itertools import pairwise

from memory.language.scripts import HAN, WORD_CHARACTER
from memory.text import Span

_MAX_PHRASE_WORDS = 100
_MAX_ELLIPSIS_CHARS = 600
_WORD = re.compile(rf"(?:{WORD_CHARACTER}++|(?<=\d)[.,](?=\d))++|[{HAN}]")
_WORD_OR_SIGN = re.compile(rf"{WORD_CHARACTER}+|\S")
_LEADING_PUNCTUATION = re.compile(r"^\W*")
_ELLIPSIS = re.compile(r"\.{3}|…")


class QuoteFinder:
    """Finds quotations in one text by its letters and digits alone. A quotation must match whole words."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._starts, self._ends, self._borders = array("L"), array("L"), array("L", [0])
        letters = StringIO()
        for word in _WORD.finditer(text):
            self._starts.append(word.start())
            self._ends.append(word.end())
            self._borders.append(self._borders[-1] + letters.write(_comparison_key(word[0])))
        self._letters = letters.getvalue()

    def find(self, quotation: str, start: int = 0) -> Span | None:
        """Return the span of the first match at or after `start`, or None.

        An ellipsis in the quotation may stand for a short gap.
        """
        keys = ("".join(map(_comparison_key, _WORD.findall(part))) for part in _ELLIPSIS.split(quotation))
        span: Span | None = None
        for key in filter(None, keys):
            found = self._find_words(key, span[1] if span else start)
            if not found or (span and found[0] - span[1] > _MAX_ELLIPSIS_CHARS):
                return None
            span = (span[0] if span else found[0], found[1])
        if span is None:
            return None
        # Where the marks around the words are right too, keep them.
        opening, closing = (
            _LEADING_PUNCTUATION.findall(edge)[0] for edge in (quotation.strip(), quotation.strip()[::-1])
        )
        return (
            span[0] - len(opening) * self.text.endswith(opening, start, span[0]),
            span[1] + len(closing) * self.text.startswith(closing[::-1], span[1]),
        )

    def find_all(self, quotation: str) -> Iterator[Span]:
        span = self.find(quotation)
        while span:
            yield span
            span = self.find(quotation, span[1])

    def _find_words(self, key: str, start: int) -> Span | None:
        borders = self._borders
        at = borders[bisect_left(self._starts, start)]
        while (at := self._letters.find(key, at)) >= 0:
            first, after = bisect_left(borders, at), bisect_left(borders, at + len(key))
            if (borders[first], borders[after]) == (at, at + len(key)):
                return self._starts[first], self._ends[after - 1]
            at = max(borders[first], at + 1)
        return None


def phrase_pattern(phrase: str, *, exact_punctuation: bool = False) -> re.Pattern[str] | None:
    """Compile a pattern for the whole words of a short phrase. Returns None if it has no words.

    It matches in any case and across line breaks. Punctuation may differ too, unless `exact_punctuation` is
    set.
    """
    words = (_WORD_OR_SIGN if exact_punctuation else _WORD).findall(phrase)[:_MAX_PHRASE_WORDS]
    if not words:
        return None
    before = rf"(?<!{WORD_CHARACTER})(?!(?<=\d[.,])\d)" if re.match(WORD_CHARACTER, words[0]) else ""
    after = rf"(?!{WORD_CHARACTER}|(?<=\d)[.,]\d)" if re.match(WORD_CHARACTER, words[-1]) else ""
    between = r"\s*+" if exact_punctuation else r"[\W_]*+"
    body = _escaped(words[0])
    for left, right in pairwise(words):
        apart = exact_punctuation and re.match(WORD_CHARACTER, left) and re.match(WORD_CHARACTER, right)
        body += (r"\s++" if apart else between) + _escaped(right)
    return re.compile(before + body + after, re.IGNORECASE)


def _escaped(word: str) -> str:
    """Escape a word for a pattern. Either apostrophe matches both, since people type the straight one."""
    return "['’]" if word in ("'", "’") else re.escape(word)


def _comparison_key(word: str) -> str:
    return word.casefold().replace(",", "")
