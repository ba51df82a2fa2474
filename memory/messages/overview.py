"""Listing an owner's conversations and summaries, for people to look through."""

from sqlalchemy import func
from sqlmodel import Session, col, select

from memory.derived.summaries import IN_USE
from memory.llm.model import Json
from memory.messages.log import require_conversation
from memory.store.tables import IS_LIVE, Conversation, Message, Owner, Summary

_TITLE_CHARS = 80


def list_conversations(session: Session, owner: str, offset: int, limit: int) -> list[Json]:
    """Return a page of an owner's conversations, the most recently updated first."""
    # The title is read from the log, so that erasing the message erases it too.
    title = (
        select(func.substr(Message.text, 1, _TITLE_CHARS))
        .where(Message.conversation_pk == Conversation.pk, Message.role == "user", IS_LIVE)
        .where(Message.text != "")  # A picture may come without words.
        .order_by(col(Message.seq))
        .limit(1)
        .scalar_subquery()
    )
    rows = select(Conversation, title).join(Owner).where(Owner.name == owner)
    return [
        {"title": opening or ""}
        | row.model_dump(include={"id", "last_seq", "total_tokens", "created_at", "updated_at"})
        for row, opening in session.exec(
            rows.order_by(col(Conversation.updated_at).desc()).offset(offset).limit(limit)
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
