"""Turning a message's token vectors into what the routing heads see of it, and of each of its words."""

from functools import cache

import numpy as np
import regex

from memory.language.scripts import UNSPACED
from memory.language.terms import fold, hashed
from memory.search.encoder import DIMENSIONS, Encodes, Floats, unit_length
from memory.search.intent_reader import framed_mean
from memory.text import Span

_DIRECTIONS = 1536
_WORD = regex.compile(rf"(?V1)[{UNSPACED}]\p{{M}}*|(?:[\w--{UNSPACED}]++['’.-]?)+(?<=\w)[+#]*|\S")
_PIECE_LETTERS = 4


def word_spans(text: str) -> list[Span]:
    """Return the spans of the words and signs. In a script without spaces, each letter counts as a word."""
    return [word.span() for word in _WORD.finditer(text)]


class Encoded:
    """A text's token vectors, from which the heads' inputs are made."""

    def __init__(self, encoder: Encodes, text: str) -> None:
        self._vectors, self._tokens = encoder.encode(text)
        self._apart = unit_length(self._vectors - self._vectors.mean(axis=0))
        self._text = text

    def message(self) -> Floats:
        """Return the vector of the whole message.

        A mean holds mostly the subject, while one word such as "all" or "many" can decide the kind. So the
        vector also says how far any one token stands out, in each of many directions.
        """
        peaks = (self._apart @ _directions()).max(axis=0)
        return unit_length(np.concatenate([framed_mean(self._vectors), unit_length(peaks - peaks.mean())]))

    def each_word(self) -> Floats:
        """Return a vector for each word, which also describes its two neighbours."""
        words, (starts, ends) = np.array(word_spans(self._text)).reshape(-1, 2), np.array(self._tokens).T
        overlaps = (starts < words[:, 1:]) & (words[:, :1] < ends)
        own = np.vstack(
            [self._apart[0], unit_length(overlaps.astype(np.float32) @ self._apart), self._apart[-1]]
        )
        return unit_length(np.hstack([own[:-2], 1.5 * own[1:-1], own[2:]]))


class SpellingEncoder:
    """Stands in where no encoder reads a text. To it, words are alike if they are spelled alike."""

    name = "spelling"

    def reads(self, text: str) -> bool:
        return True

    def encode(self, text: str) -> tuple[Floats, list[Span]]:
        spans = [(0, 0), *word_spans(text), (0, 0)]
        words = [f"<{fold(text[start:end])}>" for start, end in spans]
        vectors = [
            _hashed([before + word]) + 2 * _hashed([word]) + 2 * _hashed(_pieces(word))
            for before, word in zip(["", *words], words, strict=False)
        ]
        return unit_length(np.array(vectors)), spans


def _pieces(word: str) -> list[str]:
    return [word[at : at + _PIECE_LETTERS] for at in range(max(len(word) - _PIECE_LETTERS, 0) + 1)]


def _hashed(strings: list[str]) -> Floats:
    """Return a direction that stands for the strings. Each picks two at random, always the same."""
    picks = [pick % _DIRECTIONS for each in strings for pick in divmod(hashed(each), _DIRECTIONS)]
    return unit_length(_directions().T[picks].sum(axis=0))


@cache
def _directions() -> Floats:
    return np.random.RandomState(0).standard_normal((DIMENSIONS, _DIRECTIONS)).astype(np.float32)
