"""The second stage's signals: named numbers about each candidate, which the ranker weighs and adds up.

A name is `group.detail`, and docs/search.md explains each. The group `level` has no weights: it holds the
absolute strength of a match, from which the ranker decides whether a unit is relevant at all.
"""

from collections.abc import Sequence

import numpy as np

from memory.search.coefficients import SPECTRAL, Signals, TextKind
from memory.search.encoder import Floats, Ints, unit_length
from memory.search.index.corpus import NEAR, Corpus, Hits
from memory.search.query import Query, QueryVectors
from memory.search.ranking.first_stage import FirstStage, relative_to_best, saturate
from memory.search.spectral import best_matches, mean_match, token_scores
from memory.search.subjects import Subject
from memory.search.units import Codes, Flag

_NEIGHBOUR_DISCOUNT = np.array([0.6, 0.8, 1, 0.8, 0.6], np.float32)[:, None]
_WIDEST_REGION_TOKENS = 600
_HEADING_DEPTH = 3
_FEEDBACK_SHARPNESS = 12
_FEEDBACK_SPEAKER_BONUS = 0.1


class Candidates:
    """Computes the signals of the units that the first stage passed on."""

    def __init__(self, corpus: Corpus, query: Query, first: FirstStage, units: Ints) -> None:
        self._corpus, self._reading_order, self._query, self._first = (
            corpus,
            corpus.reading_order,
            query,
            first,
        )
        self._units = units
        self._neighbours = self._reading_order.neighbours(units)
        self._regions = _regions(self._reading_order.offset[units])

    def keyword_signals(self, kind: TextKind) -> Signals:
        """Measure how well the query's words match each unit and the text around it."""
        first, units, size = self._first, self._units, self._corpus.size
        share = _shares(first.weights)
        present = (_counts(first.hits, self._neighbours, size) > 0).astype(np.float32)
        in_headings = _counts(first.hits, _headings(self._corpus, units), size).any(axis=1)
        signals = {
            "level.cover": share @ present[:, NEAR],
            "keywords.bm25": first.keywords[units],
            "phrases.bm25": first.pairs[units],
            "neighbours.cover": share @ (present * _NEIGHBOUR_DISCOUNT).max(axis=1),
            "heading.cover": share @ in_headings,
        }
        # In a document, one section with a matching word pair would bury the plain matches of all the others.
        if kind == "turns":
            signals["section.phrases"] = self._section_phrases()
        for name, nearness in self._regions.items():
            count = present[:, NEAR] @ nearness
            signals[f"region.{name}"] = share @ (count / (count + 1))
        return signals

    def prior_signals(self) -> Signals:
        """Describe who wrote each unit, when, and in what form."""
        reading_order, query, units = self._reading_order, self._query, self._units
        before = self._neighbours[NEAR - 1]

        def has(flag: Flag, of: Ints = units) -> Floats:
            return np.asarray(reading_order.flags[of] & flag.value != 0, np.float32)

        return {
            "speaker.named": self._first.named[units].astype(np.float32),
            "role.assistant_on_user": reading_order.wordy_replies[units] * query.subjects[Subject.user],
            "date.named": self._first.dated[units],
            "form.length": np.log1p(self._corpus.units["tokens"][units], dtype=np.float32),
            "form.block_length": np.log1p(reading_order.block_lengths[reading_order.block[units]]),
            "form.asks": has(Flag.ASKS),
            "form.answers": has(Flag.ASKS, before) * (before >= 0),
        }

    def vector_signals(
        self, vectors: QueryVectors, codes: Sequence[Codes], spectral_widths: Sequence[int]
    ) -> Signals:
        """Compare the query's vectors with `codes`, the candidates' own. Every candidate must have some."""
        sketches = self._corpus.sketches[self._units]
        lengths, coherence = sketches["length"].astype(np.int64), sketches["coherence"]
        scores = token_scores(np.concatenate(codes), np.vstack([vectors.pooled, vectors.tokens]))
        mean = mean_match(scores[0], lengths, coherence)
        best = np.maximum.reduceat(scores[1:], lengths.cumsum() - lengths, axis=1)
        # The tokens of one word share that word's weight.
        tokens_in_term = np.bincount(vectors.term)[vectors.term]
        weights: Floats = np.divide(self._first.weights[vectors.term], tokens_in_term, dtype=np.float32)
        tokens = _token_match(best, weights)
        signals = {"mean.cosine": mean, "tokens.match": tokens} | self._feedback_signals(tokens, mean)
        if spectral_widths:
            matches = best_matches(scores[0], lengths, coherence, [0.5 / width for width in spectral_widths])
            signals |= zip((f"{SPECTRAL}{width}" for width in spectral_widths), matches, strict=True)
        return signals | {"level.tokens": _shares(weights) @ best}

    def _section_phrases(self) -> Floats:
        """Return BM25 of the query's word pairs, taking each candidate's whole section as the text."""
        hits, lengths = self._first.pair_hits, self._reading_order.section_lengths
        sections = self._reading_order.section[self._units]
        counts = _counts(hits, sections, len(lengths), self._reading_order.section)
        return relative_to_best(hits.rarity @ saturate(counts, lengths[sections], float(lengths.mean())))

    def _feedback_signals(self, tokens: Floats, mean: Floats) -> Signals:
        """Measure how close each candidate stands to the best matches, and how much it resembles them."""
        match = tokens + mean / 2 + np.float32(_FEEDBACK_SPEAKER_BONUS) * self._first.named[self._units]
        trust = _shares(np.exp((match - match.max()) * _FEEDBACK_SHARPNESS, dtype=np.float32))
        # A unit with the query's identifier loses nothing by standing far from the other matches.
        least = np.floor(self._first.exact[self._units]).clip(max=1)
        signals = {
            f"feedback.{name}": np.log(np.maximum(trust @ self._regions[name], least) + 1e-3) / 10
            for name in ("far", "near")
        }
        signs = np.unpackbits(self._corpus.sketches["mean"][self._units], axis=1).astype(np.float32)
        directions = unit_length(signs - signs.mean(axis=0))
        # Taking `trust` away removes each unit's likeness to itself.
        return signals | {"feedback.similar": directions @ (trust @ directions) - trust}


