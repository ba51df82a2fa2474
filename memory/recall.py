"""Recall: finding what an owner has said and been told, in any of their conversations."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from weakref import WeakValueDictionary

import numpy as np
from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from memory.errors import Superseded
from memory.log import find_conversation
from memory.passage import Passage
from memory.search.corpus import Mask
from memory.search.encoder import Encoder
from memory.search.index import Mirrors
from memory.search.messages import MessageMirror, index_batch, newest_key, owners_behind
from memory.search.query import Query, is_follow_up, is_small_talk, read_query, require_query
from memory.search.ranking import Ranking, rank
from memory.search.revisions import latest_wordings, with_revisions
from memory.search.selection import best_sentences, distinct, pack, runs_of
from memory.store.database import Database
from memory.store.leases import Chore, Job, Lease
from memory.store.owners import find_owner
from memory.store.tables import Conversation, Message, Owner, mask, now
from memory.tokens import count_tokens

_INDEX_DELAY_SECONDS = 1.0
_LABEL_TOKENS = 11
_TEXTS = (
    select(*(col(column) for column in (Message.pk, Message.id, Message.role, Message.name)))
    .add_columns(col(Message.created_at), col(Message.text), col(Message.hidden))
    .add_columns(col(Conversation.id).label("conversation"))
    .join(Conversation)
    .where(col(Message.pk).in_(bindparam("pks", expanding=True)))
)


@dataclass(frozen=True, slots=True)
class RecalledPassage:
    conversation: str
    message_id: str
    start: int
    end: int
    text: str
    score: float
    """1 for the best passage, and falling with how much less likely each is to hold the answer."""
    role: str
    name: str | None
    created_at: datetime

    def for_prompt(self) -> Passage:
        speaker = " ".join((self.name or self.role).split())
        source = {"conversation": self.conversation, "message_id": self.message_id}
        source |= {"kind": "message", "start": self.start, "end": self.end}
        return Passage(f"[{self.created_at:%Y-%m-%d}] {speaker}:", self.text, source)


class Recall:
    def __init__(self, database: Database, encoder: Encoder | None) -> None:
        self._database = database
        self._encoder = encoder
        self._mirrors = Mirrors[MessageMirror](database)
        self._indexing = WeakValueDictionary[str, asyncio.Lock]()
        pending = partial(owners_behind, encoder=encoder)
        self.chore = Chore("index", pending, self._run, concurrency=4, delay=_INDEX_DELAY_SECONDS)

    async def search(
        self, owner: str, query: str, max_tokens: int, conversation: str | None = None
    ) -> list[RecalledPassage]:
        """The best passages, best first, whose texts together fill `max_tokens`."""
        require_query(query)

        def work(session: Session, mirror: MessageMirror) -> list[RecalledPassage]:
            allowed = np.ones(mirror.corpus.size, np.bool_)
            if conversation is not None:
                row = find_conversation(session, owner, conversation)
                allowed = mirror.corpus.units["thread"] == (row.pk if row else -1)
            asked = read_query(query, self._encoder, now())
            ranking = _rank(session, mirror, asked, allowed, max_tokens)
            return _collect(
                session, mirror, asked, ranking, max_tokens, lambda found: count_tokens(found.text)
            )

        row = await self._database.read(find_owner, owner)
        return await self._use(row.pk, work) if row else []

    async def for_turn(
        self, owner: Owner, question: Message, recent: Sequence[Message], max_tokens: int
    ) -> list[Passage]:
        """What bears on `question` and is not among the `recent` messages that the prompt holds. Often nothing.

        Best first. Rendered one to a line, the passages fit `max_tokens`.
        """
        text = question.visible_text
        if is_small_talk(text):
            return []

        def work(session: Session, mirror: MessageMirror) -> list[RecalledPassage]:
            units = mirror.corpus.units
            shown = np.isin(units["source"], [each.pk for each in (*recent, question) if each.pk is not None])
            allowed = ~shown & (
                (units["thread"] != question.conversation_pk) | (units["turn"] < question.turn)
            )
            if not allowed.any():
                return []
            said = [each for each in recent if each.role != "tool"][-2:] if is_follow_up(text) else []
            asked = read_query(text, self._encoder, question.created_at, [each.visible_text for each in said])
            ranking = _rank(session, mirror, asked, allowed, max_tokens, only_relevant=True)
            ranking = ranking.at(distinct(mirror.corpus, ranking.units, np.flatnonzero(shown)))
            return _collect(session, mirror, asked, ranking, max_tokens, _line_tokens, _LABEL_TOKENS)

        return [found.for_prompt() for found in await self._use(owner.pk, work)]

    async def index(self, owner: str) -> None:
        """Return once the vectors of every message so far are stored."""
        goal = await self._database.read(newest_key, owner)
        while True:
            with suppress(Superseded):  # Something was erased, or another node was quicker.
                through = await self._index_batch(owner)
                if through is None or through >= goal:
                    return

    def drop(self, owner_pk: int) -> None:
        self._mirrors.drop(owner_pk)

    async def _use(
        self, owner_pk: int, work: Callable[[Session, MessageMirror], list[RecalledPassage]]
    ) -> list[RecalledPassage]:
        return await self._mirrors.use(owner_pk, (), partial(MessageMirror, owner_pk, self._encoder), work)

    async def _run(self, job: Job, lease: Lease) -> None:
        # The lease only spares other nodes the effort: the cursor is what makes each batch count once.
        await self.index(job.owner)

    async def _index_batch(self, owner: str) -> int | None:
        async with self._indexing.setdefault(owner, asyncio.Lock()):
            return await index_batch(self._database, self._encoder, owner)


def _rank(
    session: Session,
    mirror: MessageMirror,
    query: Query,
    allowed: Mask,
    max_tokens: int,
    only_relevant: bool = False,
) -> Ranking:
    corpus = mirror.corpus
    ranking = rank(corpus, query, "turns", allowed, partial(mirror.codes, session), max_tokens)
    if only_relevant:
        ranking = ranking.relevant()
    if not len(ranking.units):
        return ranking
    ranking = with_revisions(
        corpus, query, ranking if query.periods else latest_wordings(corpus, ranking), allowed
    )
    return ranking.at(distinct(corpus, ranking.units))


def _collect(
    session: Session,
    mirror: MessageMirror,
    query: Query,
    ranking: Ranking,
    max_tokens: int,
    cost: Callable[[RecalledPassage], int],
    label_tokens: int = 0,
) -> list[RecalledPassage]:
    """Read the text of as many of the ranked units as fit."""
    units = mirror.corpus.units

    def render(places: list[int]) -> list[RecalledPassage]:
        chosen = ranking.units[places]
        rows = session.connection().execute(_TEXTS, {"pks": np.unique(units["source"][chosen]).tolist()})
        by_key = {row.pk: row for row in rows}
        found = []
        for run in runs_of(chosen.tolist(), lambda unit: units["source"][unit] == units["source"][unit - 1]):
            row = by_key[units["source"][run.first]]
            start, end = int(units["start"][run.first]), int(units["end"][run.last])
            text, score = (
                mask(row.text, row.hidden)[start:end],
                float(np.exp(ranking.scores[places[run.rank]])),
            )
            found.append(
                RecalledPassage(
                    row.conversation, row.id, start, end, text, score, row.role, row.name, row.created_at
                )
            )
        return found

    costs = (units["tokens"][ranking.units] + label_tokens).tolist()
    if costs and costs[0] > max_tokens:
        # A part of the best passage is worth more than the whole of a worse one.
        [best] = render([0])
        room = max_tokens - (cost(best) - count_tokens(best.text)) - bool(label_tokens)
        if span := best_sentences(best.text, query, room):
            start, end = span
            part = replace(best, start=best.start + start, end=best.start + end, text=best.text[start:end])
            return [part] if cost(part) <= max_tokens else []
    return pack(costs, max_tokens, render, cost)


def _line_tokens(found: RecalledPassage) -> int:
    return count_tokens(found.for_prompt().render()) + 1
