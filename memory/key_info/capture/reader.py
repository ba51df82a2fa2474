"""Finding formal values in a text without a model. What they mean, and whose they are, is left open."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice

from memory.key_info.capture.contacts import find_emails, find_phones
from memory.key_info.capture.hints import HintedText
from memory.key_info.capture.identifiers import find_labelled
from memory.key_info.capture.key_phrases import KeyPhrases
from memory.key_info.capture.records import is_in_record
from memory.key_info.capture.secrets import holds_secret
from memory.key_info.capture.short_replies import asked_identifier, asks_for_secret, find_in_reply
from memory.key_info.labels import UNKNOWN_CODE, is_vague, localised
from memory.key_info.values import MAX_KEY_CHARS, FoundValue, comparable
from memory.language.chinese import to_simplified

MAX_FACTS_A_TEXT = 100
_QUESTION_CHARS = 400


class Capture:
    """Finds the values that rules can recognise in messages and documents.

    Time is linear in the text, as this runs in the transaction that accepts a message.
    """

    def __init__(self, key_phrases: Sequence[str]) -> None:
        self._key_phrases = KeyPhrases(key_phrases)

    def in_message(self, text: str, question: str | None = None) -> list[FoundValue]:
        """Return the values in a user's message. `question` is what the assistant said just before."""
        text, question = to_simplified(text), to_simplified((question or "")[-_QUESTION_CHARS:])
        found = [each for each in _find_identifiers(HintedText(text), question) if each.key != UNKNOWN_CODE]
        found += [
            phrase
            for phrase in _distinct(text, self._key_phrases.find(text))
            if not any(_same_value(text, each, phrase) for each in found)
        ]
        found = [each for each in found if not is_in_record(text, each.start)]
        found = sorted(found[:MAX_FACTS_A_TEXT], key=lambda each: each.start)
        return [replace(each, key=localised(each.key, text)[:MAX_KEY_CHARS]) for each in found]

    def in_document(self, text: str) -> list[FoundValue]:
        """Return the values that follow key phrases in a document."""
        return _distinct(text, self._key_phrases.find(to_simplified(text)))


def _find_identifiers(hinted: HintedText, question: str) -> list[FoundValue]:
    """Return a message's codes and contacts.

    Where two readings overlap, the better founded one comes first and wins.
    """
    if not hinted:
        return []
    text = hinted.text
    replies = list(find_in_reply(text, question))
    candidates = chain(
        find_emails(hinted),
        (replace(each, key=each.key or asked_identifier(question)) for each in find_labelled(hinted)),
        (each for each in replies if not is_vague(each.key)),
        find_phones(hinted),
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
    return overlap and comparable(text[one.start : one.end]) == comparable(text[other.start : other.end])
