"""Keeping a statement that was changed from being recalled without the change."""

import numpy as np

from memory.search.corpus import Corpus, Mask
from memory.search.query import Query
from memory.search.ranking import Ranking
from memory.search.selection import wording
from memory.search.units import Flag

_STATEMENTS = 2
_MIN_RESEMBLANCE = 0.2
_MIN_SHARED_WEIGHT = 0.15
_MIN_RESTATED_TERMS = 2


def with_revisions(corpus: Corpus, query: Query, ranking: Ranking, allowed: Mask) -> Ranking:
    """After the best statements, their speakers' latest changes to them, whatever the query's words."""
    statements = ranking.units[:_STATEMENTS].tolist()
    changes = [change for unit in statements for change in _latest_change(corpus, query, unit, allowed)]
    # They share the last statement's scores. Their old places are dropped later, as repeats.
    places = np.insert(
        np.arange(len(ranking.units)), len(statements), np.full(len(changes), len(statements) - 1)
    )
    units = np.insert(ranking.units, len(statements), changes)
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
