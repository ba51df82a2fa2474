"""Listing an owner's conversations and summaries, for people to look through."""

from sqlalchemy import case, func
from sqlmodel import Session, col, select

from memory.derived.summaries import IN_USE
from memory.llm.model import Json
from memory.messages.log import require_conversation
from memory.store.tables import IS_LIVE, Conversation, Message, Owner, Summary

_TITLE_CHARS = 80
_SAID_AT, _UPDATED_AT = col(Conversation.last_said_at), col(Conversation.updated_at)
_ACTIVE_AT = case((_SAID_AT < _UPDATED_AT, _SAID_AT), else_=_UPDATED_AT)
"""An imported conversation was last active when its messages were sent, and not when they were stored."""


def list_conversations(session: Session, owner: str, offset: int, limit: int) -> list[Json]:
    """Return a page of an owner's conversations, the most recently active first."""
    # A title that was not given is read from the log, so that erasing the message erases it too.
    title = (
        select(func.substr(Message.text, 1, _TITLE_CHARS))
        .where(Message.conversation_pk == Conversation.pk, Message.role == "user", IS_LIVE)
        .where(Message.text != "")  # A picture may come without words.
        .order_by(col(Message.seq))
        .limit(1)
        .scalar_subquery()
    )
    rows = select(Conversation, title, _ACTIVE_AT).join(Owner).where(Owner.name == owner)
    return [
        {"title": row.title or opening or "", "updated_at": active_at}
        | row.model_dump(include={"id", "last_seq", "total_tokens", "created_at"})
        for row, opening, active_at in session.exec(
            rows.order_by(_ACTIVE_AT.desc(), col(Conversation.pk).desc()).offset(offset).limit(limit)
        )
    ]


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
