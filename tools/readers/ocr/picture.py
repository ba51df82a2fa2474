"""The reader of photos and scans. Each frame of a TIFF is a page."""

import io
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from pi_heif import register_heif_opener
from PIL import Image, ImageOps

from memory.errors import TooLarge
from tools.document import Content
from tools.readers import limits
from tools.readers.containers import refusing_damage
from tools.readers.ocr.pages import read_pages
from tools.readers.ocr.recognition import PIXELS
from tools.readers.pdf.flow import write
from tools.readers.pdf.geometry import Box
from tools.readers.pdf.layout import Layout, body_size_of

MAX_PIXELS = 64_000_000
_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "GIF", "BMP", "HEIF")
_TOO_LARGE = f"A picture may have at most {MAX_PIXELS // 10**6} megapixels. Scale it down."

register_heif_opener(decode_threads=0)


def read(data: bytes) -> Content:
    with _refusing_bad_pictures():
        file = Image.open(io.BytesIO(data), formats=_FORMATS)
        count = getattr(file, "n_frames", 1) if file.format == "TIFF" else 1
    limits.check_pages(count)

    def draw(index: int) -> Image.Image:
        with _refusing_bad_pictures():
            if count > 1:
                file.seek(index)
            return _as_seen(file)

    pages = [Layout([], Box(0, 0, 0, 0)) for _ in range(count)]
    unread = read_pages(pages, range(count), draw)
    body = body_size_of(pages)
    return write(pages, unread, defaultdict(list), body)


def page_of(data: bytes, index: int) -> Image.Image:
    """Return one page of the file, from 0, as `read` sees it."""
    with _refusing_bad_pictures():
        file = Image.open(io.BytesIO(data), formats=_FORMATS)
        file.seek(index)
        return _as_seen(file)


@contextmanager
def _refusing_bad_pictures() -> Iterator[None]:
    try:
        with refusing_damage("picture", SyntaxError, RuntimeError, TypeError):
            yield
    except Image.DecompressionBombError:
        raise TooLarge(_TOO_LARGE) from None


def _as_seen(frame: Image.Image) -> Image.Image:
    """Return a frame in RGB on white, turned as the camera was held, and not much larger than OCR needs."""
    pixels = math.prod(frame.size)
    if pixels > MAX_PIXELS:
        raise TooLarge(_TOO_LARGE)
    # Converting would clip 16 bits to white, where they have to be scaled.
    page = frame.point(lambda value: value / 256) if frame.mode.startswith("I;16") else frame
    page = ImageOps.exif_transpose(page).convert("RGBA").reduce(max(math.isqrt(pixels // PIXELS), 1))
    return Image.alpha_composite(Image.new("RGBA", page.size, "white"), page).convert("RGB")
