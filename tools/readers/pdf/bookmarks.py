"""Finding the line that each of a PDF's bookmarks points at."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pypdfium2.raw as pdfium

from memory.language.section_numbers import heading_number
from tools.readers.pdf.lines import Line

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_PAGE_BOOKMARK = re.compile(r"(?:page|slide|seite|第)? ?\d+ ?页?", re.IGNORECASE)
_LABEL_CHARS = 12


@dataclass(frozen=True, slots=True)
class Bookmark:
    title: str
    depth: int
    height: float | None
    """Above the foot of its page."""


def title_of(bookmark: Bookmark, heading: Sequence[Line]) -> str:
    """Return the bookmark's title, with its heading's number if the bookmark leaves that out.

    The number is what people ask for a section by.
    """
    number = heading_number(heading[0].text) if heading else None
    if number and not heading_number(bookmark.title):
        rest = heading[0].text.removeprefix(number.label)
        if (comparable := _comparable_title(rest)) and _comparable_title(bookmark.title).startswith(
            comparable
        ):
            return number.label + bookmark.title
    return bookmark.title


def bookmarks_of(file: Any, pages: Sequence[Sequence[Line]]) -> defaultdict[int, list[Bookmark]]:
    """Return the bookmarks by page. One that only groups others starts where the next one does."""
    by_page = defaultdict[int, list[Bookmark]](list)
    waiting: list[tuple[str, int]] = []
    for entry in file.get_toc():
        if _PAGE_BOOKMARK.fullmatch(title := entry.get_title().strip()):
            continue
        waiting = [(each, depth) for each, depth in waiting if depth < entry.level] + [(title, entry.level)]
        if (target := entry.get_dest()) and (page := target.get_index()) is not None:
            mode, view = target.get_view()
            at = {pdfium.PDFDEST_VIEW_XYZ: 1, pdfium.PDFDEST_VIEW_FITH: 0}.get(mode, len(view))
            height = view[at] if at < len(view) else None
            if _is_one_page_early(title, pages[page : page + 2]):
                page, height = page + 1, None
            by_page[page] += [Bookmark(each, depth, height or None) for each, depth in waiting]
            waiting = []
    return by_page


def _is_one_page_early(title: str, pages: Sequence[Sequence[Line]]) -> bool:
    """Return whether a bookmark's heading opens the second of `pages`, and is not on the first.

    A bookmark that is set just before a page break lands on the page before its heading.
    """
    if (
        len(pages) < 2
        or not pages[1]
        or not _matches_title(_comparable_title(pages[1][0].text), _comparable_title(title))
    ):
        return False
    return not any(
        _matches_title(_comparable_title(line.text), _comparable_title(title)) for line in pages[0]
    )


def located(bookmarks: Sequence[Bookmark], lines: Sequence[Line]) -> Iterator[tuple[int, Bookmark]]:
    """Yield each bookmark with its line's index: the nearest with its title, or else the first below it."""
    texts = [_comparable_title(line.text) for line in lines] if bookmarks else []
    earliest = 0
    for bookmark in bookmarks:
        title = _comparable_title(bookmark.title)
        matching = [at for at, text in enumerate(texts) if _matches_title(text, title)]
        if bookmark.height is None:
            found = next((at for at in matching if at >= earliest), matching[0] if matching else earliest)
        else:
            distances = [line.bottom + bookmark.height for line in lines]
            below = [at for at, distance in enumerate(distances) if distance > 0]
            nearest = sorted((at < earliest, abs(distances[at]), at) for at in matching)
            found = nearest[0][-1] if nearest else min(below, key=distances.__getitem__, default=len(lines))
        yield found, bookmark
        earliest = found


def _matches_title(line: str, title: str) -> bool:
    """Return whether a line is this title. Either may have a number that the other lacks, and titles wrap."""
    shorter, longer = sorted((line, title), key=len)
    is_close = longer.endswith(shorter) and len(longer) - len(shorter) <= min(_LABEL_CHARS, 3 * len(shorter))
    return bool(shorter) and (is_close or (len(line) > _LABEL_CHARS and title.startswith(line)))


def _comparable_title(text: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFKC", text)).casefold()
