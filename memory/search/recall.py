"""Recall: finding what an owner has said and been told, in any of their conversations."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import TypeVar

import numpy as np
from sqlalchemy import bindparam
from sqlmodel import Session, select

from memory.errors import StaleWork
from memory.intents.cues import Cue
from memory.intents.intent import Intent, Intents, is_small_talk, may_follow_up
from memory.messages.log import AWAITS_REPLY, find_conversation
from memory.search.conversation_search import ConversationSearch, SearchResult
from memory.search.encoder import Encoder, Encodes
from memory.search.index.cached_index import IndexCache
from memory.search.index.corpus import Mask
from memory.search.index.indexer import Backlog, Indexer, newest_key
from memory.search.index.message_units import ENCODED_TOKENS
from memory.search.index.messages import CachedMessageIndex
from memory.search.intent_reader import IntentReader
from memory.search.passages import Collector, RecalledPassage
from memory.search.query import Query, encoded_part, read_query, require_query
from memory.search.ranking.ranker import MIN_RELEVANCE, Effort, Ranking, merged, rank
from memory.search.ranking.related_hits import latest_wordings, with_related_hits, with_repeats
from memory.search.ranking.selection import distinct
from memory.search.recall_block import RecallBlock, fit_block
from memory.search.recent_encodings import RecentEncodings
from memory.search.units import Flag
from memory.search.width import effort_for, worth_recalling
from memory.store.database import Database
from memory.store.leases import Job, JobKind, Lease
from memory.store.owners import find_owner
from memory.store.tables import Conversation, Message, Owner, now

_WAITING = (
    select(Message.pk).join(Conversation).where(Conversation.owner_pk == bindparam("owner_pk"), AWAITS_REPLY)
)
_INDEX_DELAY_SECONDS = 1.0
_LIKELY_ABOUT_EVENTS = 0.4

T = TypeVar("T")


class Recall:
    """Searches an owner's messages, and keeps their index up to date."""

    def __init__(self, database: Database, encoder: Encoder | None) -> None:
        self._database = database
        self._encoder = encoder
        self._indexes = IndexCache[CachedMessageIndex](database)
        self._indexer = Indexer(database)
        self._encodings = RecentEncodings(database.caches, encoder)
        self.intent_reader = IntentReader(encoder)
        self._backlog = Backlog(database.caches, encoder)
        self.job_kind = JobKind(
            "index", self._backlog.jobs, self._run_job, concurrency=4, delay=_INDEX_DELAY_SECONDS
        )

    async def search(
        self,
        owner: str,
        query: str,
        max_tokens: int,
        conversation: str | None = None,
        periods: Sequence[tuple[float, float]] = (),
        *,
        answered_only: bool = False,
        only_relevant: bool = False,
        every_copy: bool = False,
        asked_at: datetime | None = None,
    ) -> list[RecalledPassage]:
        """Return the best passages, best first, whose texts together fill `max_tokens`.

        With `periods`, only messages sent in one of them are searched. `answered_only` leaves out the
        questions that are waiting for a reply, and `only_relevant` whatever is no clear match. Words
        that were said several times are returned once, unless `every_copy` is set. The query's "yesterday"
        is counted from `asked_at`.
        """
        require_query(query)

        def work(session: Session, index: CachedMessageIndex) -> list[RecalledPassage]:
            allowed = index.live()
            if conversation is not None:
                row = find_conversation(session, owner, conversation)
                allowed &= index.corpus.units["thread"] == (row.pk if row else -1)
            if periods:
                sent = index.corpus.units["time"]
                allowed &= np.any([(start <= sent) & (sent < end) for start, end in periods], axis=0)
            if answered_only:
                allowed &= ~index.units_of(session.exec(_WAITING, params={"owner_pk": index.owner_pk}).all())
            asked = read_query(query, self._encoder, asked_at or now())
            ranking = _rank(session, index, asked, allowed, max_tokens)
            ranking = ranking.relevant() if only_relevant else ranking
            ranking = with_repeats(index.corpus, ranking, allowed) if every_copy else ranking
            return Collector(session, index.corpus.units, asked, ranking).fill(max_tokens)

        row = await self._database.read(find_owner, owner)
        return await self._with_index(row.pk, work) if row else []

    async def search_conversations(
        self, owner: str, query: str, asked_at: datetime, offset: int, limit: int
    ) -> list[SearchResult]:
        """Return a page of the titles and messages that match a query, for a person to look through."""
        require_query(query)

        def work(session: Session, index: CachedMessageIndex) -> list[SearchResult]:
            asked = read_query(query, self._encoder, asked_at)
            return ConversationSearch(session, index, asked, self._encoder).results(offset, limit)

        row = await self._database.read(find_owner, owner)
        return await self._with_index(row.pk, work) if row else []

    def encode_ahead(self, owner: str, text: str) -> None:
        """Start to encode a message while it is being stored. Its turn and its index share the result."""
        if self._encoder:
            self._encodings.encode_ahead(owner, encoded_part(text))

    def encoder_sharing(self, owner: str, text: str) -> Encodes | None:
        """Return an encoder that gives a message the vectors which its turn and its index also use."""
        self.encode_ahead(owner, text)
        return self._encodings.encoder_for(owner)

    async def intents(self, owner: str, text: str) -> Intents:
        """Return how likely each intent is for a message, or nothing if no encoder can read it.

        The message is encoded once, for this, its turn and its index.
        """
        encoder = self.encoder_sharing(owner, text)
        return (
            await asyncio.to_thread(self.intent_reader.read, encoded_part(text), encoder) if encoder else {}
        )

    async def has_cue(self, text: str, cue: Cue) -> bool:
        """Return whether a message is likely to have a cue, such as consent. False without an encoder."""
        return await asyncio.to_thread(self.intent_reader.has_cue, encoded_part(text), cue)

    async def for_turn(
        self, owner: Owner, question: Message, shown: Sequence[Message], max_tokens: int
    ) -> RecallBlock:
        """Return what bears on `question` and is not among the `shown` messages, often nothing.

        The block fits `max_tokens`, but only a question whose evidence is scattered gets that much.
        """
        text = question.visible_text
        if is_small_talk(intents := await self.intents(owner.name, text)):
            return RecallBlock()
        encoder = self._encodings.encoder_for(owner.name)
        # A message that may be a follow-up is searched both alone and with the turn before it.
        contexts: list[list[str]] = [[]]
        if may_follow_up(text, intents) and (last_turn := _last_turn(question, shown)):
            contexts.append(last_turn)

        def work(session: Session, index: CachedMessageIndex) -> RecallBlock:
            corpus, units = index.corpus, index.corpus.units
            is_shown = index.units_of([each.pk for each in (*shown, question) if each.pk is not None])
            earlier = (units["thread"] != question.conversation_pk) | (units["turn"] < question.turn)
            allowed = index.live() & earlier & ~is_shown
            if not allowed.any():
                return RecallBlock()
            queries = [read_query(text, encoder, question.local_time, context) for context in contexts]
            effort = effort_for(max_tokens)
            ranking = merged(_rank(session, index, query, allowed, 0, effort) for query in queries)
            ranking = ranking.at(distinct(corpus, ranking.units, np.flatnonzero(is_shown)))
            chosen = worth_recalling(corpus, queries[0], ranking, intents, allowed, max_tokens)
            chosen = chosen.at(distinct(corpus, chosen.units, np.flatnonzero(is_shown)))
            matches = ranking.units[ranking.relevance >= MIN_RELEVANCE]
            return fit_block(
                Collector(session, units, queries[-1], chosen),
                max_tokens,
                is_partial=not np.isin(matches, chosen.units).all(),
                in_time_order=intents.get(Intent.whole_history, 0) >= _LIKELY_ABOUT_EVENTS,
            )

        # A question is never recalled for itself, so a long one need not wait for its own analysis.
        last = question.pk - 1 if question.pk and question.tokens > ENCODED_TOKENS else None
        return await self._with_index(owner.pk, work, last)

    async def index(self, owner: str) -> None:
        """Index the owner's messages, and return once the vectors of every message so far are stored."""
        goal = await self._database.read(newest_key, owner)
        while True:
            with suppress(StaleWork):  # Something was erased, or another node was quicker.
                through = await self._indexer.index_batch(owner, self._encodings.encoder_for(owner))
                if through is None or through >= goal:
                    return

    async def _with_index(
        self,
        owner_pk: int,
        work: Callable[[Session, CachedMessageIndex], T],
        last: int | None = None,
    ) -> T:
        """Run `work` on the owner's cached index, after loading the messages up to the key `last`, or all."""
        [index] = self._indexes.of(owner_pk) or [
            self._indexes.add(CachedMessageIndex(owner_pk, self._encoder))
        ]
        return await self._indexes.use(
            index,
            partial(index.catch_up, last=last),
            work,
            lambda: self._indexer.store_keywords(owner_pk, index.read_through, last),
        )

    async def _run_job(self, job: Job, lease: Lease) -> None:
        # The lease only spares other nodes the effort: the cursor is what makes each batch count once.
        await self.index(job.owner)


def _last_turn(question: Message, shown: Sequence[Message]) -> list[str]:
    """Return the last two things that were said in the question's conversation."""
    own = [each for each in shown if each.conversation_pk == question.conversation_pk and each.role != "tool"]
    return [each.visible_text for each in own[-2:]]


def _rank(
    session: Session,
    index: CachedMessageIndex,
    query: Query,
    allowed: Mask,
    max_tokens: int,
    effort: Effort | None = None,
) -> Ranking:
    """Rank the allowed units, add the hits that are related to the best, and leave out repeats."""
    corpus = index.corpus
    # Ranked together, the bulk of one long paste would outnumber the units with vectors, and mute those.
    bulk = corpus.reading_order.has(Flag.NEVER_ENCODED) & (query.vectors is not None)
    codes = partial(index.codes, session)
    ranking = merged(
        rank(corpus, query, "turns", allowed & part, codes, max_tokens, effort=effort)
        for part in (~bulk, bulk)
    )
    if not len(ranking.units):
        return ranking
    ranking = with_related_hits(
        corpus, query, ranking if query.periods else latest_wordings(corpus, ranking, allowed), allowed
    )
    return ranking.at(distinct(corpus, ranking.units))
