"""Ranking a corpus for a query, in two stages."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from memory.search.coefficients import Kind, shipped
from memory.search.encoder import Floats
from memory.search.index.corpus import Corpus, Mask
from memory.search.query import Query
from memory.search.ranking.first_stage import Survey, survey
from memory.search.ranking.signals import Candidates, Signals
from memory.search.spectral import Ints
from memory.search.units import Codes

FetchCodes = Callable[[Ints], Sequence[Codes]]

MIN_RELEVANCE = 0.5
EXACT_BONUS = 6.0
"""Added to the score of a unit that holds the query's identifier. No labelled set has such queries."""

_FIRST_UNITS = 8
_MAX_SHORTFALL = 7.0
_FILLER_PENALTY = 1.0
_TYPICAL_UNIT_TOKENS = 6


@dataclass(frozen=True, slots=True)
class Effort:
    """How much the second stage looks at."""

    units: int
    tokens: int
    spread: float

    def within_a_turn(self) -> "Effort":
        """Someone is waiting, and only the units near the top will be used."""
        return Effort(self.units // 3, self.tokens // 2, self.spread)


EFFORT: dict[Kind, Effort] = {"turns": Effort(224, 4_500, 1 / 8), "documents": Effort(600, 10_000, 1 / 40)}


@dataclass(frozen=True, slots=True)
class Ranking:
    """Units, best first."""

    units: Ints
    scores: Floats
    """The logarithm of the evidence expected per token, up to a constant."""
    relevance: Floats
    """From 0 to 1, and comparable between queries and between collections."""

    @property
    def comparable_scores(self) -> Floats:
        """Scaled by how much these units bear on the query, to be set beside another ranking's."""
        return np.asarray(self.scores + np.log(max(self.relevance.max(), 1e-6)), np.float32)

    def at(self, places: Ints) -> "Ranking":
        return Ranking(self.units[places], self.scores[places], self.relevance[places])

    def relevant(self) -> "Ranking":
        """Nothing unless one of the first units passes the threshold; then those that are not far behind."""
        if self.relevance[:_FIRST_UNITS].max(initial=0) < MIN_RELEVANCE:
            return self.at(np.zeros(0, np.int64))
        return self.at(
            np.flatnonzero((self.relevance >= MIN_RELEVANCE / 2) & (self.scores >= -_MAX_SHORTFALL))
        )


def rank(
    corpus: Corpus,
    query: Query,
    kind: Kind,
    allowed: Mask,
    codes: FetchCodes,
    max_tokens: int,
    only_relevant: bool = False,
    pinned: Floats | float = 0,
) -> Ranking:
    """Enough units to fill `max_tokens`, or none if nothing in the corpus bears on the query."""
    nothing = Ranking(np.zeros(0, np.int64), np.zeros(0, np.float32), np.zeros(0, np.float32))
    if not allowed.any():
        return nothing
    found = survey(corpus, query, allowed, EFFORT[kind].spread, pinned)
    if not (len(found.hits.unit) or found.encoded.any() or found.dated.any() or found.exact.any()):
        return nothing
    effort = EFFORT[kind].within_a_turn() if only_relevant else EFFORT[kind]
    filler = 0 if only_relevant else max_tokens // _TYPICAL_UNIT_TOKENS
    pool = found.best(effort.units + filler, corpus.layout.wording)
    units = shortlist(corpus, pool, effort)
    coefficients = shipped(kind)
    signals = gather(corpus, query, found, units, codes, coefficients.cutoffs)
    weights = coefficients.with_vectors if "mean.cosine" in signals else coefficients.keywords_only
    scores = weights.score(signals, blend_of(corpus, query, kind, signals)) + EXACT_BONUS * found.exact[units]
    order = np.argsort(-scores, kind="stable")
    scores = scores[order] - scores.max()
    ranking = Ranking(units[order], scores, _relevance(corpus, query, found, units, signals)[order])
    if only_relevant:
        return ranking.relevant()
    # What the second stage did not look at follows in the first stage's order.
    rest = pool[len(units) :]
    rest_scores = scores[-1] - _FILLER_PENALTY + found.score[rest] - found.score[units[-1]]
    return Ranking(
        np.append(ranking.units, rest),
        np.append(scores, rest_scores),
        np.pad(ranking.relevance, (0, len(rest))),
    )


def merged(rankings: Iterable[Ranking]) -> Ranking:
    """One ranking from those of separate units of a corpus."""
    first, *others = sorted(rankings, key=lambda ranking: not len(ranking.units))
    if not (others := [each for each in others if len(each.units)]):
        return first
    scores = np.concatenate([each.comparable_scores for each in (first, *others)])
    units = np.concatenate([each.units for each in (first, *others)])
    relevance = np.concatenate([each.relevance for each in (first, *others)])
    return Ranking(units, scores - scores.max(), relevance).at(np.argsort(-scores, kind="stable"))


def shortlist(corpus: Corpus, pool: Ints, effort: Effort) -> Ints:
    units = pool[: effort.units]
    return units[: corpus.units["tokens"][units].clip(max=100).cumsum().searchsorted(effort.tokens) + 1]


def gather(
    corpus: Corpus, query: Query, found: Survey, units: Ints, codes: FetchCodes, cutoffs: Sequence[float]
) -> Signals:
    """Every signal for `units`. Those from vectors are there only if most of the units have vectors."""
    candidates = Candidates(corpus, query, found, units)
    signals = candidates.keyword_signals() | candidates.prior_signals()
    encoded = found.encoded[units]
    if query.meaning is None or encoded.mean() < 0.5:
        return signals
    if encoded.all():
        return signals | candidates.vector_signals(query.meaning, codes(units), cutoffs)
    ready = units[encoded]
    known = Candidates(corpus, query, found, ready).vector_signals(query.meaning, codes(ready), cutoffs)
    # A unit whose vectors are still to come is taken to rank by them as it does by keywords.
    keywords = found.keywords[units]
    places = np.sort(keywords[encoded]).searchsorted(keywords[~encoded]).clip(max=encoded.sum() - 1)
    for name, values in known.items():
        signals[name] = np.empty(len(units), np.float32)
        signals[name][encoded], signals[name][~encoded] = values, np.sort(values)[places]
    return signals


def blend_of(corpus: Corpus, query: Query, kind: Kind, signals: Signals) -> Floats:
    """How far the search is each of `MODES`. A query whose words mostly meet in one unit is after a value."""
    value = min(max(2 * float(signals["keywords.cover"].max()) - 0.5, 0), 1) / (1 + query.wants_topic)
    if kind == "documents" and corpus.layout.is_dialogue:
        return np.array([value**2, 0, 1 - value**2], np.float32)
    return np.array([value, 1 - value, 0], np.float32)


def _relevance(corpus: Corpus, query: Query, found: Survey, units: Ints, signals: Signals) -> Floats:
    """From the levels of the signals, which the ranker's scores leave out."""
    if "level.cosine" in signals:
        level = 0.75 * (signals["level.cosine"] + signals["level.tokens"] + signals["neighbours.cover"] / 2)
    else:
        # A quarter of the query is enough, and of a long one, two rare terms.
        rare_terms = found.weights.sum() / np.log1p(corpus.size)
        level = signals["keywords.cover"] * max(2, rare_terms / 4)
        if query.unspaced and len(query.terms) > 1:
            level *= np.where(signals["phrases.bm25"] > 0, 1, 0.7)  # Single characters often meet by chance.
    about_the_past = query.wants_topic or query.asks_assistant or query.personal
    level += found.exact[units] + np.floor(found.dated[units]) * (0.5 if about_the_past else 0.1)
    return np.asarray(level.clip(0, 1), np.float32)
