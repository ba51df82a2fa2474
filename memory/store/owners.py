"""Finding and locking an owner. Every transaction that writes an owner's data locks the owner first."""

from sqlalchemy import BindParameter, ScalarSelect, bindparam
from sqlmodel import Session, select

from memory.errors import StaleWork
from memory.store.database import announce_owner, upsert
from memory.store.tables import Owner

_BY_NAME = select(Owner).where(Owner.name == bindparam("name"))
# FOR NO KEY UPDATE on PostgreSQL. On SQLite, being the only writer is the lock.
_LOCKED_BY_NAME = _BY_NAME.with_for_update(key_share=True)
_LOCKED_BY_KEY = select(Owner).where(Owner.pk == bindparam("pk")).with_for_update(key_share=True)


def owner_pk_of(name: str | BindParameter[str]) -> ScalarSelect[int]:
    """Return the owner's key as a subquery, which spares a statement of its own."""
    return select(Owner.pk).where(Owner.name == name).scalar_subquery()


def find_owner(session: Session, name: str) -> Owner | None:
    return session.exec(_BY_NAME, params={"name": name}).first()


def lock_owner_if_any(session: Session, name: str) -> Owner | None:
    """Lock and return the owner, or return None if there is none with this name."""
    announce_owner(session, name)
    return session.exec(_LOCKED_BY_NAME, params={"name": name}).first()


def lock_owner(session: Session, name: str) -> Owner:
    """Lock the owner until the transaction ends, creating it on first use."""
    while not (owner := lock_owner_if_any(session, name)):
        session.exec(upsert(session, Owner).values(name=name, erasures=0).on_conflict_do_nothing())
    return owner


def relock_owner(session: Session, earlier: Owner, *, unchanged: bool = True) -> Owner:
    """Lock an owner that an earlier transaction read, in order to store what was derived since.

    Raises `StaleWork` if the owner is gone or, with `unchanged`, has erased anything meanwhile.
    """
    announce_owner(session, earlier.name)
    owner = session.exec(_LOCKED_BY_KEY, params={"pk": earlier.pk}).first()
    if owner is None or owner.name != earlier.name or (unchanged and owner.erasures != earlier.erasures):
        raise StaleWork("The text that this work was based on has been erased.")
    return owner
