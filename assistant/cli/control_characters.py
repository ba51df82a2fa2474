"""Keeping text from a model, a document or a person from sending commands to the terminal."""

import re

# Control characters but for tab and line feed, the marks that reorder a line, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Replace each unsafe character with U+FFFD, so that the reader sees that something was there."""
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))


def printable_json(json_text: str) -> str:
    """Write each unsafe character as a JSON escape, which leaves the parsed value as it was."""
    return _UNSAFE.sub(lambda unsafe: f"\\u{ord(unsafe[0]):04x}", json_text)
