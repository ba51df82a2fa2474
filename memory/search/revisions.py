"""Keeping a statement that was changed from being recalled without the change."""

import numpy as np

from memory.search.corpus import Corpus, Mask
from memory.search.ranking import Ranking
from memory.search.selection import wording
from memory.search.units import Flag

_STATEMENTS = 2
_ALIKE_WITH_CUE = 0.33
_ALIKE_WITHOUT_CUE = 0.6
_MIN_RESTATED_TERMS = 2


def with_revisions(corpus: Corpus, ranking: Ranking, allowed: Mask) -> Ranking:
    """After each of the best statements, its speaker's latest change to it, whatever the query's words."""
    order = list(range(len(ranking.units)))
    units = ranking.units.tolist()
    for place in reversed(order[:_STATEMENTS]):
        for later in _revisions(corpus, units[place], allowed, ranking):
            # It shares the statement's scores. Its old place is dropped as a repeat.
            units.insert(place + 1, later)
            order.insert(place + 1, place)
    return Ranking(np.array(units, np.int64), ranking.scores[order], ranking.relevance[order])


def latest_wordings(corpus: Corpus, ranking: Ranking) -> Ranking:
    """Of a statement made several times, the last time: an earlier one could seem to have been overruled."""
    rows = corpus.units[ranking.units]
    keys = wording(corpus, ranking.units)
    by_time = np.lexsort((ranking.units, rows["time"], keys))
    latest = ranking.units[by_time[keys[by_time].searchsorted(keys, "right") - 1]]
    # "Yes" means something else each time.
    units = np.where(rows["terms"] >= _MIN_RESTATED_TERMS, latest, ranking.units)
    return Ranking(units, ranking.scores, ranking.relevance)


def _revisions(corpus: Corpus, unit: int, allowed: Mask, ranking: Ranking) -> list[int]:
    rows, layout = corpus.units, corpus.layout
    machine = layout.has(Flag.MACHINE)
    if machine[unit]:
        return []
    statement = rows[unit]
    later = allowed & ~machine & (rows["speaker"] == statement["speaker"])
    later &= (rows["time"] > statement["time"]) | (
        (rows["time"] == statement["time"]) & (rows["source"] > statement["source"])
    )
    revises = layout.has(Flag.REVISES)
    if corpus.sketches["length"][unit]:
        alike = corpus.resemblance(np.unpackbits(corpus.sketches["mean"][unit]).astype(np.float32))
        later &= alike > np.where(revises, _ALIKE_WITH_CUE, _ALIKE_WITHOUT_CUE)
    else:
        alike = np.zeros(corpus.size, np.float32)
        alike[ranking.units] = ranking.relevance
        later &= revises & (alike > alike[unit] / 2)
    found = np.flatnonzero(later)
    if not len(found):
        return []
    closest = found[alike[found] >= 0.8 * alike[found].max()]
    return [int(closest[np.lexsort((closest, rows["time"][closest]))[-1]])]
