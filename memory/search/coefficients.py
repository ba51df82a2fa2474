"""The ranker's fitted weights, read from the file that `python -m benchmarks.fit` writes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import orjson

from memory.search.encoder import Floats

TextKind = Literal["turns", "documents", "transcripts"]
Signals = dict[str, Floats]
"""For each signal's name, its value for every candidate."""
Weights = Mapping[str, float]

COEFFICIENTS_FILE = Path(__file__).with_name("coefficients.json")
SPECTRAL = "spectral."
"""Starts the name of a spectral signal. The rest of the name is its filter's width in tokens."""


@dataclass(frozen=True, slots=True)
class Coefficients:
    with_vectors: Weights
    keywords_only: Weights

    @property
    def spectral_widths(self) -> list[int]:
        """The filters that have a weight. Spectral scoring runs only if there are any."""
        return [int(name.removeprefix(SPECTRAL)) for name in self.with_vectors if name.startswith(SPECTRAL)]

    def score(self, signals: Signals) -> Floats:
        """Return each candidate's score, by the weights for the signals that it has."""
        return weighted_sum(self.with_vectors if "mean.cosine" in signals else self.keywords_only, signals)


@cache
def shipped(kind: TextKind) -> Coefficients:
    return Coefficients(**orjson.loads(COEFFICIENTS_FILE.read_bytes())[kind])


def weighted_sum(weights: Weights, signals: Signals) -> Floats:
    values = np.array([signals[name] for name in weights], np.float32)
    return np.asarray(np.array(list(weights.values()), np.float32) @ values)
