"""What key info takes from a message at once, and which earlier value each finding replaces."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice

from memory.key_info.finding import MAX_KEY_CHARS, Finding, fold
from memory.key_info.identifiers import find_identifiers
from memory.key_info.labels import EMAIL, PHONE, kind_of, localised
from memory.key_info.phrases import KeyPhrases, find_notes, find_personal
from memory.key_info.secrets import holds_secret

MAX_FACTS_A_TEXT = 100
_CUE_CHARS = 60

_CORRECTING = re.compile(
    r"\b(?:i meant?|typo|mistyped|mistake|correction|correct(?:ed)? (?:it|one|\w+ is|\w+ \w+ is)|should (?:be|have been)"
    r"|make that|scratch that|oops|actually|sorry,? it|no,? it|wait,? it|wrong (?:one|number|\w+ number)|(?:is|was) wrong)"
    r"|[说打写输记弄搞]错|不对|更正|应该是",
    re.IGNORECASE,
)
_ADDING = re.compile(
    r"\b(?:also|another|other|second|too|as well|additional|alternat\w+|backup)\b|另|还有|第二|备用",
    re.IGNORECASE,
)
_DENIED = re.compile(
    r"(?:\bnot|n['’]t|\binstead of|\b(?:old|previous|former)\b[\w -]{0,24}|不是|[旧原]\w{0,8})[\s:：#]{0,2}\Z",
    re.IGNORECASE,
)
_DENIAL_AFTER = re.compile(r"[,，]? ?(?:not|instead of|而?不是) ?#?\w{0,4}-?\d", re.IGNORECASE)
_CONTACT = r"(?:e-?mail|mail|(?:tele|cell)?phone|mobile|cell|number|contact|address)"
_WHOSE = re.compile(
    rf"\b(work|office|home|business|personal|billing|[\w-]+['’]s) (?:new )?{_CONTACT}\b[^\d@]*\Z",
    re.IGNORECASE,
)
_CHINESE_WHOSE = re.compile(
    r"(?:我的?)?((?!我)[^\W\d]{1,10}?的|工作|公司|家里)新?(?:联系)?(?:电话|手机|邮箱)[^\d@]*\Z"
)
_OWN = re.compile(
    rf"\b(?:(?:my|new)(?: \w+)? {_CONTACT}|me (?:back )?(?:at|on)|(?:call|text) me|reached)\b|我的|我(?:电话|手机|邮箱)|联系我|[新换改]",
    re.IGNORECASE,
)
_ASKS_OWN = re.compile(
    rf"\byour(?: \w+){{0,2}} {_CONTACT}|\b(?:reach|contact|call) you\b|[你您]的", re.IGNORECASE
)


class Capture:
    """Time is linear in the text, as this runs in the transaction that accepts a message."""

    def __init__(self, key_phrases: Sequence[str]) -> None:
        self._key_phrases = KeyPhrases(key_phrases)

    def in_message(self, text: str, question: str | None = None) -> list[Finding]:
        """`question` is what the assistant said just before."""
        identifiers = _distinct(text, chain(find_identifiers(text, question), find_personal(text)))
        found = _placed(text, identifiers, question or "")
        for phrase in _distinct(text, chain(find_notes(text), self._key_phrases.find(text))):
            value = fold(text[phrase.start : phrase.end])
            same = [
                each
                for each in found
                if phrase.overlaps(each.start, each.end) and fold(text[each.start : each.end]) == value
            ]
            if same:
                found[found.index(same[0])] = replace(same[0], pinned=phrase.pinned)
            else:
                found.append(phrase)
        found = sorted(found[:MAX_FACTS_A_TEXT], key=lambda each: each.start)
        return [replace(each, key=localised(each.key, text)[:MAX_KEY_CHARS]) for each in found]

    def in_document(self, text: str) -> list[Finding]:
        return _distinct(text, self._key_phrases.find(text))


def _distinct(text: str, candidates: Iterable[Finding]) -> list[Finding]:
    kept: list[Finding] = []
    for each in islice(candidates, 2 * MAX_FACTS_A_TEXT):
        is_new = each.start < each.end and not any(each.overlaps(other.start, other.end) for other in kept)
        if is_new and not holds_secret(text, each.start, each.end):
            kept.append(each)
    return kept[:MAX_FACTS_A_TEXT]


def _placed(text: str, identifiers: list[Finding], question: str) -> list[Finding]:
    """Read the words before each identifier: whose it is, and whether it corrects, adds or is denied."""
    placed: list[Finding] = []
    after = 0
    was_denied = False
    for each in sorted(identifiers, key=lambda each: each.start):
        before = text[max(each.start - _CUE_CHARS, after) : each.start]
        after = each.end
        if _DENIED.search(before):
            was_denied = True
            continue
        adds = bool(_ADDING.search(before))
        if kind_of(each.key) in (PHONE, EMAIL):
            each = _contact(each, before, question[-200:])
        if adds or (each.replaces and any(other.replaces == each.replaces for other in placed)):
            each = replace(each, replaces=None)
        elif not each.replaces and not placed:
            corrects = was_denied or _CORRECTING.search(before) or _DENIAL_AFTER.match(text, each.end)
            each = replace(each, corrects=bool(corrects))
        placed.append(each)
    return placed


def _contact(found: Finding, before: str, question: str) -> Finding:
    """A new phone replaces the speaker's old one. One that may be a shop's or a friend's replaces nothing."""
    kind = kind_of(found.key)
    if whose := _WHOSE.search(before):
        return replace(found, key=f"{whose[1].lower()} {kind}", replaces=f"{whose[1].lower()} {kind}")
    if whose := _CHINESE_WHOSE.search(before):
        return replace(found, key=whose[1] + localised(kind, before))
    return replace(found, replaces=kind) if _OWN.search(before) or _ASKS_OWN.search(question) else found
