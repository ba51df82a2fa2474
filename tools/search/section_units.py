"""Splitting a document into units of search: sentences that know their paragraph and heading."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, pairwise, repeat

import numpy as np
import regex

from memory.language.patterns import any_of
from memory.language.sentences import at_margin, sentences_between
from memory.search.units import Flag, Keywords, analyse, speaker_label
from memory.text import Span
from tools.document import Content

_TITLE_CHARS = 90
_TRANSCRIPT_SHARE = 0.5
_UNLISTED_LEVEL = 100
_RUN_IN_LEVEL = 101
# What opens an item of a list, which need not be a section. Stored index flags depend on it.
LIST_MARK = any_of(r"[-*•]\s|\(?\w{1,3}[.)]\s|\d+(?:\.\d+)+\s|第\w{1,6}条")
_DOT_LEADER = regex.compile(r"(?:[.·…] ?){6}\s{0,3}\d")
_LONG_WORD = regex.compile(r"\p{L}{5,}")


def analyse_content(content: Content) -> Keywords:
    """Return the document's sentences and their terms, with paragraphs, headings and contents flagged."""
    text = content.text
    levels = {section.start: section.level for section in content.outline}
    spans = list(sentences_between(text, sorted({0, len(text), *levels})))
    headings = {bisect_left(spans, (start,)): level for start, level in levels.items()}
    opens = [_opens_paragraph(text, before[1], span[0]) for before, span in pairwise([(0, 0), *spans])]

    keywords = analyse(text, spans, _speakers(text, spans, opens))
    flags = np.array(opens, np.uint32) * Flag.OPENS_BLOCK.value
    above = np.zeros(len(spans), np.int32)
    open_headings: list[tuple[int, int]] = []
    for unit, (start, end) in enumerate(spans):
        level = headings.get(unit)
        if level is not None:
            flags[unit] |= (Flag.HEADING | Flag.OPENS_SECTION | Flag.OPENS_BLOCK).value
        elif opens[unit] and _looks_like_title(text, start, end):
            # Contracts have headings that no outline lists, some run in with their paragraph.
            level = _UNLISTED_LEVEL if opens[unit + 1 : unit + 2] != [False] else _RUN_IN_LEVEL
            flags[unit] |= Flag.HEADING.value
        if _DOT_LEADER.search(text, start, end):
            flags[unit] |= Flag.CONTENTS.value
        closes = level if level is not None else _RUN_IN_LEVEL if opens[unit] else np.inf
        while open_headings and open_headings[-1][0] >= closes:
            open_headings.pop()
        above[unit] = unit - open_headings[-1][1] if open_headings else 0
        if level is not None:
            open_headings.append((level, unit))
    keywords.units["flags"] |= flags
    keywords.units["heading"] = above
    return keywords


def _speakers(text: str, spans: list[Span], opens: list[bool]) -> Iterator[str | None]:
    """Return who says each sentence of a transcript. Elsewhere, a label such as "Note:" names nobody."""
    labels = [
        speaker_label(text, start) if first else None for (start, _), first in zip(spans, opens, strict=True)
    ]
    if sum(map(bool, labels)) < _TRANSCRIPT_SHARE * sum(opens):
        return repeat(None)
    return accumulate(labels, lambda before, label: label or before)


def _opens_paragraph(text: str, end_before: int, start: int) -> bool:
    """Return whether the sentence at `start` opens a paragraph, given where the one before it ends."""
    breaks = text.count("\n", end_before, start)
    if not end_before or breaks != 1:
        return not end_before or breaks > 1
    return not at_margin(text, end_before) or bool(LIST_MARK.match(text, start) or speaker_label(text, start))


def _looks_like_title(text: str, start: int, end: int) -> bool:
    if end - start > _TITLE_CHARS or speaker_label(text, start):
        return False
    words = _LONG_WORD.findall(text, start, end)
    return bool(words) and all(word[0].isupper() for word in words) and text[end - 1] not in ",;?!"
