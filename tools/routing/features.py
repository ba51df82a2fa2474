"""Turning a message's token vectors into what the routing heads see of it, and of each of its words."""

import numpy as np

from memory.language.terms import hashed
from memory.search.encoder import Encodes, Floats, unit_length
from memory.search.intent_reader import framed_mean
from memory.search.spelling_encoder import random_directions, spellings, word_spans

_SPELLING_SLOTS = 4096
_SPELLING_WEIGHT = 0.8


class Encoded:
    """A text's token vectors, from which the heads' inputs are made."""

    def __init__(self, encoder: Encodes, text: str) -> None:
        self._vectors, self._tokens = encoder.encode(text)
        self._text = text

    def message(self) -> Floats:
        """Return the vector of the whole message.

        A mean holds mostly the subject, while one word such as "all" or "many" can decide the kind. So the
        vector also says how far any one token stands out, in each of many directions. Its last part is the
        spelling, for slang and slips that mean nothing to the encoder.
        """
        peaks = (random_directions() @ self._apart().T).max(axis=1)
        spelling = np.zeros(_SPELLING_SLOTS, np.float32)
        spelling[[hashed(each) % _SPELLING_SLOTS for word in spellings(self._text) for each in word]] = 1
        parts = unit_length(peaks - peaks.mean()), _SPELLING_WEIGHT * unit_length(spelling)
        return unit_length(np.concatenate([framed_mean(self._vectors), *parts]))

    def each_word(self) -> Floats:
        """Return a vector for each word, which also describes its two neighbours."""
        words, (starts, ends) = np.array(word_spans(self._text)).reshape(-1, 2), np.array(self._tokens).T
        overlaps, apart = (starts < words[:, 1:]) & (words[:, :1] < ends), self._apart()
        own = np.vstack([apart[0], unit_length(overlaps.astype(np.float32) @ apart), apart[-1]])
        return unit_length(np.hstack([own[:-2], 1.5 * own[1:-1], own[2:]]))

    def _apart(self) -> Floats:
        return unit_length(self._vectors - self._vectors.mean(axis=0))
