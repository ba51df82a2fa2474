"""Stored results of reading a history, so that asking again reads only what is new."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import JSON, BigInteger, UniqueConstraint, func
from sqlmodel import Field, Session, SQLModel, col, delete, select

from memory.derived.erasure_rules import Erasure, erasure_rule
from memory.errors import StaleWork
from memory.llm.model import Json
from memory.packing import batches
from memory.store.database import Database, upsert
from memory.store.owners import relock_owner
from memory.store.tables import Owner, belongs_to, primary_key
from tools.documents.excerpts import Excerpt
from tools.history.transcript import Transcript

_KEYS_A_QUERY = 500
_ANY_MESSAGE = (0, 2**63 - 1)


class HistoryResult(SQLModel, table=True):
    """The result of one step of `read_history`."""

    __tablename__ = "history_result"
    __table_args__ = (UniqueConstraint("owner_pk", "key"),)

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner", index=False)
    key: str
    first_message: int = Field(sa_type=BigInteger)
    last_message: int = Field(sa_type=BigInteger)
    """The keys of the messages that were read lie between these two."""
    tokens: int
    """The length of the text that was read."""
    value: Json = Field(sa_type=JSON)


@dataclass(frozen=True, slots=True)
class HistoryResults:
    """One owner's stored results about their history.

    Once the owner has erased anything, `load` and `store` raise `StaleWork`. Every step starts with `load`,
    so a run then sends no more text to a model.
    """

    database: Database
    owner: Owner
    """As it was before the history was read."""
    transcript: Transcript | None = None

    async def load(self, keys: Sequence[str]) -> dict[str, Json]:
        def read(session: Session) -> dict[str, Json]:
            require_unchanged(session, self.owner)
            stored = select(HistoryResult.key, HistoryResult.value).where(
                HistoryResult.owner_pk == self.owner.pk
            )
            return {
                key: dict(value)
                for some in batches(keys, lambda _: 1, _KEYS_A_QUERY)
                for key, value in session.exec(stored.where(col(HistoryResult.key).in_(some)))
            }

        return await self.database.read(read)

    async def store(self, source: Excerpt | None, key: str, value: Json) -> None:
        """Store a result. One without a source goes with the next message that is erased."""

        def write(session: Session) -> None:
            lines = self.transcript.lines_in(source.start, source.end) if source and self.transcript else ()
            pks = [line.pk for line in lines] or _ANY_MESSAGE
            relock_owner(session, self.owner)
            insert = upsert(session, HistoryResult).values(
                owner_pk=self.owner.pk,
                key=key,
                first_message=min(pks),
                last_message=max(pks),
                tokens=source.tokens if source else 0,
                value=value,
            )
            session.exec(insert.on_conflict_do_nothing())

        await self.database.write(write)


def tokens_read_before(session: Session, owner: Owner) -> int:
    """Return how much text the owner's stored results stand for, whatever was asked of it."""
    total = select(func.sum(HistoryResult.tokens)).where(HistoryResult.owner_pk == owner.pk)
    return int(session.exec(total).one() or 0)


def require_unchanged(session: Session, earlier: Owner) -> None:
    """Raise `StaleWork` if the owner has gone, or has erased anything since `earlier` was read."""
    if session.exec(select(Owner.erasures).where(Owner.pk == earlier.pk)).first() != earlier.erasures:
        raise StaleWork("Something was erased while the history was read. Ask again.")


@erasure_rule(HistoryResult)
def _delete_results(session: Session, erasure: Erasure) -> None:
    if not (pks := sorted(each.pk for each in (*erasure.deleted_messages, *erasure.masked_messages))):
        return
    nearby = select(HistoryResult.pk, HistoryResult.first_message, HistoryResult.last_message).where(
        HistoryResult.owner_pk == erasure.owner.pk,
        HistoryResult.first_message <= pks[-1],
        HistoryResult.last_message >= pks[0],
    )
    covering = [pk for pk, first, last in session.exec(nearby) if pks[bisect_left(pks, first)] <= last]
    for some in batches(covering, lambda _: 1, _KEYS_A_QUERY):
        session.exec(delete(HistoryResult).where(col(HistoryResult.pk).in_(some)))
