"""Turning an uploaded file into a picture that every model takes: upright, small, and without metadata."""

import math
from dataclasses import replace
from io import BytesIO
from typing import Final

from PIL import Image, ImageOps, UnidentifiedImageError

from memory.errors import InvalidInput, TooLarge
from memory.llm.pictures import MOST_PICTURE_TOKENS, PIXELS_A_TOKEN, Picture, picture_tokens
from memory.workers import LONG_CHARS, compute

MAX_PICTURE_BYTES = 20 * 2**20
MAX_PICTURE_PIXELS = 64_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "AVIF")

_JPEG: Final = "image/jpeg"
_PNG: Final = "image/png"
_LONGEST_SIDE = 1568
"""Providers scale a longer one down themselves."""
_STORED_BYTES = 2**20
_JPEG_QUALITY = 88
_LINK_CHARS = 8000
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)
_SHRINK_STEP = 0.98
_ENDINGS = {"JPEG": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
"""Phones put data of their own after these."""
_DISPLAY_FIELDS = {"jfif", "jfif_version", "jfif_unit", "jfif_density", "dpi", "aspect", "gamma", "srgb"}
"""What a file may say besides its pixels and still be passed on as it is."""


def check_picture_size(size: int) -> None:
    """Raise `TooLarge` if a picture's file of `size` bytes is above the limit."""
    if size > MAX_PICTURE_BYTES:
        raise TooLarge(f"A picture may be at most {MAX_PICTURE_BYTES // 2**20} MB.")


def is_picture(data: bytes) -> bool:
    """Return whether a file starts as a picture in one of `FORMATS` does. This blocks."""
    try:
        with Image.open(BytesIO(data), formats=FORMATS):
            return True
    except Image.DecompressionBombError:
        return True
    except _DAMAGE:
        return False


async def read_picture(data: bytes) -> Picture:
    """Decode a user's file in a worker process. Raises `InvalidInput` or `TooLarge`."""
    check_picture_size(len(data))
    # Even a small file can hold many pixels.
    return await compute(LONG_CHARS, decode_picture, data)


def decode_picture(data: bytes) -> Picture:
    """Return a file's first frame, turned upright and scaled to what models use. This blocks."""
    try:
        with Image.open(BytesIO(data), formats=FORMATS) as image:
            return _converted(image, data)
    except UnidentifiedImageError:
        raise InvalidInput(
            "This file is not a picture in JPEG, PNG, WebP, GIF, BMP or AVIF.", code="unsupported_format"
        ) from None
    except (Image.DecompressionBombError, MemoryError):
        raise _too_many_pixels() from None
    except _DAMAGE:
        raise InvalidInput("This picture is damaged or cut short.", code="damaged_picture") from None


def check_stored(picture: Picture) -> None:
    """Raise `InvalidInput` unless the picture is in a form that is stored, as one from an export must be."""
    if picture.is_link:
        if not is_link(picture.data.decode(errors="surrogateescape")):
            raise InvalidInput("data: a picture's link must be an https address.")
        return
    decoded = decode_picture(picture.data)
    if replace(decoded, data=picture.data) != picture:
        raise InvalidInput("data: the picture has another format or size than its row says.")


def is_link(url: str) -> bool:
    """Return whether this is an address that a provider may be given."""
    return url.startswith("https://") and len(url) <= _LINK_CHARS and url.isprintable()


def scaled_to(picture: Picture, max_tokens: int) -> Picture:
    """Return a decoded picture in a size that takes at most `max_tokens`, or else in the cheapest size."""
    if picture.is_link or picture.tokens <= max_tokens:
        return picture
    with Image.open(BytesIO(picture.data), formats=FORMATS) as image:
        return _encoded(image, _fitting_size(image.size, max_tokens), is_photo=picture.media_type == _JPEG)


def _converted(image: Image.Image, data: bytes) -> Picture:
    original_size, is_photo = image.size, image.format in ("JPEG", "MPO")
    if image.width * image.height > MAX_PICTURE_PIXELS:
        raise _too_many_pixels()
    image.draft(None, _fitting_size(image.size))  # A JPEG is then decoded at a fraction of its size.
    image.load()
    # Encoding it again would only blur it.
    if (
        _fitting_size(original_size) == original_size
        and len(data) <= _STORED_BYTES
        and _is_plain(image, data)
    ):
        return Picture(_JPEG if is_photo else _PNG, data, *image.size)
    ImageOps.exif_transpose(image, in_place=True)
    return _encoded(image, _fitting_size(image.size), is_photo=is_photo)


def _is_plain(image: Image.Image, data: bytes) -> bool:
    """Return whether the file is an opaque JPEG or PNG with nothing in it that could tell of its origin."""
    segments = {name for name, _ in getattr(image, "applist", ())}
    return (
        image.format in _ENDINGS
        and data.partition(ending := _ENDINGS[image.format])[1:] == (ending, b"")
        and image.mode in ("RGB", "L")
        and image.info.keys() <= _DISPLAY_FIELDS
        and segments <= {"APP0"}
        and not getattr(image, "private_chunks", None)
    )


def _fitting_size(size: tuple[int, int], max_tokens: int = MOST_PICTURE_TOKENS) -> tuple[int, int]:
    """Return the largest size of the same shape within `max_tokens`. It is never larger than `size`."""
    max_tokens = max(max_tokens, picture_tokens(1, 1))
    scale = min(1, _LONGEST_SIDE / max(size), math.sqrt(max_tokens * PIXELS_A_TOKEN / math.prod(size)))
    while True:
        width, height = (max(round(side * scale), 1) for side in size)
        if picture_tokens(width, height) <= max_tokens:
            return width, height
        scale *= _SHRINK_STEP


def _encoded(image: Image.Image, size: tuple[int, int], *, is_photo: bool) -> Picture:
    """Return the pixels alone, at `size` and on white. A PNG keeps a screenshot's text sharp."""
    if image.mode.startswith("I"):  # Converting 16-bit grey would clip it to white.
        image = image.point(lambda level: level / 256)
    scaled = image.convert("RGBA").resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
    flat = Image.new("RGB", size, "white")
    flat.paste(scaled, mask=scaled)
    if not is_photo:
        flat.save(png := BytesIO(), "PNG", compress_level=3)
        if png.tell() <= _STORED_BYTES:
            return Picture(_PNG, png.getvalue(), *size)
    flat.save(jpeg := BytesIO(), "JPEG", quality=_JPEG_QUALITY)
    return Picture(_JPEG, jpeg.getvalue(), *size)


def _too_many_pixels() -> TooLarge:
    return TooLarge(f"A picture may have at most {MAX_PICTURE_PIXELS // 10**6} million pixels.")
