"""When owners were erased, so that work which was under way then cannot bring their names back."""

import time
from collections.abc import Collection

from sqlmodel import Field, Session, SQLModel, col, delete, select

from memory.messages.log import tombstone_prefix
from memory.store.database import Database, upsert

ERASED_OWNERS_SWEEP_SECONDS = 3600
_KEPT_SECONDS = 7 * 24 * 3600


class ErasedOwner(SQLModel, table=True):
    __tablename__ = "erased_owner"

    key: str = Field(primary_key=True)
    """A hash of the owner's name."""
    erased_at: float = Field(index=True)


def note_erased_owner(session: Session, name: str) -> None:
    """Record that an owner is erased now. Needs the owner's lock."""
    moment = time.time()
    row = upsert(session, ErasedOwner).values(key=tombstone_prefix(name), erased_at=moment)
    session.exec(row.on_conflict_do_update(index_elements=["key"], set_={"erased_at": moment}))


async def expire_erased_owners(database: Database) -> None:
    """Delete the records of erasures so old that no work from before them can be under way."""
    is_old = col(ErasedOwner.erased_at) < time.time() - _KEPT_SECONDS
    if await database.read(lambda session: session.exec(select(ErasedOwner.key).where(is_old)).first()):
        await database.write(lambda session: session.exec(delete(ErasedOwner).where(is_old)))


def erasure_times(session: Session, names: Collection[str]) -> dict[str, float]:
    """Return, by name, when those of the owners that were erased lately last were."""
    by_key = {tombstone_prefix(name): name for name in names}
    rows = session.exec(select(ErasedOwner).where(col(ErasedOwner.key).in_(by_key)))
    return {by_key[row.key]: row.erased_at for row in rows}
