"""The numbers that headings start with: `4.1.2`, `Article 7`, `Appendix B`, `IV.`, `第三章`, `一、`."""

import re
from dataclasses import dataclass

from memory.language.numbers import (
    CHINESE_NUMERAL,
    ENGLISH_NUMERAL,
    FORMAL_CHINESE_NUMERAL,
    ROMAN_NUMERAL,
    numeral_value,
)

DECIMAL, APPENDIX, ROMAN, LETTER = "1.", "appendix", "I.", "A."
CHINESE_FORMAL, CHINESE, CHINESE_BRACKETED = "壹、", "一、", "（一）"
PART, CHAPTER, SECTION, ARTICLE = "part", "chapter", "section", "article"
LIST_LIKE = (DECIMAL, ROMAN, LETTER, CHINESE_FORMAL, CHINESE, CHINESE_BRACKETED)
"""Schemes that lists use too."""

_KEYWORDS = {
    PART: "part book title volume teil partie parte titre título 编 編 篇 卷 部 部分",
    CHAPTER: "chapter kapitel chapitre capítulo capitolo 章 回",
    SECTION: "section abschnitt sección item 节 節",
    ARTICLE: "article art. artikel artículo articolo clause rule § 条 條",
    APPENDIX: "appendix annex schedule exhibit attachment addendum anhang annexe anexo 附录 附錄 附件",
}
_SCHEMES = {word: scheme for scheme, words in _KEYWORDS.items() for word in words.split()}
# Appendices continue the decimal numbering, after any number that a section can have.
FIRST_APPENDIX = 1001

_DOTTED = r"\d{1,3}(?:\.\d{1,3}){0,5}"
_WESTERN = "|".join(re.escape(word) for word in _SCHEMES if word < "\u2e80")
_PATTERNS = [
    (scheme, re.compile(pattern))
    for scheme, pattern in (
        (DECIMAL, rf"(?P<number>{_DOTTED})(?:\.? |[．、] ?|\.(?=[^\W\d])|(?<=\.\d)(?=[\u4e00-\u9fff]))"),
        (DECIMAL, r"(?P<number>[A-Z](?:\.\d{1,2}){1,4})\.? "),
        (
            None,
            rf"(?=[A-Z§])(?P<word>(?i:{_WESTERN})) "
            rf"(?P<number>\d{{1,4}}(?:\.\d{{1,3}}){{0,4}}|{ROMAN_NUMERAL}|[A-Z]|(?i:{ENGLISH_NUMERAL}))"
            r"(?:(?<=\d)[A-Za-z]|-\d{1,2})?(?:$| ?[.:–—-](?: |$)|[–—]| )",
        ),
        (
            None,
            rf"第 ?(?P<number>{CHINESE_NUMERAL}|\d{{1,4}})(?:-\d{{1,2}})? ?"
            r"(?P<word>部分|[编編篇卷部章回节節条條])"
            rf"(?:之{CHINESE_NUMERAL})?[ ：:、]?",
        ),
        (None, rf"(?P<word>附[录錄件]) ?(?P<number>{CHINESE_NUMERAL}|\d{{1,2}}|[A-Z])(?:$|[ ：:、])"),
        (CHINESE_FORMAL, rf"(?P<number>{FORMAL_CHINESE_NUMERAL}) ?[、．.] ?"),
        (CHINESE, rf"(?P<number>{CHINESE_NUMERAL}) ?[、．.] ?"),
        (CHINESE_BRACKETED, rf"[（(](?P<number>{CHINESE_NUMERAL})[)）]、? ?"),
        (ROMAN, r"(?P<number>[IVX]{1,6})\. "),
        (LETTER, r"(?P<number>[A-H])\. "),
    )
]


@dataclass(frozen=True, slots=True)
class Number:
    scheme: str
    path: tuple[int, ...]
    label: str
    """As written, with whatever sets it off from the title."""

    @property
    def style(self) -> tuple[str, int]:
        return self.scheme, len(self.path)

    @property
    def is_unlike_a_list(self) -> bool:
        return self.scheme not in LIST_LIKE or len(self.path) > 1

    def is_next_after(self, other: "Number") -> bool:
        return self.scheme == other.scheme and self.path == (*other.path[:-1], other.path[-1] + 1)


def leading_number(line: str) -> Number | None:
    """`line` has single spaces."""
    for scheme, pattern in _PATTERNS:
        if match := pattern.match(line):
            scheme = scheme or _SCHEMES.get(match["word"].lower(), SECTION)
            first, *others = match["number"].split(".")
            is_letter = scheme in (DECIMAL, APPENDIX, LETTER) and len(first) == 1 and "A" <= first <= "Z"
            value = FIRST_APPENDIX + ord(first) - ord("A") if is_letter else _value(first)
            return Number(scheme, (value, *map(int, others)), match[0])
    return None


def _value(numeral: str) -> int:
    try:
        return numeral_value(numeral)
    except ValueError:  # The letter of "Part A" has no value.
        return 0
