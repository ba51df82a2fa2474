"""The thumb up or down that an owner gave a reply, and their comment on it."""

from collections.abc import Callable

from sqlmodel import Session, col, select, update

from memory.derived.erasure_rules import Erasure, erasure_rule
from memory.errors import InvalidInput, NotFound
from memory.messages.log import require_message
from memory.store.owners import lock_owner_if_any
from memory.store.tables import Message, Thumb, now

MAX_COMMENT_CHARS = 2000
_HAS_COMMENT = col(Message.rating_comment).is_not(None)


def rate_reply(
    session: Session, owner: str, conversation: str, id: str, thumb: Thumb | None, comment: str = ""
) -> Message:
    """Replace a reply's rating, or clear it if `thumb` is None. Returns the reply."""
    if lock_owner_if_any(session, owner) is None:
        raise NotFound(f"There is no conversation {conversation!r}.")
    reply = require_message(session, owner, conversation, id)
    if reply.role != "assistant":
        raise InvalidInput("Only a reply of the assistant can be rated.")
    reply.rating, reply.rating_comment, reply.rated_at = thumb, comment or None, now() if thumb else None
    return reply


def drop_comments(session: Session, owner_pk: int, tells: Callable[[str], bool]) -> None:
    """Drop each of the owner's comments that `tells` what is being forgotten. Its thumb stays."""
    for reply in session.exec(select(Message).where(Message.owner_pk == owner_pk, _HAS_COMMENT)).all():
        if tells(reply.rating_comment or ""):
            reply.rating_comment = None


@erasure_rule(Message)
def _drop_comments_on_erased_turns(session: Session, erasure: Erasure) -> None:
    """Drop the comments on the turns that lose any text, since a comment is about its turn."""
    erased = (*erasure.deleted_messages, *erasure.masked_messages)
    if not (turns := {(message.conversation_pk, message.turn) for message in erased}):
        return
    theirs = (col(Message.owner_pk) == erasure.owner.pk) & _HAS_COMMENT
    commented = session.exec(select(Message.pk, Message.conversation_pk, Message.turn).where(theirs))
    if pks := [pk for pk, conversation_pk, turn in commented if (conversation_pk, turn) in turns]:
        session.exec(update(Message).where(col(Message.pk).in_(pks)).values(rating_comment=None))
