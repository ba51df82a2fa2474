"""The ledger: what model calls have used and cost, by owner and day.

A call is counted in memory. Every few seconds each node adds its counts to the database, so no turn waits
for the ledger.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import NamedTuple

from sqlalchemy import BigInteger, Index
from sqlmodel import Field, Session, SQLModel, col, delete, select

from assistant.access.owners import is_well_formed
from memory.erasure.erased_owners import erasure_times
from memory.errors import StorageError
from memory.llm.model import Json, Usage
from memory.packing import batches
from memory.store.database import Database, upsert
from memory.store.tables import Owner, belongs_to, now

_OWNERS_A_WRITE = 500


class Amounts(SQLModel):
    calls: int = Field(sa_type=BigInteger)
    unpriced_calls: int = Field(sa_type=BigInteger)
    """Those of the calls whose model has no known price. `cost` leaves them out."""
    input_tokens: int = Field(sa_type=BigInteger)
    output_tokens: int = Field(sa_type=BigInteger)
    cached_tokens: int = Field(sa_type=BigInteger)
    cost: float


class OwnerDay(Amounts, table=True):
    """What was used for one owner on one day, in UTC."""

    __tablename__ = "ledger_owner_day"
    # Without a rowid, SQLite keeps an owner's days together.
    __table_args__ = (Index("ix_ledger_owner_day_day", "day"), {"sqlite_with_rowid": False})

    owner_pk: int = belongs_to("owner", primary_key=True, index=False)
    day: date = Field(primary_key=True)


class ServerDay(Amounts, table=True):
    """What was used in all on one day. It names nobody, so it outlives erasures, as the bill does."""

    __tablename__ = "ledger_day"

    day: date = Field(primary_key=True)


class _Entry(NamedTuple):
    day: date
    owner: str | None
    begun_at: float
    """When the work that made the calls began."""


@dataclass(frozen=True, slots=True)
class _Count:
    usage: Usage = field(default_factory=Usage)
    unpriced_calls: int = 0

    def __add__(self, other: "_Count") -> "_Count":
        return _Count(self.usage + other.usage, self.unpriced_calls + other.unpriced_calls)

    @property
    def columns(self) -> Json:
        return asdict(self.usage) | {"unpriced_calls": self.unpriced_calls}


class Ledger:
    """This node's counts that are not stored yet."""

    flush_seconds = 5.0

    def __init__(self, database: Database) -> None:
        self._database = database
        self._counts: defaultdict[_Entry, _Count] = defaultdict(_Count)
        self._flushing = asyncio.Lock()

    def record(self, owner: str | None, begun_at: float, usage: Usage) -> None:
        """Count an attempt at a call. If `owner` is erased after `begun_at`, it counts only in the total."""
        # A call without memory may name anything as its user, even what no route could then erase.
        named = owner if owner and is_well_formed(owner) else None
        self._counts[_Entry(now().date(), named, begun_at)] += _Count(usage, 0 if usage.cost else usage.calls)

    async def flush(self) -> None:
        """Add the counts to the database. Those that cannot be stored are kept for the next time."""
        async with self._flushing:
            for entries in batches(list(self._counts), lambda _: 1, _OWNERS_A_WRITE):
                counts = {entry: self._counts.pop(entry) for entry in entries}
                try:
                    await self._database.write(_store, counts)
                except StorageError:
                    for entry, count in counts.items():
                        self._counts[entry] += count
                    raise

    @asynccontextmanager
    async def flushed_on_exit(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            with suppress(StorageError):
                await self.flush()


def delete_days_before(session: Session, day: date) -> None:
    """Delete the owners' rows for earlier days. The totals stay."""
    session.exec(delete(OwnerDay).where(col(OwnerDay.day) < day))


def _store(session: Session, counts: Mapping[_Entry, _Count]) -> None:
    names = sorted({entry.owner for entry in counts if entry.owner})
    keys, created = _hold_owners(session, names)
    erased_at = erasure_times(session, names)
    by_owner: defaultdict[tuple[int, date], _Count] = defaultdict(_Count)
    in_all: defaultdict[date, _Count] = defaultdict(_Count)
    for (day, owner, begun_at), count in counts.items():
        in_all[day] += count
        if owner and owner in keys and begun_at > erased_at.get(owner, 0):
            by_owner[keys[owner], day] += count
    if needless := set(created) - {pk for pk, _ in by_owner}:
        session.exec(delete(Owner).where(col(Owner.pk).in_(needless)))
    # Sorted, so that two nodes lock their rows in one order.
    _add(
        session,
        OwnerDay,
        [{"owner_pk": pk, "day": day} | by_owner[pk, day].columns for pk, day in sorted(by_owner)],
    )
    _add(session, ServerDay, [{"day": day} | in_all[day].columns for day in sorted(in_all)])


def _hold_owners(session: Session, names: Collection[str]) -> tuple[dict[str, int], Sequence[int]]:
    """Return the owners' keys by name, and the keys of those that had stored nothing and were created now.

    None of them can be erased until the transaction ends. Their other writes need not wait for it.
    """
    held = select(Owner.name, Owner.pk).where(col(Owner.name).in_(names))
    held = held.order_by(col(Owner.name)).with_for_update(read=True, key_share=True)
    keys = dict(session.exec(held).all())
    if not (missing := [{"name": name, "erasures": 0} for name in names if name not in keys]):
        return keys, ()
    insert = upsert(session, Owner).values(missing).on_conflict_do_nothing().returning(col(Owner.pk))
    created = session.connection().scalars(insert).all()
    return dict(session.exec(held).all()), created


def _add(session: Session, table: type[Amounts], rows: Sequence[Json]) -> None:
    if rows:
        insert = upsert(session, table)
        sums = {name: getattr(table, name) + insert.excluded[name] for name in Amounts.model_fields}
        keys = [name for name in rows[0] if name not in sums]
        session.exec(insert.on_conflict_do_update(index_elements=keys, set_=sums), params=rows)
