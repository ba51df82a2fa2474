"""Passing a sentence's match on to the sections that it refers to.

A section often lacks the words that describe it elsewhere, as in "if the request fails, see Section 5.2".
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from memory.search.ranking.ranker import Ranking
from memory.search.units import Records
from tools.document import Document
from tools.search.references import sections_referred_to

_HITS_READ = 100
_PASSED_ON = 1.0
"""What any section gains, as a multiple of the evidence of the sentences that refer to it."""
_AGREEMENT = 2.0
"""It gains more if it matches the query itself: this multiple of the geometric mean of the two."""
_SPREAD_EVENLY = 0.3
"""The share of that gain which goes to all of the section alike. The rest goes to its own best matches."""
_MAX_SECTION_UNITS = 200
_HIGHEST_SCORE = -0.01
_LOWEST_NEW_SCORE = -3.0
"""A unit that was not in the ranking joins it only if it gains this much."""


def follow_references(
    ranking: Ranking, rows: Records, documents: Mapping[int, Document], units_of: Mapping[int, range]
) -> Ranking:
    """Raise the units of the sections that the best hits name by number. The best hit stays first."""
    if not (gains := _gains(ranking, rows, documents, units_of)):
        return ranking
    units = np.concatenate([ranking.units, np.setdiff1d(np.concatenate(list(gains)), ranking.units)])
    own, relevance = (
        np.pad(each, (0, len(units) - len(each))) for each in (np.exp(ranking.scores), ranking.relevance)
    )
    tokens, gained = rows["tokens"][units].clip(1), np.zeros(len(units))
    for section, referring in gains.items():
        inside = (section.start <= units) & (units < section.stop)
        held = max(own[inside] @ tokens[inside], 1e-30)
        by_match, gain = own[inside] / held, _PASSED_ON * referring + _AGREEMENT * (referring * held) ** 0.5
        gained[inside] += gain * (_SPREAD_EVENLY / tokens[inside].sum() + (1 - _SPREAD_EVENLY) * by_match)
    scores = np.pad(ranking.scores, (0, len(units) - len(ranking.units)), constant_values=-np.inf)
    raised = np.log(np.maximum(own + gained, 1e-30)).clip(max=_HIGHEST_SCORE)
    scores = np.where(gained > 0, np.maximum(scores, raised), scores).astype(np.float32)
    kept = np.flatnonzero((np.arange(len(units)) < len(ranking.units)) | (scores >= _LOWEST_NEW_SCORE))
    return Ranking(units, scores, relevance).at(kept[np.argsort(-scores[kept], kind="stable")])


def _gains(
    ranking: Ranking, rows: Records, documents: Mapping[int, Document], units_of: Mapping[int, range]
) -> dict[range, float]:
    """Return the units of each section that is referred to, with the evidence of the referring hits."""
    hits = defaultdict(list)
    best = rows[["thread", "start", "end", "tokens"]][ranking.units[:_HITS_READ]].tolist()
    for (pk, start, end, tokens), score in zip(best, ranking.scores.tolist(), strict=False):
        hits[pk].append(((start, end), tokens * np.exp(score)))
    gains = defaultdict[range, float](float)
    for pk, found in hits.items():
        units = units_of[pk]
        starts = rows["start"][units.start : units.stop]
        referred = sections_referred_to(documents[pk].content, [span for span, _ in found])
        for (_, evidence), spans in zip(found, referred, strict=True):
            for first, stop in map(starts.searchsorted, spans):
                if 0 < stop - first <= _MAX_SECTION_UNITS:
                    gains[units[first:stop]] += evidence / len(spans)
    return gains
