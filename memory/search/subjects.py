"""Telling whose words a query is after, by its meaning.

One word decides it, such as "my" or "recomendaste", and a query's mean vector holds little but its topic. So
each token votes, with the part of its vector that sets it apart from the others.
"""

import threading
import tomllib
from collections.abc import Mapping, Sequence
from enum import StrEnum, auto
from pathlib import Path

import numpy as np

from memory.search.encoder import DIMENSIONS, Encodes, Floats, unit_length
from memory.text import Span

_EXAMPLES = Path(__file__).with_name("subjects.toml")
_PENALTY = 2e-4
_STEPS = 200
_STEP_SIZE = 5.0
_MOMENTUM = 0.9


class Subject(StrEnum):
    user = auto()
    """The user's own life, or what they said."""
    assistant = auto()
    """What the assistant said."""
    both = auto()
    """What the two talked about."""
    other = auto()


UNKNOWN_SUBJECT: Mapping[Subject, float] = dict(zip(Subject, (0.4, 0.1, 0.1, 0.4), strict=True))
"""The probabilities for a query that no encoder reads."""


class SubjectReader:
    """Gives each subject's probability. Its odds against `other` are the sum of its tokens' votes."""

    def __init__(self, encoder: Encodes) -> None:
        texts = tomllib.loads(_EXAMPLES.read_text("utf-8"))
        groups = [texts[subject].splitlines() for subject in Subject]
        examples = [_voters(*encoder.encode(text)) for group in groups for text in group]
        self._weights = _fit(examples, np.repeat(np.eye(len(groups)), list(map(len, groups)), axis=0))

    def read(self, vectors: Floats, spans: Sequence[Span]) -> Mapping[Subject, float]:
        """Classify a query, given what the encoder returned for it."""
        odds = np.append(np.exp(_voters(vectors, spans) @ self._weights).sum(axis=0), 1)
        return dict(zip(Subject, (odds / odds.sum()).tolist(), strict=True))


_readers: dict[str, SubjectReader] = {}
_fitting = threading.Lock()


def subject_reader(encoder: Encodes) -> SubjectReader:
    """Return the encoder's reader. The first call fits it, which blocks for most of a second."""
    with _fitting:
        if encoder.name not in _readers:
            _readers[encoder.name] = SubjectReader(encoder)
        return _readers[encoder.name]


def _voters(vectors: Floats, spans: Sequence[Span]) -> Floats:
    """Return what sets each token of the text apart, and a constant for the bias."""
    own = vectors[[start < end for start, end in spans]]
    apart = unit_length(own - own.sum(axis=0) / max(len(own), 1))
    return np.pad(apart, ((0, 0), (0, 1)), constant_values=0.5)


def _fit(examples: Sequence[Floats], targets: Floats) -> Floats:
    """Return a column of weights for each subject but `other`, by gradient descent on the log loss."""
    lengths = np.array([len(example) for example in examples])
    tokens = np.concatenate(examples)
    weights = velocity = np.zeros((DIMENSIONS + 1, len(Subject) - 1), np.float32)
    for _ in range(_STEPS):
        votes = np.exp(tokens @ weights)
        odds = np.add.reduceat(votes, lengths.cumsum() - lengths)
        errors = odds / (1 + odds.sum(axis=1, keepdims=True)) - targets[:, :-1]
        blame = votes * np.repeat(errors / odds / len(examples), lengths, axis=0).astype(np.float32)
        velocity = _MOMENTUM * velocity - _STEP_SIZE * (tokens.T @ blame + _PENALTY * weights)
        weights = weights + velocity
    return weights
