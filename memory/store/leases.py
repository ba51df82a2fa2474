"""Leases: how nodes share work, and how work outlives a node."""

import secrets
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import bindparam, text
from sqlmodel import Session, col, delete, select, update

from memory.errors import StaleWork
from memory.store.tables import LeaseRow

LEASE_SECONDS = 10.0

_MINE = (col(LeaseRow.key) == bindparam("my_key")) & (col(LeaseRow.token) == bindparam("my_token"))
_EXTEND = update(LeaseRow).where(_MINE).values(expires_at=bindparam("until"))
_RELEASE = delete(LeaseRow).where(_MINE)
# Looking first spares a live claim's row the lock that ON CONFLICT waits for and takes.
_CLAIM = text(
    "INSERT INTO claim (key, token, expires_at, failures) SELECT CAST(:key AS text), :token, :until, 0 "
    "WHERE NOT EXISTS (SELECT 1 FROM claim WHERE key = :key AND expires_at > :now) "
    "ON CONFLICT (key) DO UPDATE SET token = :token, expires_at = :until WHERE claim.expires_at <= :now "
    "RETURNING failures"
)


@dataclass(frozen=True, slots=True)
class Lease:
    """One node's exclusive right to a piece of work. It expires unless it is renewed."""

    key: str
    token: str
    failures: int
    """How many earlier tries at this work have failed."""

    def is_held(self, session: Session) -> bool:
        """Return whether the lease is still held. If so, it is renewed, and locked until the commit."""
        parameters = self._parameters | {"until": time.time() + LEASE_SECONDS}
        return session.connection().execute(_EXTEND, parameters).rowcount > 0

    def verify(self, session: Session) -> None:
        """Raise `StaleWork` if the lease has been lost.

        Call it in every transaction that stores the work's result, after locking the owner.
        """
        if not self.is_held(session):
            raise StaleWork("Another node has taken over this work.")

    def release(self, session: Session) -> None:
        session.connection().execute(_RELEASE, self._parameters)

    def postpone(self, session: Session, seconds: float) -> None:
        """Give the work up after a failure, and let nobody claim it for a while."""
        paused = {"token": "", "expires_at": time.time() + seconds, "failures": self.failures + 1}
        session.connection().execute(update(LeaseRow).where(_MINE).values(paused), self._parameters)

    def note_progress(self, session: Session) -> None:
        """Reset the count of failures, because part of the work has been stored."""
        session.connection().execute(update(LeaseRow).where(_MINE).values(failures=0), self._parameters)

    def refreshed(self, session: Session) -> "Lease":
        """Return this lease with its count of failures as it stands now."""
        failures = (
            session.connection().execute(select(LeaseRow.failures).where(_MINE), self._parameters).scalar()
        )
        return replace(self, failures=failures or 0)

    @property
    def _parameters(self) -> dict[str, str]:
        return {"my_key": self.key, "my_token": self.token}


@dataclass(frozen=True, slots=True)
class Job:
    owner: str
    target: int
    """The key of the row to work on."""
    in_order: bool = field(default=False, compare=False)
    """Whether it waits for the owner's other such jobs that this node was given before it."""


@dataclass(frozen=True, slots=True)
class JobKind:
    """A kind of background work. What is pending is read from the data, so a crash loses none."""

    name: str
    pending: Callable[[Session], Sequence[Job]]
    """Runs every few seconds on every node, so it must be cheap when there is nothing to do."""
    run: Callable[[Job, Lease], Awaitable[None]]
    """Does all that is pending for one job. It may be called when nothing is."""
    concurrency: int = 1
    delay: float = 0.0
    """Seconds between a trigger and the run, for work that is cheaper in batches."""

    def lease_key(self, job: Job) -> str:
        return f"{self.name}:{job.target}"


def claim(session: Session, key: str) -> Lease | None:
    """Take the work named `key`, unless someone holds it or it is pausing after a failure."""
    token, moment = secrets.token_hex(8), time.time()
    parameters = {"key": key, "token": token, "until": moment + LEASE_SECONDS, "now": moment}
    taken = session.connection().execute(_CLAIM, parameters).first()
    return Lease(key, token, taken.failures) if taken else None


def renew(session: Session, leases: Collection[Lease]) -> None:
    """Extend the leases. Those that are locked are skipped, so that one cannot make all the others expire."""
    mine = col(LeaseRow.key).in_([lease.key for lease in leases]) & col(LeaseRow.token).in_(
        [lease.token for lease in leases]
    )
    free = col(LeaseRow.key).in_(select(LeaseRow.key).where(mine).with_for_update(skip_locked=True))
    session.exec(update(LeaseRow).where(free).values(expires_at=time.time() + LEASE_SECONDS))


def unavailable_keys(session: Session) -> set[str]:
    """Return the keys of the work that is leased, or is pausing after a failure."""
    return set(session.exec(select(LeaseRow.key).where(LeaseRow.expires_at > time.time())))


def expire_all(session: Session) -> None:
    """Expire every lease. This is for a sole node, whose last run must have left them."""
    session.exec(update(LeaseRow).values(expires_at=0))
