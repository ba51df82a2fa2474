"""The PDF reader. The outline comes from the bookmarks, or else from numbering and fonts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from memory.errors import InvalidInput, TooLarge
from memory.language.section_numbers import heading_number
from tools.document import Content
from tools.readers import limits
from tools.readers.headings.outline import Heading
from tools.readers.pdf.lines import Line, line_separator, lines_of
from tools.readers.pdf.page import Page
from tools.readers.pdf.paragraphs import (
    compounds_in,
    continues_across_pages,
    paragraph_text,
    paragraphs,
    without_running_lines,
)
from tools.readers.writer import Writer, body_size

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_PAGE_BOOKMARK = re.compile(r"(?:page|slide|seite|第)? ?\d+ ?页?", re.IGNORECASE)
_LABEL_CHARS = 12


@dataclass(frozen=True, slots=True)
class _Bookmark:
    title: str
    depth: int
    height: float | None
    """Above the foot of its page."""


def read(data: bytes) -> Content:
    try:
        with pypdfium2.PdfDocument(data) as file:
            return _read(file)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY)
        raise (limits.encrypted() if is_locked else limits.damaged("PDF")) from None


def _read(file: Any) -> Content:
    if len(file) > limits.PAGES:
        raise TooLarge(f"A document may have at most {limits.PAGES:,} pages. Split the file.")
    pages, boxes, image_pages = [], [], set()
    for index in range(len(file)):
        with closing(Page(file[index])) as page:
            pages.append(lines_of(page))
            boxes.append(page.box)
            if len(pages[-1]) < 3 and page.has_image():
                image_pages.add(index)
    body = body_size((line.size, line.text) for lines in pages for line in lines)
    pages = without_running_lines(pages, boxes, body)
    # A scanner's stamp on every page is no text either.
    is_stamped = (
        len(image_pages) == len(pages) > 1 and len({line.text for lines in pages for line in lines}) < 2
    )
    if image_pages and (is_stamped or not any(pages)):
        message = "The PDF is a scan: its pages are images, with no text layer. Run OCR on it first."
        raise InvalidInput(message, code="scanned_document")

    return _write(pages, image_pages, _bookmarks(file, pages), body)


def _write(
    pages: Sequence[Sequence[Line]], image_pages: set[int], bookmarks: dict[int, list[_Bookmark]], body: float
) -> Content:
    """Build the text from the pages' lines, with a heading for each bookmark."""
    writer, page_starts, compounds = Writer(), [], compounds_in(pages)
    for index, lines in enumerate(pages):
        marked = list(_locate(bookmarks[index], lines))
        heading_lines = {line for line, _ in marked}
        before = pages[index - 1][-1] if index and pages[index - 1] else None
        starts: dict[int, int] = {}
        for first, group, tight in paragraphs(lines, heading_lines, body):
            text = paragraph_text(group, compounds)
            if (
                not first
                and before
                and first not in heading_lines
                and continues_across_pages(before, group[0])
            ):
                starts[first] = writer.continue_paragraph(line_separator(before.text, text), text)
            else:
                starts[first] = writer.paragraph(text, size=group[0].size, bold=group[0].bold, tight=tight)
        if not lines:  # A reader of the text must be able to tell that something is missing here.
            starts[0] = writer.paragraph(
                "[This page is an image without text.]" if index in image_pages else ""
            )
        page_starts.append(starts[0])
        writer.headings += [
            Heading(_title(bookmark, lines[line : line + 1]), bookmark.depth, starts.get(line, writer.length))
            for line, bookmark in marked
        ]
    return writer.content(page_starts)


def _title(bookmark: _Bookmark, heading: Sequence[Line]) -> str:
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


def _bookmarks(file: Any, pages: Sequence[Sequence[Line]]) -> defaultdict[int, list[_Bookmark]]:
    """Return the bookmarks by page. One that only groups others starts where the next one does."""
    by_page = defaultdict[int, list[_Bookmark]](list)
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
            by_page[page] += [_Bookmark(each, depth, height or None) for each, depth in waiting]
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


def _locate(bookmarks: Sequence[_Bookmark], lines: Sequence[Line]) -> Iterator[tuple[int, _Bookmark]]:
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
    return _NOT_ALPHANUMERIC.sub("", text).casefold()
