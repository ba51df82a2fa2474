"""Noticing what another process has erased from a SQLite database, which has no notifications."""

from contextlib import suppress

from sqlmodel import Session, select

from memory.errors import StorageError
from memory.store.database import Database
from memory.store.tables import Owner

_ERASERS = select(Owner.pk, Owner.erasures).where(Owner.erasures > 0)


class ForeignErasures:
    """Clears this process's caches of an owner whose count of erasures rose elsewhere.

    Readers compare that count anyway, so this only keeps erased words from lingering in memory.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._cleared: dict[int, int] | None = None
        database.caches.add(self._note)

    async def drop_from_caches(self) -> None:
        """Clear the caches of each owner who has erased something, or was deleted, since the last call."""
        before = dict(self._cleared or {})
        counts = await self._database.read(lambda session: dict(session.exec(_ERASERS).all()))
        if self._cleared is None:
            self._cleared = counts
        elif counts != before:
            for owner_pk in counts.keys() | before.keys():
                if counts.get(owner_pk) not in (before.get(owner_pk), self._cleared.get(owner_pk)):
                    await self._database.caches.drop_erased(owner_pk)

    async def _note(self, owner_pk: int) -> None:
        """Record the count at which the caches were cleared, so that they are not cleared for it again."""
        with suppress(StorageError):
            count = await self._database.read(_count_of, owner_pk)
            if self._cleared is not None and count:
                self._cleared[owner_pk] = count
            elif self._cleared is not None:
                self._cleared.pop(owner_pk, None)


def _count_of(session: Session, owner_pk: int) -> int | None:
    return session.exec(select(Owner.erasures).where(Owner.pk == owner_pk)).first()
