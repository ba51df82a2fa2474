"""The second stage's signals: named numbers about each candidate, for the ranker to weigh.

A name is `group.detail`. The benchmark leaves out one group at a time.
"""

from collections.abc import Sequence

import numpy as np

from memory.search.corpus import NEAR, Corpus, Hits
from memory.search.encoder import DIMENSIONS, Floats, unit_length
from memory.search.first_stage import Survey, relative, saturate
from memory.search.query import Meaning, Query
from memory.search.spectral import Ints, best_matches, low_pass, mean_match
from memory.search.units import Codes, Flag

Signals = dict[str, Floats]

_SIDES = {"before2": 0, "before": 1, "after": 3, "after2": 4}
_NEAR_DISCOUNT = np.array([0.6, 0.8, 1, 0.8, 0.6], np.float32)[:, None]
_REGIONS = {"near": 1 / 10, "wide": 1 / 30, "far": 1 / 90}
_REACH = 90
_HEADING_DEPTH = 3
_TOKENS_AT_ONCE = 256


def keyword_signals(corpus: Corpus, query: Query, survey: Survey, units: Ints) -> Signals:
    layout, weights = corpus.layout, survey.weights
    around = layout.neighbours(units)
    share = weights / max(weights.sum(), 1e-6)
    present = _counts(survey.hits, around, corpus.size) > 0
    signals = {
        "keywords.bm25": survey.keywords[units],
        "keywords.cover": share @ present[:, NEAR],
        "phrases.bm25": survey.pairs[units],
        "neighbours.cover": share @ (present * _NEAR_DISCOUNT).max(axis=1),
    }
    for side, row in _SIDES.items():
        signals[f"neighbours.bm25_{side}"] = survey.keywords[around[row]] * (around[row] >= 0)
    for name, groups, lengths in (
        ("block", layout.block, layout.block_lengths),
        ("section", layout.section, layout.section_lengths),
    ):
        for kind, hits, worth in (
            ("bm25", survey.hits, weights),
            ("phrases", survey.pair_hits, survey.pair_hits.rarity),
        ):
            counts = _counts(hits, groups[units], len(lengths), groups)
            signals[f"{name}.{kind}"] = relative(
                worth @ saturate(counts, lengths[groups[units]], lengths.mean())
            )
    signals["heading.cover"] = share @ _counts(survey.hits, headings(corpus, units), corpus.size).any(axis=1)
    return signals | _regions("bm25", layout.windows(survey.keywords, units, _REACH))


def prior_signals(corpus: Corpus, query: Query, survey: Survey, units: Ints) -> Signals:
    """What holds whatever the words are: who spoke, when, and in what form."""
    layout, rows = corpus.layout, corpus.units[units]
    before = layout.neighbours(units)[NEAR - 1]

    def has(flag: Flag, flags: Ints = rows["flags"]) -> Floats:
        return (flags & flag.value != 0).astype(np.float32)

    def constant(value: float) -> Floats:
        return np.full(len(units), value, np.float32)

    machine = has(Flag.MACHINE) * (not query.asks_assistant)
    return {
        "speaker.named": survey.named[units].astype(np.float32),
        "role.assistant": machine,
        "role.assistant_on_user": machine * query.personal,
        "date.named": survey.dated[units],
        "form.length": np.log1p(rows["tokens"], dtype=np.float32) - 3,
        "form.density": layout.lengths[units] / np.maximum(rows["tokens"], 1).clip(3),
        "form.block_length": np.log1p(layout.block_lengths[layout.block[units]]) - 3,
        "form.opens_block": has(Flag.OPENS_BLOCK),
        "form.opens_section": has(Flag.OPENS_SECTION),
        "form.heading": has(Flag.HEADING),
        "form.asks": has(Flag.ASKS),
        "form.answers": has(Flag.ASKS, layout.flags[before]) * (before >= 0),
        "form.personal": has(Flag.PERSONAL),
        "form.revises": has(Flag.REVISES),
        "form.number": has(Flag.NUMBER),
        "form.time": has(Flag.TIME),
        "kind.number": has(Flag.NUMBER) * (query.wants_number or query.wants_time),
        "kind.time": has(Flag.TIME) * query.wants_time,
        "kind.topic": constant(query.wants_topic),
        "kind.dialogue": constant(float((rows["speaker"] != 0).mean() > 0.8)),
    }


