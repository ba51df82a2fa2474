"""The places that a query names by number: "section 4.1.2", "pages 3-5", "Article IV", "第三章"."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

import regex

from memory.language.numbers import CHINESE_NUMERAL, numeral_value
from memory.language.terms import fold
from memory.text import Span
from tools.document import Content

_MAX_REFERENCES = 8
_MAX_NUMBERED_LINES = 20_000
"""A text with more is a list or a table, and reading them all would take seconds."""
LETTERED_PARTS = ("appendix", "annex", "schedule", "exhibit", "attachment", "addendum")
_PARTS = "|".join(("section|sec|chapter|clause|article|part|paragraph", *LETTERED_PARTS))
_NUMBER = r"\d{1,4}(?:\.\d{1,3}){0,5}|[ivxl]{1,6}|[a-z](?:-\d{1,2}|(?:\.\d{1,3}){0,5})"
_NUMERAL = rf"(?:\d{{1,7}}|{CHINESE_NUMERAL})"
# An article that was put in later is "第五條之一", or "第 5-1 條".
_CHINESE = (
    rf"第 ?(?P<number>{_NUMERAL}|[\d.]{{3,12}})(?:-(?P<inserted>\d{{1,2}}))? ?(?P<kind>[章节節条條编編])"
    rf"(?:之(?P<inserted>{_NUMERAL}))?|(?P<kind>附[录錄件]) ?(?P<number>{_NUMERAL}|[a-z]\b)"
)
_NAMED = regex.compile(
    rf"(?a)(?:\b(?P<kind>{_PARTS})s?\.? |§ ?)(?P<number>{_NUMBER})\b"
    r"(?:(?:,| and| or|, and) (?P<number>\d[\d.]*\b))*"
    rf"|{_CHINESE}"
    r"|^\W*(?P<number>\d{1,3}(?:\.\d{1,3}){1,5})\W*$"
)
# As in "schedule a call" and "the section I should read".
_NO_NUMBER = regex.compile(
    r"(?<= )(?:a(?= (?!(?:says?|and|or|of|in|to|for|about|please)\b)\w)"
    r"|[Ii](?='|’| (?:should|can|could|need|want|am|have|like|asked|sent|signed)\b))"
)
_PAGES = regex.compile(
    rf"(?a)\b(?:pages? |pp?\. ?)(?P<first>\d{{1,5}})(?: ?(?:-|–|to|and) ?(?P<last>\d{{1,5}}))?"
    rf"|第 ?(?P<first>{_NUMERAL}) ?[页頁]"
)
_LABEL = (
    rf"[ \t\u3000#*]{{0,12}}(?:(?P<kind>{_PARTS}) (?P<number>{_NUMBER})\b"
    rf"|{_CHINESE}"
    r"|(?P<number>(?:\d{1,3}|[a-z](?=\.\d))(?:\.\d{1,3}){0,5}|[ivxl]{1,6}(?=\.))(?=[.)]?[ \t]))"
)
_TITLE_LABEL = regex.compile(f"(?a){_LABEL}")
_LINE_LABEL = regex.compile(f"(?aim)^{_LABEL}")
# A document says what it is, and whose, at its start.
_FRONT_MATTER = regex.compile(
    r"\b(?:(?:title|name|date|authors?) of (?:the|this) (?:document|agreement|contract|paper|report|book)"
    r"|(?:document|agreement|contract)(?:'s)? (?:title|name|date)|effective date"
    r"|who (?:wrote|signed) (?:it|this|the)|who (?:is|are) the (?:authors?|parties)"
    r"|parties (?:to|who|that) (?:this|signed))\b"
)
_FRONT_CHARS = 1200
_KINDS = {"節": "节", "條": "条", "編": "编", "附錄": "附录", "sec": "section"}
_APPENDED = (*LETTERED_PARTS, "附录", "附件")


def referenced_spans(content: Content, query: str) -> list[Span]:
    folded = fold(_NO_NUMBER.sub("-", query))
    spans = list(islice(_pages(content, folded), _MAX_REFERENCES))
    named = ((match, number) for match in _NAMED.finditer(folded) for number in match.captures("number"))
    line_labels = cache(lambda: list(islice(_LINE_LABEL.finditer(content.text), _MAX_NUMBERED_LINES)))
    for match, number in islice(named, 2 * _MAX_REFERENCES):
        kind, value = _kind(match), _value(match, number)
        if span := _in_outline(content, kind, value, number) or _in_text(line_labels(), kind, value):
            spans.append(span)
    return spans


def front_matter(query: str) -> Span | None:
    return (0, _FRONT_CHARS) if _FRONT_MATTER.search(fold(query)) else None


def _pages(content: Content, folded: str) -> Iterator[Span]:
    starts = [*content.page_starts, len(content.text)]
    for match in _PAGES.finditer(folded):
        first = int(_plain(match["first"]))
        if 1 <= first < len(starts):
            yield starts[first - 1], starts[min(max(int(match["last"] or 0), first), len(starts) - 1)]


def _in_outline(content: Content, kind: str, number: str, typed: str) -> Span | None:
    """A title with the same word before its number wins, and then one with the same numerals."""
    labelled = [
        (bool(kind) and _kind(label) != kind, label["number"] != typed, section.start, section.end)
        for section in content.outline
        if (label := _TITLE_LABEL.match(fold(section.title))) and _names(label, kind, number)
    ]
    return min(labelled)[2:] if labelled else None


def _in_text(labels: Sequence[regex.Match[str]], kind: str, number: str) -> Span | None:
    """From a line that starts with the number to the next one that is not below it.

    Of several, the longest: the others are in a table of contents, or are items of some list.
    """
    spans: list[Span] = []
    start, style = None, ""
    alike = {label[0]: label for label in labels}
    naming = {typed for typed, label in alike.items() if _names(label, kind, number)}
    for label in labels:
        if start is not None and not _is_below(label, style, number):
            spans.append((start, label.start()))
            start = None
        if start is None and label[0] in naming:
            start, style = label.start(), _kind(label)
    if start is not None:
        spans.append((start, len(labels[0].string)))
    return max(spans, key=lambda span: span[1] - span[0], default=None)


def _names(label: regex.Match[str], kind: str, number: str) -> bool:
    own = _kind(label)
    # "Schedule 2.3" belongs to section 2.3, and is another text.
    is_appended = kind in _APPENDED or (own in _APPENDED and not number.isalpha())
    fits = own == kind or (not is_appended and ("." in number or not (own and kind)))
    return fits and _value(label, label["number"].lower()) == number


def _is_below(label: regex.Match[str], style: str, number: str) -> bool:
    return _plain(label["number"].lower()).startswith(f"{number}.") or bool(
        style and "." not in number and _kind(label) != style and _kind(label) not in ("章", "chapter")
    )


def _kind(match: regex.Match[str]) -> str:
    kind = (match["kind"] or "").lower()
    return _KINDS.get(kind, kind)


def _value(match: regex.Match[str], number: str) -> str:
    return "-".join(map(_plain, filter(None, (number, match["inserted"]))))


def _plain(number: str) -> str:
    """Roman and Chinese numerals in digits."""
    if set(number) <= set("ivxl"):  # "Appendix C" is no hundredth.
        return str(numeral_value(number))
    return number.rstrip(".") if number.isascii() else str(numeral_value(number))
