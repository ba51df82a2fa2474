"""Finding key info in a text without a model, and which earlier value each new one replaces."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice

from memory.key_info.capture.attribution import (
    CHANGED,
    attributed,
    is_former,
    is_quoted_or_supposed,
    only_leads_on,
)
from memory.key_info.capture.contacts import find_emails, find_phones
from memory.key_info.capture.hints import HintedText
from memory.key_info.capture.identifiers import find_labelled, find_references
from memory.key_info.capture.phrases import REMEMBER_IT, KeyPhrases, find_notes, find_personal
from memory.key_info.capture.secrets import holds_secret
from memory.key_info.capture.short_replies import asked_identifier, asks_for_secret, find_in_reply
from memory.key_info.labels import ADDRESS, EMAIL, NAME, PHONE, UNKNOWN_CODE, is_vague, kind_of, localised
from memory.key_info.values import JUST_SAID, MAX_KEY_CHARS, FoundValue, comparable
from memory.language.chinese import to_simplified

MAX_FACTS_A_TEXT = 100
_CUE_CHARS = 60
_QUESTION_CHARS = 400

_CORRECTING = re.compile(
    r"\b(?:i meant?|typo|mistyped|(?:my|made a) (?:mistake|bad)|correction|correct (?:it|(?:\w+ ){1,2}is)"
    r"|should (?:be|have been)|make that|scratch that|wrong (?:one|(?:\w+ )?number)"
    r"|(?:that|number) (?:is|was) wrong|(?:is|['’]s) actually|(?:oops|sorry)\W*\Z"
    r"|(?:actually|sorry|oops|no|wait)[,!]? (?:it['’ ]?i?s|(?:my|the) (?:\w+ ){1,2}is))"
    r"|[说打写输记弄搞]错|不对|更正|应该是",
    re.I,
)
_ADDING = re.compile(
    r"\b(?:also(?!,)|another|other|second|additional|alternat\w+|backup)\b|另|还有|第二|备用", re.I
)
_DENIED = re.compile(
    r"(?:(?:\bnot|\binstead of)(?: (?:order|account|booking)(?: number)?)?|n['’]t|\bno longer|不是)"
    r"[\s:：#]{0,2}\Z",
    re.I,
)
_DENIAL_AFTER = re.compile(
    r"[,，]? ?(?:not|instead of|而?不是) ?#?([\w.@+-]{0,30}[\d@][\w.@+-]{0,30})", re.I | re.A
)


class Capture:
    """Finds the values that rules can recognise in messages and documents.

    Time is linear in the text, as this runs in the transaction that accepts a message.
    """

    def __init__(self, key_phrases: Sequence[str]) -> None:
        self._key_phrases = KeyPhrases(key_phrases)

    def in_message(self, text: str, question: str | None = None) -> list[FoundValue]:
        """Return the values in a user's message. `question` is what the assistant said just before."""
        text, question = to_simplified(text), to_simplified((question or "")[-_QUESTION_CHARS:])
        hinted = HintedText(text)
        found = _read_in_context(text, _find_identifiers(hinted, question), question)
        for phrase in _distinct(text, chain(find_notes(hinted), self._key_phrases.find(text))):
            if same := next((each for each in found if _same_value(text, each, phrase)), None):
                found[found.index(same)] = replace(same, pinned=phrase.pinned, key=same.key or phrase.key)
            else:
                found.append(phrase)
        if found and any(hinted.matches(REMEMBER_IT)):
            found = [replace(each, pinned=True) for each in found]
        found = sorted(found[:MAX_FACTS_A_TEXT], key=lambda each: each.start)
        return [replace(each, key=localised(each.key, text)[:MAX_KEY_CHARS]) for each in found]

    def in_document(self, text: str) -> list[FoundValue]:
        """Return the values that follow key phrases in a document."""
        return _distinct(text, self._key_phrases.find(to_simplified(text)))


