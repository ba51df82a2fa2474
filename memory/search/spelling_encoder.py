"""A stand-in for the encoder, so that a head can be fitted where no encoder reads a text."""

from functools import cache

import numpy as np
import regex

from memory.language.scripts import UNSPACED
from memory.language.terms import fold, hashed
from memory.search.encoder import DIMENSIONS, Floats, unit_length
from memory.text import Span

_DIRECTIONS = 1536
_WORD = regex.compile(rf"(?V1)[{UNSPACED}]\p{{M}}*|(?:[\w--{UNSPACED}]++['’.-]?)+(?<=\w)[+#]*|\S")
_PIECE_LETTERS = 4


class SpellingEncoder:
    """Gives each word a vector. To it, words are alike if they are spelled alike."""

    name = "spelling"

    def reads(self, text: str) -> bool:
        return True

    def encode(self, text: str) -> tuple[Floats, list[Span]]:
        vectors = [
            _direction([pair]) + 2 * _direction([word]) + 2 * _direction(pieces)
            for pair, word, *pieces in spellings(text)
        ]
        return unit_length(np.array(vectors)), [(0, 0), *word_spans(text), (0, 0)]


def word_spans(text: str) -> list[Span]:
    """Return the spans of the words and signs. In a script without spaces, each letter counts as a word."""
    return [word.span() for word in _WORD.finditer(text)]


def spellings(text: str) -> list[list[str]]:
    """Return, for each word and for both ends: it and the word before, it alone, and its runs of letters."""
    words = ["<>", *(f"<{fold(text[start:end])}>" for start, end in word_spans(text)), "<>"]
    return [[before + word, word, *_pieces(word)] for before, word in zip(["", *words], words, strict=False)]


@cache
def random_directions() -> Floats:
    """Return random vectors as rows, always the same."""
    return np.random.RandomState(0).standard_normal((_DIRECTIONS, DIMENSIONS)).astype(np.float32)


def _pieces(word: str) -> list[str]:
    return [word[at : at + _PIECE_LETTERS] for at in range(max(len(word) - _PIECE_LETTERS, 0) + 1)]


def _direction(strings: list[str]) -> Floats:
    """Return a direction that stands for the strings. Each picks two at random, always the same."""
    picks = [pick % _DIRECTIONS for each in strings for pick in divmod(hashed(each), _DIRECTIONS)]
    return unit_length(random_directions()[picks].sum(axis=0))
