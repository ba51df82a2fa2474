"""Reading a text as words and statements, without what is only layout."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

import regex

from memory.language.scripts import UNSPACED
from memory.language.section_numbers import heading_number
from memory.text import CELL_BREAK, Span
from tools.document import Content

_MAX_STATEMENT_WORDS = 120
_LABEL_CHARS = 40

_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_HYPHEN = r"[-\u2010\u2011\u00ad]"
_WORD = regex.compile(
    rf"(?V1){_LETTER}++(?:(?:{_HYPHEN}\s*+|['’]){_LETTER}++)*+"
    r"|\d++(?:[.,]\d++)*+"
    r"|([-=~^*_.#+])\1{2,}+"  # A rule or a row of dots is as long as the layout needs.
    r"|[^\s\u00ad\u200b\ufeff]"
)
_BROKEN = regex.compile(rf"{_HYPHEN}[ \t]*+\n")
_SAME_SIGN = str.maketrans(
    {"’": "'", "‘": "'", "“": '"', "”": '"', "\u2010": "-", "\u2011": "-", "\u00ad": ""}
    | {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
)
_MARKUP = regex.compile(
    r"(?m)\|[ :]*+-++[ :]*+(?=\|)|([-=~^*_#+])\1{2,}+|^[ \t]*+>(?! ?\d)"
    r"|(?<!\S|\d[ \t])[-+](?=\s)|(?<=\d[ \t])[-+](?=\s++\D)|(?<![^\s#])#++(?!\d)"
    r"|[`•◦▪‣●○■]|(?<!\d)\*|\*(?!\d)|\b_|_\b|\|(?! ++\|)"
)
"""What one format writes and another only shows.

The bar before an empty cell says something, and so do the signs in `5 - 3`, `> 5`, `#5` and `C#`.
"""
_ITEM_MARK = r"\(?(?:\d{1,3}|[A-Za-z]|[ivx]{1,5})\)"
_STATEMENT_END = regex.compile(
    r"""[.!?;]["'”’)\]*]*+\s++(?!\p{Ll})|[。！？；؟۔।][”’」』）]*+|\n[ \t]*+\n"""
    rf"|\n(?=[ \t]*+(?:[-*•]|{_ITEM_MARK}|\d{{1,3}}\.[\d.]*+)[ \t]|第)"
)
_LINE = regex.compile(r"[^\n]++")
_ITEM = regex.compile(rf"{_ITEM_MARK}(?=\s)")
_NUMBER_ALONE = regex.compile(r"[\s#*]*+(?:(?:\p{L}++|§) )?[\dIVXA-H.]{1,12}\.\**+\s*+")


@dataclass(frozen=True, slots=True)
class Statement:
    """A sentence, a heading, an item of a list or a row of a table, by the places of its words."""

    first: int
    body: int
    """Where the words after its number begin, as in "4.1 Fees" or "(b) the rent"."""
    stop: int
    is_heading: bool
    header: int | None
    """For a row, the place of its table's first row among the statements."""


