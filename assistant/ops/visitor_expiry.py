"""Erases the anonymous visitors who have stayed away."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func
from sqlmodel import Session, col, select

from assistant.access.owners import VISITOR_PREFIX
from assistant.access.visitors import delete_earlier_counts
from memory.erasure.eraser import Eraser
from memory.store.database import Database
from memory.store.tables import Conversation, Owner, now

EXPIRY_SECONDS = 3600


async def expire_visitors(database: Database, eraser: Eraser, days: float) -> None:
    """Erase every visitor in whose conversations nothing has been written for this long."""
    cutoff = now() - timedelta(days=days)
    for name in await database.read(_idle_visitors, cutoff):
        # Asked again, since a long list takes a while and its visitors may write meanwhile.
        if await database.read(_idle_visitors, cutoff, col(Owner.name) == name):
            await eraser.delete_owner(name)
    await database.write(delete_earlier_counts)


def _idle_visitors(session: Session, cutoff: datetime, *conditions: ColumnElement[bool]) -> Sequence[str]:
    recent = select(Conversation.pk).where(
        Conversation.owner_pk == Owner.pk, Conversation.updated_at >= cutoff
    )
    # LIKE ignores case on SQLite, and would match owners whose names are not reserved.
    is_visitor = func.substr(Owner.name, 1, len(VISITOR_PREFIX)) == VISITOR_PREFIX
    return session.exec(select(Owner.name).where(is_visitor, ~recent.exists(), *conditions)).all()
