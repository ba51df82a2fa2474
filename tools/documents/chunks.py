"""Cutting a document into the pieces that a model reads one at a time.

Filling each chunk to the brim would move every later border after an edit, and nothing read before
could be used again. So a chunk ends at the strongest break in its second half, and equal breaks are
ranked by a hash of the text before them. Two versions of a text then soon agree on their borders.
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from memory.llm.tokens import count_tokens, split_spans
from memory.workers import compute_blocking
from tools.document import Content

_LEAST_FILL = 0.6
_SMALL_SECTION = 0.25
_HEADING_CHARS = 200
_MANY_CUTS = 20_000
_LEAST_MEAN_CHARS = 20
# Paragraphs, lines, sentences, words.
_BREAKS = tuple(
    re.compile(pattern)
    for pattern in (r"\n(?:[ \t]*+\n)++", r"\n", r"[.!?][\"')”]?[ \t]++|[。！？]”?", r"[ \t，；]++")
)
_SECTION_STRENGTH = 1000
_AFTER_HEADING = -100


@dataclass(frozen=True, slots=True)
class Chunk:
    """A span of a document's text, and its number of tokens."""

    start: int
    end: int
    tokens: int


@dataclass(frozen=True, slots=True)
class _UncutSpan:
    """Text that is not cut further."""

    start: int
    end: int
    tokens: int
    strength: int
    """How good a place to cut its end is. Above zero, a section starts there."""


def chunk(content: Content, max_tokens: int) -> list[Chunk]:
    """Cut a document into chunks of at most `max_tokens` that cover its text exactly, in order.

    It takes up to a second a megabyte, so call it in a thread.
    """
    return compute_blocking(len(content.text), _chunk, content, max_tokens)


def _chunk(content: Content, max_tokens: int) -> list[Chunk]:
    return [each for run in _runs(content, max_tokens) for each in _pack(content.text, run, max_tokens)]


def _runs(content: Content, max_tokens: int) -> Iterator[list[_UncutSpan]]:
    """Yield the pieces of each top-level section. Neighbours that are both small are yielded together."""
    text = content.text
    levels = {section.start: section.level for section in reversed(content.outline)}
    # A lone title above everything else divides nothing.
    top = min((level for level, count in Counter(levels.values()).items() if count > 1), default=1)
    parts: list[list[_UncutSpan]] = []
    for start, end in pairwise(sorted({0, *levels, len(text)})):
        pieces = list(_pieces(text, start, end, max_tokens, _SECTION_STRENGTH - levels.get(end, 0)))
        if start in levels and len(pieces) > 1 and pieces[0].end - start < _HEADING_CHARS:
            pieces[0] = replace(pieces[0], strength=_AFTER_HEADING)
        if not parts or levels[start] <= top:
            parts.append([])
        parts[-1] += pieces

    run: list[_UncutSpan] = []
    was_small = True
    for part in parts:
        is_small = sum(piece.tokens for piece in part) < max_tokens * _SMALL_SECTION
        if not (was_small and is_small):
            yield run
            run = []
        run += part
        was_small = is_small
    yield run


def _pieces(
    text: str, start: int, end: int, max_tokens: int, strength: int, depth: int = 0
) -> Iterator[_UncutSpan]:
    """Cut a span into pieces that fit `max_tokens`: at paragraphs, else at lines, sentences or words."""
    if depth == len(_BREAKS):
        for left, right in split_spans(text, max_tokens, start, end):
            yield _UncutSpan(
                left, right, count_tokens(text[left:right]), strength if right == end else -depth
            )
        return
    cuts = [match.end() for match in _BREAKS[depth].finditer(text, start, end) if match.end() < end]
    if len(cuts) > _MANY_CUTS:  # As in a column of numbers, where a piece for each would take seconds.
        cuts = cuts[:: _LEAST_MEAN_CHARS * len(cuts) // (end - start) + 1]
    for left, right in pairwise([start, *cuts, end]):
        ending = strength if right == end else -depth
        if (tokens := count_tokens(text[left:right])) <= max_tokens:
            yield _UncutSpan(left, right, tokens, ending)
        else:
            yield from _pieces(text, left, right, max_tokens, ending, depth + 1)


def _pack(text: str, pieces: Sequence[_UncutSpan], max_tokens: int) -> Iterator[Chunk]:
    """Join consecutive pieces into chunks."""
    first = 0
    while first < len(pieces):
        start, last = pieces[first].start, _last_piece(text, pieces, first, max_tokens)
        # Joined text can count a little more than its parts.
        while (tokens := count_tokens(text[start : pieces[last].end])) > max_tokens and last > first:
            last -= 1
        yield Chunk(start, pieces[last].end, tokens)
        first = last + 1


def _last_piece(text: str, pieces: Sequence[_UncutSpan], first: int, max_tokens: int) -> int:
    """Return the index of the piece that should end the chunk that starts with `first`."""
    sizes: dict[int, int] = {}
    size = 0
    for index in range(first, len(pieces)):
        size += pieces[index].tokens
        if sizes and size > max_tokens:
            break
        sizes[index] = size
    else:
        return len(pieces) - 1

    def break_rank(index: int) -> tuple[int, int]:
        piece = pieces[index]
        return piece.strength, zlib.crc32(text[piece.start : piece.end].encode(errors="replace"))

    ends = [index for index in sizes if pieces[index].strength != _AFTER_HEADING] or list(sizes)
    best = max(
        [index for index in ends if sizes[index] >= max_tokens * _LEAST_FILL] or ends[-1:], key=break_rank
    )
    section_end = max((index for index in ends if pieces[index].strength > 0), default=None)
    if (
        pieces[best].strength <= 0
        and section_end is not None
        and _section_fits(pieces, section_end + 1, max_tokens)
    ):
        return section_end
    return best


def _section_fits(pieces: Sequence[_UncutSpan], first: int, max_tokens: int) -> bool:
    """Return whether the section that starts with piece `first` fits in one chunk."""
    for index in range(first, len(pieces)):
        max_tokens -= pieces[index].tokens
        if max_tokens < 0 or pieces[index].strength > 0:
            break
    return max_tokens >= 0
