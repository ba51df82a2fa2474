"""Recognising a fact in other words: by its value, by a code inside it, or by its telling words."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import regex

from memory.key_info.finding import fold as squeeze
from memory.key_info.finding import is_distinctive, mentions_of
from memory.retellings.words import Word, has_digit, weighed_words
from memory.search.terms import UNSPACED, fold

_LIGHTEST = 0.2
_RARE = 0.76
_RARE_IN_AN_ADDRESS = 0.9
"""Its town and its word for "street" are not the address."""
_RARE_PIECE, _FEW_PIECES = 0.5, 7
_NEAR_THE_RAREST = 0.8
_TOGETHER = 0.8
"""The weight of two words that stand side by side, as they did in the value."""
_ENOUGH, _ENOUGH_SHARE = 1.4, 0.6
_WITH_KEY = 0.35
_MOST_OF_IT = 0.8

_NATIONAL_DIGITS = 9
_PHONE_DIGITS = 7
_LAST_DIGITS = 4
_LONG_STEM = 6
_COMPOUND_CHARS = 12
_EMAIL = re.compile(r"([^\s@]+)@[^\s@]+")
_TAKES_PREFIXES = regex.compile(r"[\p{Arabic}\p{Hebrew}]")
_ARABIC_ARTICLE = "ال"
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"


@dataclass(frozen=True)
class _Term:
    """A word, in any of its inflections."""

    word: Word
    stem: str
    is_shared: bool = False
    """It is also about other things in this owner's memory, so it proves nothing alone."""

    @cached_property
    def pattern(self) -> regex.Pattern[str]:
        stem, length = regex.escape(self.stem), len(self.word.text)
        if self.word.is_unspaced:
            return regex.compile(stem)
        if has_digit(self.stem):
            loosely = "[.,]?".join(map(regex.escape, self.stem))
            return regex.compile(rf"(?<![a-z\d]){loosely}(?!\d)")
        if len(self.stem) >= _LONG_STEM:
            return regex.compile(rf"(?V1){stem}{_LETTER}*")  # Anywhere in a compound.
        prefix = f"{_LETTER}{{0,3}}" if _TAKES_PREFIXES.match(self.stem) else ""
        ending = 0 if length <= 3 else 2 if length == 4 else 6
        return regex.compile(rf"(?V1)(?<!{_LETTER}){prefix}{stem}{_LETTER}{{0,{ending}}}(?!{_LETTER})")