def _find_identifiers(hinted: HintedText, question: str) -> list[FoundValue]:
    """Return a message's codes, contacts, names and addresses.

    Where two readings overlap, the better founded one comes first and wins.
    """
    if not hinted:
        return []
    text = hinted.text
    replies = list(find_in_reply(text, question))
    candidates = chain(
        find_emails(hinted),
        find_personal(hinted),
        (replace(each, key=each.key or asked_identifier(question)) for each in find_labelled(hinted)),
        (each for each in replies if not is_vague(each.key)),
        find_phones(hinted),
        find_references(hinted),
        replies,
    )
    found = _distinct(text, candidates)
    if found and asks_for_secret(question):
        # Only what the message itself calls something else can be anything but the secret.
        named = [*find_emails(hinted), *find_labelled(hinted)]
        return [each for each in found if each in named and not is_vague(each.key)]
    return found


def _distinct(text: str, candidates: Iterable[FoundValue]) -> list[FoundValue]:
    """Return the candidates that hold no secret and overlap no earlier one."""
    kept: list[FoundValue] = []
    for each in islice(candidates, 2 * MAX_FACTS_A_TEXT):
        is_new = each.start < each.end and not any(each.overlaps(other.start, other.end) for other in kept)
        if is_new and not holds_secret(text, each.start, each.end):
            kept.append(each)
    return kept[:MAX_FACTS_A_TEXT]


def _same_value(text: str, one: FoundValue, other: FoundValue) -> bool:
    overlap = one.overlaps(other.start, other.end)
    return overlap and comparable(_value(text, one)) == comparable(_value(text, other))


def _read_in_context(text: str, identifiers: list[FoundValue], question: str) -> list[FoundValue]:
    """Read the words around each identifier: whose it is, and whether it corrects, adds or is denied.

    Returns those that are to be stored.
    """
    kept: list[FoundValue] = []
    read, denied = 0, None
    for each in sorted(identifiers, key=lambda each: each.start):
        before = text[max(each.start - _CUE_CHARS, read) : each.start]
        after, read = text[each.end : each.end + _CUE_CHARS], each.end
        kind = kind_of(each.key)
        if kind in (NAME, ADDRESS) and is_quoted_or_supposed(before):
            continue
        is_contact = kind in (PHONE, EMAIL)
        if is_contact:
            each = attributed(each, before, after, question)
        if _DENIED.search(before) or (is_contact and is_former(before, after)):
            denied = each
            continue
        if denied and only_leads_on(before) and _may_stand_for(each, denied):
            # In "my work phone is not A, it is B", B takes the key that A had.
            named = each if each.replaces or is_vague(denied.key) else denied
            each = replace(each, key=named.key, replaces=named.replaces, corrects=_value(text, denied))
        elif not each.replaces and not kept:
            each = replace(each, corrects=_corrected_value(text, each))
        is_second = each.replaces and any(other.replaces == each.replaces for other in kept)
        if is_second or (_ADDING.search(before) and not CHANGED.search(before)):
            each = replace(each, replaces=None, corrects=None)
        if each.key != UNKNOWN_CODE or each.corrects is not None:
            kept.append(each)
        denied = None
    return kept


def _may_stand_for(found: FoundValue, denied: FoundValue) -> bool:
    """Return whether a value is of a kind that can take the place of the denied one."""
    return is_vague(found.key) or is_vague(denied.key) or kind_of(denied.key).endswith(kind_of(found.key))


def _value(text: str, found: FoundValue) -> str:
    return text[found.start : found.end]


def _corrected_value(text: str, found: FoundValue) -> str | None:
    """Return the wrong value that `found` corrects, `JUST_SAID` if that is not named, or None."""
    if denial := _DENIAL_AFTER.match(text, found.end):
        return denial[1]
    return JUST_SAID if _CORRECTING.search(text, max(found.start - 2 * _CUE_CHARS, 0), found.start) else None
