"""The messages that may change a known fact, from their arrival until a model has read them."""

from collections.abc import Iterable

from sqlalchemy import bindparam, exists
from sqlmodel import Session, col, delete, insert, select

from memory.key_info.extraction.known import NEAR
from memory.key_info.facts import USER
from memory.key_info.tables import StatementRow, UncheckedMessage
from memory.llm.tokens import clip_middle
from memory.store.tables import IS_LIVE, Message, shorten_name

_LONGEST_TOKENS = 400
"""A longer message is mostly pasted, and costs too much to be read twice."""
_MOST_SHOWN = 3
_SHOWN_TOKENS = 50

_ADD_IF_ANY_FACT = insert(UncheckedMessage).from_select(
    ["message_pk", "owner_pk"],
    select(Message.pk, Message.owner_pk).where(
        Message.pk == bindparam("pk"), exists().where(col(StatementRow.owner_pk) == Message.owner_pk)
    ),
)
_CLOSEST = (
    select(Message)
    .join(UncheckedMessage)
    .where(
        UncheckedMessage.owner_pk == bindparam("owner_pk"), col(UncheckedMessage.closeness) > NEAR, IS_LIVE
    )
    .order_by(col(UncheckedMessage.closeness).desc())
    .limit(_MOST_SHOWN)
)


def add_unchecked(session: Session, message: Message) -> None:
    """List a user's short message, if its owner has any fact that it could change."""
    if 0 < message.tokens <= _LONGEST_TOKENS:
        session.connection().execute(_ADD_IF_ANY_FACT, {"pk": message.pk})


def remove_unchecked(session: Session, message_pks: Iterable[int]) -> None:
    session.exec(delete(UncheckedMessage).where(col(UncheckedMessage.message_pk).in_(message_pks)))


def caveats(session: Session, owner_pk: int, asking: Message | None) -> list[str]:
    """Return lines for a prompt that quote the unchecked messages which come closest to a fact."""
    return [
        _caveat(message)
        for message in session.exec(_CLOSEST, params={"owner_pk": owner_pk})
        if message.remembered_text
        and not (asking and message.conversation_pk == asking.conversation_pk and message.turn >= asking.turn)
    ]


def _caveat(message: Message) -> str:
    words = clip_middle(" ".join(message.remembered_text.split()), _SHOWN_TOKENS)
    speaker = shorten_name(message.name) or USER
    return (
        f'A fact may be out of date, as {speaker} has since said: "{words}" ({message.local_time:%Y-%m-%d})'
    )
