"""Splitting a text in any language into words, each with a weight for how rare it is."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from statistics import fmean

import regex
from tiktoken_ext.openai_public import o200k_base  # type: ignore[import-untyped]

from memory.language.scripts import CJK, FIRST_UNSPACED, UNSPACED
from memory.language.terms import STOP_WORDS, fold
from memory.llm.tokens import count_tokens
from memory.store.tables import Message

_COMMONEST_RANK, _RAREST_RANK = 2_000, 200_000
_ROUND_NUMBER_WEIGHT = 0.3
_PAIR_FACTOR = 1.4
"""Two characters together tell more than either does."""

_RUN = regex.compile(
    rf"""(?V1)(?P<katakana>[\p{{Katakana}}ー]+) | (?P<hiragana>\p{{Hiragana}}+)
      | (?P<syllables>[\p{{Han}}\p{{Hangul}}]+) | (?P<letters>[[{UNSPACED}]--[{CJK}ー]]+)
      | \d+(?:[.,]\d{{3}}(?!\d))+ | [[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+""",
    regex.VERBOSE,
)
_ESCAPE = regex.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_COMMON_NUMBER = regex.compile(r"\d\d?0{2,}|19\d\d|20[0-4]\d")
"""One or two digits and then zeros, or a year: a number that unrelated texts share by chance."""
_QUANTITY = regex.compile(r"\d{1,4}\p{L}{1,3}")


@dataclass(frozen=True, slots=True)
class WeightedWord:
    """A word, and how much its presence in two texts suggests that one retells the other."""

    text: str
    """Folded. Where a script has no spaces, it is a few neighbouring characters."""
    weight: float
    """From 0 for "the" to 1 for a word that few texts hold."""
    is_unspaced: bool = False

    @property
    def is_code(self) -> bool:
        """Whether it is a number, or a mix of letters and digits, that would not turn up by chance."""
        return self.weight == 1 and has_digit(self.text)


def weighted_words(text: str) -> list[WeightedWord]:
    """Return the words of a text in order, with their weights and without English stop words."""
    words = []
    for run in _RUN.finditer(fold(text)):
        match run.lastgroup:
            case "syllables":
                words += _syllable_pairs(run[0])
            case "letters":  # As in Thai, where four of them are about half a word.
                words += (
                    WeightedWord(each, _rarity(each) * 0.45, is_unspaced=True)
                    for each in _overlapping_pieces(run[0], 4)
                )
            case "katakana":
                words.append(WeightedWord(run[0], _rarity(run[0]), is_unspaced=True))
            case "hiragana":  # Mostly endings and particles.
                words.append(WeightedWord(run[0], _rarity(run[0]) / 3, is_unspaced=True))
            case _ if run[0] not in STOP_WORDS:
                word = run[0].replace(",", "").replace(".", "")
                words.append(
                    WeightedWord(word, _number_weight(word) if has_digit(word) else _word_weight(word))
                )
    return words


def readable_text(message: Message) -> str:
    """Return all of a message that could reach a model, with a tool call's arguments and reasoning."""
    details = {name: value for name, value in (message.details or {}).items() if name != "sources"}
    extras = _strings(details) if message.role == "tool" else ()
    return "\n".join([message.visible_text, *extras])


def _strings(value: object) -> Iterator[str]:
    """Yield every string inside a JSON value."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, str):
        # Arguments are JSON in a string, where letters outside ASCII may be escaped.
        yield _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", value)


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _word_weight(word: str) -> float:
    """Return a word's rarity, capped by its length.

    The vocabulary lacks many short, common words of languages other than English.
    """
    return min(_rarity(word), 0.6 + 0.05 * len(word))


def _syllable_pairs(run: str) -> list[WeightedWord]:
    """Return a run's overlapping pairs, which stand in for words in a script that does not mark them."""
    if len(run) == 1:
        # A lone character weighs less, since it is also a part of many longer words.
        return [WeightedWord(run, _rarity(run) ** 2, is_unspaced=True)]
    return [
        WeightedWord(pair, min(_rarity(pair), _PAIR_FACTOR * fmean(map(_rarity, pair))), is_unspaced=True)
        for pair in _overlapping_pieces(run, 2)
    ]


def _overlapping_pieces(run: str, size: int) -> Iterator[str]:
    return (run[at : at + size] for at in range(max(len(run) - size, 0) + 1))


def _number_weight(word: str) -> float:
    """Return 1 for a code, and little for a short or round number, a year or a quantity."""
    if word.isdigit():
        is_plain = len(word) < 4 or _COMMON_NUMBER.fullmatch(word)
    else:
        is_plain = len(word) < 3 or _QUANTITY.fullmatch(word)
    return _ROUND_NUMBER_WEIGHT * min(len(word), 3) / 2 if is_plain else 1


def _rarity(word: str) -> float:
    """Return a word's rank by frequency on a logarithmic scale, from 0 for common to 1 for unknown."""
    rank = max(_ranks().get(word, _RAREST_RANK), _COMMONEST_RANK)
    return math.log(rank / _COMMONEST_RANK) / math.log(_RAREST_RANK / _COMMONEST_RANK)


@cache
def _ranks() -> dict[str, int]:
    """Return each word's rank by frequency.

    A tokenizer's vocabulary is in order of frequency, and covers many languages.
    """
    count_tokens("")  # Points tiktoken at the vocabularies that litellm ships.
    ranks: dict[str, int] = {}
    for token, rank in o200k_base()["mergeable_ranks"].items():
        with suppress(UnicodeDecodeError):
            text = token.decode()
            # In a script with spaces, a token that has none before it is only the end of a word.
            if text[0] == " " or text[0] >= FIRST_UNSPACED:
                ranks.setdefault(fold(text.lstrip()), rank)
    return ranks
