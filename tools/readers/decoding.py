"""Bytes to text, for every format that is text."""

from charset_normalizer import from_bytes

from memory.text import clean
from tools.readers import limits


def decode(data: bytes) -> str:
    """The text, with `\\n` line ends."""
    if (match := from_bytes(data).best()) is None:
        raise limits.unsupported("A binary file, or text in an unknown encoding,")
    text = str(match).removeprefix("\ufeff")
    limits.check_text(len(text))
    return clean(text.replace("\r\n", "\n").replace("\r", "\n"))
