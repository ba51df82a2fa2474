"""Drawing a page of a PDF as a picture."""

from io import BytesIO

import pypdfium2

from tools.readers import limits

_LONG_SIDE_PIXELS = 1800
"""About 150 dots to the inch on letter paper. A poster gets no more."""


def draw(data: bytes, page: int) -> bytes:
    """Return the page with this number, from 1, as a PNG that shows what was filled in on it."""
    try:
        with pypdfium2.PdfDocument(data) as file:
            file.init_forms()
            sheet, picture = file[page - 1], BytesIO()
            bitmap = sheet.render(scale=_LONG_SIDE_PIXELS / max(sheet.get_size()))
            bitmap.to_pil().save(picture, "PNG", compress_level=3)
            return picture.getvalue()
    except pypdfium2.PdfiumError:
        raise limits.damaged("PDF") from None
