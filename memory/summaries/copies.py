"""Keeping out of a summary what its model was shown of other messages.

The model sees known facts and open commitments beside the turns, and may copy them. Neither an erasure of
their source nor the limits on what an agent may read would reach them in the summary.
"""

from collections.abc import Sequence

from memory.commitments.store import Commitment
from memory.key_info.extraction.known import KnownFact
from memory.key_info.values import is_distinctive, keywords, mentions_of
from memory.language.sentences import sentences
from memory.language.terms import WORD

_WORDS_OF_A_COPY = 2


def without_copies(summary: str, text: str, facts: Sequence[KnownFact], owed: Sequence[Commitment]) -> str:
    """Return a summary of `text` without the values, and the sentences, that came from elsewhere."""
    own = keywords(text)
    for fact in facts:
        for piece in (fact.value, *WORD.findall(fact.value)):
            if is_distinctive(piece) and not keywords(piece) <= own:
                summary = mentions_of(piece).sub("*", summary)
    foreign = (
        keywords(" ".join([*(each.words or "" for each in facts), *(each.words for each in owed)])) - own
    )
    parts = [summary[start:end] for start, end in sentences(summary)]
    kept = [part for part in parts if len(keywords(part) & foreign) < _WORDS_OF_A_COPY]
    return summary if kept == parts else " ".join(kept)
