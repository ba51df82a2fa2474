"""Ranking a corpus for a query, in two stages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from memory.search.coefficients import Coefficients, Kind, shipped
from memory.search.corpus import Corpus, Mask
from memory.search.encoder import Floats
from memory.search.first_stage import Survey, survey
from memory.search.query import Query
from memory.search.signals import Signals, keyword_signals, prior_signals, vector_signals
from memory.search.spectral import Ints
from memory.search.units import Codes

FetchCodes = Callable[[Ints], Sequence[Codes]]

MIN_RELEVANCE = 0.5

_MAX_SHORTFALL = 6.0
_EXACT_BONUS = 6.0
_FILLER_PENALTY = 1.0
_TYPICAL_UNIT_TOKENS = 6


@dataclass(frozen=True, slots=True)
class Effort:
    """How much the second stage looks at."""

    units: int
    tokens: int
    spread: float


EFFORT: dict[Kind, Effort] = {"turns": Effort(128, 5_000, 1 / 8), "documents": Effort(500, 10_000, 1 / 16)}


@dataclass(frozen=True, slots=True)
class Ranking:
    """Units, best first."""

    units: Ints
    scores: Floats
    """The logarithm of the evidence expected per token, up to a constant."""
    relevance: Floats
    """From 0 to 1, and comparable between queries and between collections."""

    def at(self, places: Ints) -> "Ranking":
        return Ranking(self.units[places], self.scores[places], self.relevance[places])

    def relevant(self) -> "Ranking":
        return self.at(np.flatnonzero((self.relevance >= MIN_RELEVANCE) & (self.scores >= -_MAX_SHORTFALL)))


def rank(
    corpus: Corpus,
    query: Query,
    kind: Kind,
    allowed: Mask,
    codes: FetchCodes,
    max_tokens: int,
    pinned: Floats | float = 0,
) -> Ranking:
    """Enough units to fill `max_tokens`, or none if nothing in the corpus bears on the query."""
    nothing = Ranking(np.zeros(0, np.int64), np.zeros(0, np.float32), np.zeros(0, np.float32))
    if not allowed.any():
        return nothing
    found = survey(corpus, query, allowed, EFFORT[kind].spread, pinned)
    if not (len(found.hits.unit) or found.encoded.any() or found.dated.any() or found.exact.any()):
        return nothing
    pool = found.best(EFFORT[kind].units + max_tokens // _TYPICAL_UNIT_TOKENS)
    units = shortlist(corpus, pool, EFFORT[kind])
    coefficients = shipped(kind)
    signals = gather(corpus, query, found, units, codes, coefficients.cutoffs)
    scores = _score(coefficients, signals) + _EXACT_BONUS * found.exact[units]
    order = np.argsort(-scores, kind="stable")
    # What the second stage did not look at follows in the first stage's order.
    rest = pool[len(units) :]
    rest_scores = scores.min() - _FILLER_PENALTY + found.score[rest] - found.score[units[-1]]
    return Ranking(
        np.concatenate([units[order], rest]),
        np.concatenate([scores[order], rest_scores]) - scores.max(),
        np.pad(_relevance(found, units, signals)[order], (0, len(rest))),
    )


def shortlist(corpus: Corpus, pool: Ints, effort: Effort) -> Ints:
    units = pool[: effort.units]
    return units[: corpus.units["tokens"][units].clip(max=100).cumsum().searchsorted(effort.tokens) + 1]


def gather(
    corpus: Corpus, query: Query, found: Survey, units: Ints, codes: FetchCodes, cutoffs: Sequence[float]
) -> Signals:
    """Every signal for `units`. Those from vectors are there only if most of the units have vectors."""
    signals = keyword_signals(corpus, query, found, units) | prior_signals(corpus, query, found, units)
    encoded = found.encoded[units]
    if query.meaning is None or encoded.mean() < 0.5:
        return signals
    known = vector_signals(corpus, query.meaning, found, units[encoded], codes(units[encoded]), cutoffs)
    if encoded.all():
        return signals | known
    # A unit whose vectors are still to come is taken to rank by them as it does by keywords.
    keywords = found.keywords[units]
    places = np.sort(keywords[encoded]).searchsorted(keywords[~encoded]).clip(max=encoded.sum() - 1)
    for name, values in known.items():
        signals[name] = np.empty(len(units), np.float32)
        signals[name][encoded], signals[name][~encoded] = values, np.sort(values)[places]
    return signals


def _score(coefficients: Coefficients, signals: Signals) -> Floats:
    return (coefficients.with_vectors if "mean.cosine" in signals else coefficients.keywords_only).score(
        signals
    )


def _relevance(found: Survey, units: Ints, signals: Signals) -> Floats:
    return np.maximum(signals["neighbours.cover"] * 2, found.exact[units]).clip(0, 1)
