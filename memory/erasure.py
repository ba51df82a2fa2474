"""Deleting and editing messages, with everything that was derived from them.

Facts, vectors and documents go by cascading keys. Summaries over the text are blanked, and upkeep
writes them again. Raising the owner's `erasures` voids caches and work in flight.
"""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement
from sqlalchemy.orm import Mapped
from sqlmodel import Session, col, delete, select, true

from memory.hiding import void_summaries
from memory.key_info.cache import KeyInfoCache
from memory.log import NewMessage, find_conversation, require_conversation, require_message, tombstone_key
from memory.model import MESSAGE_OVERHEAD
from memory.store.database import Database, upsert
from memory.store.owners import lock_owner
from memory.store.tables import Conversation, Message, Owner, Tombstone

# Other owners' writes get their turn between batches.
_BATCH = 200


class Eraser:
    """Every method returns once the text is gone. Deleting what is not there is no error."""

    def __init__(
        self,
        database: Database,
        key_info: KeyInfoCache,
        on_erased: Callable[[int], Awaitable[None]],
        on_deleted: Callable[[str, str, list[str] | None], None],
    ) -> None:
        """`on_erased` gets an owner's key after any erasure, to clear what lies outside this package.
        `on_deleted` gets an owner, a conversation, and the ids of the deleted messages or None for all.
        """
        self._database = database
        self._key_info = key_info
        self._on_erased = on_erased
        self._on_deleted = on_deleted

    async def delete_messages(self, owner: str, conversation: str, ids: Sequence[str]) -> None:
        """Ids that have not arrived yet get a tombstone too: a deletion can overtake its message."""

        def erase(session: Session) -> int:
            row = lock_owner(session, owner)
            bury(session, owner, [(conversation, id) for id in ids])
            if found := find_conversation(session, owner, conversation):
                its_tool_calls = col(Message.reply_to).in_(ids) & (col(Message.role) == "tool")
                chosen = (col(Message.conversation_pk) == found.pk) & (
                    col(Message.id).in_(ids) | its_tool_calls
                )
                while erase_batch(session, row, chosen):
                    pass
            return row.pk

        owner_pk = await self._database.write(erase)
        self._on_deleted(owner, conversation, list(ids))
        await self.settle(owner_pk)

    async def edit_message(self, owner: str, conversation: str, edit: NewMessage) -> Message:
        """Give a message the text of a prepared `edit`. It keeps its place and its time."""

        def rewrite(session: Session) -> Message:
            owner_row = lock_owner(session, owner)
            row = require_conversation(session, owner, conversation)
            old = require_message(session, owner, conversation, edit.id)
            if old.text == edit.text:
                return old
            # A new row, so that whatever hangs from the old one goes with it.
            new = Message(**old.model_dump(exclude={"pk", "hidden"}))
            new.text, new.tokens = edit.text, edit.tokens
            void_summaries(session, [old])
            bury(session, owner, [(conversation, "")])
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
            await self._erase(owner, true(), conversations=col(Conversation.pk) == row.pk)

    async def delete_owner(self, owner: str) -> None:
        await self._erase(owner, true(), conversations=true(), whole_owner=True)

    async def delete_older_than(self, cutoff: datetime) -> None:
        """Retention: every owner's messages from before `cutoff`, and conversations silent since then."""
        expired, silent = col(Message.created_at) < cutoff, col(Conversation.updated_at) < cutoff
        for owner in await self._database.read(_owners_with, col(Message.owner_pk), expired):
            await self._erase(owner, expired)
        for owner in await self._database.read(_owners_with, col(Conversation.owner_pk), silent):
            await self._erase(owner, true(), conversations=silent)

    async def settle(self, owner_pk: int) -> None:
        """After any erasure has been committed: reach the caches, and the bytes left on disk."""
        await self._on_erased(owner_pk)
        await self._database.scrub()

    async def _erase(
        self,
        owner: str,
        messages: ColumnElement[bool],
        *,
        conversations: ColumnElement[bool] | None = None,
        whole_owner: bool = False,
    ) -> None:
        """Delete the chosen messages or, with `conversations`, those in them and then the conversations."""

        def step(session: Session) -> tuple[int, Sequence[str]] | None:
            row = lock_owner(session, owner)
            if erase_batch(session, row, messages if conversations is None else messages & conversations):
                return None
            ids: Sequence[str] = ()
            if conversations is not None:
                chosen = delete(Conversation).where(col(Conversation.owner_pk) == row.pk, conversations)
                ids = session.exec(chosen.returning(col(Conversation.id))).scalars().all()
            row.erasures += 1
            if whole_owner:
                session.delete(row)
            return row.pk, ids

        while (ended := await self._database.write(step)) is None:
            pass
        owner_pk, ids = ended
        for id in ids:
            self._on_deleted(owner, id, None)
        await self.settle(owner_pk)


def erase_batch(
    session: Session, owner: Owner, chosen: ColumnElement[bool], *, for_good: bool = True
) -> bool:
    """Delete some of the owner's chosen messages. False when there were none.

    Without `for_good` they are only being replaced, and leave no tombstones.
    """
    found = select(Message, Conversation).join(Conversation).where(Conversation.owner_pk == owner.pk, chosen)
    batch = session.exec(found.limit(_BATCH)).all()
    if not batch:
        return False
    if for_good:
        bury(session, owner.name, [(conversation.id, message.id) for message, conversation in batch])
    void_summaries(session, [message for message, _ in batch])
    for message, conversation in batch:
        conversation.total_tokens = max(conversation.total_tokens - message.tokens - MESSAGE_OVERHEAD, 0)
    session.exec(delete(Message).where(col(Message.pk).in_([message.pk for message, _ in batch])))
    owner.erasures += 1
    return True


def bury(session: Session, owner: str, messages: Sequence[tuple[str, str]]) -> None:
    """Leave tombstones for (conversation, id) pairs.

    The empty id, which no message has, marks the conversation itself as one where text was erased.
    """
    addresses = {*messages, *((conversation, "") for conversation, _ in messages)}
    if keys := [{"key": tombstone_key(owner, *address)} for address in addresses]:
        session.exec(upsert(session, Tombstone).on_conflict_do_nothing(), params=keys)


def _owners_with(session: Session, owner_pk: Mapped[int], chosen: ColumnElement[bool]) -> Sequence[str]:
    return session.exec(select(Owner.name).where(col(Owner.pk).in_(select(owner_pk).where(chosen)))).all()
