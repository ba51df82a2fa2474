"""The second stage's signals: named numbers about each candidate, for the ranker to weigh.

A name is `group.detail`. The benchmark leaves out one group at a time.
"""

from collections.abc import Sequence

import numpy as np

from memory.search.encoder import DIMENSIONS, Floats, unit_length
from memory.search.index.corpus import NEAR, Corpus, Hits, changes
from memory.search.query import Meaning, Query
from memory.search.ranking.first_stage import Survey, relative, saturate
from memory.search.spectral import Ints, best_matches, mean_match, token_scores
from memory.search.units import Codes, Flag

Signals = dict[str, Floats]

_SIDES = {"before2": 0, "before": 1, "after": 3, "after2": 4}
_NEAR_DISCOUNT = np.array([0.6, 0.8, 1, 0.8, 0.6], np.float32)[:, None]
_WIDEST_REGION_TOKENS = 600
_HEADING_DEPTH = 3
_STRONG_MATCH = 0.4
_FEEDBACK_SHARPNESS = 12


class Candidates:
    """The units that the second stage looks at, and how they lie to each other."""

    def __init__(self, corpus: Corpus, query: Query, survey: Survey, units: Ints) -> None:
        self._corpus, self._layout, self._query, self._survey = corpus, corpus.layout, query, survey
        self._units = units
        self._around = self._layout.neighbours(units)
        self._headings = _headings(corpus, units)
        self._regions = _regions(self._layout.offset[units])

    def keyword_signals(self) -> Signals:
        layout, survey, units, size = self._layout, self._survey, self._units, self._corpus.size
        share = _shares(survey.weights)
        present = (_counts(survey.hits, self._around, size) > 0).astype(np.float32)
        signals = {
            "keywords.bm25": survey.keywords[units],
            "keywords.cover": share @ present[:, NEAR],
            "phrases.bm25": survey.pairs[units],
            "neighbours.cover": share @ (present * _NEAR_DISCOUNT).max(axis=1),
            "heading.cover": share @ _counts(survey.hits, self._headings, size).any(axis=1),
        }
        beside = survey.keywords[self._around] * (self._around >= 0)
        signals |= {f"neighbours.bm25_{side}": beside[row] for side, row in _SIDES.items()}
        for name, hits, weights, groups, lengths in (
            ("block.bm25", survey.hits, survey.weights, layout.block, layout.block_lengths),
            ("section.bm25", survey.hits, survey.weights, layout.section, layout.section_lengths),
            (
                "section.phrases",
                survey.pair_hits,
                survey.pair_hits.rarity,
                layout.section,
                layout.section_lengths,
            ),
        ):
            counts = _counts(hits, groups[units], len(lengths), groups)
            signals[name] = relative(
                weights @ saturate(counts, lengths[groups[units]], float(lengths.mean()))
            )
        return signals | self._regional("cover", share, present[:, NEAR])

    def prior_signals(self) -> Signals:
        """What holds whatever the words are: who spoke, when, and in what form."""
        layout, query, units = self._layout, self._query, self._units
        rows, before = self._corpus.units[units], self._around[NEAR - 1]

        def has(flag: Flag, of: Ints = units) -> Floats:
            return np.asarray(layout.flags[of] & flag.value != 0, np.float32)

        machine = has(Flag.MACHINE) * (not query.asks_assistant)
        return {
            "speaker.named": self._survey.named[units].astype(np.float32),
            "role.assistant": machine,
            "role.assistant_on_user": machine * query.personal,
            "date.named": self._survey.dated[units],
            "form.length": np.log1p(rows["tokens"], dtype=np.float32) - 3,
            "form.density": layout.lengths[units] / rows["tokens"].clip(3).astype(np.float32),
            "form.block_length": np.log1p(layout.block_lengths[layout.block[units]]) - 3,
            "form.opens_block": has(Flag.OPENS_BLOCK),
            "form.heading": has(Flag.HEADING),
            "form.asks": has(Flag.ASKS),
            "form.answers": has(Flag.ASKS, before) * (before >= 0),
            "form.personal": has(Flag.PERSONAL),
            "form.number": has(Flag.NUMBER),
            "form.time": has(Flag.TIME),
            "wanted.number": has(Flag.NUMBER) * (query.wants_number or query.wants_time),
            "wanted.time": has(Flag.TIME) * query.wants_time,
        }

    def vector_signals(self, meaning: Meaning, codes: Sequence[Codes], cutoffs: Sequence[float]) -> Signals:
        """Every candidate must have vectors, and `codes` are theirs."""
        sketches = self._corpus.sketches[self._units]
        lengths, coherence = sketches["length"].astype(np.int64), sketches["coherence"]
        scores = token_scores(np.concatenate(codes), np.vstack([meaning.pooled, meaning.tokens]))
        mean = mean_match(scores[0], lengths, coherence)
        signals = {"mean.cosine": mean}
        for number, match in enumerate(best_matches(scores[0], lengths, coherence, cutoffs)):
            signals[f"spectral.{number}"] = match
        best = np.maximum.reduceat(scores[1:], lengths.cumsum() - lengths, axis=1)
        pieces = np.bincount(meaning.term)[meaning.term]
        by_term: Floats = np.divide(self._survey.weights[meaning.term], pieces, dtype=np.float32)
        levels = {"level.cosine": mean, "level.tokens": _shares(by_term) @ best}
        signals |= self._token_signals(best, by_term)
        first_pass = np.asarray(signals["tokens.match"] + mean / 2, np.float32)
        first_pass[self._survey.named[self._units]] += 0.1
        signals |= self._feedback_signals(sketches["mean"], first_pass) | self._context_signals()
        # Only differences between candidates rank them. The levels are kept for the threshold.
        return {name: values - values.max() for name, values in signals.items()} | levels

    def _token_signals(self, best: Floats, by_term: Floats) -> Signals:
        """From each query token's (rows) best match in each candidate."""
        layout, units = self._layout, self._units
        lift = best - best.mean(axis=1, keepdims=True)
        peak = lift.max(axis=1, keepdims=True).clip(1e-6)
        # A token that matches everywhere, or nowhere, tells the candidates apart least.
        weights = _shares(by_term * peak[:, 0])
        around = _slots(units, self._corpus.size)[self._around]
        lift_around = np.concatenate([lift, np.zeros_like(peak)], axis=1)[:, around]
        signals = {
            "tokens.match": weights @ lift,
            "tokens.even": _shares(np.sqrt(by_term)) @ lift,
            "neighbours.tokens": weights @ (lift_around * _NEAR_DISCOUNT).max(axis=1),
            "block.tokens": weights @ _group_max(lift, layout.block[units]),
            "section.tokens": weights @ _group_max(lift, layout.section[units]),
        }
        signals |= {
            f"neighbours.tokens_{side}": weights @ lift_around[:, row] for side, row in _SIDES.items()
        }
        strong = (lift / peak - _STRONG_MATCH).clip(0) / (1 - _STRONG_MATCH)
        return signals | self._regional("tokens", weights, strong)

    def _feedback_signals(self, means: Codes, first_pass: Floats) -> Signals:
        """The first hits as a second query: what resembles them, and what stands near them."""
        signs = np.unpackbits(means, axis=1).astype(np.float32) * 2 - 1
        centre = signs.mean(axis=0)
        directions = unit_length(signs - centre)
        trust = _shares(np.exp((first_pass - first_pass.max()) * _FEEDBACK_SHARPNESS))
        signals: Signals = {
            "feedback.similar": directions @ (trust @ directions) - trust,
            "feedback.typical": signs @ centre / DIMENSIONS,
        }
        for name, near in self._regions.items():
            signals[f"feedback.{name}"] = np.asarray(np.log(trust @ near + 1e-3) / 10, np.float32)
        return signals

    def _context_signals(self) -> Signals:
        resemblance = self._survey.resemblance
        own = resemblance[self._units] / 4
        same_block = self._layout.block[self._units][:, None] == self._layout.block[self._units]
        return {
            "heading.mean": (resemblance[self._headings] * (self._headings >= 0)).max(axis=0).clip(0) / 4,
            "block.mean": own @ same_block / np.sqrt(same_block.sum(axis=0, dtype=np.float32)),
        } | {f"region.mean_{name}": own @ near / near.sum(axis=0) for name, near in self._regions.items()}

    def _regional(self, kind: str, weights: Floats, matches: Floats) -> Signals:
        """How much of the query (rows of `matches`) occurs around each candidate, at each scale."""
        counts = {name: matches @ near for name, near in self._regions.items()}
        return {f"region.{kind}_{name}": weights @ (count / (count + 1)) for name, count in counts.items()}


