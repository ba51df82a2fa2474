"""Traditional and Simplified Chinese characters, as OpenCC pairs them."""

import re
from functools import cache

from opencc import OpenCC

from memory.language.scripts import HAN, has_han


def _simplified_forms() -> dict[str, str]:
    characters = list(map(chr, range(ord(HAN[0]), ord(HAN[-1]) + 1)))
    # A line each, so that OpenCC reads no two of them as a phrase.
    converted = OpenCC("t2s").convert("\n".join(characters)).split("\n")
    return {old: new for old, new in zip(characters, converted, strict=True) if old != new and has_han(new)}


SIMPLIFIED_FORMS = _simplified_forms()
"""Each Traditional character, with its Simplified form."""

_TRANSLATION = str.maketrans(SIMPLIFIED_FORMS)
_TRADITIONAL_CHARACTER = re.compile(f"[{''.join(SIMPLIFIED_FORMS)}]")


def to_simplified(text: str) -> str:
    """Replace each Traditional character with its Simplified form. Offsets are unchanged.

    Use it for matching. A stored value keeps the characters that were typed.
    """
    # Searching is several times quicker than translating, and most texts need no change.
    return text.translate(_TRANSLATION) if is_traditional(text) else text


def to_traditional(text: str) -> str:
    """Write Simplified Chinese in Traditional characters."""
    return str(_traditional_converter().convert(text))


def is_traditional(text: str) -> bool:
    """Return whether the text holds a character that Simplified Chinese writes differently."""
    return not text.isascii() and _TRADITIONAL_CHARACTER.search(text) is not None


@cache
def _traditional_converter() -> OpenCC:
    return OpenCC("s2tw")
