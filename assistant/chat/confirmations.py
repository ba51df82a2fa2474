"""Agreeing to a cost with a button. A press is stored as the user's message, in the button's words."""

from sqlmodel import Session

from memory.errors import Conflict, InvalidInput
from memory.messages.log import find_message, last_said, require_conversation, require_message


def words_of_consent(session: Session, owner: str, conversation: str, reply_id: str, message_id: str) -> str:
    """Return the text of a message, with `message_id`, that agrees to the cost that a reply asks about.

    Raises `Conflict` if the conversation has gone on, since the words would then agree to something else.
    """
    reply = require_message(session, owner, conversation, reply_id)
    if not (confirmation := (reply.details or {}).get("confirmation")):
        raise InvalidInput("reply: that message does not ask for consent to a cost.")
    row = require_conversation(session, owner, conversation)
    is_repeat = find_message(session, row, message_id) is not None
    if last_said(session, row) is not reply and not is_repeat:
        raise Conflict("The conversation has gone on since then. Ask again.", code="confirmation_expired")
    return str(confirmation["label"])
