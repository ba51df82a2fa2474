"""Reading the pages of a PDF that are pictures."""

from collections.abc import Collection
from contextlib import closing
from typing import Any

from PIL import Image

from tools.readers.ocr.extra import has_ocr, needs_ocr
from tools.readers.ocr.pages import read_pages
from tools.readers.ocr.recognition import scale_for
from tools.readers.pdf.layout import Layout


def read_scans(file: Any, pages: list[Layout], scans: Collection[int]) -> set[int]:
    """Replace the pages with the indexes `scans` by what OCR reads on them. Return those that stay unread.

    Raises `InvalidInput` if the file has nothing but such pages, and none can be read.
    """
    if has_ocr():
        # Print drivers turn letters into curves, which leaves a page with neither text nor a picture.
        wanted = [index for index, page in enumerate(pages) if index in scans or not page.lines]
        return read_pages(pages, wanted, lambda index: _drawn(file, index))
    if scans and not any(page.lines for index, page in enumerate(pages) if index not in scans):
        raise needs_ocr("The PDF is a scan: its pages are images, with no text layer.", "scanned_document")
    return set(scans)


def _drawn(file: Any, index: int) -> Image.Image:
    with closing(file[index]) as page:
        picture: Image.Image = page.render(scale=scale_for(page.get_size())).to_pil().convert("RGB")
    return picture
