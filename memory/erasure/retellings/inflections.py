"""The words of a value, as patterns that match them in any inflection, with no stemmer for the language."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import regex

from memory.erasure.retellings.words import WeightedWord, has_digit, weighted_words
from memory.key_info import values
from memory.language.scripts import UNSPACED
from memory.language.terms import fold

MIN_WEIGHT = 0.2
"""A word that weighs less is in every other sentence."""

_PHONE_DIGITS = 7
_LAST_DIGITS = 4
_SHORTEST_STEM, _LONG_STEM = 4, 6
_COMPOUND_CHARS = 12
_ADDRESS_LINE_BREAK = re.compile(r"[,;] |\n")
_LONG_RUN = re.compile(rf"\d{{{_PHONE_DIGITS},}}")
_EMAIL = re.compile(r"([^\s@]+)@[^\s@]+")
_TAKES_PREFIXES = regex.compile(r"[\p{Arabic}\p{Hebrew}]")
_ARABIC_ARTICLE = "ال"
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"


@dataclass(frozen=True)
class InflectedWord:
    """A word of a value, with the stem by which its other forms are found."""

    word: WeightedWord
    stem: str

    def is_in(self, folded: str) -> bool:
        return self._anchor in folded and self.pattern.search(folded) is not None

    @cached_property
    def pattern(self) -> regex.Pattern[str]:
        """Matches the word in folded text, with the endings and prefixes that its length allows."""
        stem = regex.escape(self.stem)
        if self.word.is_unspaced:
            return regex.compile(stem)
        if has_digit(self.stem):
            return regex.compile(rf"(?<![a-z\d]){'[.,]?'.join(map(regex.escape, self.stem))}(?!\d)")
        if len(self.stem) >= _LONG_STEM:
            return regex.compile(rf"(?V1){stem}{_LETTER}*")  # Anywhere in a compound.
        # The shorter a word, the sooner more letters make it another word.
        prefix = 3 if _TAKES_PREFIXES.match(self.stem) else 0
        length = len(self.word.text)
        ending = 6 if length > _SHORTEST_STEM else 2 if length == _SHORTEST_STEM else 0
        inflected = rf"(?<!{_LETTER}){_LETTER}{{0,{prefix}}}{stem}{_LETTER}{{0,{ending}}}(?!{_LETTER})"
        in_compound = f"|{regex.escape(self.word.text)}" if length >= _LONG_STEM else ""
        return regex.compile(f"(?V1){inflected}{in_compound}")

    @cached_property
    def _anchor(self) -> str:
        """A string that every match holds. Looking for it is many times quicker than the pattern."""
        return self.stem[-3:] if self.stem.isdigit() else self.stem


def terms_of_value(value: str) -> list[InflectedWord]:
    """Return the terms that could give a value away, in its order."""
    if email := _EMAIL.fullmatch(value):
        # Many share a domain, and "info" or "ada" before it is an ordinary word.
        return (
            [] if email[1].isalpha() else list(as_terms([WeightedWord(fold(email[1]), 1, is_unspaced=True)]))
        )
    words = weighted_words(value)
    if is_long_number(value):
        # Its first groups are an area's or a bank's. Its end is how people refer to it.
        return list(as_terms([*words[-1:], *weighted_words(values.comparable(value)[-_LAST_DIGITS:])]))
    # A postcode is also written without its space.
    joined = [one.text + two.text for one, two in pairwise(words) if one.is_code and has_digit(two.text)]
    # The digits of "C04719283" come back without their letter, or as the last four.
    numbers = [part for run in _LONG_RUN.findall(value) for part in (run, run[-_LAST_DIGITS:])]
    return list(
        as_terms([*words, *(WeightedWord(text, 1) for text in joined), *weighted_words(" ".join(numbers))])
    )


def phrases_of_value(value: str) -> Iterator[re.Pattern[str]]:
    """Yield patterns for the lines of an address, such as "6 Mill Lane", and for the names in them.

    These count however common their words are.
    """
    for line in _ADDRESS_LINE_BREAK.split(value):
        words = line.split()
        if has_digit(line) and any(word.isalpha() and len(word) > 2 for word in words) and len(words) > 1:
            names = [pair for pair in pairwise(words) if all(w.istitle() and w.isalpha() for w in pair)]
            yield from (values.mentions_of(" ".join(each)) for each in (words, *names))


def as_terms(words: Iterable[WeightedWord]) -> Iterator[InflectedWord]:
    """Yield a term for each distinct word that weighs enough, and two for a long compound."""
    for word in dict.fromkeys(words):
        text = word.text.removeprefix(_ARABIC_ARTICLE) or word.text
        if word.weight < MIN_WEIGHT:
            continue
        if word.is_unspaced or has_digit(text):
            yield InflectedWord(word, text)
        elif len(text) >= _COMPOUND_CHARS:
            # Either half of "Erdnussallergie" can come back alone, but the first says what it is about.
            yield InflectedWord(word, text[:_LONG_STEM])
            yield InflectedWord(replace(word, weight=word.weight / 2), text[-_LONG_STEM - 2 : -2])
        else:
            ending = 3 if len(text) >= _LONG_STEM + 3 else 2
            yield InflectedWord(word, text[: max(len(text) - ending, _SHORTEST_STEM)])


def found_in(folded: str, terms: Sequence[InflectedWord]) -> list[InflectedWord]:
    """Return the terms that a folded text holds."""
    return [term for term in terms if term.is_in(folded)]


def weight_of(terms: Iterable[InflectedWord]) -> float:
    return sum(term.word.weight for term in terms)


def is_long_number(value: str) -> bool:
    """Return whether a value is only digits, and at least as many as a phone number has."""
    digits = values.comparable(value)
    return digits.isdigit() and len(digits) >= _PHONE_DIGITS
