"""Recognising a fact in other words: by its value, by a code inside it, or by its telling words.

The thresholds are word weights, set on the developing part of `benchmarks.memory.forgetting`.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from memory.erasure.retellings.inflections import (
    MIN_WEIGHT,
    InflectedWord,
    as_terms,
    found_in,
    is_long_number,
    phrases_of_value,
    terms_of_value,
    weight_of,
)
from memory.erasure.retellings.words import has_digit, weighted_words
from memory.key_info import values
from memory.key_info.values import is_distinctive, mentions_of
from memory.language.terms import fold

_MAIN_WORD_WEIGHT, _MAIN_WORD_SHARE = 0.35, 0.65
_RARE_WEIGHT, _SHARE_OF_RAREST = 0.76, 0.8
_RARE_WEIGHT_IN_ADDRESS = 0.9
"""Higher, because a town or a word for "street" does not give an address away."""
_UNCOMMON_WEIGHT, _FEW_TERMS = 0.5, 7
_PAIR_WEIGHT = 0.8
_ENOUGH_WEIGHT, _ENOUGH_SHARE = 1.4, 0.6
_SHARE_BESIDE_THE_KEY = 0.35
_RESTATED_SHARE = 0.85

_NEIGHBOUR_GAPS = range(-3, 6)
"""Characters from one word's end to its neighbour's start. Pieces of unspaced text overlap."""
_COMMON_MESSAGES, _COMMON_SHARE = 20, 0.1
_NATIONAL_DIGITS = 9


class FactMatcher:
    """Recognises retellings of one value of a fact."""

    def __init__(self, key: str, value: str) -> None:
        self.value = value
        self._exact = exact_pattern(value)
        self._terms = terms_of_value(value)
        self._total = weight_of(self._terms)
        self._main_term = next(
            (t for t in self._terms if t.word.weight >= _MAIN_WORD_SHARE * self._total), None
        )
        """The word that carries the value, like "asthma" in "I have asthma"."""
        self._main_word = self._main_term and exact_pattern(self._main_term.word.text)
        self._phrases = list(phrases_of_value(value))
        self._key_terms = [
            term for term in as_terms(weighted_words(key)) if not self.words_in(term.word.text)
        ]
        self._of_other_facts: set[InflectedWord] = set()
        self._common: set[InflectedWord] = set()
        # A whole address is the fact wherever it stands. "Window" may be a seat or anything else.
        is_phrase = len(self._terms) > 1 and self._total >= _PAIR_WEIGHT
        self._is_identifier = "@" in value or is_long_number(value)
        self._is_unmistakable = is_phrase or self._is_identifier

    def patterns(self) -> Iterator[re.Pattern[str]]:
        """Yield patterns for what is masked even in a message that does not seem to be about the fact."""
        if self._exact:
            yield self._exact
        yield from self._phrases
        if self._main_word and self._main_term not in self._of_other_facts:
            yield self._main_word

    def discount(self, other_facts: str, sample: Sequence[str]) -> None:
        """Trust less the words that other facts hold too, or that are common in a sample of messages."""
        self._of_other_facts = set(found_in(fold(other_facts), self._terms))
        self._phrases = [phrase for phrase in self._phrases if not phrase.search(other_facts)]
        texts, many = list(map(fold, sample)), max(len(sample) * _COMMON_SHARE, _COMMON_MESSAGES)
        self._common = {term for term in self._terms if sum(map(term.is_in, texts)) > many}

    def words_in(self, folded: str) -> set[str]:
        """Return the words of the value that a folded text holds, in any inflection."""
        return {term.word.text for term in found_in(folded, self._terms)}

    def is_retold_in(self, sentence: str) -> bool:
        """Return whether a sentence has the value, a code or a line from it, or enough of its words."""
        if self._is_unmistakable and self._exact and self._exact.search(sentence):
            return True
        if any(phrase.search(sentence) for phrase in self._phrases):
            return True
        found = found_in(folded := fold(sentence), self._terms)
        if any(term.word.is_code for term in found):
            return True
        if self._of_other_facts.issuperset(found):
            return False
        weight = weight_of(found)
        is_most = weight >= min(_ENOUGH_WEIGHT, max(_ENOUGH_SHARE * self._total, _PAIR_WEIGHT))
        is_some = weight >= _SHARE_BESIDE_THE_KEY * min(self._total, _ENOUGH_WEIGHT)
        return (
            any(map(self._suffices_alone, found))
            or (len(found) > 1 and (is_most or self._has_neighbours(found, folded)))
            or (is_some and bool(found_in(folded, self._key_terms)))
        )

    def is_restated_by(self, key: str, value: str) -> bool:
        """Return whether another fact says the same, and is not merely another allergy or address."""
        if not self.is_retold_in(line := f"{key}: {value}"):
            return False
        found = found_in(fold(line), self._terms)
        rest = [w for w in weighted_words(value) if w.weight >= MIN_WEIGHT and not self.words_in(w.text)]
        is_only_code = any(term.word.is_code for term in found) and not any(has_digit(w.text) for w in rest)
        return not rest or is_only_code or weight_of(found) >= _RESTATED_SHARE * self._total

    def has_identifier_in(self, text: str) -> bool:
        """Return whether a text holds a number, code or address from the value, which is one person's."""
        patterns = [*self._phrases, *([self._exact] if self._exact and self._is_identifier else [])]
        has_code = any(term.word.is_code for term in found_in(fold(text), self._terms))
        return has_code or any(pattern.search(text) for pattern in patterns)

    def _suffices_alone(self, term: InflectedWord) -> bool:
        """Return whether one word is rare or central enough to make a sentence a retelling."""
        if term in self._common or term in self._of_other_facts:
            return False
        if term == self._main_term and term.word.weight >= _MAIN_WORD_WEIGHT:
            return True
        weight = term.word.weight
        rarest = max((each.word.weight for each in self._terms if not has_digit(each.stem)), default=1)
        if any(has_digit(each.stem) and len(each.stem) > 1 for each in self._terms):
            # The value may be an address, or a sentence with a year in it, whose words are in lower case.
            is_its_topic = weight == rarest >= _UNCOMMON_WEIGHT and term.word.text in self.value
            return not term.word.is_unspaced and (weight >= _RARE_WEIGHT_IN_ADDRESS or is_its_topic)
        if term.word.is_unspaced and len(self._terms) <= _FEW_TERMS:
            return weight >= _UNCOMMON_WEIGHT
        return weight >= max(min(_RARE_WEIGHT, rarest), _SHARE_OF_RAREST * rarest, _UNCOMMON_WEIGHT)

    def _has_neighbours(self, found: Sequence[InflectedWord], folded: str) -> bool:
        """Return whether two words stand side by side as they did in the value, like "Oak Road"."""
        for first, second in pairwise(self._terms):
            enough = _UNCOMMON_WEIGHT if first.word.is_unspaced else _PAIR_WEIGHT
            if first in found and second in found and weight_of((first, second)) >= enough:
                near = {
                    match.end() + gap for match in first.pattern.finditer(folded) for gap in _NEIGHBOUR_GAPS
                }
                if any(match.start() in near for match in second.pattern.finditer(folded)):
                    return True
        return False


def exact_pattern(value: str) -> re.Pattern[str] | None:
    """Return a pattern for the value itself, or None if it is too short to mean anything elsewhere."""
    if not is_distinctive(value):
        return None
    patterns, digits = [mentions_of(value).pattern], values.comparable(value)
    if digits.isdigit() and len(digits) > _NATIONAL_DIGITS:
        # A phone number is repeated with and without its country code.
        patterns.append(r"[\W_]{0,3}".join(digits[-_NATIONAL_DIGITS:]) + r"(?!\d)")
    return re.compile("|".join(patterns), re.IGNORECASE)
