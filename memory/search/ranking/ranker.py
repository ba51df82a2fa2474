"""Ranking a corpus for a query: a cheap first stage picks candidates, and fitted weights order them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from memory.search.associations import sentence_vectors
from memory.search.coefficients import Signals, TextKind, shipped
from memory.search.encoder import Floats, Ints
from memory.search.index.corpus import Corpus, Mask
from memory.search.query import Query
from memory.search.ranking.first_stage import FirstStage, score_units
from memory.search.ranking.signals import Candidates
from memory.search.subjects import Subject
from memory.search.units import Codes

FetchCodes = Callable[[Ints], Sequence[Codes]]

MIN_RELEVANCE = 0.5
EXACT_BONUS = 6.0
"""Added to the score of a unit that holds the query's identifier. No labelled set has such queries."""

_OF_SURROUNDINGS = ("region.far", "region.near", "region.before", "feedback.far", "feedback.near")
_FIRST_UNITS = 8
_MAX_SHORTFALL = 7.0
_FILLER_PENALTY = 1.0
_TYPICAL_UNIT_TOKENS = 6


@dataclass(frozen=True, slots=True)
class Effort:
    """How many units, and how many tokens of them, the second stage reads."""

    units: int
    tokens: int
    smoothing: float
    """The first stage's filter cut-off, in cycles a unit. With a lower one, a match lifts more neighbours."""

    def within_a_turn(self) -> "Effort":
        """Return the smaller effort for a chat turn, where a user waits and only the top units are used."""
        return Effort(self.units // 3, self.tokens // 2, self.smoothing)


EFFORT: dict[TextKind, Effort] = {
    "turns": Effort(224, 4_500, 1 / 8),
    "documents": Effort(600, 10_000, 1 / 40),
}


@dataclass(frozen=True, slots=True)
class Ranking:
    """Units in order, best first, with their scores."""

    units: Ints
    scores: Floats
    """The logarithm of the evidence expected per token, up to a constant."""
    relevance: Floats
    """From 0 to 1, and comparable between queries and between collections."""

    @property
    def comparable_scores(self) -> Floats:
        """The scores, shifted by the best relevance so that they can be compared with another ranking's."""
        return np.asarray(self.scores + np.log(max(self.relevance.max(), 1e-6)), np.float32)

    def at(self, places: Ints) -> "Ranking":
        return Ranking(self.units[places], self.scores[places], self.relevance[places])

    def relevant(self) -> "Ranking":
        """Keep the units that are close to the best, or none if no top unit passes the threshold."""
        if self.relevance[:_FIRST_UNITS].max(initial=0) < MIN_RELEVANCE:
            return self.at(np.zeros(0, np.int64))
        return self.at(
            np.flatnonzero((self.relevance >= MIN_RELEVANCE / 2) & (self.scores >= -_MAX_SHORTFALL))
        )


def rank(
    corpus: Corpus,
    query: Query,
    kind: TextKind,
    allowed: Mask,
    codes: FetchCodes,
    max_tokens: int,
    only_relevant: bool = False,
    pinned: Floats | float = 0,
    effort: Effort | None = None,
) -> Ranking:
    """Rank enough of the `allowed` units to fill `max_tokens`, or none if nothing matches the query.

    `only_relevant` is for a chat turn: it reads fewer units, and keeps only those that pass the threshold.
    `effort` is for a caller that knows how many units it wants read.
    """
    nothing = Ranking(np.zeros(0, np.int64), np.zeros(0, np.float32), np.zeros(0, np.float32))
    if not allowed.any():
        return nothing
    first = score_units(corpus, query, allowed, EFFORT[kind].smoothing, pinned)
    if not (len(first.hits.unit) or first.encoded.any() or first.dated.any() or first.exact.any()):
        return nothing
    effort = effort or (EFFORT[kind].within_a_turn() if only_relevant else EFFORT[kind])
    filler = 0 if only_relevant else max_tokens // _TYPICAL_UNIT_TOKENS
    pool = first.best(effort.units + filler, corpus.reading_order.wording)
    units = shortlist(corpus, pool, effort)
    is_transcript = kind == "documents" and corpus.reading_order.is_transcript
    widths = shipped(kind).spectral_widths + (shipped("transcripts").spectral_widths if is_transcript else [])
    signals = compute_signals(corpus, query, kind, first, units, codes, widths)
    scores = shipped(kind).score(signals)
    if is_transcript:
        # A meeting discusses a subject over many lines, but a single detail is found as in any document.
        scores += _breadth(signals) * (shipped("transcripts").score(signals) - scores)
    elif kind == "documents" and query.vectors and query.vectors.answer is not None:
        scores += _likeness(corpus, units, query.vectors.answer, first.encoded[units])
    scores += EXACT_BONUS * first.exact[units]
    order = np.argsort(-scores, kind="stable")
    scores = scores[order] - scores.max()
    ranking = Ranking(units[order], scores, _relevance(corpus, query, first, units, signals)[order])
    if only_relevant:
        return ranking.relevant()
    # What the second stage did not look at follows in the first stage's order.
    rest = pool[len(units) :]
    rest_scores = scores[-1] - _FILLER_PENALTY + first.score[rest] - first.score[units[-1]]
    return Ranking(
        np.append(ranking.units, rest),
        np.append(scores, rest_scores),
        np.pad(ranking.relevance, (0, len(rest))),
    )


def merged(rankings: Iterable[Ranking]) -> Ranking:
    """Merge rankings of separate parts of one corpus."""
    first, *others = sorted(rankings, key=lambda ranking: not len(ranking.units))
    if not (others := [each for each in others if len(each.units)]):
        return first
    scores = np.concatenate([each.comparable_scores for each in (first, *others)])
    units = np.concatenate([each.units for each in (first, *others)])
    relevance = np.concatenate([each.relevance for each in (first, *others)])
    return Ranking(units, scores - scores.max(), relevance).at(np.argsort(-scores, kind="stable"))


def shortlist(corpus: Corpus, pool: Ints, effort: Effort) -> Ints:
    """Return the first units of `pool`, as many as `effort` allows."""
    units = pool[: effort.units]
    return units[: corpus.units["tokens"][units].clip(max=100).cumsum().searchsorted(effort.tokens) + 1]


def compute_signals(
    corpus: Corpus,
    query: Query,
    kind: TextKind,
    first: FirstStage,
    units: Ints,
    codes: FetchCodes,
    spectral_widths: Sequence[int],
) -> Signals:
    """Return every signal for `units`. Vector signals are included only if most units have vectors."""
    candidates = Candidates(corpus, query, first, units)
    signals = candidates.keyword_signals(kind) | candidates.prior_signals()
    encoded = first.encoded[units]
    if query.vectors is None or encoded.mean() < 0.5:
        return signals
    if encoded.all():
        signals |= candidates.vector_signals(query.vectors, codes(units), spectral_widths)
        # In a list of unrelated items, a match says nothing about the text around it.
        if kind == "documents" and not corpus.reading_order.is_transcript:
            continuity = np.float32(corpus.continuity())
            signals |= {name: signals[name] * continuity for name in _OF_SURROUNDINGS}
        return signals
    ready = units[encoded]
    known = Candidates(corpus, query, first, ready).vector_signals(
        query.vectors, codes(ready), spectral_widths
    )
    # A unit whose vectors are still to come is taken to rank by them as it does by keywords.
    keywords = first.keywords[units]
    places = np.sort(keywords[encoded]).searchsorted(keywords[~encoded]).clip(max=encoded.sum() - 1)
    for name, values in known.items():
        signals[name] = np.empty(len(units), np.float32)
        signals[name][encoded], signals[name][~encoded] = values, np.sort(values)[places]
    return signals


def _likeness(corpus: Corpus, units: Ints, answer: Floats, encoded: Mask) -> Floats:
    """Return what each unit gains by resembling the expected answer. One without vectors gains the mean."""
    gains = sentence_vectors(corpus.sketches["mean"][units]) @ answer
    return np.where(encoded, gains - gains @ encoded / max(encoded.sum(), 1), 0).astype(np.float32)


def _breadth(signals: Signals) -> float:
    """Rate from 0 to 1 how broad a query is. One whose words all meet in one unit is after a detail."""
    narrowness = min(max(2 * float(signals["level.cover"].max()) - 0.5, 0), 1)
    return 1 - narrowness**4


def _relevance(corpus: Corpus, query: Query, first: FirstStage, units: Ints, signals: Signals) -> Floats:
    """Rate from 0 to 1 how strongly each unit matches. Scores cannot: they only compare candidates."""
    if "mean.cosine" in signals:
        level = 0.75 * (signals["mean.cosine"] + signals["level.tokens"] + signals["neighbours.cover"] / 2)
    else:
        # A unit passes with a sixth of the query's weight or, if the query is long, two rare terms.
        rare_terms = first.weights.sum() / np.log1p(corpus.size)
        level = signals["level.cover"] * max(3, rare_terms / 4)
        if query.unspaced and len(query.terms) > 1:
            level *= np.where(signals["phrases.bm25"] > 0, 1, 0.7)  # Single characters often meet by chance.
    about_the_past = query.subjects[Subject.other] < 0.5
    level += first.exact[units] + np.floor(first.dated[units]) * (0.5 if about_the_past else 0.1)
    return np.asarray(level.clip(0, 1), np.float32)
