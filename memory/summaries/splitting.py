"""Narrowing down which lines of a batch a model cannot summarise, so that only those are passed over."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Generic, Protocol, TypeVar

from memory.key_info.extraction.transcript import TranscriptLine
from memory.llm.tokens import count_tokens, split_spans

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_SMALLEST_PIECE_TOKENS = 200
_MOST_FAILING_PIECES = 16
"""Halving stops when more pieces than this fail, since the batch then fails throughout."""


class LineReader(Protocol[T_co]):
    async def try_once(self, lines: Sequence[TranscriptLine]) -> T_co | None:
        """Read the lines with one call. Returns None on a failure, which may be chance."""

    async def try_with_control(self, lines: Sequence[TranscriptLine]) -> T_co | None:
        """Read the lines. Returns None only if they fail while harmless text goes through."""

    async def accepts_length(self, lines: Sequence[TranscriptLine]) -> bool:
        """Return whether harmless text of this length goes through. If not, smaller pieces will help."""


@dataclass(frozen=True, slots=True)
class BatchPart(Generic[T]):
    """Some lines of a batch, with what was read from them, if anything."""

    lines: Sequence[TranscriptLine]
    reading: T | None = None
    is_given_up: bool = False

    @property
    def is_open(self) -> bool:
        return self.reading is None and not self.is_given_up


async def read_in_pieces(reader: LineReader[T], lines: Sequence[TranscriptLine]) -> list[BatchPart[T]]:
    """Halve lines that failed together, round by round, until each piece is read or given up."""
    pieces: list[BatchPart[T]] = [BatchPart(lines)]
    while failing := [piece.lines for piece in pieces if piece.is_open]:
        if len(failing) > _MOST_FAILING_PIECES and await reader.accepts_length(max(failing, key=_tokens)):
            return await _last_try_of_runs(reader, pieces)
        pieces = [
            smaller
            for piece in pieces
            for smaller in (await _read_halves(reader, piece.lines) if piece.is_open else [piece])
        ]
    return pieces


async def _read_halves(reader: LineReader[T], lines: Sequence[TranscriptLine]) -> list[BatchPart[T]]:
    if not (halves := _halve(lines)):
        return [await _last_try(reader, lines)]
    pieces = [BatchPart(half, await reader.try_once(half)) for half in halves]
    # One long message that fails in both halves most likely fails throughout.
    if len(lines) == 1 and all(each.is_open for each in pieces) and await reader.accepts_length(halves[0]):
        pieces[0] = await _last_try(reader, halves[0])
        if pieces[0].is_given_up:
            return [BatchPart(lines, is_given_up=True)]
    return pieces


async def _last_try_of_runs(reader: LineReader[T], pieces: Sequence[BatchPart[T]]) -> list[BatchPart[T]]:
    """Try each run of adjacent failing pieces once more, as one piece."""
    settled: list[BatchPart[T]] = []
    for is_open, group in groupby(pieces, key=lambda piece: piece.is_open):
        run = list(group)
        settled += (
            [await _last_try(reader, [line for each in run for line in each.lines])] if is_open else run
        )
    return settled


async def _last_try(reader: LineReader[T], lines: Sequence[TranscriptLine]) -> BatchPart[T]:
    reading = await reader.try_with_control(lines)
    return BatchPart(lines, reading, is_given_up=reading is None)


def _halve(lines: Sequence[TranscriptLine]) -> list[Sequence[TranscriptLine]]:
    """Split the lines about in half. Returns nothing for a single line that is short already."""
    if len(lines) > 1:
        return [lines[: len(lines) // 2], lines[len(lines) // 2 :]]
    [line] = lines
    if (tokens := count_tokens(line.words)) <= _SMALLEST_PIECE_TOKENS:
        return []
    spans = [(start, line.words[start:end]) for start, end in split_spans(line.words, tokens * 3 // 5)]
    label = line.tokens - tokens
    return [
        [replace(line, start=line.start + start, words=words, tokens=label + count_tokens(words))]
        for start, words in spans
    ]


def _tokens(lines: Sequence[TranscriptLine]) -> int:
    return sum(line.tokens for line in lines)
