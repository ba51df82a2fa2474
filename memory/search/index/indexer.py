"""Writing the index of an owner's messages."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from sqlalchemy import String, bindparam, func
from sqlmodel import Session, col, select

from memory.derived.search_index import IndexCursor, MessageIndex
from memory.errors import StaleWork
from memory.packing import batches
from memory.search.encoder import Encodes
from memory.search.index.cached_index import encode_units
from memory.search.index.message_units import analyse_texts
from memory.search.index.messages import (
    INDEX_STATE,
    NEWEST_KEY,
    OF_OWNER_AFTER,
    ROWS_AT_ONCE,
    SEARCHABLE,
    load_messages,
    texts_of,
    with_positions,
)
from memory.search.index.rows import KEYWORDS_ONLY, encoder_name, vector_columns
from memory.search.units import NO_VECTORS, Flag, Keywords
from memory.store.caches import CacheRegistry
from memory.store.database import Database, upsert
from memory.store.leases import Job
from memory.store.owners import find_owner, relock_owner
from memory.store.tables import Message, Owner
from memory.workers import compute

_BATCH_MESSAGES = 200
_BATCH_TOKENS = 8_000
_KEYWORD_BATCH_TOKENS = 50_000
_FULL_PASS_SECONDS = 300

_UNINDEXED = (
    select(Message.pk, Message.tokens)
    .outerjoin(MessageIndex)
    .where(
        OF_OWNER_AFTER,
        SEARCHABLE,
        col(MessageIndex.encoder).is_(None)
        | (
            (bindparam("encoder", type_=String) != KEYWORDS_ONLY)
            & (col(MessageIndex.encoder) != bindparam("encoder"))
        ),
    )
    .order_by(col(Message.pk))
    .limit(_BATCH_MESSAGES)
)
_STORED = select(MessageIndex.message_pk, MessageIndex.units, MessageIndex.terms).where(
    col(MessageIndex.message_pk).in_(bindparam("pks", expanding=True))
)


@dataclass(frozen=True, slots=True)
class _Batch:
    """The messages to index next, which move the owner's cursor from `after` to `through`."""

    owner: Owner
    after: int
    through: int
    messages: Sequence[Message]
    stored: dict[int, Keywords]
    """The keywords of those that lack only their vectors."""


class Indexer:
    """Stores the keywords and vectors of messages, a batch at a time."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._indexing = WeakValueDictionary[str, asyncio.Lock]()
        self._analysing = WeakValueDictionary[int, asyncio.Lock]()

    async def index_batch(self, owner: str, encoder: Encodes | None) -> int | None:
        """Index the owner's next few messages. Returns the last key covered, or None if nothing was left."""
        async with self._indexing.setdefault(owner, asyncio.Lock()):
            if (batch := await self._database.read(_next_batch, owner, encoder)) is None:
                return None
            new = [message for message in batch.messages if message.pk not in batch.stored]
            if sum(message.tokens for message in new) > _BATCH_TOKENS:
                # A turn may need a long message's keywords well before its vectors are ready.
                await self.store_keywords(batch.owner.pk, batch.after, batch.through)
                return batch.after
            keywords = batch.stored | await _analyse(new)
            rows = [await _index_row(message, keywords[message.pk], encoder) for message in batch.messages]
            await self._database.write(_store_batch, batch, encoder, rows)
            return batch.through

    async def store_keywords(self, owner_pk: int, after: int, through: int | None) -> None:
        """Store keywords, without vectors, for the unindexed messages between two keys."""
        async with self._analysing.setdefault(owner_pk, asyncio.Lock()):
            while found := await self._database.read(_next_unanalysed, owner_pk, after, through):
                owner, messages = found
                keywords = await _analyse(messages)
                rows = [await _index_row(message, keywords[message.pk], None) for message in messages]
                with suppress(StaleWork):  # Something was erased, so they are read again.
                    await self._database.write(_store_keywords, owner, rows)
                    after = max(keywords)


def newest_key(session: Session, owner: str) -> int:
    """Return the key of the owner's newest message, or 0 if there is none."""
    return session.exec(select(NEWEST_KEY).select_from(Owner).where(Owner.name == owner)).first() or 0


