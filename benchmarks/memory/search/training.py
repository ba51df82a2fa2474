"""Fitting the ranker's weights with a contrastive loss (InfoNCE), by Adam."""

from collections.abc import Sequence

import numpy as np

from benchmarks.memory.search.examples import Example
from memory.search.coefficients import MODES, Weights
from memory.search.encoder import Floats

# Weights start here and are drawn back here. It matters for signals that the data seldom exercises.
_PRIORS = {
    "keywords.bm25": 1.0,
    "heading.cover": 1.5,
    "heading.mean": 1.0,
    "speaker.named": 1.5,
    "date.named": 2.0,
}
# All other signals measure a match, and more of one must never count against a unit.
_SIGNED = ("form.", "role.", "feedback.typical")
# Outside transcripts, a unit's own match always counts, so that it leads the neighbours that it lifts.
_FLOORS = {"keywords.bm25": 1.0, "tokens.match": 4.0, "mean.cosine": 1.5}
_BATCH = 24
_RATE = 0.04
_DECAY = 0.01


def train(
    sets: Sequence[Sequence[Example]], signals: Sequence[str], steps: int = 800, seed: int = 0
) -> Weights:
    """Each data set counts by the square root of its size, so that no large one decides alone."""
    random = np.random.default_rng(seed)
    usable = [[each for each in examples if len(each.shares)] for examples in sets]
    examples = [each for group in usable for each in group]
    chances = np.concatenate([np.full(len(group), len(group) ** -0.5) for group in usable])
    chances /= chances.sum()
    inputs = [np.array([each.signals[name] for name in signals], np.float32).T for each in examples]
    inputs = [each - each.mean(axis=0) for each in inputs]
    spread = np.concatenate([inputs[at] for at in random.choice(len(inputs), 300, p=chances)]).std(axis=0)
    scale = np.where(spread > 1e-6, spread.clip(0.03), 1)[:, None]

    prior = np.array([[_PRIORS.get(name, 0)] for name in signals], np.float32) * scale
    least = [-np.inf if name.startswith(_SIGNED) else _FLOORS.get(name, 0) for name in signals]
    floors = np.minimum(np.array(least, np.float32)[:, None] * scale, [np.inf, np.inf, 0]).astype(np.float32)
    table = np.tile(prior, len(MODES))
    momentum, variance = np.zeros((2, *table.shape), np.float32)
    for step in range(1, steps + 1):
        slope = _DECAY * (2 * table - prior - table.mean(axis=1, keepdims=True))
        for at in random.choice(len(examples), _BATCH, p=chances):
            blend = examples[at].blend
            _, errors = _contrast(inputs[at] @ (table / scale @ blend), examples[at])
            slope += np.outer(errors @ inputs[at], blend) / (scale * _BATCH)
        momentum += 0.1 * (slope - momentum)
        variance += 0.01 * (slope**2 - variance)
        rate = _RATE * (1 - step / (steps + 1)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        table -= rate * momentum / (np.sqrt(variance) + 1e-6)
        table = np.maximum(table, floors)
    return Weights(signals, table / scale)


def loss(weights: Weights, examples: Sequence[Example]) -> float:
    usable = [each for each in examples if len(each.shares)]
    return float(np.mean([_contrast(weights.score(each.signals, each.blend), each)[0] for each in usable]))


def mean_recall(weights: Weights, examples: Sequence[Example], max_tokens: int = 1000) -> float:
    return float(
        np.mean([each.recall(weights.score(each.signals, each.blend), max_tokens) for each in examples])
    )


def _contrast(scores: Floats, example: Example) -> tuple[float, Floats]:
    """The loss, and its slope for each score. A score is per token, so chances grow with size."""
    chances = np.exp(scores - scores.max()) * example.tokens + 1e-20
    chances /= chances.sum()
    holds = example.evidence >= 0
    evidence, shares = example.evidence[holds], example.shares / example.shares.sum()
    totals = np.bincount(evidence, chances[holds])
    chances[holds] *= 1 - (shares / totals)[evidence]
    return float(-shares @ np.log(totals)), chances.astype(np.float32)
