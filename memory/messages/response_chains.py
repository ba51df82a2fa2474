"""Responses that were made without a conversation, kept only so that a later request can continue them.

They are not memory: nothing recalls or summarises them, and any erasure of the owner's takes them all.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

import orjson
from sqlalchemy import JSON, ColumnElement, UniqueConstraint, literal
from sqlalchemy import select as select_columns
from sqlmodel import Field, Session, SQLModel, col, delete, select

from memory.derived.erasure_rules import Erasure, erasure_rule
from memory.errors import StaleWork
from memory.llm.model import ChatMessage, Json
from memory.packing import batches
from memory.store.database import Database
from memory.store.owners import find_owner, lock_owner, lock_owner_if_any, owner_pk_of, relock_owner
from memory.store.tables import Owner, belongs_to, now, primary_key

KEPT_FOR = timedelta(days=30)
_SWEEP_INTERVAL = timedelta(hours=1)
_IDS_A_QUERY = 500


class KeptResponse(SQLModel, table=True):
    """One link of a chain: what a request added, and the response to it."""

    __tablename__ = "kept_response"
    __table_args__ = (UniqueConstraint("owner_pk", "id"),)

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner", index=False)
    id: str
    previous_id: str | None = None
    created_at: datetime = Field(default_factory=now, index=True)
    tokens: int
    size: int
    """The tokens of its text and the bytes of its JSON, which say how far back a chain is worth reading."""
    messages: list[ChatMessage] = Field(sa_type=JSON)
    response: Json = Field(sa_type=JSON)


@erasure_rule(KeptResponse)
def _drop_kept_responses(session: Session, erasure: Erasure) -> None:
    # Nothing records which of them hold the erased text.
    session.exec(delete(KeptResponse).where(col(KeptResponse.owner_pk) == erasure.owner.pk))


class ResponseChains:
    """Stores, reads and expires an owner's kept responses."""

    def __init__(self, database: Database, retention: timedelta | None) -> None:
        self._database = database
        self.age = min(KEPT_FOR, retention or KEPT_FOR)
        self.sweep_seconds = min(_SWEEP_INTERVAL, self.age).total_seconds()

    async def begin(self, owner: str) -> Owner:
        """Return the owner as it is before a request reads anything, to be passed to `keep`."""
        return await self._database.read(find_owner, owner) or await self._database.write(lock_owner, owner)

    async def keep(self, owner: Owner, messages: list[ChatMessage], response: Json, tokens: int) -> bool:
        """Store a response. Returns False, and stores nothing, if the owner has erased anything meanwhile."""

        def store(session: Session) -> None:
            row = KeptResponse(
                owner_pk=relock_owner(session, owner).pk,
                id=response["id"],
                previous_id=response["previous_response_id"],
                tokens=tokens,
                size=len(orjson.dumps([messages, response["output"]])),
                messages=messages,
                response=response,
            )
            session.add(row)

        try:
            await self._database.write(store)
        except StaleWork:
            return False
        return True

    async def find(self, owner: str, ids: Collection[str]) -> dict[str, Json]:
        """Return those of the responses that are kept, by id."""

        def read(session: Session) -> dict[str, Json]:
            kept = select(KeptResponse.id, KeptResponse.response).where(self._kept_for(owner))
            found = (
                session.exec(kept.where(col(KeptResponse.id).in_(some))).all()
                for some in batches(list(ids), lambda _: 1, _IDS_A_QUERY)
            )
            return {id: dict(response) for rows in found for id, response in rows}

        return await self._database.read(read) if ids else {}

    async def chain(self, owner: str, id: str, max_tokens: int, max_bytes: int) -> Sequence[KeptResponse]:
        """Return a response and those before it, oldest first.

        It goes back until one is gone, or until they are over either limit.
        """
        link = SQLModel.metadata.tables["kept_response"].c
        kept = self._kept_for(owner)
        last = select_columns(link.pk, link.previous_id, link.tokens, link.size, literal(0).label("back"))
        walk = last.where(kept, link.id == id).cte(recursive=True)
        sums = (walk.c.tokens + link.tokens, walk.c.size + link.size, walk.c.back + 1)
        walk = walk.union_all(
            select_columns(link.pk, link.previous_id, *sums).where(
                kept, link.id == walk.c.previous_id, walk.c.tokens <= max_tokens, walk.c.size <= max_bytes
            )
        )
        links = select(KeptResponse).join(walk, walk.c.pk == link.pk).order_by(walk.c.back.desc())
        return await self._database.read(lambda session: session.exec(links).all())

    async def delete(self, owner: str, id: str) -> bool:
        """Delete one response. Returns whether it was there."""
        if was_there := await self._database.write(_delete, owner, col(KeptResponse.id) == id):
            await self._database.scrub()
        return was_there

    async def expire(self) -> None:
        """Delete the responses that have reached their age."""
        is_expired = col(KeptResponse.created_at) < now() - self.age
        holders = select(Owner.name).join(KeptResponse).where(is_expired).distinct()
        if names := await self._database.read(lambda session: session.exec(holders).all()):
            for name in names:
                await self._database.write(_delete, name, is_expired)
            await self._database.scrub()

    def _kept_for(self, owner: str) -> ColumnElement[bool]:
        owner_pk = owner_pk_of(owner)
        return (col(KeptResponse.owner_pk) == owner_pk) & (col(KeptResponse.created_at) >= now() - self.age)


def _delete(session: Session, name: str, chosen: ColumnElement[bool]) -> bool:
    if not (owner := lock_owner_if_any(session, name)):
        return False
    return bool(
        session.exec(delete(KeptResponse).where(col(KeptResponse.owner_pk) == owner.pk, chosen)).rowcount
    )
