"""The words around a captured value, which show what it means until a model has read them."""

import re
from collections.abc import Sequence

from memory.key_info.capture.codes import holds_code
from memory.store.tables import WHOLE, mask

MARGIN_CHARS = 100
"""How far an excerpt reaches back."""
_CHARS_AFTER = 40
_ASCII_WORD = re.compile(r"[!-~]+")
_CUT_AT_START, _CUT_AT_END = re.compile(r"\A[!-~]*"), re.compile(r"[!-~]*\Z")


def excerpt(around: str, start: int, end: int, masked: Sequence[list[int]]) -> tuple[str, str] | None:
    """Return the words before and after a span of a message, with the `masked` spans starred out.

    `around` is the part of the message that lies within `MARGIN_CHARS` of the span.
    """
    if WHOLE in masked:
        return None
    offset = max(start - MARGIN_CHARS, 0)
    inside = [[max(first - offset, 0), min(last - offset, len(around))] for first, last in masked]
    text = mask(around, [[first, last] for first, last in inside if first < last])
    before, after = text[: start - offset], text[end - offset :]
    if offset:
        before = _CUT_AT_START.sub("…", before, count=1)
    if len(after) > _CHARS_AFTER:
        after = _CUT_AT_END.sub("…", after[:_CHARS_AFTER], count=1)
    return before, after


def without_codes(words: str) -> str:
    """Star out each code, since one whose purpose is unknown could be a password."""
    return _ASCII_WORD.sub(lambda word: "*" if holds_code(word[0].rstrip(".,;!?")) else word[0], words)
