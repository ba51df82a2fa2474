"""Leases: how nodes share work, and how work outlives a node."""

import secrets
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

from sqlmodel import Session, col, delete, select, update

from memory.errors import Superseded
from memory.store.database import upsert
from memory.store.tables import Claim

LEASE_SECONDS = 12.0


@dataclass(frozen=True, slots=True)
class Lease:
    key: str
    token: str
    failures: int
    """How many earlier tries at this work have failed."""

    def is_held(self, session: Session) -> bool:
        held = select(Claim.key).where(Claim.key == self.key, Claim.token == self.token).with_for_update()
        return session.exec(held).first() is not None

    def verify(self, session: Session) -> None:
        """Call in every transaction that stores the work's result, after locking the owner."""
        if not self.is_held(session):
            raise Superseded("Another node has taken over this work.")

    def release(self, session: Session) -> None:
        session.exec(delete(Claim).where(col(Claim.key) == self.key, col(Claim.token) == self.token))

    def postpone(self, session: Session, seconds: float) -> None:
        """Give the work up after a failure, and let nobody claim it for a while."""
        mine = update(Claim).where(col(Claim.key) == self.key, col(Claim.token) == self.token)
        session.exec(mine.values(token="", expires_at=time.time() + seconds, failures=self.failures + 1))


@dataclass(frozen=True, slots=True)
class Job:
    owner: str
    target: int
    """The key of the row to work on."""


@dataclass(frozen=True, slots=True)
class Chore:
    """A kind of background work. What is pending is read from the data, so a crash loses none."""

    name: str
    pending: Callable[[Session], Sequence[Job]]
    """Runs every few seconds on every node, so it must be cheap when there is nothing to do."""
    run: Callable[[Job, Lease], Awaitable[None]]
    """Does all that is pending for one job. It may be called when nothing is."""
    concurrency: int = 1
    delay: float = 0.0
    """Seconds between a trigger and the run, for work that is cheaper in batches."""


def claim(session: Session, key: str) -> Lease | None:
    """Take the work named `key`, unless someone holds it or it is pausing after a failure."""
    token, moment = secrets.token_hex(8), time.time()
    terms = {"token": token, "expires_at": moment + LEASE_SECONDS}
    taken = session.exec(
        upsert(session, Claim)
        .values(key=key, failures=0, **terms)
        .on_conflict_do_update(index_elements=["key"], set_=terms, where=Claim.expires_at <= moment)
        .returning(Claim.failures)
    ).first()
    return Lease(key, token, taken.failures) if taken else None


def renew(session: Session, leases: Collection[Lease]) -> None:
    mine = col(Claim.key).in_([lease.key for lease in leases]) & col(Claim.token).in_(
        [lease.token for lease in leases]
    )
    session.exec(update(Claim).where(mine).values(expires_at=time.time() + LEASE_SECONDS))


def unavailable_keys(session: Session) -> set[str]:
    return set(session.exec(select(Claim.key).where(Claim.expires_at > time.time())))


def expire_all(session: Session) -> None:
    """For a node that knows it is the only one: whatever is held was held by its last run."""
    session.exec(update(Claim).values(expires_at=0))
