"""Searching an owner's conversations for a person to look through: titles, then words, then meaning.

Recall always fills its budget. This returns only what matches, and every copy of it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain, islice
from typing import Literal

import numpy as np
from sqlalchemy import func
from sqlmodel import Session, select

from memory.derived.written_titles import WrittenTitle
from memory.messages.overview import TITLE, describe_conversations
from memory.packing import batches
from memory.search.encoder import Encoder, Ints
from memory.search.gibberish import gibberish_vector
from memory.search.index.corpus import changes
from memory.search.index.messages import CachedMessageIndex, load_messages
from memory.search.query import Query
from memory.search.ranking.ranker import MIN_RELEVANCE, rank
from memory.search.snippets import Highlighter, Snippet
from memory.store.tables import Conversation, Message

MatchKind = Literal["title", "words", "meaning"]

_MOST_CANDIDATES = 1000
_MESSAGES_A_READ = 50
_UNITS_A_MESSAGE = 12
_MOST_BY_MEANING = 10
_BELOW_THE_BEST = 0.3
_LIKE_GIBBERISH = 0.3
_MARGIN_OVER_GIBBERISH = 0.1
_SCANNED_TOKENS = 100_000
"""The index holds whole words, and no common ones. So much of the newest text is read for the others."""


@dataclass(frozen=True, slots=True)
class SearchResult:
    conversation: str
    title: str
    match: MatchKind
    snippet: Snippet
    created_at: datetime
    """When the message was sent or, for a title, when the conversation was last active."""
    message: Message | None = None


@dataclass(frozen=True, slots=True)
class _Found:
    conversation_pk: int
    match: MatchKind
    text: str
    message: Message | None = None


class ConversationSearch:
    """One search of one owner's index."""

    def __init__(
        self, session: Session, index: CachedMessageIndex, query: Query, encoder: Encoder | None
    ) -> None:
        self._session, self._index, self._query, self._encoder = session, index, query, encoder
        self._units, self._live = index.corpus.units, index.live()
        self._highlighter = Highlighter(query.text)
        self._seen: set[int] = set()

    def results(self, offset: int, limit: int) -> list[SearchResult]:
        """Return a page of results. Each kind of match is looked for only if those before it leave room."""
        every = chain(self._in_titles(), self._by_words(), self._by_parts_of_words(), self._by_meaning())
        page = list(islice(every, offset, offset + limit))
        described = describe_conversations(self._session, list({each.conversation_pk for each in page}))
        return [
            SearchResult(
                conversation["id"],
                conversation["title"],
                each.match,
                self._highlighter.snippet(each.text),
                each.message.created_at if each.message else conversation["updated_at"],
                each.message,
            )
            for each in page
            if (conversation := described.get(each.conversation_pk))
        ]

    def _in_titles(self) -> Iterator[_Found]:
        titles = select(Conversation.pk, TITLE).outerjoin(WrittenTitle).where(TITLE.is_not(None))
        latest = func.coalesce(Conversation.last_said_at, Conversation.updated_at).desc()
        owned = titles.where(Conversation.owner_pk == self._index.owner_pk).order_by(latest)
        for pk, title in self._session.connection().execute(owned).all():
            if self._highlighter.may_match(title) and self._highlighter.has_every_word(title):
                yield _Found(pk, "title", title)

    def _by_words(self) -> Iterator[_Found]:
        """Yield the messages with all of the query's terms: those with its phrases first, then the newest."""
        corpus, query, sources = self._index.corpus, self._query, self._units["source"]
        hits = corpus.find(query.terms, query.foreign_stems).within(self._live)
        held = np.unique(sources[hits.unit] * len(query.terms) + hits.term)
        pks, counts = np.unique(held // max(len(query.terms), 1), return_counts=True)
        units, terms = np.unique(hits.unit, return_counts=True)
        phrases = np.bincount(corpus.find(query.pairs).unit, minlength=corpus.size)[units]
        order = np.lexsort((sources[units], self._units["time"][units], terms, phrases))[::-1]
        best = units[order]
        yield from self._with_every_word(best[np.isin(sources[best], pks[counts == len(query.terms)])])

    def _by_parts_of_words(self) -> Iterator[_Found]:
        """If the index had nothing, read the newest messages for a word that is half typed or very common."""
        if self._seen:
            return
        newest = np.flatnonzero(self._live)[::-1]
        newest = newest[self._units["tokens"][newest].cumsum() <= _SCANNED_TOKENS]
        firsts = np.flatnonzero(changes(self._units["source"][newest]))
        for message, units in self._messages(np.split(newest, firsts[1:]) if len(newest) else []):
            if self._highlighter.may_match(message.remembered_text):
                texts = filter(self._highlighter.has_every_word, self._texts(message, units[::-1]))
                if text := next(texts, None):
                    yield self._found(message, "words", text)

    def _by_meaning(self) -> Iterator[_Found]:
        """Yield the closest messages. Each must match the query clearly better than gibberish does."""
        corpus, allowed, needed = self._index.corpus, self._live, MIN_RELEVANCE
        if self._encoder and self._query.vectors:
            gibberish = gibberish_vector(self._encoder)
            allowed = allowed & (corpus.resemblance(gibberish) < _LIKE_GIBBERISH)
            needed = max(needed, float(self._query.vectors.pooled @ gibberish) + _MARGIN_OVER_GIBBERISH)
        codes = partial(self._index.codes, self._session)
        ranking = rank(corpus, self._query, "turns", allowed, codes, 0).relevant()
        needed = max(needed, float(ranking.relevance.max(initial=0)) - _BELOW_THE_BEST)
        groups = self._by_message(ranking.units[ranking.relevance >= needed])
        for message, units in islice(self._messages(groups), _MOST_BY_MEANING):
            yield self._found(message, "meaning", self._texts(message, units)[0])

    def _with_every_word(self, units: Ints) -> Iterator[_Found]:
        """Check the index's candidates against their text: it knows Chinese only by single characters."""
        for message, own in self._messages(self._by_message(units)):
            texts = self._texts(message, own)
            if self._highlighter.has_every_word("\n".join(texts)):
                yield self._found(message, "words", texts[0])

    def _by_message(self, units: Ints) -> Iterator[Ints]:
        """Group units, which come best first, by their messages, in the order of each one's best."""
        sources = self._units["source"][units]
        for first in np.sort(np.unique(sources, return_index=True)[1])[:_MOST_CANDIDATES]:
            yield units[sources == sources[first]][:_UNITS_A_MESSAGE]

    def _messages(self, groups: Iterable[Ints]) -> Iterator[tuple[Message, Ints]]:
        """Load each group's message, leaving out tools' results and the messages that are listed already."""
        for some in batches(groups, lambda _: 1, _MESSAGES_A_READ):
            by_key = {int(self._units["source"][units[0]]): units for units in some}
            loaded = {
                each.pk: each for each in load_messages(self._session, list(by_key.keys() - self._seen))
            }
            for pk, units in by_key.items():
                if (message := loaded.get(pk)) and message.role != "tool":
                    yield message, units

    def _texts(self, message: Message, units: Ints) -> Sequence[str]:
        text = message.remembered_text
        return [text[unit["start"] : unit["end"]] for unit in self._units[units]]

    def _found(self, message: Message, match: MatchKind, text: str) -> _Found:
        self._seen.add(message.pk)
        return _Found(message.conversation_pk, match, text, message)
