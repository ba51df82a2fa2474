"""Finding the message that a caller has added, and that its own model is about to answer."""

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from memory.store.tables import IS_LIVE, Conversation, Message

_MOST_ROWS = 200

_SAID = select(Message).where(
    Message.conversation_pk == bindparam("conversation_pk"), IS_LIVE, Message.role != "system"
)
_NEWEST_FIRST = _SAID.order_by(col(Message.seq).desc())
_LAST = _NEWEST_FIRST.limit(1)
_LAST_QUESTION = _NEWEST_FIRST.where(Message.role == "user").limit(1)
_RESULTS_AFTER = _NEWEST_FIRST.where(Message.role == "tool", Message.seq > bindparam("seq")).limit(_MOST_ROWS)


def open_turn(session: Session, conversation: Conversation) -> tuple[Message, list[Message]] | None:
    """Return the user's last message and the tool results since, or None if a reply has followed them."""
    where = {"conversation_pk": conversation.pk}
    last = session.exec(_LAST, params=where).first()
    if last and last.role == "user":
        return last, []
    if last and last.role == "tool" and (question := session.exec(_LAST_QUESTION, params=where).first()):
        return question, list(session.exec(_RESULTS_AFTER, params=where | {"seq": question.seq}))[::-1]
    return None
