"""Keeping deleted text for just long enough to hide the replies that retold it."""

import asyncio
from collections.abc import Sequence

from sqlalchemy import func, literal
from sqlmodel import Session, col, delete, insert, select, update

from memory.erasure.retellings.of_erased import ErasureScan
from memory.erasure.retellings.scan import Scan
from memory.erasure.retellings.tables import ErasedText
from memory.key_info.labels import NAME, kind_of
from memory.key_info.tables import StatementRow
from memory.messages.calls import argument_values
from memory.packing import batches
from memory.store.database import Database
from memory.store.owners import lock_owner_if_any
from memory.store.tables import IS_TOOL_CALL, Conversation, Message, Owner

_CHARS_A_SCAN = 20_000_000
_ROWS_A_SCAN = 20_000
_LEAST_TELLING_CHARS = 8
"""A shorter value that is no identifier, such as "Friday", is in many replies by chance."""


def note_erased_messages(session: Session, pks: Sequence[int]) -> None:
    """Copy messages that are about to be deleted into `ErasedText`, for `hide_retellings`."""
    messages = (
        select(Message.owner_pk, literal("message"), Message.text, Message.pk)
        .add_columns(col(Conversation.id), col(Message.id), col(Message.turn))
        .join(Conversation)
        .where(col(Message.pk).in_(pks), col(Message.role) != "system")
    )
    columns = ["owner_pk", "kind", "text", "message_pk", "conversation", "message_id", "turn"]
    session.exec(insert(ErasedText).from_select(columns, messages))
    for call in session.exec(select(Message).where(col(Message.pk).in_(pks), IS_TOOL_CALL)).all():
        if values := argument_values(call):
            its = (col(ErasedText.owner_pk) == call.owner_pk, col(ErasedText.message_pk) == call.pk)
            session.exec(update(ErasedText).where(*its).values(text=f"{call.text}\n{values}"))
    # Key info was in every prompt, and no reply cites it.
    stated = select(StatementRow).where(col(StatementRow.message_pk).in_(pks), ~col(StatementRow.withdraws))
    session.add_all(
        ErasedText(
            owner_pk=statement.owner_pk,
            kind="fact",
            text=statement.value,
            message_pk=statement.message_pk or 0,
        )
        for statement in session.exec(stated).all()
        if kind_of(statement.key) != NAME
        and (statement.origin == "captured" or len(statement.folded) >= _LEAST_TELLING_CHARS)
    )


def note_hidden_words(session: Session, conversation: str, message: Message) -> None:
    """Copy what is hidden of a message into `ErasedText`, for `hide_retellings`."""
    if message.is_hidden:
        note_erased_messages(session, [message.pk])
    elif message.hidden:
        erased = ErasedText(
            owner_pk=message.owner_pk,
            kind="message",
            text="\n".join(message.text[start:end] for start, end in message.hidden),
            message_pk=message.pk,
            conversation=conversation,
            message_id=message.id,
            turn=message.turn,
        )
        session.add(erased)


def owners_with_erased_text(session: Session) -> Sequence[int]:
    return session.exec(select(ErasedText.owner_pk).distinct()).all()


async def hide_retellings(database: Database, owner_pk: int) -> None:
    """Hide the replies that retell the owner's `ErasedText` rows, and then delete those rows."""
    while found := await database.read(_next_erased, owner_pk):
        owner, erased, kept_values = found
        scan = await asyncio.to_thread(ErasureScan, erased, kept_values)
        await scan.run(database)
        await database.write(_finish, owner, scan, erased[-1].pk)


def _next_erased(session: Session, owner_pk: int) -> tuple[str, Sequence[ErasedText], Sequence[str]] | None:
    """Return the owner's name, the erased text for one scan, and the values that key info still has."""
    of_owner = col(ErasedText.owner_pk) == owner_pk
    lengths = select(ErasedText.pk, func.length(ErasedText.text)).where(of_owner).order_by(col(ErasedText.pk))
    sizes = session.exec(lengths.limit(_ROWS_A_SCAN)).all()
    if not (batch := next(batches(sizes, lambda size: size[1], _CHARS_A_SCAN), None)):
        return None
    erased = select(ErasedText).where(of_owner, ErasedText.pk <= batch[-1][0]).order_by(col(ErasedText.pk))
    values = select(StatementRow.value).where(StatementRow.owner_pk == owner_pk).distinct()
    return session.get_one(Owner, owner_pk).name, session.exec(erased).all(), session.exec(values).all()


def _finish(session: Session, name: str, scan: Scan, through: int) -> None:
    """Complete a scan, and delete the erased text that it covered, up to the key `through`."""
    if owner := lock_owner_if_any(session, name):
        scan.finish(session, owner)
        done = (col(ErasedText.owner_pk) == owner.pk, col(ErasedText.pk) <= through)
        session.exec(delete(ErasedText).where(*done))
