"""Decoding the bytes of a text file."""

import chardet

from memory.text import clean
from tools.readers import limits
from tools.readers.headings.outline import composed

# Short Western texts score about 0.02, and a file that mixes encodings about 0.0002.
_MIN_CONFIDENCE = 0.002


def decode(data: bytes) -> str:
    """Decode `data` in its detected encoding, with `\\n` line ends and composed accents."""
    guess = chardet.detect(
        data, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True, max_bytes=len(data)
    )
    if guess["encoding"] is None or guess["confidence"] < _MIN_CONFIDENCE:
        raise limits.unsupported_format("A binary file, or text in an unknown or mixed encoding,")
    return normalized(data.decode(guess["encoding"], errors="replace"))


def normalized(text: str) -> str:
    """Return decoded text with `\\n` line ends and composed accents."""
    text = composed(text.removeprefix("\ufeff"))
    limits.check_text(len(text))
    return clean(text.replace("\r\n", "\n").replace("\r", "\n"))
