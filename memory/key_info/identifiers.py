"""Finding order numbers, e-mail addresses, phones and the like, without a model."""

import re
from collections.abc import Iterator

from memory.key_info.codes import code_end, is_phone_shaped, stands_alone
from memory.key_info.finding import LETTER, WORD_END, WORD_START, Finding, fold
from memory.key_info.labels import EMAIL, LABEL, PHONE, REFERENCE, key_of, kind_of, qualifiers
from memory.key_info.secrets import names_secret

_SHORT_ANSWER_CHARS = 80
_QUESTION_CHARS = 400

_LINK = re.compile(
    r"(?: (?:for|of|on|from) (?:the|my|our|this|that|it)(?: [a-z]{2,15}){0,2}?(?= is| was|:))?"
    r"(?:[\s:：=#*`\"“'‘(\[,，-]|\.(?= ?\d)|[’']s\b|\b(?:is|was|are|its|it|that|be|should|would|actually|now|to"
    r"|has|changed|reads|ending|ends|in|with)\b|就?是|为|应该|[改换]成?了?|有两个|分别){0,14}",
    re.IGNORECASE,
)
_ASSERTS = re.compile(r"is|was|are|[:：=#是为]|'s", re.IGNORECASE)
_DETERMINED = re.compile(
    r"\b(?:my|our|the|this|that|for|of|on|about|to my|with|from|re)\s(?:\w+\s)?\Z", re.IGNORECASE
)
_LIST_GOES_ON = re.compile(r"\s?(?:[,，、/&;；和或]|and\b|or\b)\s?(?:and |or )?#?")
_CAPITALS = re.compile(rf"[A-Z]{{5,8}}{WORD_END}(?! [A-Z]{{2}})")
_DOMAIN = re.compile(r"@(?:[a-z0-9][a-z0-9-]{0,62}\.){1,6}[a-z]{2,24}(?![a-z0-9]|:\w)", re.IGNORECASE)
_LOCAL_PART = re.compile(rf"{LETTER}(?:{LETTER}|[_.%+'-]){{0,63}}\Z")
# As speech recognition writes it: with its punctuation in words, or with none.
_DICTATED_EMAIL = re.compile(
    rf"{WORD_START}(?:[\w.]{{1,30}}(?: dot \w{{1,30}})? at \w{{1,30}}(?: dot [a-z]{{2,10}}){{1,2}}"
    r"|(?:[a-z]{1,30} \d{1,6} )?[a-z0-9]{0,40}(?:mail|yahoo|outlook|icloud|aol|msn) ?com)\b",
    re.IGNORECASE,
)
_UNMISTAKABLE_PHONE = re.compile(
    r"(?=[+(\d])(?<![\w+.-])(?:\+\d{1,3}[ .-]?\(?\d[\d ().-]{5,16}\d|\(\d{3}\) ?\d{3}[ .-]\d{4}"
    r"|\d{3}([.-])\d{3}\1\d{4}|0\d{2,3}-\d{7,8})(?![\w-])",
    re.ASCII,
)
_CALL_ME = re.compile(
    r"\b(?:call|text|reach|ring|contact|sms) (?:me|us)(?: back)?(?: at| on)?:? |\breach(?:ed|able) (?:at|on) "
    r"|(?:联系我|打给我|拨打)[:：，\s]?",
    re.IGNORECASE,
)
_OPENING = re.compile(
    r"(?:[\s,.!:#，。：！\"'`*-]|\b(?:yes|yeah|yep|no|sure|ok|okay|oh|oops|sorry|wait|absolutely|of course|here|it|that"
    r"|this|is|its|s|m|im|i|am|meant?|should|be|actually|think|correction|make|and)\b|’"
    r"|好的?|是的?|嗯|哦|不对|抱歉|不好意思|[说打写]错了|应该|就)*",
    re.IGNORECASE,
)
_CLOSING = re.compile(r"(?:[\W_]|thanks|thank you|please|i think|谢谢|吧)*\Z", re.IGNORECASE)
_ANSWER_PART = re.compile(r"\A|,\s|，| and (?:it is |it's |its )?|(?<=[a-z]{5}) ", re.IGNORECASE)
_REQUEST = re.compile(
    r"[?？]|\b(?:please|provide|give|send|share|enter|tell|need|confirm|what|which)\b|请|多少|提供|告诉",
    re.IGNORECASE,
)
_ASKS_FOR_MEASURE = re.compile(
    r"\bhow (?:many|much|long|old)\b|\bnumber of\b|\b(?:when|date|year|time|amount|price|budget|salary|income)\b"
    r"|多少钱|几[位个点天]|金额|日期|预算|时间",
    re.IGNORECASE,
)


