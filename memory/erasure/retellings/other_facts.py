"""Telling a fact that only resembles a forgotten one, as a son's allergy does one's own, from its repeat.

A lost fact cannot be brought back, while one that stays can still be forgotten. So in doubt it stays.
"""

from collections.abc import Collection

from memory.erasure.retellings.fact_matcher import FactMatcher
from memory.erasure.retellings.inflections import as_terms, found_in
from memory.erasure.retellings.words import weighted_words
from memory.key_info.facts import USER, Statement
from memory.key_info.labels import is_note
from memory.key_info.values import comparable, keywords, mentions_of
from memory.language.sentences import sentences


def is_another_fact(
    other: Statement, forgotten: Statement, matcher: FactMatcher, people: Collection[str]
) -> bool:
    """Return whether `other` says something else than the statement that `matcher` recognises.

    `people` are those whom the owner's facts are about.
    """
    if matcher.has_identifier_in(other.value):
        return False
    if other.subject != forgotten.subject and USER not in (other.subject, forgotten.subject):
        return True
    if is_note(forgotten.key) and is_note(other.key):
        return _notes_differ(forgotten.value, other.value)
    if is_note(forgotten.key):
        return _note_differs_from_fact(forgotten, other, people)
    if is_note(other.key):
        return _note_differs_from_fact(other, forgotten, people)
    return comparable(other.about or "") != comparable(forgotten.about or "")


def _note_differs_from_fact(note: Statement, fact: Statement, people: Collection[str]) -> bool:
    """Return whether a note may be about someone else than the fact is. Only its words can tell."""
    named = {person for person in people if frozenset() < keywords(person) <= keywords(note.value)}
    if fact.about:
        return fact.about not in named
    # No model reads a note that came without a message, so any further word may name somebody.
    return bool(named) or (not note.message_pk and _has_own_word(note.value, f"{fact.key} {fact.value}"))


def _notes_differ(forgotten: str, other: str) -> bool:
    """Return whether either has a word of its own, and `other` does not simply repeat `forgotten`.

    Words in front, as in "My son is allergic to peanuts" for "Allergic to peanuts", can change whose it is.
    """
    repeat = mentions_of(forgotten)
    if any(repeat.match(other, start) for start, _ in sentences(other)):
        return False
    if len(weighted_words(forgotten)) == 1 and " " not in forgotten:
        return False  # A lone word says nothing about anyone, so it is the word that is to go.
    return _has_own_word(other, forgotten) or _has_own_word(forgotten, other)


def _has_own_word(text: str, beside: str) -> bool:
    terms = list(as_terms(weighted_words(beside)))
    shared = {word.text for word in weighted_words(beside)}
    return any(word.text not in shared and not found_in(word.text, terms) for word in weighted_words(text))
