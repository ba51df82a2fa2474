"""Spans of a document: what is read, what is quoted and what is cited."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from memory.llm.model import Json
from memory.llm.tokens import clip, split_spans
from memory.text import Span
from tools.document import Document
from tools.documents.chunks import chunk

_PASSAGE_TOKENS = 250
_TITLE_TOKENS = 20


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
        """Cut the span at the whole document's chunk borders, so that a section shares its chunks."""
        starts = (each.start for each in chunk(self.document.content, max_tokens))
        return list(self._cut_at(starts))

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
