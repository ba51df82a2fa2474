"""Which characters are Chinese, and which scripts are written without spaces.

`HAN`, `CJK` and `UNSPACED` go inside a character class, as in `f"[{HAN}]"`.
"""

import re
import unicodedata

HAN = "\u3400-\u9fff"
"""The Chinese characters in everyday use. It works with both `re` and `regex`."""

CJK = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}"
"""Chinese, Japanese and Korean, where a character is a syllable. It needs the `regex` module."""

UNSPACED = rf"{CJK}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}ー"
"""Scripts in which spaces do not mark off words. It needs the `regex` module.

Korean is among them because its words carry their particles. Stored search terms depend on this class.
"""

FIRST_UNSPACED = "\u0e00"
"""A single character: where Thai begins. No script in `UNSPACED` lies before it."""

WORD_CHARACTER = rf"[^\W_{HAN}]"
"""Matches one letter or digit that is not Chinese."""

# These stand in for `\b`, which does not see where a number ends and a Chinese sentence goes on.
WORD_START = rf"(?<!{WORD_CHARACTER})"
WORD_END = rf"(?!{WORD_CHARACTER})"

_HAN_CHARACTER = re.compile(f"[{HAN}]")
_KANA_OR_HANGUL = re.compile("[\u3041-\u30fa\uac00-\ud7a3]")
_FULL_WIDTH_CHARACTER = re.compile("[\u2e80-\u9fff\uff00-\uffef]")


def script_of(letter: str) -> str:
    """Return the first word of a letter's name in Unicode, such as "LATIN", "CYRILLIC" or "CJK"."""
    return "LATIN" if letter.isascii() else unicodedata.name(letter, "").partition(" ")[0]


def has_han(text: str) -> bool:
    """Return whether the text holds a Chinese character."""
    return _HAN_CHARACTER.search(text) is not None


def has_chinese(text: str) -> bool:
    """Return whether the text holds a Chinese character, and is not Japanese or Korean."""
    return has_han(text) and not _KANA_OR_HANGUL.search(text)


def is_mostly_han(text: str) -> bool:
    """Return whether the text is written in Chinese, and does not merely hold a Chinese name.

    A quarter of the characters is enough, since one of them says as much as several letters.
    """
    return 4 * len(_HAN_CHARACTER.findall(text)) > len(text)


def starts_full_width(text: str) -> bool:
    """Return whether the text starts with a Chinese or Japanese character or punctuation mark.

    No space goes between two of these, even where a line was broken.
    """
    return _FULL_WIDTH_CHARACTER.match(text) is not None
