"""Units that must come with a hit, though they may share no word with the query."""

import numpy as np

from memory.search.corpus import NEAR, Corpus, Mask
from memory.search.query import Query
from memory.search.ranking import Ranking
from memory.search.selection import wording
from memory.search.units import Flag

_HITS = 2
_MIN_RESEMBLANCE = 0.2
_MIN_SHARED_WEIGHT = 0.15
_MIN_RESTATED_TERMS = 2


def with_companions(corpus: Corpus, query: Query, ranking: Ranking, allowed: Mask) -> Ranking:
    """After the best hits, the answers to those that ask, and their speakers' latest changes to them."""
    hits = ranking.units[:_HITS].tolist()
    extra = _answer(corpus, query, hits[0], allowed)
    extra += [change for unit in hits for change in _latest_change(corpus, query, unit, allowed)]
    # They share the last hit's scores. Their old places are dropped later, as repeats.
    places = np.insert(np.arange(len(ranking.units)), len(hits), np.full(len(extra), len(hits) - 1))
    units = np.insert(ranking.units, len(hits), extra)
    return Ranking(units, ranking.scores[places], ranking.relevance[places])


def latest_wordings(corpus: Corpus, ranking: Ranking) -> Ranking:
    """Of a statement made several times, the last time: an earlier one could seem to have been overruled."""
    rows = corpus.units[ranking.units]
    keys = wording(corpus, ranking.units)
    by_time = np.lexsort((ranking.units, rows["time"], keys))
    latest = ranking.units[by_time[keys[by_time].searchsorted(keys, "right") - 1]]
    # "Yes" means something else each time.
    units = np.where(rows["terms"] >= _MIN_RESTATED_TERMS, latest, ranking.units)
    return Ranking(units, ranking.scores, ranking.relevance)


def _answer(corpus: Corpus, query: Query, unit: int, allowed: Mask) -> list[int]:
    """An assistant's reply is long, and comes only if the query is about what it said."""
    flags, following = corpus.layout.flags, int(corpus.layout.neighbours(np.array([unit]))[NEAR + 1, 0])
    if following < 0 or not allowed[following] or not flags[following] & Flag.OPENS_BLOCK:
        return []
    answers = query.asks_assistant if flags[following] & Flag.MACHINE else flags[unit] & Flag.ASKS
    return [following] if answers else []


def _latest_change(corpus: Corpus, query: Query, unit: int, allowed: Mask) -> list[int]:
    """A later unit by the same person that has a word of change and is about the same thing, if any."""
    machine = corpus.layout.has(Flag.MACHINE)
    if machine[unit]:
        return []
    later = np.flatnonzero(allowed & ~machine & corpus.layout.has(Flag.REVISES))
    times, time = corpus.units["time"][later], corpus.units["time"][unit]
    same_speaker = corpus.units["speaker"][later] == corpus.units["speaker"][unit]
    later = later[same_speaker & ((times > time) | ((times == time) & (later > unit)))]
    if corpus.sketches["length"][unit]:
        signs = np.unpackbits(corpus.sketches["mean"][unit]).astype(np.float32)
        alike = corpus.resemblance(signs, later) / _MIN_RESEMBLANCE
    else:
        hits = corpus.find(query.terms)
        shared = np.bincount(hits.unit, hits.rarity[hits.term], corpus.size)
        alike = (shared[later] / max(shared[unit], 1e-6) / _MIN_SHARED_WEIGHT).astype(np.float32)
    closest = later[alike >= max(1, 0.8 * alike.max(initial=0))]
    return list(closest[np.lexsort((closest, corpus.units["time"][closest]))[-1:]].tolist())
