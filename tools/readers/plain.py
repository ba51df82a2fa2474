"""Plain text."""

from tools.document import Content
from tools.readers.decoding import decode


def read(data: bytes) -> Content:
    return outlined(decode(data))


def outlined(text: str) -> Content:
    return Content(text)
