"""Order numbers, account numbers and the like, where the message itself says what they are."""

import re
from collections.abc import Iterator

from memory.key_info.capture.codes import capitals_end, code_end
from memory.key_info.capture.hints import HintedText
from memory.key_info.capture.phones import could_be_phone, is_phone_number
from memory.key_info.labels import LABEL, PHONE, is_owned, is_vague, key_of, qualifiers
from memory.key_info.values import FoundValue, comparable
from memory.text import Span

# What may stand between a label and its value: "order number for the lamp is actually #".
_LINK = re.compile(
    r"(?: from [\d ()+-]{5,20}(?= to ))?"
    r"(?: (?:for|of|on|from) (?:the|my|our|this|that|it)(?: [a-z]{2,15}){0,2}?(?= is| was|:))?"
    r"(?:[\s:：=#*`\"“'‘’\[,，-]|\((?!\d{1,4}\))|\.(?= ?\d|:| is | was | ?#)|(?<=[’'])s\b"
    r"|\b(?:is|was|are|its|it|that|be|should|would|actually|now|to|of|has|changed|reads|ending|ends|in|with"
    r"|wrong|correct|please|again)\b|就?是|为|应该|[改换]成?了?|只?有[一两]个|分别){0,18}",
    re.I,
)
_ASSERTS = re.compile(r"is|was|are|[:：=#是为]|'s", re.I)
_VALUE_FIRST = re.compile(
    r"(?<![\w$#.,:/-])#?(\+?\d[\d -]{2,18}\d|[\w-]{4,30}) ?"
    r"(?:(?:is|was) (?:my|our|the)(?: [a-z]+)? |是我的|这个|的)\Z",
    re.I | re.A,
)
_LIST_GOES_ON = re.compile(r"\s?(?:[,，、/&;；和或]|and\b|or\b|to\b)\s?(?:and |or )?#?")
_IN_PROGRAM = re.compile('=|":')

_LABELS_THAT_MEAN_A_CODE = ("confirmation", "reference", "ref", "locator", "pnr")
_MY = re.compile(r"\b(?:my|new) \Z|我的新?\Z", re.I)
_COUNTED_NOT_NAMED = re.compile(
    r"\b(?:line|page|row|step|error|status|exit|version|random|prime|port|street)\b"
)
_LIKELY_QUANTITY = re.compile(r"\d\d00|\d{1,4}000|199\d|20[0-2]\d")
"""A round count or a recent year. It is narrow, since each number that it matches is a code missed."""
_WORD_THEN_NUMBER = re.compile(r"[A-Za-z][a-z]{2,} ?\d|[A-Z]{4,} \d")


def find_labelled(hinted: HintedText) -> Iterator[FoundValue]:
    """Yield the codes that a label such as "order number" names, and the rest of a list after one."""
    text = hinted.text
    for label in hinted.matches(LABEL):
        link = _LINK.match(text, label.end())
        assert link, "every part of the pattern is optional"
        if not (span := _value_of(text, label, link)):
            continue
        first = text[span[0] : span[1]]
        key = key_of(text, label)
        is_my_number = _MY.search(text, max(label.start() - 5, 0), label.start()) and could_be_phone(first)
        may_be_phone = is_vague(key) and not key.startswith("ref")
        if may_be_phone and (is_phone_number(first) or (is_my_number and len(comparable(first)) >= 10)):
            key = PHONE
        yield FoundValue(key, *span)
        end: int | None = span[1]
        while end and (more := _LIST_GOES_ON.match(text, end)) and (end := code_end(text, more.end())):
            if not _is_alike(first, text[more.end() : end]):
                break
            yield FoundValue(key, more.end(), end)


def _value_of(text: str, label: re.Match[str], link: re.Match[str]) -> Span | None:
    """Return the span of the code that a label names, whether it stands after the label or before it."""
    start = link.end()
    if end := code_end(text, start):
        return (start, end) if _fits_label(text, label, link[0], text[start:end]) else None
    names_a_code = label["thing"] and (
        label["numbered"] or label["thing"].lower() in _LABELS_THAT_MEAN_A_CODE
    )
    if names_a_code and _ASSERTS.search(link[0]) and (end := capitals_end(text, start)):
        return start, end
    first = _VALUE_FIRST.search(text, max(label.start() - 60, 0), label.start())
    if first and code_end(first[1], 0) == len(first[1]) and _fits_label(text, label, "is", first[1]):
        return first.span(1)
    return None


def _fits_label(text: str, label: re.Match[str], link: str, code: str) -> bool:
    """Return whether a code suits its label. The vaguer the label, the more it must look like a code."""
    folded = comparable(code)
    if label["phone"] or label["chinese_phone"]:
        return could_be_phone(code) or (
            folded.isdigit() and len(folded) >= 5 and bool(label["chinese_phone"])
        )
    if label["chinese"] or label["numbered"]:
        return len(folded) >= 2
    if label["number"]:
        # Logs and source code are full of ids that are nobody's.
        if _IN_PROGRAM.search(link):
            return False
        words = qualifiers(text, label.start())
        is_named = len(folded) >= 4 and words and is_owned(text, label.start())
        is_long = len(folded) >= 6 and not _LIKELY_QUANTITY.fullmatch(folded)
        return bool(is_named or is_long) and not _COUNTED_NOT_NAMED.search(" ".join(words))
    if _WORD_THEN_NUMBER.match(code) and not (
        _ASSERTS.search(link) or label["thing"].lower() in _LABELS_THAT_MEAN_A_CODE
    ):
        return False
    # With no "number" after it, the label may be a verb: "order 2000 pens".
    return len(folded) >= 4 and ("#" in link or not _LIKELY_QUANTITY.fullmatch(folded))


def _is_alike(first: str, other: str) -> bool:
    """Return whether `other` is like enough to `first` to go on a list of codes.

    In "order 88213 and 250 in credit" it is not.
    """
    slack = 4 if could_be_phone(first) and could_be_phone(other) else 1
    return abs(len(comparable(first)) - len(comparable(other))) <= slack and not _LIKELY_QUANTITY.fullmatch(
        other
    )
