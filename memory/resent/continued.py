"""Requests that name the stored message which they continue, so that no history has to be matched."""

from collections.abc import Sequence

from sqlmodel import col, select

from memory.errors import Conflict
from memory.messages.branches import Branches, branch_to, rest_of_turn
from memory.messages.log import NewMessage, find_message
from memory.resent.alignment import Alignment, align
from memory.resent.readings import newest_messages
from memory.store.tables import IS_LIVE, Message


def return_to(branches: Branches, id: str) -> Message:
    """Restore a message's branch if it is superseded, and return the last message of its turn."""
    session, conversation = branches.session, branches.conversation
    if (message := find_message(session, conversation, id)) is None:
        raise Conflict("This request continues a message that was deleted.", code="deleted")
    turn = select(Message).where(Message.conversation_pk == conversation.pk, Message.turn == message.turn)
    last = rest_of_turn(session.exec(turn.order_by(col(Message.seq))).all(), message)[-1]
    if last.superseded and not conversation.silenced:
        branches.switch_to(branch_to(session, conversation, last.seq))
    return last


def align_after(branches: Branches, id: str, history: Sequence[NewMessage]) -> Alignment:
    """Return the alignment of a request that continues the turn of the message `id`."""
    session, conversation, last = branches.session, branches.conversation, return_to(branches, id)
    is_later = col(Message.turn) > last.turn
    if history:  # Some clients send their history as well.
        history = align(newest_messages(session, conversation, IS_LIVE & ~is_later), history).client_only
    return Alignment(last, True, newest_messages(session, conversation, IS_LIVE & is_later, None), history)
