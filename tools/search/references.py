"""Finding the places that a query names by number: "section 4.1.2", "pages 3-5", "第三章"."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

import regex

from memory.language.scripts import has_han
from memory.language.section_numbers import (
    APPENDIX,
    CHAPTER,
    SectionNumber,
    numbered_lines,
    references_in,
    title_number,
)
from memory.text import Span
from tools.document import Content, Section

_MAX_SECTIONS = 16
_MAX_NUMBERED_LINES = 20_000
"""A text with more is a list or a table, and reading them all would take seconds."""
_ONLY_A_NUMBER = regex.compile(r"\W*+(\d{1,3}(?:\.\d{1,3}){1,5})\W*")


def referenced_spans(content: Content, query: str) -> list[Span]:
    """Return the spans of the pages and sections that the query names by number.

    A section is looked for in the outline, and then among the lines that start with a number.
    """
    query = unicodedata.normalize("NFKC", query)
    if alone := _ONLY_A_NUMBER.fullmatch(query):
        query = f"§ {alone[1]}"
    references = list(references_in(query))
    spans = [_page_span(content, reference.pages) for reference in references if reference.pages]
    titles = cache(lambda: _numbered_sections(content))
    lines = cache(lambda: list(numbered_lines(content.text, _MAX_NUMBERED_LINES)))
    for wanted in islice((number for each in references for number in each.numbers), _MAX_SECTIONS):
        span = _in_outline(titles(), wanted)
        spans.append(span if span or wanted.is_ambiguous else _in_text(lines(), wanted, len(content.text)))
    return [span for span in spans if span]


def sections_referred_to(content: Content, sentences: Sequence[Span]) -> Iterator[list[Span]]:
    """Yield, for each sentence of a text, the spans of the other sections that it names by number."""
    titles = cache(lambda: _numbered_sections(content))
    for start, end in sentences:
        references = references_in(" ".join(content.text[start:end].split()))
        wanted = islice((number for each in references for number in each.numbers), _MAX_SECTIONS)
        spans = {_in_outline(titles(), number) for number in wanted}
        yield [span for span in spans if span and not span[0] <= start < span[1]]


def _page_span(content: Content, pages: range) -> Span | None:
    starts = [*content.page_starts, len(content.text)]
    if not 1 <= pages[0] < len(starts):
        return None
    return starts[pages[0] - 1], starts[min(pages[-1], len(starts) - 1)]


def _numbered_sections(content: Content) -> list[tuple[Section, SectionNumber]]:
    """Return the sections that a number can identify, each with its number.

    Marks such as `一、` and `1、` start again under every `第三节`, so there they identify nothing.
    """
    numbered, restarts_until = [], 0
    for section in content.outline:
        # "1．2020年" has its number only as written, and "Ⅳ." only when it is normalised.
        number = title_number(section.title) or title_number(unicodedata.normalize("NFKC", section.title))
        if number and has_han(number.word):
            restarts_until = max(restarts_until, section.end)
        if number and (number.is_unlike_a_list or section.start >= restarts_until):
            numbered.append((section, number))
    return numbered


def _in_outline(sections: Sequence[tuple[Section, SectionNumber]], wanted: SectionNumber) -> Span | None:
    """Return the span of the section with this number.

    Of several, one with the same word wins, and then one that is in Roman numerals only if the reference is.
    Among bare numbers the outermost wins, and otherwise the first.
    """
    found = [
        (
            bool(wanted.word) and number.word != wanted.word,
            _is_in_letters(number) != _is_in_letters(wanted),
            1 if number.word else section.level,
            section.start,
            section.end,
        )
        for section, number in sections
        if number.value == wanted.value and _words_agree(number, wanted)
    ]
    return min(found)[3:] if found else None


def _is_in_letters(number: SectionNumber) -> bool:
    return number.numeral.isascii() and number.numeral.isalpha()


def _in_text(lines: Sequence[tuple[int, SectionNumber]], wanted: SectionNumber, end: int) -> Span | None:
    """Return the span from a line that starts with the number to the next numbered line that is not below it.

    Of several, the longest wins: the others are in a table of contents, or are items of some list.
    """
    spans: list[Span] = []
    opened: tuple[int, SectionNumber] | None = None
    for start, number in lines:
        if opened and not _is_below(number, opened[1]):
            spans.append((opened[0], start))
            opened = None
        if not opened and number.value == wanted.value and _words_agree(number, wanted):
            opened = start, number
    if opened:
        spans.append((opened[0], end))
    return max(spans, key=lambda span: span[1] - span[0], default=None)


def _words_agree(number: SectionNumber, wanted: SectionNumber) -> bool:
    """Return whether a reference can mean a heading of equal value, given the word before each number."""
    if number.word == wanted.word:
        return True
    # "Schedule 2.3" belongs to section 2.3, and is another text.
    is_appended = wanted.scheme == APPENDIX or (number.scheme == APPENDIX and not wanted.value.isalpha())
    if is_appended or wanted.is_ambiguous:
        return False
    return len(wanted.path) > 1 or not (number.word and wanted.word)


def _is_below(number: SectionNumber, outer: SectionNumber) -> bool:
    if number.value.startswith(f"{outer.value}."):
        return True
    return (
        bool(outer.word) and len(outer.path) == 1 and number.word != outer.word and number.scheme != CHAPTER
    )