class FactMatcher:
    """One value of a fact. `key` and `value` are as key info holds them."""

    def __init__(self, key: str, value: str) -> None:
        self.value = value
        self.exact = _exact_pattern(value)
        """Matches the value itself, or is None if it is too short to mean anything elsewhere."""
        self._terms = list(_terms(_telling_words(value)))
        own = [term.pattern for term in self._terms]
        self._key_terms = [
            term
            for term in _terms(weighed_words(key))
            if not any(each.search(term.word.text) for each in own)
        ]

    def discount(self, other_values: Sequence[str], sample: Sequence[str]) -> None:
        """Let no word suffice alone that other facts hold, or that is common in a `sample` of messages."""
        others, texts = fold("\n".join(other_values)), list(map(fold, sample))

        def is_shared(term: _Term) -> bool:
            holding = sum(term.stem in text for text in texts)
            return bool(term.pattern.search(others)) or holding > max(len(texts) // 10, 20)

        self._terms = [replace(term, is_shared=is_shared(term)) for term in self._terms]

    def words_in(self, folded: str) -> set[str]:
        """The words of the value that a folded text holds, in any inflection."""
        return {term.word.text for term in self._found(self._terms, folded)}

    def is_retold_in(self, sentence: str) -> bool:
        folded = fold(sentence)
        if self._is_unmistakable and self.exact and self.exact.search(sentence):
            return True
        if not (found := self._found(self._terms, folded)):
            return False
        if any(term.word.is_code or self._suffices_alone(term) for term in found):
            return True
        weight = _weight(found)
        if weight >= _WITH_KEY * min(self._total, _ENOUGH) and self._found(self._key_terms, folded):
            return True
        if len(found) < 2:
            return False
        return weight >= min(_ENOUGH, max(_ENOUGH_SHARE * self._total, _TOGETHER)) or self._has_pair(
            found, folded
        )

    def is_restated_by(self, other: str) -> bool:
        """Whether another fact's value says much the same, and not merely something of the same kind."""
        if not self.is_retold_in(other):
            return False
        found = self._found(self._terms, fold(other))
        rest = [word for word in weighed_words(other) if not self._found(self._terms, word.text)]
        has_code = any(term.word.is_code for term in found)
        is_about_more = any(word.weight >= _RARE for word in rest)
        return has_code or not is_about_more or _weight(found) >= _MOST_OF_IT * self._total

    @cached_property
    def _total(self) -> float:
        return _weight(self._terms)

    @property
    def _is_unmistakable(self) -> bool:
        """A whole address is the fact wherever it stands. "Window" may be a seat or anything else."""
        is_phrase = len(self._terms) > 1 and self._total >= _TOGETHER
        return is_phrase or "@" in self.value or _is_long_number(self.value)

    def _suffices_alone(self, term: _Term) -> bool:
        if term.is_shared:
            return False
        if any(has_digit(each.stem) and len(each.stem) > 1 for each in self._terms):
            return not term.word.is_unspaced and term.word.weight >= _RARE_IN_AN_ADDRESS
        if term.word.is_unspaced and len(self._terms) <= _FEW_PIECES:
            return term.word.weight >= _RARE_PIECE
        rarest = max(each.word.weight for each in self._terms)
        return term.word.weight >= max(_RARE, _NEAR_THE_RAREST * rarest)

    def _has_pair(self, found: Sequence[_Term], folded: str) -> bool:
        for first, second in pairwise(self._terms):
            enough = _RARE_PIECE if first.word.is_unspaced else _TOGETHER
            if first in found and second in found and _weight((first, second)) >= enough:
                starts = [match.start() for match in second.pattern.finditer(folded)]
                ends = [match.end() for match in first.pattern.finditer(folded)]
                if not {end + gap for end in ends for gap in range(-3, 6)}.isdisjoint(starts):
                    return True
        return False

    @staticmethod
    def _found(terms: Sequence[_Term], folded: str) -> list[_Term]:
        return [term for term in terms if term.pattern.search(folded)]


def _exact_pattern(value: str) -> re.Pattern[str] | None:
    if not is_distinctive(value):
        return None
    patterns, digits = [mentions_of(value).pattern], squeeze(value)
    if digits.isdigit() and len(digits) > _NATIONAL_DIGITS:
        # A phone number is repeated with and without its country code.
        patterns.append(r"[\W_]{0,3}".join(digits[-_NATIONAL_DIGITS:]) + r"(?!\d)")
    return re.compile("|".join(patterns), re.IGNORECASE)


def _telling_words(value: str) -> list[Word]:
    if email := _EMAIL.fullmatch(value):
        # Many share a domain, and "info" or "ada" before it is an ordinary word.
        return [] if email[1].isalpha() else [Word(fold(email[1]), 1, is_unspaced=True)]
    words = weighed_words(value)
    if _is_long_number(value):
        # The first groups of a long number are an area's or a bank's. Its end is how people refer to it.
        return [*words[-1:], *weighed_words(squeeze(value)[-_LAST_DIGITS:])]
    # A postcode is also written without its space.
    joined = [one.text + two.text for one, two in pairwise(words) if one.is_code and has_digit(two.text)]
    return [*words, *(Word(text, 1) for text in joined)]


def _is_long_number(value: str) -> bool:
    return squeeze(value).isdigit() and len(squeeze(value)) >= _PHONE_DIGITS


def _terms(words: Iterable[Word]) -> Iterator[_Term]:
    for word in dict.fromkeys(words):
        text = word.text.removeprefix(_ARABIC_ARTICLE) or word.text
        if word.weight < _LIGHTEST:
            continue
        if word.is_unspaced or has_digit(text):
            yield _Term(word, text)
        elif len(text) >= _COMPOUND_CHARS:
            # Either half of "Erdnussallergie" can come back alone, but the first says what it is about.
            yield _Term(word, text[:_LONG_STEM])
            yield _Term(replace(word, weight=word.weight / 2), text[-_LONG_STEM - 2 : -2])
        else:
            yield _Term(word, text[: max(len(text) - 2, 4)])


def _weight(terms: Iterable[_Term]) -> float:
    return sum(term.word.weight for term in terms)