def _token_match(best: Floats, weights: Floats) -> Floats:
    """Combine the best cosine of each query token (rows) in each candidate into one score a candidate."""
    lift = best - best.mean(axis=1, keepdims=True)
    # A token that matches everywhere, or nowhere, tells the candidates apart least.
    return np.asarray(_shares(weights * lift.max(axis=1).clip(1e-6)) @ lift, np.float32)


def _regions(offsets: Ints) -> dict[str, Floats]:
    """Return, at each scale, how near each candidate (rows) is to each other one, from 1 down to 0.

    `before` counts a row only for the candidates that follow it in the text, and for itself.
    """
    places = (offsets - offsets[0]).astype(np.float32)
    distance = places - places[:, None]
    # The floor keeps the powers below out of denormal numbers, which are slow.
    far = np.exp(np.maximum(-np.abs(distance) / _WIDEST_REGION_TOKENS, -7))
    middle = far * far * far
    return {"far": far, "near": middle * middle * middle, "before": middle * (distance >= 0)}


def _headings(corpus: Corpus, units: Ints) -> Ints:
    """Return a row for each level of the headings above `units`, nearest first, with -1 for none."""
    levels = []
    for _ in range(_HEADING_DEPTH):
        back = corpus.units["heading"][units]
        units = np.where((units >= 0) & (back > 0), units - back, -1)
        levels.append(units)
    return np.array(levels)


def _counts(hits: Hits, wanted: Ints, size: int, groups: Ints | None = None) -> Floats:
    """Count each term (first axis) in each wanted unit, or group of units. The unit -1 holds no terms."""
    # Each wanted unit gets a column. All others share one more, which is then emptied.
    column = np.full(size + 1, wanted.size)
    column[wanted.ravel()] = np.arange(wanted.size)
    column[-1] = wanted.size
    found = column[hits.unit if groups is None else groups[hits.unit]]
    width = wanted.size + 1
    table = np.bincount(hits.term * width + found, hits.count, len(hits.rarity) * width).reshape(-1, width)
    table[:, -1] = 0
    return table.astype(np.float32)[:, column[wanted]]


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / max(weights.sum(), 1e-9), np.float32)
