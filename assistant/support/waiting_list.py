"""Reading the waiting list, and from the log how long each agent has left a customer unanswered."""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, case, func, select
from sqlalchemy.orm import aliased
from sqlmodel import Session, col

from assistant.support.tables import Handoff, describe
from assistant.support.transition import ANSWERS, ASKS
from memory.llm.model import Json
from memory.store.tables import HANDOFF_EVENT, IS_LIVE, Conversation, Message, Owner

_FROM_CUSTOMER = ASKS | ((col(Message.role) == "system") & HANDOFF_EVENT.in_(("file", "unreadable")))
_IS_HELD = col(Handoff.state) == "agent"
_answer = aliased(Message)


def _of_messages(column: Any, *conditions: ColumnElement[bool]) -> Any:
    """Select `column` from the live messages of the outer query's handoff."""
    here = col(Message.conversation_pk) == Handoff.conversation_pk
    return select(column).where(here, IS_LIVE, *conditions).correlate(Handoff, _answer)


_ANSWER_PK = (
    _of_messages(Message.pk, col(Message.seq) > Handoff.taken_seq, ANSWERS, _IS_HELD)
    .order_by(col(Message.seq).desc())
    .limit(1)
    .scalar_subquery()
)
_SINCE_ANSWER = (_FROM_CUSTOMER, col(Message.seq) > func.coalesce(_answer.seq, Handoff.taken_seq))
_WRITTEN_AT = _of_messages(Message.created_at, *_SINCE_ANSWER).order_by(col(Message.seq)).limit(1)
_UNREAD = _of_messages(func.count(), *_SINCE_ANSWER, col(Message.seq) > Handoff.read_seq)
_LAST_NAME = (
    _of_messages(Message.name, col(Message.role) == "user").order_by(col(Message.seq).desc()).limit(1)
)

_ROWS = (
    select(Handoff, col(Owner.name).label("owner"), col(Conversation.id), col(Conversation.updated_at))
    .add_columns(col(_answer.created_at).label("answered_at"))
    .add_columns(case((_IS_HELD, _WRITTEN_AT.scalar_subquery())).label("written_at"))
    .select_from(Handoff)
    .join(Conversation)
    .join(Owner)
    .outerjoin(_answer, col(_answer.pk) == _ANSWER_PK)
)
_HELD = _ROWS.where(_IS_HELD)
_LISTED = _ROWS.add_columns(
    func.coalesce(Handoff.name, _LAST_NAME.scalar_subquery()).label("name"),
    case((_IS_HELD, _UNREAD.scalar_subquery()), else_=0).label("unread"),
    (col(Owner.erasures) + Owner.branch_changes).label("revision"),
).order_by(col(Handoff.since))


def waiting_list(session: Session) -> list[Json]:
    """Return every owner's handed-off conversations, longest waiting first.

    `revision` changes whenever the owner's text is erased or superseded, which outdates a brief.
    """
    return [
        {"user": row.owner, "conversation": row.id}
        | describe(row.Handoff)
        | {"revision": row.revision, "name": row.name, "lapsed": row.Handoff.has_lapsed}
        | {"unread": row.unread, "unanswered_since": _unanswered_since(row)}
        | {"files": len(row.Handoff.files or ())}
        for row in session.execute(_LISTED)
    ]


def unanswered(
    session: Session, before: datetime, conversation_pk: int | None = None
) -> list[tuple[str, str]]:
    """Return the owner and id of each conversation whose agent has owed a message since `before`."""
    chosen = _HELD if conversation_pk is None else _HELD.where(col(Conversation.pk) == conversation_pk)
    return [
        (row.owner, row.id)
        for row in session.execute(chosen)
        if (since := _unanswered_since(row)) and since <= before
    ]


def _unanswered_since(row: Any) -> datetime | None:
    """Return since when the agent owes a message: their first one, or an answer to the customer's."""
    handoff: Handoff = row.Handoff
    taken_at = handoff.taken_at or handoff.since
    if handoff.state != "agent" or (row.answered_at and not row.written_at):
        return None
    # A client may give a message any time, so only one between the takeover and the last write is believed.
    return max(taken_at, min(row.written_at, row.updated_at)) if row.answered_at else taken_at