def _regions(offsets: Ints) -> dict[str, Floats]:
    """For each scale, how near each candidate (rows) is to each other one, from 1 down to 0."""
    places = (offsets - offsets[0]).astype(np.float32)
    distance = places - places[:, None]
    # The floor keeps the powers below out of denormal numbers, which are slow.
    far = np.exp(np.maximum(-np.abs(distance) / _WIDEST_REGION_TOKENS, -7))
    wide = far * far * far
    return {"far": far, "near": wide * wide * wide, "before": wide * (distance >= 0)}


def _headings(corpus: Corpus, units: Ints) -> Ints:
    """A row for each level of the headings above `units`, nearest first, with -1 for none."""
    levels = []
    for _ in range(_HEADING_DEPTH):
        back = corpus.units["heading"][units]
        units = np.where((units >= 0) & (back > 0), units - back, -1)
        levels.append(units)
    return np.array(levels)


def _counts(hits: Hits, wanted: Ints, size: int, groups: Ints | None = None) -> Floats:
    """How often each term (first axis) occurs in each wanted unit, or group of units. -1 has none."""
    slots = _slots(wanted.ravel(), size)
    found = slots[hits.unit if groups is None else groups[hits.unit]]
    width = wanted.size + 1
    table = np.bincount(hits.term * width + found, hits.count, len(hits.rarity) * width).reshape(-1, width)
    table[:, -1] = 0
    return table.astype(np.float32)[:, slots[wanted]]


def _slots(items: Ints, size: int) -> Ints:
    """A table from an item to its place among `items`. Other items, and -1, lead one past the end."""
    slots = np.full(size + 1, len(items))
    slots[items] = np.arange(len(items))
    slots[-1] = len(items)
    return slots


def _group_max(values: Floats, groups: Ints) -> Floats:
    """Each column replaced by the maximum over the columns of its group."""
    order = np.argsort(groups)
    starts = np.flatnonzero(changes(groups[order]))
    return np.maximum.reduceat(values[:, order], starts, axis=1)[
        :, groups[order[starts]].searchsorted(groups)
    ]


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / max(weights.sum(), 1e-9), np.float32)
