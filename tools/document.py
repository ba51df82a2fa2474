"""A document as the rest of the package sees it."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Section:
    """One outline entry. It runs from its heading to the next heading of the same or a higher level."""

    title: str
    level: int
    start: int
    end: int
    page: int | None = None


@dataclass(frozen=True)
class Content:
    """What a reader makes of a file. Offsets count code points of `text`."""

    text: str
    outline: Sequence[Section] = ()
    page_starts: Sequence[int] = ()

    def page_at(self, offset: int) -> int | None:
        return bisect_right(self.page_starts, offset) or None

    def path_at(self, offset: int) -> list[Section]:
        """The sections around `offset`, outermost first."""
        return [section for section in self.outline if section.start <= offset < section.end]


@dataclass(frozen=True)
class Document:
    """One stored version of a document."""

    pk: int
    """New for each version, and never reused, so it can key a cache."""
    owner_pk: int
    id: str
    filename: str
    version: str
    tokens: int
    content: Content
