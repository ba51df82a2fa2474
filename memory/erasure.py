"""Deleting and editing messages, with everything that was derived from them.

Facts, vectors and documents go by cascading keys. Summaries over the text are blanked, and upkeep
writes them again. Raising the owner's `erasures` voids caches and work in flight.
"""

from collections.abc import Callable, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, delete, select, true

from memory.errors import NotFound
from memory.hiding import void_summaries
from memory.key_info.cache import KeyInfoCache
from memory.log import NewMessage, find_conversation, find_message, require_conversation, tombstone_key
from memory.model import MESSAGE_OVERHEAD
from memory.store.database import Database, upsert
from memory.store.owners import find_owner, lock_owner
from memory.store.tables import Conversation, Message, Owner, Tombstone

# Other owners' writes get their turn between batches.
_BATCH = 200


class Eraser:
    """Every method returns once the text is gone. Deleting what is not there is no error."""

    def __init__(self, database: Database, key_info: KeyInfoCache, on_erased: Callable[[int], None]) -> None:
        self._database = database
        self._key_info = key_info
        self._on_erased = on_erased

    async def delete_messages(self, owner: str, conversation: str, ids: Sequence[str]) -> None:
        """Ids that have not arrived yet get a tombstone too: a deletion can overtake its message."""

        def erase(session: Session) -> int:
            row = lock_owner(session, owner)
            _bury(session, [tombstone_key(owner, conversation, id) for id in ids])
            if found := find_conversation(session, owner, conversation):
                its_tool_calls = col(Message.reply_to).in_(ids) & (col(Message.role) == "tool")
                chosen = (col(Message.conversation_pk) == found.pk) & (
                    col(Message.id).in_(ids) | its_tool_calls
                )
                while _erase_batch(session, row, chosen):
                    pass
            return row.pk

        await self.settle(await self._database.write(erase))

    async def edit_message(self, owner: str, conversation: str, edit: NewMessage) -> Message:
        """Give a message the text of a prepared `edit`. It keeps its place and its time."""

        def rewrite(session: Session) -> Message:
            owner_row = lock_owner(session, owner)
            row = require_conversation(session, owner, conversation)
            if (old := find_message(session, row, edit.id)) is None:
                raise NotFound(f"There is no message {edit.id!r}.")
            if old.text == edit.text:
                return old
            # A new row, so that whatever hangs from the old one goes with it.
            new = Message(
                **old.model_dump(exclude={"pk", "hidden"}) | {"text": edit.text, "tokens": edit.tokens}
            )
            void_summaries(session, [old])
            session.delete(old)
            session.flush()
            session.add(new)
            session.flush()
            before = select(Message).where(Message.conversation_pk == row.pk, Message.seq < new.seq)
            self._key_info.capture(
                session, new, session.exec(before.order_by(col(Message.seq).desc()).limit(1)).first()
            )
            row.total_tokens += new.tokens - old.tokens
            owner_row.erasures += 1
            return new

        message = await self._database.write(rewrite)
        await self.settle(message.owner_pk)
        return message

    async def delete_conversation(self, owner: str, conversation: str) -> None:
        if row := await self._database.read(find_conversation, owner, conversation):
            await self._erase(owner, col(Message.conversation_pk) == row.pk, Conversation, row.pk)

    async def delete_owner(self, owner: str) -> None:
        if row := await self._database.read(find_owner, owner):
            await self._erase(owner, true(), Owner, row.pk)

    async def delete_older_than(self, cutoff: datetime) -> None:
        """Retention: every owner's messages from before `cutoff`, and conversations silent since then."""
        expired = col(Message.created_at) < cutoff
        owners = select(Owner.name).where(
            select(Message.pk).where(Message.owner_pk == Owner.pk, expired).exists()
        )
        for owner in await self._database.read(lambda session: session.exec(owners).all()):
            await self._erase(owner, expired)
        silent = (
            select(Owner.name, Conversation.id).join(Conversation).where(Conversation.updated_at < cutoff)
        )
        for owner, conversation in await self._database.read(lambda session: session.exec(silent).all()):
            await self.delete_conversation(owner, conversation)

    async def settle(self, owner_pk: int) -> None:
        """After any erasure has been committed: reach the caches, and the bytes left on disk."""
        self._on_erased(owner_pk)
        await self._database.scrub()

    async def _erase(
        self,
        owner: str,
        messages: ColumnElement[bool],
        parent: type[Owner | Conversation] | None = None,
        parent_pk: int = 0,
    ) -> None:
        def step(session: Session) -> int | None:
            row = lock_owner(session, owner)
            if _erase_batch(session, row, messages):
                return None
            row.erasures += 1
            if parent:
                session.exec(delete(parent).where(col(parent.pk) == parent_pk))
            return row.pk

        while (owner_pk := await self._database.write(step)) is None:
            pass
        await self.settle(owner_pk)


def _erase_batch(session: Session, owner: Owner, chosen: ColumnElement[bool]) -> bool:
    """Delete some of the owner's chosen messages. False when there were none."""
    found = select(Message, Conversation).join(Conversation).where(Conversation.owner_pk == owner.pk, chosen)
    batch = session.exec(found.limit(_BATCH)).all()
    if not batch:
        return False
    _bury(
        session, [tombstone_key(owner.name, conversation.id, message.id) for message, conversation in batch]
    )
    void_summaries(session, [message for message, _ in batch])
    for message, conversation in batch:
        conversation.total_tokens = max(conversation.total_tokens - message.tokens - MESSAGE_OVERHEAD, 0)
    session.exec(delete(Message).where(col(Message.pk).in_([message.pk for message, _ in batch])))
    owner.erasures += 1
    return True


def _bury(session: Session, keys: Sequence[str]) -> None:
    if keys:
        session.exec(
            upsert(session, Tombstone).on_conflict_do_nothing(), params=[{"key": key} for key in keys]
        )
