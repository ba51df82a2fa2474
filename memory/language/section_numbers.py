"""The grammar of section numbers: `4.1.2`, `Article 7`, `Appendix B`, `IV.`, `第三章`, `一、`.

Readers, search and routing all build on the same words and numerals, so a question can refer to any heading
that a reader numbers. Each place adds only its own rule for what must stand around the number.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import regex

from memory.language.chinese import to_simplified
from memory.language.numbers import (
    CHINESE_NUMERAL,
    ENGLISH_NUMERAL,
    FORMAL_CHINESE_NUMERAL,
    ROMAN_NUMERAL,
    numeral_value,
)
from memory.language.patterns import any_of
from memory.language.scripts import HAN, has_han
from memory.text import Span

# The numbering schemes. Those without a word are named after their first number.
PART, CHAPTER, SECTION, ARTICLE, APPENDIX = "part", "chapter", "section", "article", "appendix"
DECIMAL, ROMAN, LETTER = "1.", "I.", "A."
CHINESE_FORMAL, CHINESE, CHINESE_BRACKETED = "壹、", "一、", "（一）"
LIST_LIKE = (DECIMAL, ROMAN, LETTER, CHINESE_FORMAL, CHINESE, CHINESE_BRACKETED)
"""Schemes that lists use too."""
FIRST_APPENDIX = 1001
"""The place of the letter A in a path. Appendices continue the decimal numbering, after every section."""

# Each scheme's words, in two groups. With a number, those of the first group can only mean a part of a text.
# Those of the second have other uses in English or Chinese, as in "book 2 rooms" and "第一部电影".
_WORDS = {
    PART: ("part 编", "book title volume teil partie parte titre título 篇 卷 部分 部"),
    CHAPTER: ("chapter 章", "kapitel chapitre capítulo capitolo 回"),
    SECTION: ("section sec. sec paragraph 节", "abschnitt sección item"),
    ARTICLE: ("article clause § 条", "art. artikel artículo articolo rule"),
    APPENDIX: ("appendix annex schedule exhibit attachment addendum 附录 附件", "anhang annexe anexo"),
}
_SCHEMES = {word: scheme for scheme, groups in _WORDS.items() for word in " ".join(groups).split()}
_AMBIGUOUS_WORDS = {word for _, words in _WORDS.values() for word in words.split()}
_NOT_IN_HEADINGS = ("sec.", "sec", "paragraph")
_EVERYDAY_WORDS = ("book", "title", "volume", "item", "rule", "sec", "部", "条", "回")
_STANDS_FOR = {"sec.": "section", "sec": "section", "art.": "article", "§": ""}
_TO_ASCII = str.maketrans("İıſ\u212a", "Iisk")
"""The other letters that ASCII letters match when case is ignored."""
_MAX_REFERENCES = 16


def _one_of(words: Iterable[str]) -> str:
    return f"(?i:{any_of(*map(regex.escape, words)).pattern})"


PART_WORD = _one_of(word for word in _SCHEMES if _SCHEMES[word] != APPENDIX and word not in _EVERYDAY_WORDS)
"""A word that marks the title beside it as that of a part, as in "the chapter on fees"."""
_WESTERN_WORDS = [word for word in _SCHEMES if not has_han(word)]
_HEADING_WORD = _one_of(word for word in _WESTERN_WORDS if word not in _NOT_IN_HEADINGS)
_CHINESE_WORD = _one_of(word for word in _SCHEMES if has_han(word) and _SCHEMES[word] != APPENDIX)
_CHINESE_APPENDIX_WORD = _one_of(word for word in _SCHEMES if has_han(word) and _SCHEMES[word] == APPENDIX)

_DOTTED = r"\d{1,3}(?:\.\d{1,3}){0,5}"
_LETTER_DOTTED = r"[A-Z](?:\.\d{1,3}){1,5}"
_NUMERAL = rf"\d{{1,4}}(?:\.\d{{1,3}}){{0,5}}|{ROMAN_NUMERAL}|[A-Z]|(?i:{ENGLISH_NUMERAL})"
_SPELLED_OUT = regex.compile(f"(?i){ENGLISH_NUMERAL}")
_WHOLE_NUMBER = rf"{CHINESE_NUMERAL}|\d{{1,5}}"
# A part that was put in later is "Section 5a", "Exhibit B-1", "第 5-1 条" or "第五条之一".
_HYPHEN_SUFFIX = r"[-\u2010\u2011](?P<suffix>\d{1,3})"
_SUFFIX = rf"(?:(?<=\d)(?P<suffix>[A-Za-z])|{_HYPHEN_SUFFIX})?"
_AFTER_CHINESE_NUMERAL = (
    rf"(?:{_HYPHEN_SUFFIX})? ?(?P<word>{_CHINESE_WORD})(?:之(?P<suffix>{_WHOLE_NUMBER}))?"
)
_CHINESE_APPENDIX = rf"(?P<word>{_CHINESE_APPENDIX_WORD}) ?(?P<numeral>{CHINESE_NUMERAL}|\d{{1,2}}|[A-Z])"

# A reader has to tell headings from prose, so it asks for a capital, and for a separator after the number.
_HEADING_PATTERNS = [
    (scheme, regex.compile(pattern))
    for scheme, pattern in (
        (DECIMAL, rf"(?P<numeral>{_DOTTED})(?:\.? |[．、] ?|\.(?=[^\W\d])|(?<=\.\d)(?=[{HAN}]))"),
        (DECIMAL, rf"(?P<numeral>{_LETTER_DOTTED})\.? "),
        (
            None,
            rf"(?=[A-Z§])(?P<word>{_HEADING_WORD}) (?P<numeral>{_NUMERAL}){_SUFFIX}"
            r"(?:$| ?[.:–—-](?: |$)|[–—]| )",
        ),
        (None, rf"第 ?(?P<numeral>{_WHOLE_NUMBER}){_AFTER_CHINESE_NUMERAL}[ ：:、]?"),
        (None, rf"{_CHINESE_APPENDIX}(?:$|[ ：:、])"),
        (CHINESE_FORMAL, rf"(?P<numeral>{FORMAL_CHINESE_NUMERAL}) ?[、．.] ?"),
        (CHINESE, rf"(?P<numeral>{CHINESE_NUMERAL}) ?[、．.] ?"),
        (CHINESE_BRACKETED, rf"[（(](?P<numeral>{CHINESE_NUMERAL})[)）]、? ?"),
        (ROMAN, rf"(?=[IVX]+\.)(?P<numeral>{ROMAN_NUMERAL})\. "),
        (LETTER, r"(?P<numeral>[A-H])\. "),
    )
]

# Titles, lines and questions are matched in any letter case, and need no separator.
_END = r"(?![\p{Latin}\d])"
_WESTERN_WORD = rf"(?P<word>{_one_of(_WESTERN_WORDS)})(?P<plural>s)?(?: |(?<=§))"
_WESTERN_NUMBER = rf"(?P<numeral>{_LETTER_DOTTED}|{_NUMERAL}){_SUFFIX}{_END}"
_CHINESE_NUMBER = (
    rf"第 ?(?P<numeral>{_WHOLE_NUMBER}|{_DOTTED}){_AFTER_CHINESE_NUMERAL}"
    rf"|{_CHINESE_APPENDIX}(?:(?<![A-Z\d])|{_END})"
)
_LABEL = (
    rf"{_WESTERN_WORD}{_WESTERN_NUMBER}|{_CHINESE_NUMBER}"
    rf"|(?P<numeral>{_DOTTED}|{_LETTER_DOTTED}|(?=[IVXL]+\.){ROMAN_NUMERAL})(?=[.)]?[ \t])"
)
_LINE = regex.compile(rf"(?im)^[ \t\u3000#*]{{0,12}}(?:{_LABEL})")
_TITLE = regex.compile(
    rf"(?i)[ #*]{{0,12}}(?:{_LABEL}|(?P<numeral>{_DOTTED})(?=: )|(?P<numeral>(?-i:[A-Z]))(?=\. )"
    r"|(?P<numeral>\d{1,4})(?= |-\p{L}))"
)
# The words "a" and "I" are no numbers in "schedule a call" and "the section I should read".
_NO_NUMBER = (
    r"(?-i:a (?!(?:says?|and|or|of|in|to|for|about|please)\b)\w"
    r"|[Ii](?:'|’| (?:should|can|could|need|want|am|have|like|asked|sent|signed)\b))"
)
_REFERENCE = regex.compile(
    rf"(?i)(?:(?<![\p{{Latin}}\d])|(?=§)){_WESTERN_WORD}(?!{_NO_NUMBER}){_WESTERN_NUMBER}(?:\(\w{{1,4}}\))*"
    rf"(?:(?:,| and| or|, and) (?P<further>{_DOTTED}){_END})*"
    rf"|{_CHINESE_NUMBER}"
    r"|(?<![\p{Latin}\d])(?:pages? |pp?\. ?)(?P<page>\d{1,5})(?: ?(?:-|–|to|and) ?(?P<page>\d{1,5}))?"
    rf"|第 ?(?P<page>{_WHOLE_NUMBER}) ?{_one_of('页')}"
)


@dataclass(frozen=True, slots=True)
class SectionNumber:
    """The number of a section, as a heading or a question gives it."""

    scheme: str
    word: str
    """Such as "article" or "章", in lower case and Simplified characters. Empty for a bare number and `§`."""
    numeral: str
    """As written, such as "4.1" or "IV"."""
    value: str
    """One form for all the ways to write it: "4" for `IV`, `Four` and `四`, and "b-1" for `B-1`."""
    label: str
    """All that was matched. In a heading, that includes what sets the number off from the title."""
    path: tuple[int, ...]
    """Its place in the sequence of its scheme, such as (4, 1)."""
    is_ambiguous: bool
    """Whether the same words can mean something else, as "book 2" and "part one" can."""

    @property
    def style(self) -> tuple[str, int]:
        """The scheme and the depth, which headings of one level have in common."""
        return self.scheme, len(self.path)

    @property
    def is_unlike_a_list(self) -> bool:
        return self.scheme not in LIST_LIKE or len(self.path) > 1

    def is_next_after(self, other: "SectionNumber") -> bool:
        return self.scheme == other.scheme and self.path == (*other.path[:-1], other.path[-1] + 1)


@dataclass(frozen=True, slots=True)
class PartReference:
    """The words with which a question names sections or pages by number."""

    span: Span
    numbers: tuple[SectionNumber, ...] = ()
    pages: range = range(0)
    is_plural: bool = False
    """Whether it speaks of sections in the plural, as "sections 3 to 5" does."""

    @property
    def is_ambiguous(self) -> bool:
        return any(number.is_ambiguous for number in self.numbers)


def heading_number(line: str) -> SectionNumber | None:
    """Return the number that a line starts with, if it is written as in a heading. Spaces must be single."""
    for scheme, pattern in _HEADING_PATTERNS:
        if match := pattern.match(line):
            return _parse(match, scheme)
    return None


def title_number(title: str) -> SectionNumber | None:
    """Return the number that the title of a section starts with.

    The title is known to be a heading, so this takes more forms than `heading_number`, such as `2) Fees`.
    """
    title = f"{title} "  # A title may be a number alone.
    match = _TITLE.match(title)
    number = _parse(match) if match and not match["plural"] else None
    return number if number and not number.is_ambiguous else heading_number(title)


def numbered_lines(text: str, limit: int) -> Iterator[tuple[int, SectionNumber]]:
    """Yield the offset and the number of each line that starts with one, among the first `limit` such lines.

    Letters and marks such as `一、` are left out, since in running text they number the items of lists.
    """
    parsed: dict[str, SectionNumber] = {}
    for match in islice(_LINE.finditer(text), limit):
        number = parsed[match[0]] = parsed.get(match[0]) or _parse(match)
        if not (number.is_ambiguous or match["plural"]):
            yield match.start(), number


def references_in(question: str) -> Iterator[PartReference]:
    """Yield the first few references in a question, such as "section 4.1(a)", "pages 3-5" and "第三章"."""
    for match in islice(_REFERENCE.finditer(question), _MAX_REFERENCES):
        if pages := [numeral_value(page) for page in match.captures("page")]:
            yield PartReference(match.span(), pages=range(pages[0], max(pages) + 1))
            continue
        word, is_plural = match["word"], bool(match["plural"])
        # "Sections 3-5" is a range, and "section 3-5" is one section.
        first = _number(word, match["numeral"], "", match[0]) if is_plural else _parse(match)
        further = [_number(word, each, "", match[0]) for each in match.captures("further")[:_MAX_REFERENCES]]
        yield PartReference(match.span(), (first, *further), is_plural=is_plural)


def _parse(match: regex.Match[str], scheme: str | None = None) -> SectionNumber:
    groups = match.groupdict()
    return _number(groups.get("word") or "", match["numeral"], groups.get("suffix") or "", match[0], scheme)


def _number(word: str, numeral: str, suffix: str, label: str, scheme: str | None = None) -> SectionNumber:
    word, numeral, suffix = (each.translate(_TO_ASCII) for each in (word, numeral, suffix))
    word = to_simplified(word.lower())
    first, *others = numeral.split(".")
    if scheme is None:
        scheme = _SCHEMES[word] if word else _bare_scheme(numeral)
    if _is_letter(first) and scheme in (DECIMAL, APPENDIX, LETTER):
        place = FIRST_APPENDIX + ord(first.upper()) - ord("A")
    else:
        # The letter of "Part A" has no value.
        place = 0 if _is_letter(first) and first.upper() not in "IVXLC" else numeral_value(first)
    is_ambiguous = word in _AMBIGUOUS_WORDS or bool(_SPELLED_OUT.fullmatch(numeral))
    value, path = _value(numeral, suffix), (place, *map(int, others))
    return SectionNumber(scheme, _STANDS_FOR.get(word, word), numeral, value, label, path, is_ambiguous)


def _value(numeral: str, suffix: str) -> str:
    first, *others = unicodedata.normalize("NFKC", numeral).lower().split(".")
    is_lettered = _is_letter(first) and (others or first not in "ivxl")  # "Appendix C" is not the hundredth.
    value = ".".join((first if is_lettered else str(numeral_value(first)), *others))
    return f"{value}-{suffix.lower() if _is_letter(suffix) else numeral_value(suffix)}" if suffix else value


def _bare_scheme(numeral: str) -> str:
    if not numeral.isalpha():
        return DECIMAL
    return LETTER if _is_letter(numeral) and numeral.upper() not in "IVX" else ROMAN


def _is_letter(numeral: str) -> bool:
    return len(numeral) == 1 and numeral.isascii() and numeral.isalpha()
