"""The turns that an operator reviews: those that were rated, and those that the library left open.

These lists leave out what was forgotten, and recognised secrets.
"""

from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import func
from sqlmodel import Session, col, select, update

from assistant.oversight.unanswered import IS_UNJUDGED, LibraryQuestion
from memory.errors import NotFound
from memory.llm.model import Json
from memory.store.owners import lock_owner_if_any
from memory.store.tables import IS_LIVE, REMOVED, Conversation, Message, Owner, Thumb

_SHOWN_CHARS = 1000


class ListedTurn(BaseModel, use_attribute_docstrings=True):
    user: str
    conversation: str
    question: str | None
    """Its first 1,000 characters. Null if it has been deleted."""
    reply: str
    """Its first 1,000 characters."""
    reply_id: str
    reply_seq: int


class RatedReply(ListedTurn):
    comment: str | None
    rated_at: datetime
    superseded: bool
    """Whether an edit or another answer has since taken its place."""


class UnansweredQuestion(ListedTurn):
    id: int
    asked_at: datetime


class RatedPage(BaseModel, use_attribute_docstrings=True):
    replies: list[RatedReply]
    total: int
    """How many replies have this thumb, on all pages."""


class UnansweredPage(BaseModel, use_attribute_docstrings=True):
    questions: list[UnansweredQuestion]
    total: int
    """How many there are on all pages."""
    unjudged: int
    """How many recent turns the model has still to judge."""


def rated_replies(session: Session, thumb: Thumb, offset: int, limit: int) -> RatedPage:
    """Return a page of the replies with this thumb, the most recently rated first."""
    rated = select(Message).where(Message.rating == thumb)
    page = rated.order_by(col(Message.rated_at).desc(), col(Message.pk).desc()).offset(offset).limit(limit)
    replies = [
        RatedReply.model_validate(
            _listed(session, reply)
            | {"comment": reply.rating_comment, "rated_at": reply.rated_at, "superseded": reply.superseded}
        )
        for reply in session.exec(page).all()
    ]
    total = session.exec(select(func.count()).select_from(Message).where(Message.rating == thumb)).one()
    return RatedPage(replies=replies, total=total)


def unanswered_questions(session: Session, is_dealt_with: bool, offset: int, limit: int) -> UnansweredPage:
    """Return a page of the open questions, or of those that were dealt with, the newest first.

    One whose reply is superseded is left out, since the turn that took its place was judged too.
    """
    with_reply = col(Message.pk) == LibraryQuestion.reply_pk
    chosen = (col(LibraryQuestion.state) == ("dealt_with" if is_dealt_with else "open")) & IS_LIVE
    page = select(LibraryQuestion, Message).join(Message, with_reply).where(chosen)
    page = page.order_by(col(LibraryQuestion.asked_at).desc(), col(LibraryQuestion.pk).desc())
    questions = [
        UnansweredQuestion(id=row.pk, asked_at=row.asked_at, **_listed(session, reply))
        for row, reply in session.exec(page.offset(offset).limit(limit)).all()
    ]
    count = select(func.count()).select_from(LibraryQuestion)
    return UnansweredPage(
        questions=questions,
        total=session.exec(count.join(Message, with_reply).where(chosen)).one(),
        unjudged=session.exec(count.where(IS_UNJUDGED)).one(),
    )


def mark_question(session: Session, pk: int, is_dealt_with: bool) -> None:
    """Mark an unanswered question as dealt with, or as open again."""
    listed = (col(LibraryQuestion.pk) == pk) & ~IS_UNJUDGED
    if (owner := session.exec(select(Owner.name).join(LibraryQuestion).where(listed)).first()) is None:
        raise NotFound(f"There is no unanswered question {pk}.")
    lock_owner_if_any(session, owner)
    session.exec(
        update(LibraryQuestion).where(listed).values(state="dealt_with" if is_dealt_with else "open")
    )


def _listed(session: Session, reply: Message) -> Json:
    """Return the fields of a `ListedTurn`."""
    asked = select(Message).where(Message.conversation_pk == reply.conversation_pk, Message.role == "user")
    if reply.reply_to:
        asked = asked.where(Message.seq == reply.turn)
    else:  # An imported reply does not say what it answers.
        asked = asked.where(Message.seq < reply.seq).order_by(col(Message.seq).desc())
    question = session.exec(asked.limit(1)).first()
    address = select(Owner.name, Conversation.id).join(Conversation)
    user, conversation = session.exec(address.where(Conversation.pk == reply.conversation_pk)).one()
    return {
        "user": user,
        "conversation": conversation,
        "question": _excerpt(question) if question else None,
        "reply": _excerpt(reply),
        "reply_id": reply.id,
        "reply_seq": reply.seq,
    }


def _excerpt(message: Message) -> str:
    text = REMOVED if message.is_hidden else message.remembered_text
    return text if len(text) <= _SHOWN_CHARS else f"{text[: _SHOWN_CHARS - 1]}…"
