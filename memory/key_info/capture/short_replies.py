"""Codes in a short reply, which take their meaning from what was asked."""

import re
from collections.abc import Iterator

from memory.key_info.capture.codes import capitals_end, code_end
from memory.key_info.capture.phones import could_be_phone, is_phone_number
from memory.key_info.capture.secrets import names_secret
from memory.key_info.labels import FILLER_WORDS, LABEL, NAME, PHONE, UNKNOWN_CODE, key_of, kind_of
from memory.key_info.values import FoundValue, comparable
from memory.language.chinese import to_simplified

SHORT_REPLY_CHARS = 160

_SENTENCE_BREAK = re.compile(r"(?<=[.!?。！？])\s*")
_REQUEST = re.compile(
    r"[?？]|\b(?:please|provide|give|send|share|enter|tell|need|confirm|what|which)\b|请|多少|提供|告诉", re.I
)
_ASKS_FOR_MEASURE = re.compile(
    r"\bhow (?:many|much|long|old)\b|\bnumber of\b"
    r"|\b(?:when|date|year|time|amount|price|budget|salary|income)\b"
    r"|多少钱|几[位个点天]|金额|日期|预算|时间",
    re.I,
)
_ASKS_FOR_PHONE = re.compile(r"\bnumber\b.{0,30}\b(?:reach|call|contact|text) you", re.I)

_PART = re.compile(r"\A|[,.!]\s|，| and |(?=\b(?:it is|it['’]?s|i meant) )|(?<=[a-z]{4})\s", re.I)
_OPENING = re.compile(
    r"(?:[\s,.!:#，。：！\"`*-]|['’][sm]?|\b(?:yes|yeah|yep|no|sure|ok|okay|oh|oops|sorry|wait|absolutely"
    r"|of course|here|it|that|this|is|was|its|im|i(?=['’]| am| mean| think)|am|meant?|should|be|actually"
    r"|think|correction|make|and)\b|好的?|是的?|嗯|哦|不对|抱歉|不好意思|[说打写]错了|应该|就)*",
    re.I,
)
_CLOSING = re.compile(r"(?:[\W_]|thanks|thank you|please|i think|谢谢|吧)*(?:\Z|not |不是)", re.I)
_PAUSE = re.compile(r"[,.，。!]| (?:and|but|i) ", re.I)
_NAMES = re.compile(r"(?:[^\W\d]+\W+){1,4}")
_LETTERS_WILL_DO = re.compile("booking|confirmation|reservation|locator|pnr|code")
_NOT_IN_NAMES = FILLER_WORDS - {"and", "its"}


def asks_for_secret(question: str) -> bool:
    """Return whether a question asks for a password or a card's number."""
    return names_secret(request_in(to_simplified(question)))


def find_in_reply(text: str, question: str) -> Iterator[FoundValue]:
    """Yield the codes in a short reply, each under the key that the question asked for."""
    if len(text) > SHORT_REPLY_CHARS:
        return
    for part in _PART.finditer(text):
        opening = _OPENING.match(text, part.end())
        assert opening, "every part of the pattern is optional"
        start = opening.end()
        if not (end := code_end(text, start) or capitals_end(text, start)):
            continue
        request = request_in(question)
        if (asked := _asked_for(request)) is None:
            return
        if _CLOSING.match(text, end) or (asked and _PAUSE.match(text, end)):
            key = _choose_key(
                text[start:end], asked, text[: part.end()], asks_for_name=NAME in request.lower()
            )
            yield FoundValue(key, start, end)


def asked_identifier(question: str) -> str:
    """Return the key of the identifier that a question asks for, or `UNKNOWN_CODE`.

    That is what "the number" means in the answer.
    """
    asked = _asked_for(request_in(question)) or ()
    return next((key for key in asked if key != UNKNOWN_CODE and kind_of(key) != PHONE), UNKNOWN_CODE)


def request_in(question: str) -> str:
    """Return the sentences of a message that ask for something."""
    return " ".join(filter(_REQUEST.search, _SENTENCE_BREAK.split(question)))


def _asked_for(request: str) -> list[str] | None:
    """Return the keys of the identifiers that are asked for, the plainest first.

    Returns None if the request is for a measure, such as an amount or a date.
    """
    labels = [label for label in LABEL.finditer(request) if label[0].lower() != "no"]
    plain = [label for label in labels if label["numbered"] or label["chinese"] or label["chinese_phone"]]
    if _ASKS_FOR_PHONE.search(request):
        return [PHONE]
    if not plain and _ASKS_FOR_MEASURE.search(request):
        return None
    return [key_of(request, label) for label in plain + labels]


def _choose_key(code: str, asked: list[str], before: str, *, asks_for_name: bool) -> str:
    """Choose a code's key among those that were asked for. `before` is the reply up to the code."""
    phones = [key for key in asked if kind_of(key) == PHONE]
    others = [key for key in asked if key not in (*phones, UNKNOWN_CODE)]
    length = len(comparable(code))
    if code.isalpha():
        return next((key for key in others if _LETTERS_WILL_DO.search(key)), UNKNOWN_CODE)
    if phones and could_be_phone(code) and (length >= 10 or not others):
        return phones[0]
    is_alone = _OPENING.fullmatch(before)
    # "Ada Lovelace, KL48B2" answers two questions at once; "I bought an RTX4090" answers none.
    follows_name = (
        asks_for_name and _NAMES.fullmatch(before) and _NOT_IN_NAMES.isdisjoint(before.lower().split())
    )
    if others and (
        length >= 3 if is_alone else length >= 4 and (follows_name or before.endswith((", ", ". ", "，")))
    ):
        return others[0]
    return PHONE if is_phone_number(code) else UNKNOWN_CODE
