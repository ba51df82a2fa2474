"""A linear head on an encoder's vectors, fitted from labelled examples."""

import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Label = TypeVar("Label", bound=str)
Vector = NDArray[np.float32]

_PENALTY = 5e-5
_STEPS = 300
_STEP_SIZE = 3.0
_MOMENTUM = 0.95

logger = logging.getLogger(__name__)


class Classifier(Generic[Label]):
    """Gives each label's probability for a text's vector, by logistic regression.

    Making one blocks. Encoding the examples takes seconds, so the weights are kept in `folder`, and fitted
    again only for other examples or another encoder. `embed` must return vectors of length 1.
    """

    def __init__(
        self, examples: Mapping[Label, Sequence[str]], embed: Callable[[str], Vector], folder: Path
    ) -> None:
        self._labels = list(examples)
        # An encoder is known by what it returns, because a name can come to mean other weights.
        probe = embed(" ".join(texts[0] for texts in examples.values()))
        recipe = repr((list(examples.items()), _PENALTY, _STEPS)).encode() + probe.tobytes()
        file = folder / f"{hashlib.sha256(recipe).hexdigest()[:32]}.npy"
        try:
            self._weights = np.load(file)
        except (OSError, ValueError, EOFError):
            self._weights = _fit([np.array([embed(text) for text in texts]) for texts in examples.values()])
            _keep(self._weights, file)

    def probabilities(self, vector: Vector) -> dict[Label, float]:
        return dict(zip(self._labels, _softmax(np.append(vector, 1) @ self._weights).tolist(), strict=True))


def _fit(classes: Sequence[Vector]) -> Vector:
    """Return a column of weights for each class of vectors, with the bias last. Each class counts equally."""
    sizes = np.array([len(vectors) for vectors in classes])
    inputs = np.pad(np.concatenate(classes), ((0, 0), (0, 1)), constant_values=1)
    targets = np.repeat(np.eye(len(classes), dtype=np.float32), sizes, axis=0)
    shares = np.repeat(1 / (sizes * len(classes)), sizes).astype(np.float32)[:, None]
    weights = velocity = np.zeros((inputs.shape[1], len(classes)), np.float32)
    for _ in range(_STEPS):
        gradient = inputs.T @ (shares * (_softmax(inputs @ weights) - targets)) + _PENALTY * weights
        velocity = _MOMENTUM * velocity - _STEP_SIZE * gradient
        weights = weights + velocity
    return weights


def _softmax(logits: Vector) -> Vector:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True), np.float32)


def _keep(weights: Vector, file: Path) -> None:
    """Save the weights in one step, since several nodes may start at once."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=file.parent) as scratch:
            np.save(draft := Path(scratch, file.name), weights)
            draft.replace(file)
    except OSError as error:
        logger.warning("A classifier could not be saved, so the next start fits it again: %s", error)
