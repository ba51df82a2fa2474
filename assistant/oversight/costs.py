"""Reading the ledger: what model calls cost, by day and by user."""

from datetime import date
from typing import Any

from pydantic import BaseModel
from sqlalchemy import func, select
from sqlmodel import Session, col

from assistant.access.ledger import Amounts, OwnerDay, ServerDay
from memory.llm.model import Json
from memory.store.owners import owner_pk_of
from memory.store.tables import Owner


class Spent(BaseModel, use_attribute_docstrings=True):
    calls: int
    """Attempts at a model call, failed ones included if a provider may bill them."""
    unpriced_calls: int
    """Those of the calls whose model has no known price."""
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    """Those of the input tokens that came from a prompt cache."""
    cost: float | None
    """In US dollars, for the calls with a known price. Null if there were calls, and none had one."""


class DayCost(Spent):
    day: date
    """In UTC."""


class UserCost(Spent):
    user: str


class CostByDay(BaseModel, use_attribute_docstrings=True):
    since: date
    until: date
    days: list[DayCost]
    """The days on which there were calls, oldest first."""
    total: Spent


def cost_by_day(session: Session, since: date, until: date, user: str | None) -> CostByDay:
    """Return what one user, or else the whole server, spent on each day from `since` through `until`."""
    table: Any = OwnerDay if user else ServerDay
    chosen = select(table).where(table.day.between(since, until)).order_by(table.day)
    if user:
        chosen = chosen.where(table.owner_pk == owner_pk_of(user))
    rows = [row.model_dump() for row in session.scalars(chosen)]
    total = {name: sum(row[name] for row in rows) for name in Amounts.model_fields}
    days = [DayCost(**_priced(row)) for row in rows]
    return CostByDay(since=since, until=until, days=days, total=Spent(**_priced(total)))


def cost_by_user(session: Session, since: date, until: date, offset: int, limit: int) -> list[UserCost]:
    """Return a page of what each user spent from `since` through `until`: most dollars, then most tokens."""
    sums = (func.sum(getattr(OwnerDay, name)).label(name) for name in Amounts.model_fields)
    in_period = select(col(OwnerDay.owner_pk), *sums).where(col(OwnerDay.day).between(since, until))
    # This excludes nothing. It has SQLite read one owner after another, instead of sorting the whole period.
    in_period = in_period.where(col(OwnerDay.owner_pk).in_(select(col(Owner.pk))))
    spent = in_period.group_by(col(OwnerDay.owner_pk)).subquery()
    tokens = spent.c.input_tokens + spent.c.output_tokens
    rows = select(col(Owner.name).label("user"), spent).join(spent, spent.c.owner_pk == Owner.pk)
    rows = rows.order_by(spent.c.cost.desc(), tokens.desc(), spent.c.owner_pk).offset(offset).limit(limit)
    return [UserCost(**_priced(dict(row))) for row in session.connection().execute(rows).mappings()]


def _priced(amounts: Json) -> Json:
    """Return the amounts, with no cost at all in place of a zero that only means "unknown"."""
    is_unknown = 0 < amounts["calls"] == amounts["unpriced_calls"]
    return amounts | {"cost": None} if is_unknown else amounts
