"""Adding the units that belong with a hit, though they may share no word with the query."""

import numpy as np

from memory.search.encoder import Ints
from memory.search.index.corpus import NEAR, Corpus, Mask
from memory.search.query import Query
from memory.search.ranking.ranker import Ranking
from memory.search.units import Flag

_HITS = 2
_SAMPLE = 100
_MIN_RESEMBLANCE = 0.19
_MIN_SHARED_WEIGHT = 0.15
_RESTATED_HITS = 8
_MIN_RESTATED_TERMS = 2
_REPEAT_PENALTY = 1.0
_MOST_REPEATS = 1000


def with_related_hits(corpus: Corpus, query: Query, ranking: Ranking, allowed: Mask) -> Ranking:
    """Insert, after the two best hits, the reply to the first and the latest correction of each."""
    hits = ranking.units[:_HITS].tolist()
    extra = _answer(corpus, query, hits[0], allowed)
    extra += [change for unit in hits for change in _latest_change(corpus, query, unit, allowed)]
    # They share the last hit's score and the best relevance. Their old places are dropped later, as repeats.
    places = np.insert(np.arange(len(ranking.units)), len(hits), np.full(len(extra), len(hits) - 1))
    units = np.insert(ranking.units, len(hits), extra)
    relevance = np.insert(ranking.relevance, len(hits), np.full(len(extra), ranking.relevance[:_HITS].max()))
    return Ranking(units, ranking.scores[places], relevance)


def latest_wordings(corpus: Corpus, ranking: Ranking, allowed: Mask) -> Ranking:
    """Replace each top hit that was said several times with its latest copy.

    With an earlier date, the statement could seem to have been overruled by something said in between.
    """
    units, wording = ranking.units.copy(), corpus.reading_order.wording
    # "Yes" means something else each time.
    for place in np.flatnonzero(corpus.units["terms"][units[:_RESTATED_HITS]] >= _MIN_RESTATED_TERMS):
        if len(copies := np.flatnonzero(wording == wording[units[place]])) > 1:
            [units[place]] = _latest(corpus, copies[allowed[copies]])
    return Ranking(units, ranking.scores, ranking.relevance)


def with_repeats(corpus: Corpus, ranking: Ranking, allowed: Mask) -> Ranking:
    """Add the other copies of each clear match, a little below it. `ranking` must hold each wording once."""
    clear, wording = ranking.relevant(), corpus.reading_order.wording
    is_copy = allowed & np.isin(wording, wording[clear.units])
    is_copy[ranking.units] = False
    copies, by_wording = np.flatnonzero(is_copy)[-_MOST_REPEATS:], np.argsort(wording[clear.units])
    originals = clear.at(by_wording[wording[clear.units].searchsorted(wording[copies], sorter=by_wording)])
    scores = np.append(ranking.scores, originals.scores - _REPEAT_PENALTY)
    both = Ranking(
        np.append(ranking.units, copies), scores, np.append(ranking.relevance, originals.relevance)
    )
    return both.at(np.argsort(-scores, kind="stable"))


def _answer(corpus: Corpus, query: Query, unit: int, allowed: Mask) -> list[int]:
    """Return the unit that replies to `unit`, if any.

    An assistant's replies are long, so one counts only if the query asks what the assistant said.
    """
    flags, following = (
        corpus.reading_order.flags,
        int(corpus.reading_order.neighbours(np.array([unit]))[NEAR + 1, 0]),
    )
    if following < 0 or not allowed[following] or not flags[following] & Flag.OPENS_BLOCK:
        return []
    answers = query.asks_assistant if flags[following] & Flag.UNNAMED_ASSISTANT else flags[unit] & Flag.ASKS
    return [following] if answers else []


def _latest_change(corpus: Corpus, query: Query, unit: int, allowed: Mask) -> list[int]:
    """Return the same speaker's latest unit that has a word of change and the same subject, if any."""
    unnamed_assistant = corpus.reading_order.has(Flag.UNNAMED_ASSISTANT)
    if unnamed_assistant[unit]:
        return []
    later = np.flatnonzero(allowed & ~unnamed_assistant & corpus.reading_order.has(Flag.REVISES))
    times, time = corpus.units["time"][later], corpus.units["time"][unit]
    same_speaker = corpus.units["speaker"][later] == corpus.units["speaker"][unit]
    later = later[same_speaker & ((times > time) | ((times == time) & (later > unit)))]
    if corpus.sketches["length"][unit]:
        signs = np.unpackbits(corpus.sketches["mean"][unit]).astype(np.float32)
        # In a long chat on one subject, everything resembles everything.
        sample = np.arange(0, corpus.size, corpus.size // _SAMPLE) if corpus.size >= _SAMPLE else None
        usual = 0 if sample is None else max(corpus.resemblance(signs, sample).mean(), 0)
        alike = (corpus.resemblance(signs, later) - usual) / _MIN_RESEMBLANCE
    else:
        hits = corpus.find(query.terms)
        shared = np.bincount(hits.unit, hits.rarity[hits.term], corpus.size)
        alike = (shared[later] / max(shared[unit], 1e-6) / _MIN_SHARED_WEIGHT).astype(np.float32)
    return _latest(corpus, later[alike >= max(1, 0.8 * alike.max(initial=0))])


def _latest(corpus: Corpus, units: Ints) -> list[int]:
    return list(units[np.lexsort((units, corpus.units["time"][units]))[-1:]].tolist())
