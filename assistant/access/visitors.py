"""What anonymous visitors may store in a day, each and all together.

Anyone can become a new visitor, so only the shared limits bound the database and the waiting list. They are
counted in the transaction that stores, and are therefore exact on any number of nodes.
"""

from typing import Literal

from sqlmodel import Field, Session, SQLModel, col, delete

from assistant import limits
from assistant.access.days import seconds_until_tomorrow, today
from assistant.access.owners import is_visitor
from memory.errors import RateLimited, TooLarge
from memory.messages.log import tombstone_prefix
from memory.store.database import upsert

Counted = Literal["messages", "handoffs"]

_ALL = "all"
_MOST_A_DAY: dict[Counted, tuple[int, int]] = {
    "messages": (limits.VISITOR_MESSAGES, limits.ALL_VISITORS_MESSAGES),
    "handoffs": (limits.VISITOR_HANDOFFS, limits.ALL_VISITORS_HANDOFFS),
}


class VisitorCount(SQLModel, table=True):
    """How often visitors did one thing on one day. It outlives them, or erasure would reset the limits."""

    __tablename__ = "visitor_count"

    day: int = Field(primary_key=True)
    kind: str = Field(primary_key=True)
    whose: str = Field(primary_key=True)
    """The hash of one visitor's name, or "all"."""
    times: int


def count_for_visitor(session: Session, owner: str, kind: Counted) -> None:
    """Count one more, or raise `RateLimited`. An owner who is no visitor is not counted."""
    if not is_visitor(owner):
        return
    # The shared row is locked last, so that no two transactions wait for each other.
    for whose, most in zip((tombstone_prefix(owner), _ALL), _MOST_A_DAY[kind], strict=True):
        row = upsert(session, VisitorCount).values(day=today(), kind=kind, whose=whose, times=1)
        added = row.on_conflict_do_update(
            index_elements=["day", "kind", "whose"], set_={"times": VisitorCount.times + 1}
        )
        if session.exec(added.returning(VisitorCount.times)).scalar_one() > most:
            raise visitor_limit(is_shared=whose == _ALL)


def check_visitors_text(owner: str, text: str) -> None:
    """Raise `TooLarge` if this is a visitor's message, and longer than theirs may be."""
    if is_visitor(owner) and len(text) > limits.VISITOR_MESSAGE_CHARS:
        raise TooLarge(f"A message may hold {limits.VISITOR_MESSAGE_CHARS:,} characters. Please shorten it.")


def visitor_limit(*, is_shared: bool) -> RateLimited:
    """Return the error for a daily limit, in words for the visitor."""
    cause = "This chat has reached its limit" if is_shared else "You have reached the limit"
    return RateLimited(
        f"{cause} for today. Please try again tomorrow.",
        code="visitor_limit",
        retry_after=seconds_until_tomorrow(),
    )


def delete_earlier_counts(session: Session) -> None:
    session.exec(delete(VisitorCount).where(col(VisitorCount.day) < today()))
