"""What each owner may spend on models in a day, and all anonymous visitors together, across all nodes.

A turn reads only memory. Nodes add up their counts in the database every few seconds, so an owner can
overshoot by what other nodes spend in that time, and by the calls already under way.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass

from sqlalchemy import BigInteger, ColumnElement, or_
from sqlmodel import Field, Session, SQLModel, col, delete, select

from assistant import limits
from assistant.access.days import seconds_until_tomorrow, today
from assistant.access.owners import is_visitor
from assistant.access.visitors import visitor_limit
from assistant.settings import Settings
from memory.errors import RateLimited, StorageError
from memory.llm.model import Usage
from memory.messages.log import tombstone_prefix
from memory.store.database import Database, upsert

SHARE_SECONDS = 5.0
_ALL_VISITORS = "all visitors"
_ONE_VISITOR = "visitor:"
"""Stands before a visitor's hash, so that a query can tell which limit holds for a row."""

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


@dataclass(frozen=True, slots=True)
class _Limit:
    tokens: int
    cost: float

    def is_reached_by(self, spent: Usage) -> bool:
        return _tokens(spent) >= self.tokens or spent.cost >= self.cost

    @property
    def is_reached_by_row(self) -> ColumnElement[bool]:
        return (col(Spending.tokens) >= self.tokens) | (col(Spending.cost) >= self.cost)


class DailyAllowance:
    """The daily limits on tokens and cost, and this node's count against them."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._owner = _Limit(settings.owner_daily_tokens, settings.owner_daily_cost)
        self._visitor = _Limit(settings.visitor_daily_tokens, settings.visitor_daily_cost)
        self._all_visitors = _Limit(settings.all_visitors_daily_tokens, settings.all_visitors_daily_cost)
        self._visitors_calls = asyncio.Semaphore(limits.ALL_VISITORS_MODEL_CALLS)
        self._unshared: dict[_Account, Usage] = defaultdict(Usage)
        """What this node has counted and not yet stored."""
        self._sharing: dict[_Account, Usage] = {}
        """What `share` is storing at this moment."""
        self._shared: dict[_Account, Usage] = {}
        """The totals of all nodes, as this node last read them."""
        self._cleaned_up_day = 0

    def check(self, owner: str, *, only_shared: bool = False) -> None:
        """Raise `RateLimited` if the owner has used up today's allowance, or one that they share."""
        counts = (self._shared, self._sharing, self._unshared)
        for account, limit in self._limits_of(owner, only_shared).items():
            if not limit.is_reached_by(sum((each[account] for each in counts if account in each), Usage())):
                continue
            if is_visitor(owner):
                raise visitor_limit(is_shared=limit is self._all_visitors)
            raise RateLimited(
                "Today's allowance for the model is used up. It starts afresh at 00:00 UTC.",
                code="spend_limit",
                retry_after=seconds_until_tomorrow(),
            )

    def charge(self, owner: str, usage: Usage, *, only_shared: bool = False) -> None:
        for account in self._limits_of(owner, only_shared):
            self._unshared[account] += usage

    def turn_to_call(self, owner: str | None) -> AbstractAsyncContextManager[None]:
        """Return what to hold during a model call. Visitors take turns, and nobody else waits."""
        return self._visitors_calls if is_visitor(owner) else nullcontext()

    @asynccontextmanager
    async def persisted(self) -> AsyncIterator[None]:
        """Load today's totals on entry and store new counts on exit, so that a restart loses none."""
        self._shared = await self._database.read(_totals, today())
        try:
            yield
        finally:
            with suppress(StorageError):
                await self.share()

    async def share(self) -> None:
        """Add this node's new counts to the database, and read back totals.

        The totals are of the owners that were counted, of every owner who is over the limit, and of all
        visitors together.
        """
        if self._sharing:
            return
        day = today()
        self._sharing, self._unshared = self._unshared, defaultdict(Usage)
        try:
            if self._sharing or self._cleaned_up_day != day:
                totals = await self._database.write(self._add, self._sharing, day)
            else:
                totals = await self._database.read(self._over_the_limit, day)
            if self._cleaned_up_day != day:
                self._shared = {each: usage for each, usage in self._shared.items() if each[0] == day}
                self._cleaned_up_day = day
            self._shared |= totals
        except StorageError:
            for account, usage in self._sharing.items():
                self._unshared[account] += usage
            raise
        finally:
            self._sharing = {}

    def _add(self, session: Session, counts: dict[_Account, Usage], day: int) -> dict[_Account, Usage]:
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
        session.exec(delete(Spending).where(col(Spending.day) < day))
        added_to = col(Spending.owner_hash).in_([owner_hash for _, owner_hash in counts])
        return _totals(session, day, added_to) | self._over_the_limit(session, day)

    def _over_the_limit(self, session: Session, day: int) -> dict[_Account, Usage]:
        is_over = or_(
            self._owner.is_reached_by_row,
            col(Spending.owner_hash).startswith(_ONE_VISITOR) & self._visitor.is_reached_by_row,
            col(Spending.owner_hash) == _ALL_VISITORS,
        )
        return _totals(session, day, is_over)

    def _limits_of(self, owner: str, only_shared: bool) -> dict[_Account, _Limit]:
        """Return the accounts that an owner's calls are charged to, with their limits."""
        day, hashed = today(), tombstone_prefix(owner)
        own, shared = {(day, hashed): self._owner}, {}
        if is_visitor(owner):
            own = {(day, _ONE_VISITOR + hashed): self._visitor}
            shared = {(day, _ALL_VISITORS): self._all_visitors}
        return shared if only_shared else own | shared


def _totals(session: Session, day: int, *conditions: ColumnElement[bool]) -> dict[_Account, Usage]:
    counts = select(Spending.owner_hash, Spending.tokens, Spending.cost)
    rows = session.exec(counts.where(Spending.day == day, *conditions))
    return {(day, owner_hash): Usage(input_tokens=tokens, cost=cost) for owner_hash, tokens, cost in rows}


def _tokens(usage: Usage) -> int:
    return usage.input_tokens + usage.output_tokens
