"""Judging how well a user's description of something fits a fact or a sentence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np

from memory.erasure.kinds_of_detail import ANOTHERS, JUST_SAID, NOTHING_IN_PARTICULAR, DetailKinds
from memory.erasure.retellings.inflections import as_terms, found_in
from memory.erasure.retellings.words import weighted_words
from memory.key_info.values import keywords
from memory.language.terms import fold, words_of
from memory.search.encoder import Encoder, Floats, unit_length

# Cosine similarities, for the default encoder.
_GOOD, _GOOD_WITH_A_WORD, _GOOD_WITH_ITS_WORDS, _GOOD_OF_ITS_KIND, _NEAR = 0.6, 0.5, 0.35, 0.45, 0.42
_NAMES_A_KIND_EXACTLY, _NAMES_A_KIND, _NAMES_A_KIND_BY_WORD = 0.93, 0.83, 0.72
_TELLS_OF_A_KIND, _SURELY_OF_A_KIND = 0.55, 0.75
_FEWEST_WORDS = 3
"""The vector of a shorter sentence, such as "ok", is near to almost anything."""
_TOPIC_WORD_WEIGHT, _TOPIC_WORD_SIMILARITY, _SHARE_OF_NEAREST_WORD = 0.35, 0.4, 0.7


@dataclass(frozen=True, slots=True)
class Fit:
    similarity: float = 0
    is_good: bool = False

    @property
    def is_near(self) -> bool:
        return self.similarity >= _NEAR


class Description:
    """A description that is judged by its words alone: a text fits if it holds all of them."""

    kind: str | None = None
    """The common detail that it names, such as a phone number, if any."""
    is_exact: bool = False
    """Whether it says no more than that. "My lucky number" only resembles "my number"."""

    def __init__(self, words: str) -> None:
        self.words = words
        self._keywords = keywords(words)

    @property
    def is_vague(self) -> bool:
        """Whether it says nothing of the thing itself, as "that" or "everything" do."""
        return self.kind in (NOTHING_IN_PARTICULAR, JUST_SAID) or not self._keywords

    def fit(self, *texts: str) -> Fit:
        """Return how well it fits the thing that the texts tell of together."""
        share = Description.similarity(self, " ".join(texts))
        return Fit(share, is_good=share == 1)

    def similarity(self, text: str) -> float:
        return len(self._keywords & keywords(text)) / max(len(self._keywords), 1)

    def topic_words(self, fitting: Sequence[str]) -> list[str]:
        """Return those of its words that say what the `fitting` sentences are about."""
        words = weighted_words(self.words) if fitting else []
        is_telling = any(word.weight >= _TOPIC_WORD_WEIGHT for word in words)
        return [word.text for word in words] if is_telling else []


class EncodedDescription(Description):
    """A description that is judged by its meaning too."""

    def __init__(self, words: str, vector: Callable[[str], Floats], kinds: DetailKinds) -> None:
        super().__init__(words)
        self._vector, self._kinds = cache(vector), kinds
        likely = kinds.nearest(self._vector(words), _NAMES_A_KIND_BY_WORD)
        is_spelled_out = likely and keywords(likely) <= self._keywords
        self.kind = likely if is_spelled_out else kinds.nearest(self._vector(words), _NAMES_A_KIND)
        self.is_exact = bool(kinds.nearest(self._vector(words), _NAMES_A_KIND_EXACTLY))
        # Of its words, only the one that carries its meaning counts in any inflection.
        self._telling = list(
            as_terms(
                word
                for word in weighted_words(words)
                if word.weight >= _TOPIC_WORD_WEIGHT
                and self._vector(word.text) @ self._vector(words) >= _SURELY_OF_A_KIND
            )
        )

    def fit(self, *texts: str) -> Fit:
        vector = unit_length(np.sum([self._vector(text) for text in texts if text], axis=0))
        similarity = float(vector @ self._vector(self.words))
        folded = fold(" ".join(texts))
        is_long = len(words_of(folded)) >= _FEWEST_WORDS
        if self.kind:
            if (kind := self._kind_of(texts)) == self.kind:
                return Fit(
                    similarity, similarity >= _GOOD_OF_ITS_KIND and not self._is_of_someone_else(texts)
                )
            return (
                Fit(similarity)
                if (kind or self.kind).removeprefix(ANOTHERS) in self.kind and is_long
                else Fit()
            )
        if super().fit(*texts).is_good:
            return Fit(similarity, similarity >= _GOOD_WITH_ITS_WORDS)
        if not is_long:
            return Fit(similarity, is_good=True) if similarity >= _SURELY_OF_A_KIND else Fit()
        least = _GOOD_WITH_A_WORD if found_in(folded, self._telling) else _GOOD
        return Fit(similarity, similarity >= least and not self._kinds.nearest(vector, _SURELY_OF_A_KIND))

    def similarity(self, text: str) -> float:
        return float(self._vector(text) @ self._vector(self.words))

    def topic_words(self, fitting: Sequence[str]) -> list[str]:
        if self.kind or not fitting:  # "My phone broke" does not tell a phone number.
            return []
        topic = unit_length(np.sum([self._vector(sentence) for sentence in fitting], axis=0))
        telling = (word.text for word in weighted_words(self.words) if word.weight >= _TOPIC_WORD_WEIGHT)
        nearness = {word: float(self._vector(word) @ topic) for word in telling}
        least = max(_TOPIC_WORD_SIMILARITY, _SHARE_OF_NEAREST_WORD * max(nearness.values(), default=0))
        return [word for word, similarity in nearness.items() if similarity >= least]

    def _is_of_someone_else(self, texts: Sequence[str]) -> bool:
        """Return whether the description names one person, such as a brother, and the texts only others."""
        if not (self.kind or "").startswith(ANOTHERS):
            return False
        meant, *named = (self._kinds.person(self._vector(text)) for text in (self.words, *texts) if text)
        return bool(meant and any(named) and meant not in named)

    def _kind_of(self, texts: Sequence[str]) -> str | None:
        """Return the kind of the first text that has one, unless a later one says that it is another's."""
        kinds = [
            kind
            for text in texts
            if text and (kind := self._kinds.nearest(self._vector(text), _TELLS_OF_A_KIND))
        ]
        return next((kind for kind in kinds if kind == ANOTHERS + kinds[0]), kinds[0] if kinds else None)


def describe(words: str, encoder: Encoder | None) -> Description:
    """Return a description that uses the encoder, if there is one that reads its script."""
    if encoder and encoder.reads(words):
        return EncodedDescription(words, partial(sentence_vector, encoder), _kinds(encoder))
    return Description(words)


@lru_cache(1)
def _kinds(encoder: Encoder) -> DetailKinds:
    return DetailKinds(partial(sentence_vector, encoder))


def sentence_vector(encoder: Encoder, text: str) -> Floats:
    return unit_length(encoder.encode(text)[0].mean(axis=0))
