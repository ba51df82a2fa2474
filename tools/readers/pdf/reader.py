"""The PDF reader. The outline comes from the bookmarks, or else from numbering and fonts."""

from contextlib import closing
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from tools.document import Content
from tools.readers import limits
from tools.readers.ocr.scanned_pdf import read_scans
from tools.readers.pdf.annotations import form_of
from tools.readers.pdf.bookmarks import bookmarks_of
from tools.readers.pdf.flow import write
from tools.readers.pdf.furniture import remove_furniture
from tools.readers.pdf.geometry import height, middle
from tools.readers.pdf.layout import Layout, body_size_of, layout_of
from tools.readers.pdf.page import Page

# Shares of a page.
_LARGE_PICTURE = 0.6
_WHOLE_PAGE = 0.85
_MARGIN = 0.12
_STAMP_CHARS = 40


def read(data: bytes) -> Content:
    try:
        with pypdfium2.PdfDocument(data) as file:
            return _read(file)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY)
        raise (limits.encrypted() if is_locked else limits.damaged("PDF")) from None


def _read(file: Any) -> Content:
    limits.check_pages(len(file))
    pages = []
    with form_of(file) as form:
        for index in range(len(file)):
            with closing(Page(file[index])) as page:
                pages.append(layout_of(page, form))
    body = body_size_of(pages)
    remove_furniture(pages, body)
    unread = read_scans(file, pages, {index for index, page in enumerate(pages) if _is_picture(page)})
    body = body_size_of(pages)
    return write(pages, unread, bookmarks_of(file, [page.lines for page in pages]), body)


def _is_picture(page: Layout) -> bool:
    """Return whether a page is a picture with no text of its own. A page number or a stamp is none."""
    if not page.lines or page.pictured < _LARGE_PICTURE or page.has_text_layer:
        return page.pictured > 0 and not page.lines
    reach = (0.5 - _MARGIN) * height(page.box)
    inner = sum(len(line.text) for line in page.lines if abs(middle(line) - middle(page.box)) < reach)
    return inner <= (_STAMP_CHARS if page.pictured >= _WHOLE_PAGE else 0)
