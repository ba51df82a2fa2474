"""The places that a query names by number: "section 4.1.2", "pages 3-5", "Article IV", "第三章"."""

from collections.abc import Iterator
from itertools import islice

import regex

from memory.search.terms import fold
from memory.text import Span
from tools.document import Content
from tools.numbers import chinese_value, roman_value

_MAX_REFERENCES = 8
_PARTS = "section|sec|chapter|clause|article|part|paragraph|appendix|annex|schedule|exhibit"
_NUMBER = r"\d{1,4}(?:\.\d{1,3}){0,5}|[ivxl]{1,6}|[a-z](?:\.\d{1,3}){0,5}"
_NUMERAL = r"[\d零〇一二三四五六七八九十百]{1,7}"
_NAMED = regex.compile(
    rf"(?a)(?:\b(?P<kind>{_PARTS})s?\.? |§ ?)(?P<number>{_NUMBER})\b"
    r"(?:(?:,| and| or|, and) (?P<number>\d[\d.]*\b))*"
    rf"|第 ?(?P<number>{_NUMERAL}|[\d.]{{3,12}}) ?(?P<kind>[章节節条條编編])"
    r"|^\W*(?P<number>\d{1,3}(?:\.\d{1,3}){1,5})\W*$"
)
_PAGES = regex.compile(
    rf"(?a)\b(?:pages? |pp?\. ?)(?P<first>\d{{1,5}})(?: ?(?:-|–|to|and) ?(?P<last>\d{{1,5}}))?"
    rf"|第 ?(?P<first>{_NUMERAL}) ?[页頁]"
)
_LABEL = (
    rf"[ \t\u3000#*]{{0,12}}(?:(?P<kind>{_PARTS}) (?P<number>{_NUMBER})\b"
    rf"|第(?P<number>{_NUMERAL})(?P<kind>[章节節条條编編])"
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
_KINDS = {"節": "节", "條": "条", "編": "编", "sec": "section"}
_LETTERED = ("appendix", "annex", "schedule", "exhibit")


def referenced_spans(content: Content, query: str) -> list[Span]:
    folded = fold(query)
    spans = list(islice(_pages(content, folded), _MAX_REFERENCES))
    for match in islice(_NAMED.finditer(folded), _MAX_REFERENCES):
        for number in match.captures("number")[:_MAX_REFERENCES]:
            kind = _kind(match)
            if span := _in_outline(content, kind, _plain(number)) or _in_text(
                content.text, kind, _plain(number)
            ):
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


def _in_outline(content: Content, kind: str, number: str) -> Span | None:
    """A title with the same word before its number wins over one with the bare number."""
    labelled = [
        (_kind(label), (section.start, section.end))
        for section in content.outline
        if (label := _TITLE_LABEL.match(fold(section.title))) and _names(label, kind, number)
    ]
    return min(labelled, key=lambda found: found[0] != kind)[1] if labelled else None


def _in_text(text: str, kind: str, number: str) -> Span | None:
    """From a line that starts with the number to the next one that is not below it.

    Of several, the longest: the others are in a table of contents, or are items of some list.
    """
    spans: list[Span] = []
    start, style = None, ""
    for label in _LINE_LABEL.finditer(text):
        if start is not None and not _is_below(label, style, number):
            spans.append((start, label.start()))
            start = None
        if start is None and _names(label, kind, number):
            start, style = label.start(), _kind(label)
    if start is not None:
        spans.append((start, len(text)))
    return max(spans, key=lambda span: span[1] - span[0], default=None)


def _names(label: regex.Match[str], kind: str, number: str) -> bool:
    own = _kind(label)
    fits = own == kind or "." in number or (kind not in _LETTERED and not (own and kind))
    return fits and _plain(label["number"].lower()) == number


def _is_below(label: regex.Match[str], style: str, number: str) -> bool:
    return _plain(label["number"].lower()).startswith(f"{number}.") or bool(
        style and "." not in number and _kind(label) != style and _kind(label) not in ("章", "chapter")
    )


def _kind(match: regex.Match[str]) -> str:
    kind = (match["kind"] or "").lower()
    return _KINDS.get(kind, kind)


def _plain(number: str) -> str:
    """Roman and Chinese numerals in digits."""
    if set(number) <= set("ivxl"):  # "Appendix C" is no hundredth.
        return str(roman_value(number))
    return number.rstrip(".") if number.isascii() else str(chinese_value(number))