class Backlog:
    """Finds the owners with messages to index.

    Between full passes, it checks only the owners who have written or erased something, or were behind last
    time.
    """

    def __init__(self, caches: CacheRegistry, encoder: Encodes | None) -> None:
        # A question is indexed together with its reply, which halves the jobs.
        settled = NEWEST_KEY.where(col(Message.status) != "pending")
        behind = func.coalesce(IndexCursor.through, 0) < settled
        if encoder:
            behind |= col(IndexCursor.encoder) != encoder.name
        self._everyone = select(Owner.name, Owner.pk).outerjoin(IndexCursor).where(behind)
        writers = select(Message.owner_pk).where(Message.pk > bindparam("after"))
        watched = select(Owner.pk).where(col(Owner.pk).in_(bindparam("pks", expanding=True))).correlate(None)
        self._some = self._everyone.where(col(Owner.pk).in_(writers.union(watched)))
        self._seen_through = 0
        self._watched: set[int] = set()
        self._next_full_pass = 0.0
        caches.add(self._watch)

    async def _watch(self, owner_pk: int) -> None:
        """Look at an owner again after an erasure, which may have left masked messages to index."""
        self._watched.add(owner_pk)

    def jobs(self, session: Session) -> list[Job]:
        """Return a job for each owner whose index is behind."""
        newest = session.exec(select(func.max(Message.pk))).one() or 0
        watched, self._watched = list(self._watched), set()
        if time.monotonic() >= self._next_full_pass or len(watched) > ROWS_AT_ONCE:
            rows = session.exec(self._everyone).all()
            self._next_full_pass = time.monotonic() + _FULL_PASS_SECONDS
        else:
            rows = session.exec(self._some, params={"after": self._seen_through, "pks": watched}).all()
        self._seen_through = newest
        self._watched.update(pk for _, pk in rows)
        return [Job(*row) for row in rows]


async def _analyse(messages: Sequence[Message]) -> dict[int, Keywords]:
    chars = sum(len(message.text) for message in messages)
    return with_positions(messages, await compute(chars, analyse_texts, texts_of(messages)))


async def _index_row(message: Message, keywords: Keywords, encoder: Encodes | None) -> dict[str, Any]:
    """Encode a message's units, and return the values of its index row."""
    units, text = keywords.units, message.remembered_text
    [chosen] = (units["flags"] & Flag.NEVER_ENCODED.value == 0).nonzero()
    texts = [text[start:end] for start, end in units[chosen][["start", "end"]].tolist()]
    encoded = dict(zip(chosen.tolist(), await encode_units(encoder, texts), strict=True))
    row = {"message_pk": message.pk, "units": units.tobytes(), "terms": keywords.terms.tobytes()}
    return row | vector_columns(encoder, [encoded.get(unit, NO_VECTORS) for unit in range(len(units))])


def _store_batch(
    session: Session, batch: _Batch, encoder: Encodes | None, rows: list[dict[str, Any]]
) -> None:
    """Store a batch's rows and move the cursor. Raises `StaleWork` if the batch is out of date."""
    relock_owner(session, batch.owner)
    if _indexed_through(session, batch.owner, encoder) != batch.after:
        raise StaleWork("These messages were indexed meanwhile.")
    if rows:
        insert = upsert(session, MessageIndex)
        columns = {name: insert.excluded[name] for name in rows[0]}
        session.exec(insert.on_conflict_do_update(index_elements=["message_pk"], set_=columns), params=rows)
    session.merge(IndexCursor(owner_pk=batch.owner.pk, encoder=encoder_name(encoder), through=batch.through))


def _store_keywords(session: Session, owner: Owner, rows: list[dict[str, Any]]) -> None:
    relock_owner(session, owner)
    session.exec(upsert(session, MessageIndex).on_conflict_do_nothing(), params=rows)


def _next_batch(session: Session, owner: str, encoder: Encodes | None) -> _Batch | None:
    """Read the next messages to index, or return None if the owner's index is up to date."""
    if (row := find_owner(session, owner)) is None:
        return None
    after = _indexed_through(session, row, encoder)
    newest, stored_encoder, *_ = session.connection().execute(INDEX_STATE, {"owner_pk": row.pk}).one()
    if (newest or 0) <= after and (not encoder or stored_encoder in (None, encoder.name)):
        return None
    params = {"owner_pk": row.pk, "after": after, "encoder": encoder_name(encoder)}
    sizes = session.exec(_UNINDEXED, params=params).all()
    pks = [pk for pk, _ in next(batches(sizes, lambda size: size[1], _BATCH_TOKENS), [])]
    more = len(pks) < len(sizes) or len(sizes) == _BATCH_MESSAGES
    stored = {
        pk: Keywords.from_bytes([units], [terms])
        for pk, units, terms in session.exec(_STORED, params={"pks": pks})
    }
    return _Batch(row, after, pks[-1] if more else newest or 0, load_messages(session, pks), stored)


def _next_unanalysed(
    session: Session, owner_pk: int, after: int, through: int | None
) -> tuple[Owner, Sequence[Message]] | None:
    """Return the owner and their next messages that have no index row, or None if there are none."""
    params = {"owner_pk": owner_pk, "after": after, "encoder": KEYWORDS_ONLY}
    sizes = [row for row in session.exec(_UNINDEXED, params=params) if through is None or row[0] <= through]
    pks = [pk for pk, _ in next(batches(sizes, lambda size: size[1], _KEYWORD_BATCH_TOKENS), [])]
    return (session.get_one(Owner, owner_pk), load_messages(session, pks)) if pks else None


def _indexed_through(session: Session, owner: Owner, encoder: Encodes | None) -> int:
    """Return the key up to which the owner's messages are indexed with this encoder.

    A node without an encoder carries on from any cursor, so that it never discards vectors.
    """
    cursor = session.get(IndexCursor, owner.pk)
    return cursor.through if cursor and (not encoder or cursor.encoder == encoder.name) else 0
