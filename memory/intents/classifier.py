"""A linear head on an encoder's vectors, fitted from labelled examples."""

import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from memory.cached_files import made_once

Label = TypeVar("Label", bound=str)
T = TypeVar("T")
Vector = NDArray[np.float32]

_PENALTY = 5e-5
_STEPS = 300
_STEP_SIZE = 3.0
_MOMENTUM = 0.95

logger = logging.getLogger(__name__)


class Classifier(Generic[Label]):
    """Gives each label's probability for a text's vector, by logistic regression.

    Making one blocks. Encoding the examples takes seconds, so the weights are kept in `folder`, and fitted
    again only for other examples or another encoder. `embed` must return vectors of one length, from 1 to 2.
    The longer they are, the more closely the examples are fitted.
    """

    def __init__(
        self, examples: Mapping[Label, Sequence[T]], embed: Callable[[T], Vector], folder: Path
    ) -> None:
        @cache
        def fit() -> Vector:
            return _fit([np.array([embed(each) for each in group]) for group in examples.values()])

        self._labels = list(examples)
        # An encoder is known by what it returns, because a name can come to mean other weights.
        probe = embed(examples[self._labels[0]][0])
        recipe = repr((list(examples.items()), _PENALTY, _STEPS)).encode() + probe.tobytes()
        try:
            self._weights = _kept(folder / f"{hashlib.sha256(recipe).hexdigest()[:32]}.npy", fit)
        except (OSError, ValueError, EOFError) as error:
            logger.warning("A classifier cannot be kept in %s, so every start fits it: %s", folder, error)
            self._weights = fit()

    def probabilities(self, vector: Vector) -> dict[Label, float]:
        return dict(zip(self._labels, _softmax(np.append(vector, 1) @ self._weights).tolist(), strict=True))


def _fit(classes: Sequence[Vector]) -> Vector:
    """Return a column of weights for each class of vectors, with the bias last. Each class counts equally."""
    sizes = np.array([len(vectors) for vectors in classes])
    inputs = np.pad(np.concatenate(classes), ((0, 0), (0, 1)), constant_values=1)
    targets = np.repeat(np.eye(len(classes), dtype=np.float32), sizes, axis=0)
    shares = np.repeat(1 / (sizes * len(classes)), sizes).astype(np.float32)[:, None]
    # The weights are a mix of the examples. With long vectors, it is quicker to compare those only once.
    likeness = inputs @ inputs.T if len(inputs) < inputs.shape[1] else None
    mix = velocity = np.zeros_like(targets)
    for _ in range(_STEPS):
        logits = inputs @ (inputs.T @ mix) if likeness is None else likeness @ mix
        gradient = shares * (_softmax(logits) - targets) + _PENALTY * mix
        velocity = _MOMENTUM * velocity - _STEP_SIZE * gradient
        mix = mix + velocity
    return np.asarray(inputs.T @ mix, np.float32)


def _softmax(logits: Vector) -> Vector:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True), np.float32)


def _kept(file: Path, fit: Callable[[], Vector]) -> Vector:
    """Return the weights in `file`, first fitting them if it is missing. Its folder may be read-only."""

    def save(draft: Path) -> None:
        with draft.open("wb") as written:
            np.save(written, fit())

    return np.asarray(np.load(file if file.exists() else made_once(file, save)))
