"""Listing the server's users for its operator."""

from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import func
from sqlmodel import Session, col, select

from memory.store.tables import Conversation, Owner
from tools.documents.tables import LIBRARY

_THEIRS = col(Conversation.owner_pk) == Owner.pk
_LAST_SAID_AT = select(func.max(Conversation.last_said_at)).where(_THEIRS).scalar_subquery()


class User(BaseModel, use_attribute_docstrings=True):
    user: str
    conversations: int
    last_said_at: datetime | None
    """When their latest message was sent."""


class UserPage(BaseModel, use_attribute_docstrings=True):
    users: list[User]
    total: int
    """How many users match, on all pages."""


def list_users(session: Session, search: str, offset: int, limit: int) -> UserPage:
    """Return a page of the users whose name holds `search`, the most recently active first."""
    matches = (col(Owner.name) != LIBRARY) & col(Owner.name).icontains(search, autoescape=True)
    last_said_at = _LAST_SAID_AT.label("last_said_at")
    found = select(Owner.pk, Owner.name, last_said_at).where(matches)
    found = found.order_by(last_said_at.desc().nulls_last(), col(Owner.pk).desc())
    page = session.exec(found.offset(offset).limit(limit)).all()
    theirs = select(Conversation.owner_pk, func.count()).group_by(col(Conversation.owner_pk))
    counts = dict(session.exec(theirs.where(col(Conversation.owner_pk).in_([row[0] for row in page]))).all())
    return UserPage(
        users=[User(user=name, conversations=counts.get(pk, 0), last_said_at=at) for pk, name, at in page],
        total=session.exec(select(func.count()).select_from(Owner).where(matches)).one(),
    )