class Draft:
    """A text as a sequence of words, in which a punctuation mark is a word too.

    Each word is a number, which equal words share in both drafts of a comparison.
    """

    def __init__(self, content: Content, vocabulary: "Vocabulary", *, without_markup: bool) -> None:
        self.text = content.text
        plain = _MARKUP.sub(lambda mark: " " * len(mark[0]), self.text) if without_markup else self.text
        self.words, self.starts, self._ends = array("q"), array("q"), array("q")
        for word in _WORD.finditer(plain):
            self.words.append(vocabulary[word[0]])
            self.starts.append(word.start())
            self._ends.append(word.end())
        self.statements = list(self._split({section.start for section in content.outline}))

    def span(self, words: range) -> Span:
        """Return the offsets of some words in the text. For no words, that is where they would be."""
        if words:
            return self.starts[words[0]], self._ends[words[-1]]
        at = self._ends[words.start - 1] if words.start else 0
        return at, at

    def places(self, statements: range) -> range:
        """Return the places of the words of one or more statements."""
        return range(self.statements[statements[0]].first, self.statements[statements[-1]].stop)

    def words_at(self, places: range) -> Sequence[int]:
        return self.words[places.start : places.stop]

    def body(self, statement: int) -> Sequence[int]:
        """Return a statement's words without its number."""
        return self.words[self.statements[statement].body : self.statements[statement].stop]

    def label(self, statement: int) -> range:
        """Return the places of the words of a statement's number."""
        return range(self.statements[statement].first, self.statements[statement].body)

    def _split(self, headings: set[int]) -> Iterator[Statement]:
        text = self.text
        rows = {line.start(): line.end() for line in _LINE.finditer(text) if CELL_BREAK in line[0]}
        heading_ends = (text.find("\n", start) + 1 for start in headings)
        borders = sorted({0, len(text), *headings, *heading_ends, *rows, *rows.values()})
        numbers, header, last_row_end = count(), 0, -2
        for start, end in pairwise(borders):
            if start in rows:
                first, stop = self._place(start), self._place(end)
                if first < stop:
                    number = next(numbers)
                    header = header if start == last_row_end + 1 else number
                    yield Statement(first, first, stop, False, header)
                last_row_end = end
                continue
            for first, stop in pairwise(sorted({*map(self._place, self._borders(start, end))})):
                is_heading = start in headings and first == self._place(start)
                for at, until in pairwise(self._lines_if_long(first, stop)):
                    next(numbers)
                    yield Statement(at, self._after_label(at, until, is_heading), until, is_heading, None)

    def _place(self, offset: int) -> int:
        return bisect_left(self.starts, offset)

    def _borders(self, start: int, end: int) -> Iterator[int]:
        yield from (start, end)
        for mark in _STATEMENT_END.finditer(self.text, start, end):
            if not _NUMBER_ALONE.fullmatch(self.text, start, mark.end()):
                yield (start := mark.end())

    def _lines_if_long(self, first: int, stop: int) -> list[int]:
        """Return the borders of a statement, or of its lines if it is as long as a log."""
        inside = range(first + 1, stop) if stop - first > _MAX_STATEMENT_WORDS else ()
        return [
            first,
            *(at for at in inside if "\n" in self.text[self._ends[at - 1] : self.starts[at]]),
            stop,
        ]

    def _after_label(self, first: int, stop: int, is_heading: bool) -> int:
        """Return the place of the first word after the number that a statement starts with, if any."""
        start = self.starts[first]
        opening = regex.sub(r"\s", " ", self.text[start : start + _LABEL_CHARS])
        start += len(opening) - len(opening := opening.lstrip("#* "))
        label = ""
        if item := _ITEM.match(opening):
            label = item[0]
        elif number := heading_number(opening):
            # "1.5 million is due" and "30 Days is the limit" start with figures.
            is_marked = (
                not number.label.strip().isdigit() and not opening[len(number.label) :].lstrip()[:1].islower()
            )
            label = number.label if is_heading or is_marked or number.label.endswith(". ") else ""
        body = self._place(start + len(label))
        return body if label and body < stop else first


class Vocabulary(dict[str, int]):
    """The number of each word as it is written. Words that differ only in their typography share one.

    A word's number is even, and a punctuation mark's is odd.
    """

    def __init__(self, texts: Sequence[str], *, ignore_hyphens: bool) -> None:
        self._numbers = defaultdict[str, int](count().__next__)
        self._ignore_hyphens = ignore_hyphens
        # A hyphen at the end of a line may or may not belong to its word.
        self._broken = {
            _plain(word[0]).replace("-", "")
            for text in texts
            if _BROKEN.search(text)
            for word in _WORD.finditer(text)
            if "\n" in word[0]
        }

    def __missing__(self, written: str) -> int:
        word = _plain(written)
        if is_word := word[0].isalnum():
            joined = word.replace("-", "")
            word = joined if self._ignore_hyphens or joined in self._broken else word
        self[written] = number = 2 * self._numbers[word if is_word else word[:3]] + (not is_word)
        return number


def without_punctuation(words: Sequence[int]) -> list[int]:
    return [word for word in words if not word % 2]


def _plain(written: str) -> str:
    return "".join(written.translate(_SAME_SIGN).split())
