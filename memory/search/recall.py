"""Recall: finding what an owner has said and been told, in any of their conversations."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from sqlalchemy import bindparam
from sqlmodel import Session, select

from memory.errors import StaleWork
from memory.intents.intent import Intents
from memory.language.small_talk import is_small_talk
from memory.messages.log import AWAITS_REPLY, find_conversation
from memory.passage import Passage
from memory.search.encoder import Encoder
from memory.search.index.cached_index import IndexCache
from memory.search.index.corpus import Mask
from memory.search.index.indexer import Backlog, Indexer, newest_key
from memory.search.index.message_units import ENCODED_TOKENS
from memory.search.index.messages import CachedMessageIndex
from memory.search.intent_reader import IntentReader
from memory.search.passages import Collector, RecalledPassage
from memory.search.query import (
    Query,
    encoded_part,
    is_follow_up,
    is_remark,
    read_query,
    require_query,
)
from memory.search.ranking.ranker import Ranking, merged, rank
from memory.search.ranking.related_hits import latest_wordings, with_related_hits
from memory.search.ranking.selection import distinct
from memory.search.recent_encodings import RecentEncodings
from memory.search.units import Flag
from memory.store.database import Database
from memory.store.leases import Job, JobKind, Lease
from memory.store.owners import find_owner
from memory.store.tables import Conversation, Message, Owner, now

_WAITING = (
    select(Message.pk).join(Conversation).where(Conversation.owner_pk == bindparam("owner_pk"), AWAITS_REPLY)
)
_INDEX_DELAY_SECONDS = 1.0
_TOKENS_FOR_A_REMARK = 500
"""Recalled text is new in every prompt, so no cache pays for it. A message that asks nothing gets little."""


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
    ) -> list[RecalledPassage]:
        """Return the best passages, best first, whose texts together fill `max_tokens`.

        With `periods`, only messages sent in one of them are searched. `answered_only` leaves out the
        questions that are waiting for a reply.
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
            asked = read_query(query, self._encoder, now())
            ranking = _rank(session, index, asked, allowed, max_tokens)
            return Collector(session, index.corpus.units, asked, ranking, labelled=False).fill(max_tokens)

        row = await self._database.read(find_owner, owner)
        return await self._with_index(row.pk, work) if row else []

    def encode_ahead(self, owner: str, text: str) -> None:
        """Start to encode a message while it is being stored. Its turn and its index share the result."""
        if self._encoder:
            self._encodings.encode_ahead(owner, encoded_part(text))

    async def intents(self, owner: str, text: str) -> Intents:
        """Return how likely each intent is for a message, or nothing if no encoder can read it.

        The message is encoded once, for this, its turn and its index.
        """
        self.encode_ahead(owner, text)
        encoder = self._encodings.encoder_for(owner)
        return (
            await asyncio.to_thread(self.intent_reader.read, encoded_part(text), encoder) if encoder else {}
        )

    async def for_turn(
        self, owner: Owner, question: Message, recent: Sequence[Message], max_tokens: int
    ) -> list[Passage]:
        """Return the passages that bear on `question` and are not among the `recent` messages, often none.

        The best comes first. Rendered one to a line, the passages fit `max_tokens`.
        """
        text = question.visible_text
        if is_small_talk(text):
            return []
        if is_remark(text):
            max_tokens = min(max_tokens, _TOKENS_FOR_A_REMARK)
        encoder = self._encodings.encoder_for(owner.name)

        def work(session: Session, index: CachedMessageIndex) -> list[RecalledPassage]:
            units = index.corpus.units
            shown = index.units_of([each.pk for each in (*recent, question) if each.pk is not None])
            earlier = (units["thread"] != question.conversation_pk) | (units["turn"] < question.turn)
            allowed = index.live() & earlier & ~shown
            if not allowed.any():
                return []
            previous = [each for each in recent if each.role != "tool"][-2:] if is_follow_up(text) else []
            asked = read_query(text, encoder, question.created_at, [each.visible_text for each in previous])
            ranking = _rank(session, index, asked, allowed, max_tokens, only_relevant=True)
            ranking = ranking.at(distinct(index.corpus, ranking.units, np.flatnonzero(shown)))
            return Collector(session, units, asked, ranking, labelled=True).fill(max_tokens)

        # A question is never recalled for itself, so a long one need not wait for its own analysis.
        last = question.pk - 1 if question.pk and question.tokens > ENCODED_TOKENS else None
        return [found.for_prompt for found in await self._with_index(owner.pk, work, last)]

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
        work: Callable[[Session, CachedMessageIndex], list[RecalledPassage]],
        last: int | None = None,
    ) -> list[RecalledPassage]:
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


def _rank(
    session: Session,
    index: CachedMessageIndex,
    query: Query,
    allowed: Mask,
    max_tokens: int,
    only_relevant: bool = False,
) -> Ranking:
    """Rank the allowed units, add the hits that are related to the best, and leave out repeats."""
    corpus = index.corpus
    # Ranked together, the bulk of one long paste would outnumber the units with vectors, and mute those.
    bulk = corpus.reading_order.has(Flag.NEVER_ENCODED) & (query.vectors is not None)
    codes = partial(index.codes, session)
    ranking = merged(
        rank(corpus, query, "turns", allowed & part, codes, max_tokens, only_relevant)
        for part in (~bulk, bulk)
    )
    if not len(ranking.units):
        return ranking
    ranking = with_related_hits(
        corpus, query, ranking if query.periods else latest_wordings(corpus, ranking, allowed), allowed
    )
    return ranking.at(distinct(corpus, ranking.units))
