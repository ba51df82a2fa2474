"""Deciding how much a turn recalls: as much as the question is wide.

The ranker's scores say how the evidence is likely to be spread. A unit is recalled if its share of that
evidence is worth its tokens. One clear answer therefore leaves little else worth showing, while a question
with many fair matches gets many.
"""

import numpy as np

from memory.intents.intent import Intent, Intents
from memory.search.encoder import Floats, Ints
from memory.search.index.corpus import NEAR, Corpus, Mask
from memory.search.query import Query
from memory.search.ranking.ranker import MIN_RELEVANCE, Effort, Ranking
from memory.search.units import Flag

LABEL_TOKENS = 4
"""What a typical line's label adds to its text."""

_APPETITE = {
    Intent.small_talk: 0.0,
    Intent.remark: 0.3,
    Intent.remember: 0.3,
    Intent.forget: 0.5,
    Intent.look_up: 1.0,
    Intent.follow_up: 1.0,
    Intent.broad: 3.0,
    Intent.whole_history: 1.2,
}
"""How much evidence is worth to each kind of message. No provider's cache pays for recalled text.

No search completes a summary or a count, for which there is `read_history`.
"""
_PRICE = 0.0125
"""The share of the evidence that a token must promise, times the square root of the room.

So a larger budget recalls more, but a narrow question does not grow in step with it.
"""
_LEAST_ROOM = 2400
"""A smaller room only cuts recall short, and does not raise the price."""
_SOFTENING = 2.0
"""The ranker is fitted to get the first places right, and is too sure that the rest hold nothing."""
_CLOSE_TO_THE_BEST = 0.33
_LEAST_CLOSENESS = 0.2
_REPEAT_DECAY = 3
_SAME_BREATH = np.array([0.1, 0.3, 1, 0.3, 0.1], np.float32)[:, None]
_ANSWERED_HITS = 3
_REPLY_SHARE = 0.2
_LEADING_UNITS = 5
"""Two hits, and the reply and the corrections that are inserted after them."""
_FIRST_UNITS = 8
_CLEARLY_RELEVANT = 0.75
_MOST_UNITS = 800


def effort_for(max_tokens: int) -> Effort:
    """Return how much the ranker must read to choose `max_tokens` from."""
    room = max(max_tokens, _LEAST_ROOM)
    return Effort(min(room // 12, _MOST_UNITS), 2 * room, 1 / 8)


def worth_recalling(
    corpus: Corpus, query: Query, ranking: Ranking, intents: Intents, allowed: Mask, max_tokens: int
) -> Ranking:
    """Return the units that are worth their tokens, best first. They may be more than `max_tokens`."""
    appetite = _appetite(corpus, query, ranking, intents) if len(ranking.units) else 0
    if not appetite:
        return ranking.at(np.zeros(0, np.int64))
    odds = np.exp(ranking.scores / _SOFTENING)
    worth, relevance = np.zeros((2, corpus.size), np.float32)
    worth[ranking.units] = odds / (odds @ (corpus.units["tokens"][ranking.units] + LABEL_TOKENS))
    relevance[ranking.units] = ranking.relevance
    # Scores only compare units, so in a short history they favour some that have nothing to do with it.
    closeness = ranking.relevance / max(ranking.relevance.max(), 1e-6) / _CLOSE_TO_THE_BEST
    worth[ranking.units] *= closeness.clip(_LEAST_CLOSENESS, 1) ** 3
    # Another message is likelier to add something than more of a long one.
    worth[ranking.units] /= (1 + _places_within_messages(corpus, ranking.units)) ** _REPEAT_DECAY
    _share_with_neighbours(corpus, ranking.units, worth)
    _share_with_replies(corpus, ranking.units[:_ANSWERED_HITS], worth)
    worth *= allowed
    price = _PRICE / appetite / max(max_tokens, _LEAST_ROOM) ** 0.5
    # However clear the best hit is, its correction must come with it.
    leading = ranking.units[:_LEADING_UNITS]
    worth[leading[relevance[leading] >= MIN_RELEVANCE / 2]] = worth.max()
    units = np.concatenate([ranking.units, np.setdiff1d(np.flatnonzero(worth), ranking.units)])
    units = units[np.argsort(-worth[units], kind="stable")]
    units = units[: max(np.count_nonzero(worth >= price), 1)]
    return Ranking(units, np.log(worth[units] / worth.max()), relevance[units])


def _appetite(corpus: Corpus, query: Query, ranking: Ranking, intents: Intents) -> float:
    """Return how much to recall, with 1 for an ordinary question and 0 for one about something else."""
    relevance = float(ranking.relevance[:_FIRST_UNITS].max())
    if any(known[name] for known in corpus.speakers.values() for name in query.names):
        # A question that names a speaker is about the history, however weakly its other words match.
        relevance = max(relevance, _CLEARLY_RELEVANT)
    elif intents.get(Intent.broad, 0) + intents.get(Intent.whole_history, 0) > 0.5:
        # "What do you know about me?" matches no message well, and is about all of them.
        relevance = max(relevance, MIN_RELEVANCE)
    if relevance < MIN_RELEVANCE:
        return 0
    wanted = sum(_APPETITE[intent] * share for intent, share in intents.items()) if intents else 1
    # Weak matches are all alike, which must not be taken for evidence in many places.
    return wanted * min(relevance / _CLEARLY_RELEVANT, 1) ** 3


def _places_within_messages(corpus: Corpus, units: Ints) -> Ints:
    """Count, for each unit, those before it in `units` that are parts of the same message."""
    messages = corpus.units["source"][units]
    order = np.argsort(messages, kind="stable")
    places = np.empty(len(units), np.int64)
    places[order] = np.arange(len(units)) - messages[order].searchsorted(messages[order])
    return places


def _share_with_neighbours(corpus: Corpus, units: Ints, worth: Floats) -> None:
    """Raise the worth of the messages that a speaker sent in one breath with each of `units`.

    In a messenger, one thought is typed as several messages, and only one of them may name its subject.
    """
    rows, reading_order = corpus.units, corpus.reading_order
    neighbours = reading_order.neighbours(units)
    voices = reading_order.wording[neighbours] >> 32
    together = (
        (neighbours >= 0)
        & (voices == voices[NEAR])
        & (reading_order.section[neighbours] == reading_order.section[units])
        & (rows["source"][neighbours] != rows["source"][units])
    )
    together[0] &= together[1]
    together[-1] &= together[-2]
    np.maximum.at(worth, neighbours[together], (_SAME_BREATH * worth[units])[together])


def _share_with_replies(corpus: Corpus, units: Ints, worth: Floats) -> None:
    """Raise the worth of the best part of the assistant's reply to each of `units`.

    The ranker prefers a user's own words, but what came of them is in the reply.
    """
    reading_order = corpus.reading_order
    messages = reading_order.block
    lasts = messages.searchsorted(messages[units], "right") - 1
    for unit, reply in zip(units, reading_order.neighbours(lasts)[NEAR + 1], strict=True):
        if reply >= 0 and reading_order.flags[reply] & Flag.UNNAMED_ASSISTANT:
            best = reply + worth[reply : messages.searchsorted(messages[reply], "right")].argmax()
            worth[best] = max(worth[best], _REPLY_SHARE * worth[unit])
