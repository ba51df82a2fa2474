"""A conversation's branches. One is live; the messages of the others are kept, marked as superseded.

The live messages need no links, since `turn` and `seq` put them in order. A superseded message names the
one that it `follows`, so a branch is the chain from its last message back to a live one.
"""

from collections.abc import Sequence

from sqlalchemy import bindparam, tuple_
from sqlmodel import Session, col, select, update

from memory.store.tables import IS_LIVE, IS_SUPERSEDED, Message

_PLACE = tuple_(col(Message.turn), col(Message.seq))
_NEWEST_FIRST = (col(Message.turn).desc(), col(Message.seq).desc())
_OWNERS_SUPERSEDED = select(Message.pk).where(Message.owner_pk == bindparam("owner_pk"), IS_SUPERSEDED)


def superseded_keys(session: Session, owner_pk: int) -> Sequence[int]:
    """The keys of an owner's superseded messages. They hold until the owner's `branch_changes` rises."""
    return session.exec(_OWNERS_SUPERSEDED, params={"owner_pk": owner_pk}).all()


def unlink(session: Session, messages: Sequence[Message]) -> None:
    """Before messages are deleted, join up the branches that run through them."""
    for conversation_pk in {each.conversation_pk for each in messages}:
        going = {each.seq: each for each in messages if each.conversation_pk == conversation_pk}
        here = (col(Message.owner_pk) == messages[0].owner_pk) & (
            col(Message.conversation_pk) == conversation_pk
        )
        staying = here & col(Message.seq).not_in(going)
        links = select(Message.follows).where(staying, IS_SUPERSEDED, col(Message.follows).in_(going))
        for broken in set(session.exec(links)):
            before = broken
            while before in going:
                message = going[before]
                live = select(Message.seq).where(staying, IS_LIVE, (message.turn, message.seq) > _PLACE)
                before = (
                    message.follows
                    if message.superseded
                    else session.exec(live.order_by(*_NEWEST_FIRST).limit(1)).first() or 0
                )
            after = update(Message).where(staying, IS_SUPERSEDED, col(Message.follows) == broken)
            session.exec(after.values(follows=before))
