"""What each owner may spend on models in a day, across all nodes.

A turn reads only memory. Nodes add up their counts in the database every few seconds, so an owner can
overshoot by what other nodes spend in that time, and by the calls already under way.
"""

import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from sqlalchemy import BigInteger, ColumnElement
from sqlmodel import Field, Session, SQLModel, col, delete, select

from memory.errors import RateLimited, StorageError
from memory.llm.model import Usage
from memory.messages.log import tombstone_prefix
from memory.store.database import Database, upsert

SHARE_SECONDS = 5.0
_DAY_SECONDS = 24 * 3600

_Account = tuple[int, str]
"""A day, and the hash of an owner's name."""


class Spending(SQLModel, table=True):
    """What one owner has spent on one day.

    The row stays until the day ends even if the owner is erased, or erasure would reset the allowance.
    """

    day: int = Field(primary_key=True)
    """Counted from 1970, in UTC."""
    owner_hash: str = Field(primary_key=True)
    tokens: int = Field(sa_type=BigInteger)
    cost: float


class DailyAllowance:
    """The daily limit on each owner's tokens and cost, and this node's count against it."""

    def __init__(self, database: Database, *, tokens: int, cost: float) -> None:
        self._database = database
        self._tokens, self._cost = tokens, cost
        self._unshared: dict[_Account, Usage] = defaultdict(Usage)
        """What this node has counted and not yet stored."""
        self._sharing: dict[_Account, Usage] = {}
        """What `share` is storing at this moment."""
        self._shared: dict[_Account, Usage] = {}
        """The totals of all nodes, as this node last read them."""
        self._cleaned_up_day = 0

    def check(self, owner: str) -> None:
        """Raise `RateLimited` if the owner has used up today's allowance."""
        account = _account(owner)
        counts = (self._shared, self._sharing, self._unshared)
        spent = sum((each[account] for each in counts if account in each), Usage())
        if _tokens(spent) >= self._tokens or spent.cost >= self._cost:
            raise RateLimited(
                "Today's allowance for the model is used up. It starts afresh at 00:00 UTC.",
                code="spend_limit",
                retry_after=_DAY_SECONDS - int(time.time()) % _DAY_SECONDS,
            )

    def charge(self, owner: str, usage: Usage) -> None:
        self._unshared[_account(owner)] += usage

    @asynccontextmanager
    async def persisted(self) -> AsyncIterator[None]:
        """Load today's totals on entry and store new counts on exit, so that a restart loses none."""
        self._shared = await self._database.read(_totals, _today())
        try:
            yield
        finally:
            with suppress(StorageError):
                await self.share()

    async def share(self) -> None:
        """Add this node's new counts to the database, and read back totals.

        The totals are of the owners that were counted, and of every owner who is over the limit.
        """
        if self._sharing:
            return
        today = _today()
        self._sharing, self._unshared = self._unshared, defaultdict(Usage)
        try:
            if self._sharing or self._cleaned_up_day != today:
                totals = await self._database.write(self._add, self._sharing, today)
            else:
                totals = await self._database.read(self._over_the_limit, today)
            if self._cleaned_up_day != today:
                self._shared = {each: usage for each, usage in self._shared.items() if each[0] == today}
                self._cleaned_up_day = today
            self._shared |= totals
        except StorageError:
            for account, usage in self._sharing.items():
                self._unshared[account] += usage
            raise
        finally:
            self._sharing = {}

    def _add(self, session: Session, counts: dict[_Account, Usage], today: int) -> dict[_Account, Usage]:
        """Store the counts, delete earlier days, and return the totals that `share` needs."""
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
        added_to = col(Spending.owner_hash).in_([owner_hash for _, owner_hash in counts])
        return _totals(session, today, added_to) | self._over_the_limit(session, today)

    def _over_the_limit(self, session: Session, today: int) -> dict[_Account, Usage]:
        is_over = (col(Spending.tokens) >= self._tokens) | (col(Spending.cost) >= self._cost)
        return _totals(session, today, is_over)


def _totals(session: Session, day: int, *conditions: ColumnElement[bool]) -> dict[_Account, Usage]:
    counts = select(Spending.owner_hash, Spending.tokens, Spending.cost)
    rows = session.exec(counts.where(Spending.day == day, *conditions))
    return {(day, owner_hash): Usage(input_tokens=tokens, cost=cost) for owner_hash, tokens, cost in rows}


def _today() -> int:
    return int(time.time()) // _DAY_SECONDS


def _account(owner: str) -> _Account:
    return _today(), tombstone_prefix(owner)


def _tokens(usage: Usage) -> int:
    return usage.input_tokens + usage.output_tokens
