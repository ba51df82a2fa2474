"""The ranker's fitted numbers. `python -m benchmarks.fit` writes the file that they come from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import orjson

from memory.search.encoder import Floats

Kind = Literal["turns", "documents"]

COEFFICIENTS_FILE = Path(__file__).with_name("coefficients.json")


@dataclass(frozen=True, slots=True)
class Network:
    """A weighted sum of the signals, corrected by one small hidden layer."""

    signals: Sequence[str]
    linear: Floats
    hidden: Floats
    bias: Floats
    output: Floats

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Network":
        rows = np.array(list(stored["signals"].values()), np.float32)
        bias, output = (np.array(stored[part], np.float32) for part in ("bias", "output"))
        return cls(list(stored["signals"]), rows[:, 0], rows[:, 1:], bias, output)

    def score(self, signals: Mapping[str, Floats]) -> Floats:
        return self.apply(np.array([signals[name] for name in self.signals], np.float32).T)

    def apply(self, inputs: Floats) -> Floats:
        return np.asarray(
            inputs @ self.linear + np.maximum(inputs @ self.hidden + self.bias, 0) @ self.output
        )


@dataclass(frozen=True, slots=True)
class Coefficients:
    cutoffs: Sequence[float]
    """Of the sinc filters over token vectors, in cycles a token."""
    with_vectors: Network
    keywords_only: Network


@cache
def shipped(kind: Kind) -> Coefficients:
    stored = orjson.loads(COEFFICIENTS_FILE.read_bytes())[kind]
    networks = (Network.from_json(stored[name]) for name in ("with_vectors", "keywords_only"))
    return Coefficients(stored["cutoffs"], *networks)
