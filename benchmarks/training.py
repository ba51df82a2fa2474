"""Fitting the ranker's network with a contrastive loss (InfoNCE), by Adam."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.examples import Example
from memory.search.coefficients import Network
from memory.search.encoder import Floats

# Weights start here and are drawn back here. It matters for signals that the data seldom exercises.
_PRIORS = {
    "keywords.bm25": 1.0,
    "heading.cover": 1.5,
    "heading.mean": 1.0,
    "speaker.named": 1.5,
    "date.named": 2.0,
}
# All other signals measure a match, and more of one must not count against a unit.
_SIGNED = ("form.", "role.", "kind.", "feedback.typical")
_BATCH = 24
_RATE = 0.03


@dataclass(frozen=True, slots=True)
class Recipe:
    hidden: int = 8
    steps: int = 800
    decay: float = 0.03
    hidden_decay: float = 0.05
    seed: int = 0


def train(sets: Sequence[Sequence[Example]], signals: Sequence[str], recipe: Recipe) -> Network:
    """Each data set counts by the square root of its size, so that no large one decides alone."""
    random = np.random.default_rng(recipe.seed)
    usable = [[each for each in examples if len(each.shares)] for examples in sets]
    examples = [each for group in usable for each in group]
    chances = np.concatenate([np.full(len(group), max(len(group), 1) ** -0.5) for group in usable])
    inputs = [matrix(each, signals) for each in examples]
    sample = np.concatenate([inputs[at] for at in random.choice(len(inputs), 300, p=chances / chances.sum())])
    centre, scale = sample.mean(axis=0), sample.std(axis=0).clip(0.03)
    scale[sample.std(axis=0) == 0] = 1
    inputs = [(each - centre) / scale for each in inputs]

    prior = np.array([_PRIORS.get(name, 0) for name in signals], np.float32) * scale
    hidden = random.normal(0, 0.1, (len(signals), recipe.hidden)) * (sample.std(axis=0) > 0)[:, None]
    weights = [prior.copy(), hidden, np.zeros(recipe.hidden), random.normal(0, 0.1, recipe.hidden)]
    weights = [each.astype(np.float32) for each in weights]
    rising = np.array([not name.startswith(_SIGNED) for name in signals])
    moments = [np.zeros((2, *each.shape), np.float32) for each in weights]
    decays, anchors = (recipe.decay, recipe.hidden_decay, 0, recipe.hidden_decay), (prior, 0, 0, 0)
    for step in range(1, recipe.steps + 1):
        batch = random.choice(len(examples), _BATCH, p=chances / chances.sum())
        slopes = _slopes(weights, [inputs[at] for at in batch], [examples[at] for at in batch])
        rate = _RATE * (1 - step / (recipe.steps + 1)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for weight, slope, moment, decay, anchor in zip(
            weights, slopes, moments, decays, anchors, strict=True
        ):
            slope += decay * (weight - anchor)
            moment[0] += 0.1 * (slope - moment[0])
            moment[1] += 0.01 * (slope**2 - moment[1])
            weight -= rate * moment[0] / (np.sqrt(moment[1]) + 1e-6)
        weights[0][rising] = weights[0][rising].clip(0)
    linear, hidden, bias, output = weights
    return Network(signals, linear / scale, hidden / scale[:, None], bias - (centre / scale) @ hidden, output)


def loss(network: Network, examples: Sequence[Example]) -> float:
    usable = [each for each in examples if len(each.shares)]
    return float(np.mean([_contrast(network.score(each.signals), each)[0] for each in usable]))


def mean_recall(network: Network, examples: Sequence[Example], max_tokens: int = 1000) -> float:
    return float(np.mean([each.recall(network.score(each.signals), max_tokens) for each in examples]))


def matrix(example: Example, signals: Sequence[str]) -> Floats:
    return np.array([example.signals[name] for name in signals], np.float32).T


def to_json(network: Network) -> Mapping[str, object]:
    def rounded(values: Floats) -> list[float]:
        return [float(f"{value:.4g}") if abs(value) > 1e-4 else 0 for value in values]

    rows = map(rounded, np.column_stack([network.linear, network.hidden]))
    signals = dict(zip(network.signals, rows, strict=True))
    return {"signals": signals, "bias": rounded(network.bias), "output": rounded(network.output)}


def _slopes(weights: Sequence[Floats], inputs: Sequence[Floats], examples: Sequence[Example]) -> list[Floats]:
    linear, hidden, bias, output = weights
    rows = np.concatenate(inputs)
    active = np.maximum(rows @ hidden + bias, 0)
    scores = np.split(rows @ linear + active @ output, np.cumsum([len(each) for each in inputs[:-1]]))
    errors = np.concatenate([_contrast(*pair)[1] for pair in zip(scores, examples, strict=True)]) / len(
        inputs
    )
    inner = errors[:, None] * output * (active > 0)
    return [errors @ rows, rows.T @ inner, inner.sum(axis=0), errors @ active]


def _contrast(scores: Floats, example: Example) -> tuple[float, Floats]:
    """The loss, and its slope for each score. A score is per token, so a unit's chance grows with its size."""
    chances = np.exp(scores - scores.max()) * example.tokens + 1e-20
    chances /= chances.sum()
    holds = example.evidence >= 0
    evidence, shares = example.evidence[holds], example.shares / example.shares.sum()
    totals = np.bincount(evidence, chances[holds])
    chances[holds] *= 1 - (shares / totals)[evidence]
    return float(-shares @ np.log(totals)), chances.astype(np.float32)
