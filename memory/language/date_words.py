"""The words in which 19 languages write dates, and where they stand in a text.

`date_words.json` is made by `benchmarks.memory.dates.vocabulary`. For each language it lists phrases by kind
and value:

    named                  "yesterday" is `day -1`
    month, short_month     1 to 12; `month_first` and `short_month_first` can stand before the day
    weekday, lone_weekday  0 to 6; the second kind needs no "last" or "next" to be a weekday
    unit, one_unit         "days" is `day`; the second kind is singular
    which, which_after     "last" is -1, before or after its noun
    past                   as in "the past week", which runs up to today
    sign, sign_after       "ago" is -1, before or after the count
    number                 "three" is 3
    day_mark, link, of     what follows a day's figure, what joins a year to a month, and "of" alone
    cue                    makes the next word a month or a weekday, as in "in May"
    since, between         open a range
    conjunction            parts two dates that are no range
    no_date                holds a word for a date, but is none
    common                 tells the language from others
    homograph              a word for a date that is an everyday word elsewhere
    distinctive            a word for a date that is too long to be anything else
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from math import sqrt
from pathlib import Path
from typing import NamedTuple

import regex

from memory.language.chinese import to_simplified
from memory.language.scripts import UNSPACED

VOCABULARY = Path(__file__).with_name("date_words.json")
ENGLISH = "en"

# Hyphens and apostrophes only part words. A figure keeps its decimals, so that "1.5 years" holds no 5.
_TOKEN = regex.compile(
    rf"(?V1)[a-z]++(?![\p{{L}}--[{UNSPACED}]])|\d+(?:[.,:]\d{{1,3}}(?!\d))*+|[{UNSPACED}]"
    rf"|[[\p{{L}}\p{{M}}]--[{UNSPACED}ʼ]]+|[^\s'’ʼ-]"
)
# What writers leave out: strokes, Arabic's hamza and short vowels, and Hindi's nukta.
_PLAIN = str.maketrans("đıłأإآ", "dilااا", "\u064b\u064c\u064d\u064e\u064f\u0650\u0651\u0652\u093c")
_HAS_OPTIONAL_MARK = re.compile(f"[{''.join(map(chr, _PLAIN))}]")
_SAME_SCRIPT = [
    each.split() for each in ("en de fr es pt it nl pl tr vi id", "ru uk", "zh ja", "ar", "hi", "th", "ko")
]
_TRAITS = ("cue", "since", "between", "link", "conjunction", "homograph", "distinctive")
_FIGURE_DIGITS = 3


class DateWord(NamedTuple):
    """One reading of the tokens from some place up to `end`. A figure belongs to no language."""

    language: str | None
    kind: str
    value: str
    end: int


def tokens_of(folded: str) -> tuple[list[str], list[tuple[int, int]]]:
    """Split folded text into tokens, as the vocabulary spells them, and return them with their spans."""
    found = list(_TOKEN.finditer(to_simplified(folded)))
    tokens = [each[0] for each in found]
    if _HAS_OPTIONAL_MARK.search(folded):
        tokens = [token.translate(_PLAIN) for token in tokens]
    return tokens, [each.span() for each in found]


def rivals_of(language: str) -> list[str]:
    """Return the languages that are written in the same script as this one, itself included."""
    return next(rivals for rivals in _SAME_SCRIPT if language in rivals)


class Vocabulary:
    """The phrases of every language, indexed for one pass over a text."""

    def __init__(self, languages: dict[str, dict[str, dict[str, str]]]) -> None:
        self._readings: dict[str, list[tuple[str, str, str]]] = {}
        self._speakers: defaultdict[str, list[str]] = defaultdict(list)
        self.traits: dict[str, set[str]] = {trait: set() for trait in _TRAITS}
        """The phrases of those kinds that are looked up beside a date, in whichever language."""
        for language, kinds in languages.items():
            for kind, values in kinds.items():
                for value, phrases in values.items():
                    self._add(language, kind, value, phrases.split("|"))

    def _add(self, language: str, kind: str, value: str, phrases: list[str]) -> None:
        if kind in self.traits:
            self.traits[kind].update(phrases)
        elif kind == "common":
            for phrase in phrases:
                self._speakers[phrase].append(language)
        else:
            for phrase in phrases:
                self._readings.setdefault(phrase, []).append((language, kind, value))
                while phrase := phrase.rpartition(" ")[0]:
                    self._readings.setdefault(phrase, [])

    def words_at(self, tokens: Sequence[str], start: int, languages: Collection[str]) -> list[DateWord]:
        """Return every reading, in these languages, of the tokens that begin at `start`."""
        if start >= len(tokens):
            return []
        phrase, end, words = tokens[start], start + 1, []
        if phrase.isdecimal() and len(phrase) <= _FIGURE_DIGITS:
            phrase = str(int(phrase))
            words = [DateWord(None, kind, phrase, end) for kind in ("number", "figure")]
        while (readings := self._readings.get(phrase)) is not None:
            words += [DateWord(*each, end) for each in readings if each[0] in languages]
            if end == len(tokens):
                break
            phrase, end = f"{phrase} {tokens[end].lstrip('0')}", end + 1
        return words

    def likelihoods(self, tokens: Sequence[str]) -> dict[str, float]:
        """Return how well each language fits a text, where the best fit of each script has 1.

        Each common word is a vote for the languages that have it, and counts for less the more they are.
        """
        votes: defaultdict[str, float] = defaultdict(float)
        for token, times in Counter(tokens).items():
            for language in (speakers := self._speakers.get(token, ())):
                votes[language] += times / sqrt(len(speakers))
        likelihoods: dict[str, float] = {}
        for rivals in _SAME_SCRIPT:
            best = max(votes[language] for language in rivals)
            likelihoods |= {language: votes[language] / best if best else 1.0 for language in rivals}
        return likelihoods


@cache
def vocabulary() -> Vocabulary:
    return Vocabulary(json.loads(VOCABULARY.read_bytes()))
