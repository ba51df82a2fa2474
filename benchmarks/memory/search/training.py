"""Fitting the ranker's weights with a contrastive loss (InfoNCE), by Newton's method. Nothing is random."""

from collections.abc import Sequence

import numpy as np

from benchmarks.memory.search.examples import Example
from memory.search.coefficients import TextKind, Weights, weighted_sum

# Weights start here and are drawn back here. It matters for signals that the data seldom exercises.
_PRIORS = {"keywords.bm25": 1.0, "heading.cover": 1.5, "speaker.named": 1.5, "date.named": 2.0}
# All other signals measure a match, and more of one must never count against a unit.
_SIGNED = ("form.", "role.")
# A unit's own match and speaker always count, so that it ranks above the neighbours that it lifts.
_FLOORS = {"keywords.bm25": 1.0, "tokens.match": 4.0, "mean.cosine": 1.5, "speaker.named": 0.5}
_FLOORS_OF_KIND: dict[TextKind, Weights] = {
    "turns": _FLOORS,
    # The loss is content with less, but these find more of the fitted halves' evidence.
    "documents": _FLOORS | {"tokens.match": 6.0, "mean.cosine": 3.0, "heading.cover": 1.5},
    # In a transcript, the stretch that a line is in says more than the line's own words.
    "transcripts": {name: floor / 4 for name, floor in _FLOORS.items()},
}
_DECAY = 0.01
_STEPS = 16
_STEP_SIZE = 0.5
_SWEEPS = 100


def train(sets: Sequence[Sequence[Example]], signals: Sequence[str], kind: TextKind) -> Weights:
    """Fit a weight for each signal. A set counts by the square root of its size, so none decides alone."""
    usable = [[each for each in examples if len(each.shares)] for examples in sets]
    examples = [each for group in usable for each in group]
    importance = np.array([len(group) ** -0.5 for group in usable for _ in group])
    importance /= importance.sum()
    inputs = [np.array([each.signals[name] for name in signals], np.float64) for each in examples]
    spread = np.sqrt(importance @ np.array([each.var(axis=1) for each in inputs]))
    decay = _DECAY * spread.clip(0.03) ** 2

    prior = np.array([_PRIORS.get(name, 0.0) for name in signals])
    least = _FLOORS_OF_KIND[kind]
    floors = np.array([-np.inf if name.startswith(_SIGNED) else least.get(name, 0.0) for name in signals])
    weights = np.maximum(prior, floors)
    for _ in range(_STEPS):
        slope, curvature = decay * (weights - prior), np.diag(decay)
        for example, values, share in zip(examples, inputs, importance, strict=True):
            _, chances, wanted = contrast(weights @ values, example)
            centred = values - (values @ chances)[:, None]
            slope -= share * (centred @ wanted)
            curvature += share * (centred * chances) @ centred.T
        weights += _STEP_SIZE * _newton_step(slope, curvature, floors - weights)
    return dict(zip(signals, weights.tolist(), strict=True))


def loss(weights: Weights, examples: Sequence[Example]) -> float:
    usable = [each for each in examples if len(each.shares)]
    return float(np.mean([contrast(weighted_sum(weights, each.signals), each)[0] for each in usable]))


def recalls(weights: Weights, examples: Sequence[Example], max_tokens: int = 1000) -> list[float]:
    return [each.recall(weighted_sum(weights, each.signals), max_tokens) for each in examples]


def contrast(scores: np.ndarray, example: Example) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the loss, each candidate's predicted chance to hold evidence, and the chance it should have.

    A score is per token, so a candidate's chance grows with its length.
    """
    chances = np.exp(scores - scores.max()) * example.tokens + 1e-20
    chances /= chances.sum()
    holds = example.evidence >= 0
    evidence, shares = example.evidence[holds], example.shares / example.shares.sum()
    totals = np.bincount(evidence, chances[holds])
    wanted = np.zeros(len(chances))
    wanted[holds] = chances[holds] * (shares / totals)[evidence]
    return float(-shares @ np.log(totals)), chances, wanted


def _newton_step(slope: np.ndarray, curvature: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Minimise a quadratic by coordinate descent, with no part of the step below `least`."""
    step = np.zeros(len(slope))
    for at in list(range(len(slope))) * _SWEEPS:
        step[at] = max(step[at] - (slope[at] + curvature[at] @ step) / curvature[at, at], least[at])
    return step
