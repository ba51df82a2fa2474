"""A document, its text and its outline."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from urllib.parse import quote

from memory.text import clean
from tools.tables.grids import Grid, find_grids, is_spreadsheet

TITLE_CHARS = 300
URL_CHARS = 2000
_WEB_URL = re.compile(r"https?://[^\s/\\?#@]+(?:[/?#].*)?", re.IGNORECASE)
_UNSAFE_IN_URL = re.compile(r'[\s\x00-\x1f\x7f-\x9f<>"|\\`]')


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
    title: str | None = None
    url: str | None = None
    """Where the document is published."""
    unread_pages: Sequence[int] = ()
    """The numbers of the pages, from 1, that are pictures without text."""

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
    size: int | None = None
    """The bytes of its file, or None if no file is kept."""

    @cached_property
    def grids(self) -> Sequence[Grid]:
        """Where its tables stand, and their headers."""
        headings = {section.start for section in self.content.outline}
        return find_grids(self.content.text, headings, is_spreadsheet=is_spreadsheet(self.filename))


def web_url(text: str | None) -> str | None:
    """Return an http or https URL in a form that is safe in any link, or None for anything else."""
    url = clean(text or "").strip()
    if len(url) > URL_CHARS or not _WEB_URL.fullmatch(url):
        return None
    return _UNSAFE_IN_URL.sub(lambda unsafe: quote(unsafe[0]), url)


def short_title(text: str | None) -> str | None:
    """Return a title on one line and of bounded length, or None if it is blank."""
    return " ".join(clean(text or "").split())[:TITLE_CHARS] or None
