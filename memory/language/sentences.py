"""Splitting text into sentences and passages. A sentence is cut only when it is too long to be useful."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from memory.language.scripts import CJK
from memory.llm.tokens import split_spans
from memory.text import CELL_BREAK, Span

MAX_SENTENCE_TOKENS = 300
PASSAGE_CHARS = 300
"""Less than this of a long message seldom makes sense by itself."""

_POSSIBLE_END = regex.compile(
    r"""[。！？؟۔।॥]++[”’」』）)]*+
      | (?<![.!?…]) [.!?…]++["'”’)\]*]*+ (?=\s) (?!\s++\p{Ll})
      | (?<=\p{Thai}) [ ] (?=\p{Thai})
      | \n""",
    regex.VERBOSE,
)
_ABBREVIATION = regex.compile(
    r"(?r)(?:\b(?:\p{Lu}|Mrs?|Ms|Dr|Prof|St|No|Nos|Figs?|Sec|Art|Inc|Ltd|Co|Corp|vs|al|cf|approx|e\.g|i\.e"
    r"|Jan|Feb|Aug|Sept?|Oct|Nov|Dec))\.$"
)
_NUMBERING = regex.compile(r"[\s#*(]*+(?:(?i:section|article)\s)?[\dIVXivx.]{1,12}\.\**")
# The next line carries on, unless it starts with a label or with the mark of a list.
_WRAPPED_LINE = regex.compile(
    r"(?<=[\p{L}\p{N},)\"”\-，、]\r?)\n[ \t]*+"
    r"(?:\p{Ll}(?![.)]\s)|(?![\w .'-]{1,30}[:：]|\(?\w{1,3}\)|[\d.]{1,9}\.\s)[\p{Lu}\p{Han}\d(\"“$])"
)
_LEAST_THAI_CHARS = 80
"""Thai ends a sentence with a space, but also sets spaces around names and between the items of a list."""
_TINY_SENTENCES = 5000
_LEAST_MEAN_CHARS = 20
_SHORT_SENTENCE_CHARS = 450
_FULL_LINE_CHARS = 55
_LONGEST_LINE_CHARS = 130
_CJK_RUN = regex.compile(f"[{CJK}]++")


def sentences(text: str, start: int = 0, end: int | None = None) -> Iterator[Span]:
    """Yield the spans of the sentences of `text[start:end]`, without the white space around them."""
    return sentences_between(text, (start, len(text) if end is None else end))


def sentences_between(text: str, borders: Sequence[int]) -> Iterator[Span]:
    """Yield the spans of the sentences from the first border to the last. None crosses a border.

    Thousands of tiny ones, as in a column of numbers, are joined, which bounds the work and the index.
    """
    earliest_end = borders[0] - _TINY_SENTENCES * _LEAST_MEAN_CHARS
    for start, end in pairwise(borders):
        searched = start
        while mark := _POSSIBLE_END.search(text, min(max(searched, earliest_end), end), end):
            searched = mark.end()
            earliest_end += _LEAST_MEAN_CHARS
            if _ends_sentence(text, start, mark.start(), searched):
                yield from _split_if_long(text, start, searched)
                start = searched
        yield from _split_if_long(text, start, end)


def passages(text: str) -> list[Span]:
    """Split a text into runs of whole sentences, each long enough to stand alone. A short text is one run."""
    if len(text) <= PASSAGE_CHARS // 2:
        return list(_trimmed(text, 0, len(text)))
    runs: list[Span] = []
    for start, end in sentences(text):
        if runs and _size(text, *runs[-1]) < PASSAGE_CHARS and start - runs[-1][1] < PASSAGE_CHARS:
            start = runs.pop()[0]
        runs.append((start, end))
    if len(runs) > 1 and max(_size(text, *runs[-1]), runs[-1][0] - runs[-2][1]) < PASSAGE_CHARS:
        runs[-2:] = [(runs[-2][0], runs[-1][1])]
    return runs


def at_margin(text: str, line_end: int) -> bool:
    """Return whether the line that ends at `line_end` is long enough to have been wrapped.

    Plain text and PDFs break such lines in the middle of a paragraph.
    """
    start = text.rfind("\n", max(line_end - _LONGEST_LINE_CHARS, 0), line_end) + 1
    return line_end - start < _LONGEST_LINE_CHARS and _width(text, start, line_end) >= _FULL_LINE_CHARS


def _ends_sentence(text: str, start: int, mark: int, after: int) -> bool:
    if text[mark] == "\n":
        is_row = CELL_BREAK in text[max(mark - _LONGEST_LINE_CHARS, 0) : mark].rpartition("\n")[2]
        return is_row or not (_WRAPPED_LINE.match(text, mark) and at_margin(text, mark))
    if text[mark] == ".":
        return not (
            _ABBREVIATION.search(text, max(after - 8, 0), after)
            or (after - start < 40 and _NUMBERING.fullmatch(text, start, after))
        )
    return text[mark] != " " or mark - start >= _LEAST_THAI_CHARS


def _size(text: str, start: int, end: int) -> int:
    """Return a span's length in bytes, which follows its cost in tokens in any script."""
    return len(text[start:end].encode(errors="replace"))


def _width(text: str, start: int, end: int) -> int:
    """Return a span's length in letters. A Chinese, Japanese or Korean character counts as three."""
    return end - start + (0 if text.isascii() else 2 * sum(map(len, _CJK_RUN.findall(text, start, end))))


def _split_if_long(text: str, start: int, end: int) -> Iterator[Span]:
    short = end - start <= _SHORT_SENTENCE_CHARS and _size(text, start, end) <= _SHORT_SENTENCE_CHARS
    for span in [(start, end)] if short else split_spans(text, MAX_SENTENCE_TOKENS, start, end):
        yield from _trimmed(text, *span)


def _trimmed(text: str, start: int, end: int) -> Iterator[Span]:
    if body := text[start:end].lstrip():
        yield end - len(body), end - len(body) + len(body.rstrip())
