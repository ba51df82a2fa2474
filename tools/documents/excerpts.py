"""Spans of a document: what is read, what is quoted and what is cited."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from memory.llm.model import Json
from memory.llm.tokens import clip, count_tokens, split_spans
from memory.text import CELL_BREAK, Span, ellipsise
from tools.document import Document
from tools.documents.chunks import chunk
from tools.tables.grids import Grid

_PASSAGE_TOKENS = 250
_TITLE_TOKENS = 20
_HEADER_TOKENS = 600
_KEY_CHARS = 40


@dataclass(frozen=True, slots=True, eq=False)
class Excerpt:
    """A span of one document's text."""

    document: Document
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.document.content.text[self.start : self.end]

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def is_section(self) -> bool:
        """Whether this is less than the whole document."""
        return self.length < len(self.document.content.text)

    @property
    def tokens(self) -> int:
        """An estimate from the span's share of the document, so that nothing has to be counted."""
        return self.document.tokens * self.length // max(len(self.document.content.text), 1)

    @property
    def section(self) -> str | None:
        """The title of the innermost section in which the span starts."""
        path = self.document.content.path_at(self.start)
        return path[-1].title if path else None

    @property
    def is_in_a_table(self) -> bool:
        return any(grid.start <= self.start and self.end <= grid.end + 1 for grid in self.document.grids)

    @property
    def column_names(self) -> str:
        """What a model must read before the text, if that starts below a table's header.

        It is the header's line and, for a span that starts within a row, the place of its first cell.
        """
        grids, text = self.document.grids, self.document.content.text
        after = bisect_right(grids, self.start, key=lambda grid: grid.start)
        if not after or not (grid := grids[after - 1]).names or not grid.start < self.start < grid.end:
            return ""
        line_start = text.rfind("\n", 0, self.start) + 1
        before = text[line_start : self.start] if text[self.start] != "\n" else ""
        # The row's first cell says whose row it is.
        first, *others = grid.cells(f"{before}…")
        passed = [ellipsise(first, _KEY_CHARS), *["…"] * len(others)] if before.strip() else []
        return f"{_header(grid)}\n{CELL_BREAK.join(passed)}"

    def at(self, start: int, end: int) -> Self:
        """Return another span of the same document."""
        return replace(self, start=start, end=end)

    def within(self, span: Span) -> Self:
        """Return a part of this span, given by offsets into `text`."""
        return self.at(self.start + span[0], self.start + span[1])

    def overlaps(self, other: Self) -> bool:
        return self.document is other.document and self.start < other.end and other.start < self.end

    def split(self, max_tokens: int) -> list[Self]:
        """Cut the span into parts of at most `max_tokens`."""
        spans = split_spans(self.document.content.text, max_tokens, self.start, self.end)
        return [self.at(*span) for span in spans]

    def chunks(self, max_tokens: int) -> list[Self]:
        """Cut the span at the whole document's chunk borders, so that a section shares its chunks.

        Each fits `max_tokens` together with its `column_names`.
        """
        names = max((count_tokens(_header(grid)) + 1 for grid in self.document.grids), default=0)
        starts = (
            each.start for each in chunk(self.document.content, max(max_tokens - names, max_tokens // 4))
        )
        return list(self._cut_at(starts))

    def lines(self) -> list[Self]:
        """Cut the span into its lines, without the empty ones."""
        return [self.within(line.span()) for line in re.finditer("[^\n]+", self.text)]

    def passages(self, max_tokens: int = _PASSAGE_TOKENS) -> list[Self]:
        """Cut the span into parts that are short enough to cite, each within one section and page."""
        content = self.document.content
        parts = self._cut_at([*(section.start for section in content.outline), *content.page_starts])
        return [passage for part in parts for passage in part.split(max_tokens) if passage.text.strip()]

    def place(self, *, with_filename: bool) -> str:
        """Return a short label for a prompt: the section's title, after the file's name if asked."""
        names = (self.document.filename if with_filename else None, self.section)
        return ", ".join(clip(" ".join(name.split()), _TITLE_TOKENS) for name in names if name)

    def citation(self, number: int | None) -> Json:
        """Return the span as a citation. With its quote and version, it can be checked after a re-upload."""
        return {
            "kind": "document",
            "number": number,
            "document": self.document.id,
            "library": self.document.in_library,
            "filename": self.document.filename,
            "title": self.document.content.title,
            "url": self.document.content.url,
            "version": self.document.version,
            "section": self.section,
            "page": self.document.content.page_at(self.start),
            "start": self.start,
            "end": self.end,
            "quote": self.text,
        }

    def _cut_at(self, offsets: Iterable[int]) -> Iterator[Self]:
        inside = sorted({offset for offset in offsets if self.start < offset < self.end})
        return (self.at(start, end) for start, end in pairwise([self.start, *inside, self.end]))


def _header(grid: Grid) -> str:
    return clip(CELL_BREAK.join(grid.names), _HEADER_TOKENS)


def whole_documents(documents: Iterable[Document]) -> list[Excerpt]:
    """Return an excerpt that spans each document."""
    return [Excerpt(document, 0, len(document.content.text)) for document in documents]


def in_order(excerpts: Iterable[Excerpt]) -> list[Excerpt]:
    """Sort excerpts by document, and then by position."""
    return sorted(excerpts, key=lambda excerpt: (excerpt.document.pk, excerpt.start))


def joined(excerpts: Iterable[Excerpt]) -> list[Excerpt]:
    """Sort excerpts, and merge those that touch or overlap."""
    runs: list[Excerpt] = []
    for excerpt in in_order(excerpts):
        if runs and runs[-1].document is excerpt.document and excerpt.start <= runs[-1].end:
            runs[-1] = excerpt.at(runs[-1].start, max(runs[-1].end, excerpt.end))
        else:
            runs.append(excerpt)
    return runs