def vector_signals(
    corpus: Corpus,
    meaning: Meaning,
    survey: Survey,
    units: Ints,
    codes: Sequence[Codes],
    cutoffs: Sequence[float],
) -> Signals:
    """`units` all have vectors, and `codes` are theirs."""
    layout, sketches = corpus.layout, corpus.sketches[units]
    lengths, coherence = sketches["length"].astype(np.int64), sketches["coherence"]
    scores = token_scores(np.concatenate(codes), np.vstack([meaning.pooled, meaning.tokens]))
    mean = mean_match(scores[0], lengths, coherence)
    signals = {"mean.cosine": mean}
    for number, match in enumerate(best_matches(scores[0], lengths, coherence, cutoffs)):
        signals[f"spectral.{number}"] = match

    best = np.maximum.reduceat(scores[1:], np.cumsum(lengths) - lengths, axis=1)
    floor = np.median(best, axis=1, keepdims=True)
    lift = best - floor
    # A token that matches everywhere, or nowhere, tells the candidates apart least.
    by_term = survey.weights[meaning.term] / np.bincount(meaning.term)[meaning.term]
    weights = _shares(by_term * lift.max(axis=1))
    match = weights @ lift
    around = _slots(units, corpus.size)[layout.neighbours(units)]
    lift_around = np.pad(lift, ((0, 0), (0, 1)))[:, around]
    signals |= {
        "tokens.match": match,
        "tokens.even": _shares(np.sqrt(by_term)) @ lift,
        "tokens.strong": weights @ np.maximum(lift - lift.max(axis=1, keepdims=True) / 2, 0),
        "neighbours.tokens": weights @ (lift_around * _NEAR_DISCOUNT).max(axis=1),
        "block.tokens": weights @ _group_max(lift, layout.block[units]),
        "section.tokens": weights @ _group_max(lift, layout.section[units]),
    }
    for side, row in _SIDES.items():
        signals[f"neighbours.tokens_{side}"] = np.append(match, 0)[around[row]]

    means = np.unpackbits(sketches["mean"], axis=1).astype(np.float32)
    centre = means.mean(axis=0)
    directions = unit_length(means - centre)
    first_pass = match + mean / 2 + survey.named[units] / 10
    trust = _shares(np.exp((first_pass - first_pass.max()) * 12))
    signals["feedback.similar"] = directions @ (trust @ directions) - trust
    signals["feedback.typical"] = (2 * means - 1) @ (2 * centre - 1) / DIMENSIONS
    signals = {name: values - values.max() for name, values in signals.items()}
    above = headings(corpus, units)
    signals["heading.mean"] = (survey.resemblance[above] * (above >= 0)).max(axis=0).clip(0) / 4
    signals["block.mean"] = (
        np.bincount(layout.block, survey.resemblance)[layout.block[units]]
        / np.sqrt(np.bincount(layout.block)[layout.block[units]])
        / 4
    )
    return signals | _regions("mean", layout.windows(survey.resemblance, units, _REACH))


def token_scores(codes: Codes, queries: Floats) -> Floats:
    """The cosine of each query vector (rows) with each token's signs (columns)."""
    scores = np.empty((len(codes), len(queries)), np.float32)
    columns = np.ascontiguousarray(queries.T) * np.float32(2 / np.sqrt(DIMENSIONS))
    # In pieces that stay in the processor's cache once they are unpacked.
    for at in range(0, len(codes), _TOKENS_AT_ONCE):
        bits = np.unpackbits(codes[at : at + _TOKENS_AT_ONCE], axis=1).astype(np.float32)
        np.matmul(bits, columns, out=scores[at : at + _TOKENS_AT_ONCE])
    return np.ascontiguousarray(scores.T) - columns.sum(axis=0)[:, None] / 2


def headings(corpus: Corpus, units: Ints) -> Ints:
    """A row for each level of the headings above `units`, nearest first, with -1 for none."""
    levels = []
    for _ in range(_HEADING_DEPTH):
        back = corpus.units["heading"][units]
        units = np.where((units >= 0) & (back > 0), units - back, -1)
        levels.append(units)
    return np.array(levels)


def _regions(name: str, windows: Floats) -> Signals:
    signals = {}
    for region, cutoff in _REGIONS.items():
        kernel = low_pass(cutoff)
        margin = _REACH - len(kernel) // 2
        signals[f"region.{name}_{region}"] = relative(
            windows[:, margin : margin + len(kernel)] @ kernel
        ).clip(-1)
    return signals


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
    distinct, starts = np.unique(groups[order], return_index=True)
    return np.maximum.reduceat(values[:, order], starts, axis=1)[:, distinct.searchsorted(groups)]


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / max(weights.sum(), 1e-9), np.float32)
