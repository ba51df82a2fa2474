"""Deleting one picture, and hiding the replies that described a deleted one."""

from collections.abc import Sequence

from sqlalchemy import tuple_
from sqlmodel import Session, col, delete, select

from memory.derived.erasure_rules import Erasure, record_erasure
from memory.derived.hiding import hide_spans
from memory.erasure.retellings.erased import note_erased_messages
from memory.pictures.store import PictureRow, messages_with_pictures
from memory.store.owners import lock_owner_if_any
from memory.store.tables import WHOLE, Conversation, Message, Owner


def erase_picture(session: Session, name: str, conversation: str | None, id: str) -> int | None:
    """Delete a picture from one conversation or, given None, from all. Returns the owner's key if found."""
    if (owner := lock_owner_if_any(session, name)) is None:
        return None
    chosen = select(PictureRow.pk, PictureRow.conversation_pk).where(
        PictureRow.owner_pk == owner.pk, PictureRow.id == id
    )
    if conversation is not None:
        chosen = chosen.join(Conversation).where(Conversation.id == conversation)
    found = session.exec(chosen).all()
    for pk, conversation_pk in found:
        listing = [
            each for each, ids in messages_with_pictures(session, conversation_pk) if id in (ids or ())
        ]
        hide_descriptions(session, owner, [session.get_one(Message, each) for each in listing])
        record_erasure(session, Erasure(owner))
        session.exec(delete(PictureRow).where(col(PictureRow.pk) == pk))
    return owner.pk if found else None


def hide_descriptions(session: Session, owner: Owner, messages: Sequence[Message]) -> None:
    """Hide the replies and tool calls for those of `messages` that have pictures.

    A picture has no words to compare a reply with, so its own turn is taken to retell it.
    """
    if not (turns := [(each.conversation_pk, each.turn) for each in messages if each.pictures]):
        return
    replies = select(Message.pk).where(
        tuple_(col(Message.conversation_pk), col(Message.turn)).in_(turns),
        Message.role != "user",
        col(Message.pk).not_in([each.pk for each in messages]),
    )
    pks = session.exec(replies).all()
    note_erased_messages(session, pks)
    hide_spans(session, owner, {pk: [WHOLE] for pk in pks})
