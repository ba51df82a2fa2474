"""The first stage of ranking: a cheap score for every unit, which picks the second stage's candidates."""

from dataclasses import dataclass

import numpy as np

from memory.search.encoder import Floats, Ints, unit_length
from memory.search.index.corpus import Corpus, Hits, Mask
from memory.search.query import Query
from memory.search.spectral import low_pass
from memory.search.subjects import Subject
from memory.search.units import Flag

_SATURATION = 1.2
_LENGTH_EFFECT = 0.6
_NAME_WEIGHT = 0.15
_MIN_SPEAKER_UNITS = 3
_REPORTING_SECONDS = 5 * 86400
_EXACT_UNITS = 8
_MAX_COPIES = 2


@dataclass(frozen=True, slots=True)
class FirstStage:
    """What is known of a query's match without token vectors. Unless noted, arrays have an entry a unit."""

    hits: Hits
    pair_hits: Hits
    weights: Floats
    """The weight of each of the query's terms."""
    keywords: Floats
    """BM25 of the query's terms, scaled so that the best unit has 1."""
    pairs: Floats
    """The same for pairs of adjacent terms."""
    exact: Floats
    """Up to 1 for a unit that holds one of the query's identifiers, and less if many units do."""
    named: Mask
    """Whether the query names the unit's speaker."""
    dated: Floats
    """1 within a period that the query names, and fading after it, because people report things later."""
    encoded: Mask
    """Whether the unit's vectors can be compared with the query's."""
    score: Floats
    """Minus infinity for a unit that may not be returned."""

    def best(self, count: int, wording: Ints) -> Ints:
        """Return about `count` units, best first, with at most two copies of any one wording."""
        reach = count
        while True:
            top = self._top(reach)
            order = np.argsort(wording[top], kind="stable")
            keys = wording[top[order]]
            kept = np.delete(top, order[_MAX_COPIES:][keys[_MAX_COPIES:] == keys[:-_MAX_COPIES]])
            if len(kept) >= 0.75 * count or len(top) < reach:
                return kept[:count]
            reach *= 8

    def _top(self, count: int) -> Ints:
        """Return the `count` best units. Of two with equal scores, the later one comes first."""
        count = min(count, len(self.score))
        top = np.sort(np.argpartition(self.score, -count)[-count:])[::-1]
        top = top[np.argsort(-self.score[top], kind="stable")]
        return top[np.isfinite(self.score[top])]


def score_units(
    corpus: Corpus, query: Query, allowed: Mask, smoothing: float, pinned: Floats | float = 0
) -> FirstStage:
    """Score every unit by keywords, mean vector, speaker and date.

    A match also lifts the units around it, through a low-pass filter whose cut-off is `smoothing` cycles a
    unit. `pinned` marks the units that the query names by section or page, and counts as an exact match.
    """
    reading_order = corpus.reading_order
    hits = corpus.find(query.terms, query.foreign_stems).within(allowed)
    pair_hits = corpus.find(query.pairs).within(allowed)
    named, name_terms = _speakers(corpus, query)
    # A speaker's name in the text counts little: it is mostly someone else addressing them.
    naming = np.array(
        [_NAME_WEIGHT if term in name_terms else 1 for term in query.terms.tolist()], np.float32
    )
    weights = query.weights * hits.rarity * naming
    keywords = _bm25(hits, weights, reading_order.lengths)
    pairs = _bm25(pair_hits, pair_hits.rarity, reading_order.lengths)
    encoded = allowed & (corpus.sketches["length"] > 0) & (query.vectors is not None)
    resemblance = np.zeros(corpus.size, np.float32)
    if query.vectors and encoded.any():
        # The mean of the query's tokens, leaning towards its rare words.
        rare = unit_length(weights[query.vectors.term] @ query.vectors.tokens)
        raw = corpus.resemblance(query.vectors.pooled + rare)
        known = raw[encoded]
        resemblance = (raw - known.mean()) / max(known.std(), np.float32(0.05)) * encoded
    exact, dated = _exact(hits, query, corpus.size) + pinned, _dated(corpus, query)

    own = 3 * keywords + pairs + np.where(encoded, resemblance / 2, 2 * keywords)
    unnamed_assistant = reading_order.has(Flag.UNNAMED_ASSISTANT) & ~named
    priors = (
        2 * dated
        + 10 * exact
        + np.float32(1.7) * named
        - unnamed_assistant * (1 + 2.5 * query.subjects[Subject.user] * reading_order.wordy_replies)
    )
    nearby = reading_order.smooth(own, low_pass(smoothing))
    score = np.where(allowed, own + nearby + priors, -np.inf).astype(np.float32)
    return FirstStage(hits, pair_hits, weights, keywords, pairs, exact, named, dated, encoded, score)


def saturate(counts: Floats | Ints, lengths: Floats, mean_length: float) -> Floats:
    """Return BM25's factor for a term that occurs `counts` times: 1 for once in a text of mean length."""
    damping = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * lengths / max(mean_length, 1))
    return np.asarray(counts * (_SATURATION + 1) / (counts + damping), np.float32)


def relative_to_best(scores: Floats) -> Floats:
    return np.asarray(scores / max(scores.max(initial=0), 1e-6), np.float32)


def _bm25(hits: Hits, weights: Floats, lengths: Floats) -> Floats:
    worth = weights[hits.term] * saturate(hits.count, lengths[hits.unit], float(lengths.mean()))
    return relative_to_best(np.bincount(hits.unit, worth, len(lengths)).astype(np.float32))


def _exact(hits: Hits, query: Query, size: int) -> Floats:
    exact = np.zeros(size, np.float32)
    for term in query.identifier_places:
        exact[hits.unit[hits.term == term]] += min(_EXACT_UNITS / max(hits.unit_counts[term], 1), 1) ** 2
    return exact


def _speakers(corpus: Corpus, query: Query) -> tuple[Mask, list[int]]:
    """Return the units of the speakers that the query names, and the terms that name them."""
    for field, counts in corpus.speakers.items():
        if found := [name for name in query.names if counts.get(name, 0) >= _MIN_SPEAKER_UNITS]:
            return np.logical_or.reduce([corpus.units[field] == name for name in found]), found
    return corpus.reading_order.has(Flag.ASSISTANT) & query.asks_assistant, []


def _dated(corpus: Corpus, query: Query) -> Floats:
    if not query.periods:
        return np.zeros(corpus.size, np.float32)
    starts, ends = np.array([(-np.inf, -np.inf), *sorted(query.periods)]).T
    times = corpus.units["time"].astype(np.float64)
    since = times - np.maximum.accumulate(ends)[starts.searchsorted(times, "right") - 1]
    return np.where(since < 0, 1, 0.7 * np.exp(-np.abs(since) / _REPORTING_SECONDS)).astype(np.float32)