def find_identifiers(text: str, question: str | None) -> Iterator[Finding]:
    """Candidates, the best founded first. They may overlap, and may be secrets."""
    if "@" in text:
        yield from _emails(text)
    if len(text) <= 4 * _SHORT_ANSWER_CHARS:
        yield from (Finding(EMAIL, *match.span()) for match in _DICTATED_EMAIL.finditer(text))
    for label in LABEL.finditer(text):
        yield from _labelled(text, label)
    if not re.search(r"\d", text):
        return
    for cue in _CALL_ME.finditer(text):
        if (end := code_end(text, cue.end())) and is_phone_shaped(text[cue.end() : end]):
            yield Finding(PHONE, cue.end(), end)
    if len(text) <= _SHORT_ANSWER_CHARS:
        yield from _answers(text, (question or "")[-_QUESTION_CHARS:])
    yield from (Finding(PHONE, *match.span()) for match in _UNMISTAKABLE_PHONE.finditer(text))


def _emails(text: str) -> Iterator[Finding]:
    for domain in _DOMAIN.finditer(text):
        local = _LOCAL_PART.search(text, max(domain.start() - 64, 0), domain.start())
        # After a slash or a colon it is the login part of a URL.
        if local and not re.search(r"//\S*\Z", text[max(local.start() - 40, 0) : local.start()]):
            yield Finding(EMAIL, local.start(), domain.end())


def _labelled(text: str, label: re.Match[str]) -> Iterator[Finding]:
    link = _LINK.match(text, label.end())
    assert link
    start = link.end()
    end = code_end(text, start)
    if (
        end is None
        and label["thing"]
        and _ASSERTS.search(link[0])
        and (capitals := _CAPITALS.match(text, start))
    ):
        end = (
            capitals.end()
            if label["numbered"] or label["thing"].lower() in ("pnr", "reference", "locator")
            else None
        )
    if end is None or not _fits_label(text, label, link[0], text[start:end]):
        return
    key, length = key_of(text, label), len(fold(text[start:end]))
    if key == REFERENCE and is_phone_shaped(text[start:end]) and length >= 10:
        key = (
            PHONE
            if text[max(label.start() - 7, 0) : label.start()].lower().endswith(("my ", "my new "))
            else key
        )
    while end and abs(len(fold(text[start:end])) - length) <= 3:
        yield Finding(key, start, end)
        if not (more := _LIST_GOES_ON.match(text, end)):
            return
        start, end = more.end(), code_end(text, more.end())


def _fits_label(text: str, label: re.Match[str], link: str, code: str) -> bool:
    folded = fold(code)
    if label["phone"] or label["chinese_phone"]:
        return is_phone_shaped(code) or (
            folded.isdigit() and len(folded) >= 5 and bool(label["chinese_phone"])
        )
    if label["chinese"] or label["numbered"]:
        return len(folded) >= 3
    if label["number"]:
        words = qualifiers(text, label.start())
        if re.search(
            r"\b(?:line|page|row|step|error|status|exit|http|version|random|prime|port)\b", " ".join(words)
        ):
            return False
        is_mine = _DETERMINED.search(text, max(label.start() - 30, 0), label.start())
        return stands_alone(code) or (len(folded) >= 4 and bool(words and is_mine))
    # With no "number" after it, the label may be a verb: "order 2000 pens".
    if not folded.isdigit():
        return len(folded) >= 4
    is_round = folded.endswith("00") or re.fullmatch(r"(?:19|20)\d\d", folded)
    return len(folded) >= 4 and (
        not is_round or (len(folded) >= 5 and not folded.endswith("000")) or "#" in link
    )


def _answers(text: str, question: str) -> Iterator[Finding]:
    """Codes in a short reply, which take their meaning from what was asked."""
    request = " ".join(part for part in re.split(r"(?<=[.!?。！？])\s*", question) if _REQUEST.search(part))
    if names_secret(request):
        return
    labels = list(LABEL.finditer(request))
    if _ASKS_FOR_MEASURE.search(request) and not any(
        label["numbered"] or label["chinese"] for label in labels
    ):
        return
    labels.sort(key=lambda label: not (label["numbered"] or label["chinese"] or label["chinese_phone"]))
    keys = [key_of(request, label) for label in labels if label[0].lower() != "no"]
    for part in _ANSWER_PART.finditer(text):
        opening = _OPENING.match(text, part.end())
        assert opening
        start = opening.end()
        end = code_end(text, start)
        if end and (_CLOSING.match(text, end) or (keys and re.match(r"[,.，。]| and ", text[end:]))):
            if key := _answer_key(text[start:end], keys, is_whole=part.end() == 0):
                yield Finding(key, start, end)


def _answer_key(code: str, asked: list[str], *, is_whole: bool) -> str | None:
    phones = [key for key in asked if kind_of(key) == PHONE]
    others = [key for key in asked if key not in phones]
    if phones and is_phone_shaped(code) and (len(fold(code)) >= 10 or not others):
        return phones[0]
    if others and len(fold(code)) >= (3 if is_whole else 4):
        return others[0]
    if _UNMISTAKABLE_PHONE.fullmatch(code):
        return PHONE
    return REFERENCE if stands_alone(code) and (is_whole or not fold(code).isdigit()) else None
