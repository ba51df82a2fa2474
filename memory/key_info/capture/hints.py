"""The parts of a message that could hold key info. One quick scan spares the slow patterns the rest."""

import re
from collections.abc import Iterator

from memory.text import Span

MAX_EXCERPT_CHARS = 20_000
_EDGE_CHARS = 150_000
"""Capture runs while other writers wait, so it leaves the middle of a longer text to the model."""
_MARGIN = 100
_HINT = re.compile(r"[\d@]|[A-Z]{5}")


class HintedText:
    """A text, with the excerpts around its digits, at signs and capitals. It is false if there are none.

    Of a log or a table, which is hints throughout, only the start and the end are read.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        tail = max(len(text) - MAX_EXCERPT_CHARS // 4, 0)
        self._spans: list[Span] = []
        room = self._cover(0, min(tail, _EDGE_CHARS), MAX_EXCERPT_CHARS * 3 // 4)
        self._cover(max(tail - _EDGE_CHARS, _EDGE_CHARS), tail, room)
        self._cover(tail, len(text), MAX_EXCERPT_CHARS)

    def __bool__(self) -> bool:
        return bool(self._spans)

    def matches(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """Yield the pattern's matches inside the excerpts."""
        for start, end in self._spans:
            yield from pattern.finditer(self.text, start, end)

    def _cover(self, at: int, end: int, room: int) -> int:
        """Add excerpts around the hints in a stretch. Returns the room that is left."""
        while room > 0 and (hint := _HINT.search(self.text, at, end + _MARGIN)) and hint.start() < end:
            start, stop = max(hint.start() - _MARGIN, 0), hint.end() + 2 * _MARGIN
            if self._spans and start <= self._spans[-1][1]:
                start, covered = self._spans.pop()
                room += covered - start
            self._spans.append((start, stop))
            room -= stop - start
            at = stop - _MARGIN
        return room
