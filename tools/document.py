"""A document, its text and its outline."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property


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
    """The text, outline and page starts that are read from a file. Offsets count code points of `text`."""

    text: str
    outline: Sequence[Section] = ()
    page_starts: Sequence[int] = ()

    def page_at(self, offset: int) -> int | None:
        """Return the number of the page that holds `offset`, from 1, or None if there are no pages."""
        return bisect_right(self.page_starts, offset) or None

    def path_at(self, offset: int) -> list[Section]:
        """Return the sections around `offset`, outermost first."""
        last = bisect_right(self.outline, offset, key=lambda section: section.start)
        return [section for section in self._paths[last] if offset < section.end]

    @cached_property
    def _paths(self) -> list[tuple[Section, ...]]:
        """The sections that are open before the first heading, and then at each heading."""
        paths: list[tuple[Section, ...]] = [()]
        for section in self.outline:
            paths.append((*(outer for outer in paths[-1] if outer.end > section.start), section))
        return paths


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
    conversation_pk: int | None = None
    message_pk: int | None = None
    created_at: datetime | None = None
    in_library: bool = False
