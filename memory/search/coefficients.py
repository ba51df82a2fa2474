"""The ranker's fitted numbers. `python -m benchmarks.fit` writes the file that they come from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import orjson

from memory.search.encoder import Floats

Kind = Literal["turns", "documents"]

COEFFICIENTS_FILE = Path(__file__).with_name("coefficients.json")
MODES = ("value", "topic", "topic in a transcript")
"""The kinds of search. A query is a blend of them."""


@dataclass(frozen=True, slots=True)
class Weights:
    signals: Sequence[str]
    table: Floats
    """A row for each signal, and a column for each of `MODES`."""

    def score(self, signals: Mapping[str, Floats], blend: Floats) -> Floats:
        return np.asarray(
            (self.table @ blend) @ np.array([signals[name] for name in self.signals], np.float32)
        )


@dataclass(frozen=True, slots=True)
class Coefficients:
    cutoffs: Sequence[float]
    """Of the sinc filters over token vectors, in cycles a token."""
    with_vectors: Weights
    keywords_only: Weights


@cache
def shipped(kind: Kind) -> Coefficients:
    stored = orjson.loads(COEFFICIENTS_FILE.read_bytes())[kind]
    tables = (stored["with_vectors"], stored["keywords_only"])
    return Coefficients(
        stored["cutoffs"],
        *(Weights(list(each), np.array(list(each.values()), np.float32)) for each in tables),
    )
