"""Drawing a page of a PDF, a scan or a photo as a PNG."""

from io import BytesIO

import pypdfium2
from PIL import Image

from tools.readers import limits

_LONG_SIDE_PIXELS = 1800
"""About 150 dots to the inch on letter paper. A poster gets no more."""


def draw(kind: str, data: bytes, page: int) -> bytes:
    """Return the page with this number, from 1, of a file whose format is `pdf` or `picture`."""
    picture, png = (_pdf_page if kind == "pdf" else _photo_page)(data, page - 1), BytesIO()
    picture.thumbnail((_LONG_SIDE_PIXELS, _LONG_SIDE_PIXELS))
    picture.save(png, "PNG", compress_level=3)
    return png.getvalue()


def _photo_page(data: bytes, index: int) -> Image.Image:
    from tools.readers.ocr.picture import page_of  # It needs the extra `ocr`.

    return page_of(data, index)


def _pdf_page(data: bytes, index: int) -> Image.Image:
    """Draw a page with what was filled in on it."""
    try:
        with pypdfium2.PdfDocument(data) as file:
            file.init_forms()
            sheet = file[index]
            picture: Image.Image = sheet.render(scale=_LONG_SIDE_PIXELS / max(sheet.get_size())).to_pil()
            return picture.copy()  # It may share its pixels with the file.
    except pypdfium2.PdfiumError:
        raise limits.damaged("PDF") from None
