"""The baselines that search is compared with: BM25, mean vectors, and the two fused by reciprocal rank."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from memory.language.terms import fold, stems_of, words_of
from memory.llm.tokens import count_tokens
from memory.packing import fill
from memory.search.encoder import Encoder, Floats, unit_length

Method = Literal["bm25", "vectors", "hybrid"]

METHODS: tuple[Method, ...] = ("bm25", "vectors", "hybrid")
_K1, _B = 1.2, 0.75
_FUSION_RANK = 60


class Baselines:
    """`Baselines(texts, encoder).search(query, 1000)` gives the places of the best texts that fit."""

    def __init__(self, texts: Sequence[str], encoder: Encoder, costs: Sequence[int] | None = None) -> None:
        self._texts, self._encoder = texts, encoder
        self._costs = costs or [count_tokens(text) for text in texts]
        self._postings: dict[str, dict[int, int]] = defaultdict(dict)
        lengths = np.zeros(len(texts))
        for place, text in enumerate(texts):
            counts = Counter(_terms(text))
            lengths[place] = counts.total()
            for term, count in counts.items():
                self._postings[term][place] = count
        self._damping = _K1 * (1 - _B + _B * lengths / lengths.mean())

    def search(self, query: str, max_tokens: int, method: Method = "hybrid") -> list[int]:
        return self.pack(self.rank(query)[method], max_tokens)

    def pack(self, order: Sequence[int], max_tokens: int) -> list[int]:
        return fill(order, self._costs.__getitem__, max_tokens)

    def rank(self, query: str) -> dict[Method, list[int]]:
        """Return every text's place, best first, by each method."""
        keywords = self._bm25(query)
        by_keywords = np.argsort(-keywords, kind="stable")
        by_vectors = np.argsort(-(self._vectors @ self._embed(query)), kind="stable")
        fused = np.zeros(len(self._texts))
        for order in (by_keywords[: np.count_nonzero(keywords)], by_vectors):
            fused[order] += 1 / (_FUSION_RANK + 1 + np.arange(len(order)))
        orders = (by_keywords, by_vectors, np.argsort(-fused, kind="stable"))
        return {method: order.tolist() for method, order in zip(METHODS, orders, strict=True)}

    @cached_property
    def _vectors(self) -> Floats:
        return np.array([self._embed(text) for text in self._texts])

    def _embed(self, text: str) -> Floats:
        return unit_length(self._encoder.run(text)[0].mean(axis=0))

    def _bm25(self, query: str) -> np.ndarray:
        scores = np.zeros(len(self._texts))
        for term in set(_terms(query)) & self._postings.keys():
            places, counts = np.array(list(self._postings[term].items())).T
            rarity = np.log1p((len(scores) - len(places) + 0.5) / (len(places) + 0.5))
            scores[places] += rarity * counts * (_K1 + 1) / (counts + self._damping[places])
        return scores


def _terms(text: str) -> list[str]:
    """Return stems without stop words, and for Chinese, characters and their pairs."""
    stems = stems_of(words_of(fold(text)))
    return stems + [a + b for a, b in pairwise(stems) if len(a + b) == 2 and not (a + b).isascii()]
