"""What each owner may spend on models in a day, across all nodes.

A turn reads only memory. Nodes add up their counts in the database every few seconds, so an owner can
overshoot by what is spent in that time, and by the calls already under way.
"""

import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from sqlalchemy import BigInteger
from sqlmodel import Field, Session, SQLModel, col, delete, select

from memory.errors import RateLimited, StorageError
from memory.log import tombstone_prefix
from memory.model import Usage
from memory.store.database import Database, upsert

SHARE_SECONDS = 5.0
_DAY_SECONDS = 24 * 3600

_Account = tuple[int, str]
"""A day, and the hash of an owner's name."""


class Spending(SQLModel, table=True):
    """It outlives the owner until the day ends, or erasing oneself would buy a new allowance."""

    day: int = Field(primary_key=True)
    """Counted from 1970, in UTC."""
    owner_hash: str = Field(primary_key=True)
    tokens: int = Field(sa_type=BigInteger)
    cost: float


class Allowance:
    def __init__(self, database: Database, *, tokens: int, cost: float) -> None:
        self._database = database
        self._tokens, self._cost = tokens, cost
        self._unshared: dict[_Account, Usage] = defaultdict(Usage)
        self._sharing: dict[_Account, Usage] = {}
        self._exhausted: set[_Account] = set()
        self._swept_day = 0

    def check(self, owner: str) -> None:
        account = _account(owner)
        recent = self._unshared.get(account, Usage()) + self._sharing.get(account, Usage())
        if account in self._exhausted or _tokens(recent) >= self._tokens or recent.cost >= self._cost:
            raise RateLimited(
                "Today's allowance for the model is used up. It starts afresh at 00:00 UTC.",
                code="spend_limit",
                retry_after=_DAY_SECONDS - int(time.time()) % _DAY_SECONDS,
            )

    def charge(self, owner: str, usage: Usage) -> None:
        self._unshared[_account(owner)] += usage

    @asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        """Carry the counts over a restart."""
        self._exhausted = await self._database.read(self._over_the_limit, _today())
        try:
            yield
        finally:
            with suppress(StorageError):
                await self.share()

    async def share(self) -> None:
        """Add this node's counts to everyone's, and learn who has nothing left."""
        if self._sharing:
            return
        today = _today()
        self._sharing, self._unshared = self._unshared, defaultdict(Usage)
        try:
            if self._sharing or self._swept_day != today:
                self._exhausted = await self._database.write(self._add, self._sharing, today)
                self._swept_day = today
            else:
                self._exhausted = await self._database.read(self._over_the_limit, today)
        except StorageError:
            for account, usage in self._sharing.items():
                self._unshared[account] += usage
            raise
        finally:
            self._sharing = {}

    def _add(self, session: Session, counts: dict[_Account, Usage], today: int) -> set[_Account]:
        insert = upsert(session, Spending)
        sums = {name: getattr(Spending, name) + insert.excluded[name] for name in ("tokens", "cost")}
        # Sorted, so that two nodes lock their rows in one order.
        rows = [
            {"day": day, "owner_hash": owner_hash, "tokens": _tokens(usage), "cost": usage.cost}
            for (day, owner_hash), usage in sorted(counts.items())
        ]
        if rows:
            session.exec(
                insert.on_conflict_do_update(index_elements=["day", "owner_hash"], set_=sums), params=rows
            )
        session.exec(delete(Spending).where(col(Spending.day) < today))
        return self._over_the_limit(session, today)

    def _over_the_limit(self, session: Session, today: int) -> set[_Account]:
        is_over = (col(Spending.tokens) >= self._tokens) | (col(Spending.cost) >= self._cost)
        hashes = session.exec(select(Spending.owner_hash).where(Spending.day == today, is_over))
        return {(today, owner_hash) for owner_hash in hashes}


def _today() -> int:
    return int(time.time()) // _DAY_SECONDS


def _account(owner: str) -> _Account:
    return _today(), tombstone_prefix(owner)


def _tokens(usage: Usage) -> int:
    return usage.input_tokens + usage.output_tokens
