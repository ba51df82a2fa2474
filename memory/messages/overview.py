"""Listing an owner's conversations and summaries, for people to look through."""

from collections.abc import Sequence

from sqlalchemy import bindparam, case, func
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from memory.derived.summaries import IN_USE
from memory.derived.written_titles import WrittenTitle
from memory.llm.model import Json
from memory.messages.log import require_conversation
from memory.store.owners import owner_pk_of
from memory.store.tables import IS_LIVE, IS_SPOKEN, Conversation, Message, Summary, mask

_TITLE_CHARS = 80
_SAID_AT, _UPDATED_AT = col(Conversation.last_said_at), col(Conversation.updated_at)
_ACTIVE_AT = case((_SAID_AT < _UPDATED_AT, _SAID_AT), else_=_UPDATED_AT)
"""An imported conversation was last active when its messages were sent, and not when they were stored."""
TITLE = func.coalesce(Conversation.title, WrittenTitle.text)
"""A conversation's given or written title, if it has one. Join `WrittenTitle` to use it."""

_HERE = col(Message.conversation_pk) == Conversation.pk
_FIRST_QUESTION = (
    select(Message.pk)
    .where(_HERE, Message.role == "user", IS_LIVE, Message.text != "")  # A picture may come without words.
    .order_by(col(Message.seq))
    .limit(1)
    .scalar_subquery()
)
_OPENING = aliased(Message)
_LISTED = ("id", "updated_at", "last_seq", "message_count", "total_tokens", "created_at")
_DESCRIBED = (
    select(Conversation.pk, Conversation.id, Conversation.last_seq, Conversation.total_tokens)
    .add_columns(col(Conversation.created_at), _ACTIVE_AT.label("updated_at"), TITLE.label("title"))
    .add_columns(select(func.count()).where(_HERE, IS_SPOKEN).scalar_subquery().label("message_count"))
    .add_columns(func.substr(_OPENING.text, 1, _TITLE_CHARS).label("opening"))
    .add_columns(col(_OPENING.hidden), col(_OPENING.secrets))
    .select_from(Conversation)
    .outerjoin(WrittenTitle)
    .outerjoin(_OPENING, col(_OPENING.pk) == _FIRST_QUESTION.correlate(Conversation))
    .where(col(Conversation.pk).in_(bindparam("pks", expanding=True)))
)


def list_conversations(session: Session, owner: str, offset: int, limit: int) -> list[Json]:
    """Return a page of an owner's conversations, the most recently active first."""
    page = select(Conversation.pk).where(Conversation.owner_pk == owner_pk_of(owner))
    page = page.order_by(_ACTIVE_AT.desc(), col(Conversation.pk).desc()).offset(offset).limit(limit)
    return list(describe_conversations(session, session.exec(page).all()).values())


def describe_conversations(session: Session, pks: Sequence[int]) -> dict[int, Json]:
    """Describe the conversations with these keys, by key and in the same order."""
    rows = {row.pk: row for row in session.connection().execute(_DESCRIBED, {"pks": pks})}
    return {
        row.pk: {"title": row.title or _as_title(row.opening or "", row.hidden, row.secrets)}
        | {name: getattr(row, name) for name in _LISTED}
        for row in (rows[pk] for pk in pks if pk in rows)
    }


def _as_title(opening: str, hidden: list[list[int]] | None, secrets: list[list[int]] | None) -> str:
    """Let a first question stand in for a title. It is read from the log, so it goes with its message."""
    shown = mask(opening, [*(hidden or ()), *(secrets or ())])[: len(opening)]
    return shown if shown.strip("* ") else ""


def summary_tree(session: Session, owner: str, conversation: str) -> Json:
    """Return the summaries of a conversation's live branch, and the last turn that is compacted."""
    row = require_conversation(session, owner, conversation)
    nodes = select(Summary).where(Summary.conversation_pk == row.pk, IN_USE)
    return {
        "compacted_through": row.compacted_through,
        "summaries": [
            {"id": node.pk, "parent": node.parent_pk}
            | node.model_dump(exclude={"pk", "parent_pk", "conversation_pk", "branch_key"})
            for node in session.exec(nodes.order_by(col(Summary.first_turn), col(Summary.level).desc()))
        ],
    }
