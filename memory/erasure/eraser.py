"""Deleting and editing messages, with everything that was derived from them.

An erasure has two halves. In the transaction that deletes the text, `record_erasure` applies every table's
rule. After the commit, `Eraser.settle` hides the replies that retold it, clears every cache, and removes
the bytes that are left in SQLite's files.
"""

import asyncio
from bisect import bisect
from collections.abc import Awaitable, Callable, Sequence
from itertools import accumulate
from weakref import WeakValueDictionary

from sqlalchemy import ColumnElement
from sqlalchemy.orm import defer
from sqlmodel import Session, col, delete, false, select, true
from sqlmodel.sql.expression import SelectOfScalar

from memory.derived.erasure_rules import Erasure, record_erasure
from memory.derived.hiding import hide_spans
from memory.erasure.erased_owners import note_erased_owner
from memory.erasure.pictures import erase_picture, hide_descriptions
from memory.erasure.retellings.erased import hide_retellings, note_erased_messages, owners_with_erased_text
from memory.erasure.retellings.of_facts import hidden_in_edit
from memory.errors import StorageError
from memory.key_info.cache import KeyInfoCache
from memory.key_info.secret_marking import mark_secrets
from memory.llm.model import MESSAGE_OVERHEAD
from memory.messages import ratings, titles  # noqa: F401 (they register their erasure rules)
from memory.messages.branches import relink_branches
from memory.messages.log import (
    NewMessage,
    find_conversation,
    require_conversation,
    require_message,
    tombstone_key,
)
from memory.store.database import Database, upsert
from memory.store.owners import lock_owner, lock_owner_if_any
from memory.store.tables import Conversation, Message, Owner, Tombstone

# Other owners' writes get their turn between batches.
_BATCH = 200
_BATCH_TOKENS = 200_000

ANY_MESSAGE = ""
"""No message has this id. Its tombstone says that something in the conversation has been erased."""

EraseAttachment = Callable[[Session, Owner, SelectOfScalar[int] | None], bool]
"""Deletes one document or upload of the conversations with these keys or, given None, of the owner.

It returns False when none is left. Cascading keys would delete all at once, and keep other writers waiting.
"""


class Eraser:
    """Deletes and edits messages, conversations and owners.

    Every method returns once the text is gone. Deleting what is not there is no error, and is cheap.
    """

    def __init__(
        self,
        database: Database,
        key_info: KeyInfoCache,
        *,
        erase_attachment: EraseAttachment,
        drop_quotes: Callable[[Database, int], Awaitable[None]],
        on_deleted: Callable[[str, str, list[str] | None], None] = lambda *_: None,
        on_settled: Callable[[int], None] = lambda _: None,
    ) -> None:
        """`erase_attachment` and `drop_quotes` do the part that concerns documents, which lie a layer up.

        `on_deleted` gets an owner, a conversation, and the ids of the deleted messages or None for all.
        `on_settled` gets an owner's key once other nodes should clear their caches too.
        """
        self._database = database
        self._key_info = key_info
        self._erase_attachment, self._drop_quotes = erase_attachment, drop_quotes
        self._on_deleted, self._on_settled = on_deleted, on_settled
        self._unsettled: set[int] = set()
        self._hiding = WeakValueDictionary[int, asyncio.Lock]()

    async def delete_messages(self, owner: str, conversation: str, ids: Sequence[str]) -> None:
        """Delete messages, and the tool calls that were made for them.

        Ids that have not arrived yet get a tombstone too, since a deletion can overtake its message.
        """

        def erase(session: Session) -> int | None:
            row = lock_owner(session, owner)
            before = row.erasures
            add_tombstones(session, owner, [(conversation, id) for id in ids])
            if found := find_conversation(session, owner, conversation):
                its_tool_calls = col(Message.reply_to).in_(ids) & (col(Message.role) == "tool")
                chosen = (col(Message.conversation_pk) == found.pk) & (
                    col(Message.id).in_(ids) | its_tool_calls
                )
                while erase_batch(session, row, chosen):
                    pass
            return row.pk if row.erasures > before else None

        owner_pk = await self._database.write(erase)
        self._on_deleted(owner, conversation, list(ids))
        await self.settle(owner_pk)

    async def edit_message(self, owner: str, conversation: str, edit: NewMessage) -> Message:
        """Give a message the text of a prepared `edit`. It keeps its place and its time."""

        def rewrite(session: Session) -> tuple[Message, int | None]:
            owner_row = lock_owner(session, owner)
            row = require_conversation(session, owner, conversation)
            old = require_message(session, owner, conversation, edit.id)
            if old.text == edit.text:
                return old, None
            # A new row, so that whatever hangs from the old one goes with it.
            new = Message(**old.model_dump(exclude={"pk", "hidden"}))
            new.text, new.tokens, new.secrets = edit.text, edit.tokens, edit.secrets
            old.pictures = None  # They pass to the new row, and must not be erased with this one.
            record_erasure(session, Erasure(owner_row, deleted_messages=[old]))
            add_tombstones(session, owner, [(conversation, ANY_MESSAGE)])
            session.delete(old)
            session.flush()
            session.add(new)
            session.flush()
            if spans := hidden_in_edit(old, new.text):
                hide_spans(session, owner_row, {new.pk: spans})
            before = select(Message).where(Message.conversation_pk == row.pk, Message.seq < new.seq)
            previous = session.exec(before.order_by(col(Message.seq).desc()).limit(1)).first()
            mark_secrets(session, [new], previous)
            self._key_info.capture(session, new, previous)
            if not old.superseded:
                row.total_tokens += new.tokens - old.tokens
            return new, owner_row.pk

        message, owner_pk = await self._database.write(rewrite)
        await self.settle(owner_pk)
        return message

    async def delete_picture(self, owner: str, conversation: str | None, id: str) -> None:
        """Delete a picture from one conversation or, given None, from all of the owner's."""
        await self.settle(await self._database.write(erase_picture, owner, conversation, id))

    async def delete_conversation(self, owner: str, conversation: str) -> None:
        row = await self._database.read(find_conversation, owner, conversation)
        # By key, so that one begun under the same id meanwhile is spared. Without one, a retry still settles.
        await self.delete_conversations(owner, col(Conversation.pk) == row.pk if row else false())

    async def delete_conversations(self, owner: str, chosen: ColumnElement[bool]) -> None:
        """Delete the chosen conversations, with their messages and whatever is attached to them."""
        await self._erase(owner, chosen, whole_owner=False)

    async def delete_owner(self, owner: str) -> None:
        await self._erase(owner, true(), whole_owner=True)

    async def settle(self, owner_pk: int | None) -> None:
        """Finish a committed erasure: hide retellings, clear the caches and scrub the files on disk.

        Pass None after a deletion that removed nothing. It may be the repeat of one that failed here, so any
        unfinished erasures are finished then.
        """
        if owner_pk is None:
            await self.catch_up()
            await self._database.finish_scrubbing()
            return
        try:
            async with self._hiding.setdefault(owner_pk, asyncio.Lock()):
                await self._drop_quotes(self._database, owner_pk)
                await hide_retellings(self._database, owner_pk)
            # No sooner, because until now a turn could put a retelling back into a cache.
            self._on_settled(owner_pk)
            await self._database.caches.drop_erased(owner_pk)
            await self._database.scrub()
        except (StorageError, asyncio.CancelledError):
            self._unsettled.add(owner_pk)
            raise

    async def catch_up(self) -> None:
        """Settle the erasures that a backup or a crash held up, and those made from the command line."""
        self._unsettled.update(await self._database.read(owners_with_erased_text))
        while self._unsettled:
            await self.settle(self._unsettled.pop())

    async def _erase(self, owner: str, chosen: ColumnElement[bool], *, whole_owner: bool) -> None:
        """Delete the chosen conversations, or the whole owner, in many short transactions."""

        def step(session: Session) -> tuple[int | None, Sequence[str] | None]:
            """Delete one batch.

            Returns the owner's key if anything was removed and, at the last step, the conversations' ids.
            """
            stored = lock_owner_if_any(session, owner)
            if not (stored or whole_owner):
                return None, []
            # An owner with nothing stored is locked too, since another node may be about to create them.
            row = stored or lock_owner(session, owner)
            of_owner = (col(Conversation.owner_pk) == row.pk) & chosen
            attached_to = None if whole_owner else select(Conversation.pk).where(of_owner)
            if erase_batch(session, row, chosen, with_retellings=not whole_owner):
                return row.pk, None
            if self._erase_attachment(session, row, attached_to):
                return row.pk, None
            if ids := session.exec(select(Conversation.id).where(of_owner)).all():
                record_erasure(session, Erasure(row))
                session.exec(delete(Conversation).where(of_owner))
            if whole_owner:
                note_erased_owner(session, owner)
                session.delete(row)
            return row.pk if (whole_owner and stored) or ids else None, ids

        changed, ids = None, None
        while ids is None:
            owner_pk, ids = await self._database.write(step)
            changed = owner_pk or changed
        for id in ids:
            self._on_deleted(owner, id, None)
        await self.settle(changed)


def erase_batch(
    session: Session, owner: Owner, chosen: ColumnElement[bool], *, with_retellings: bool = True
) -> bool:
    """Delete one batch of the owner's chosen messages. Returns whether there were any.

    With `with_retellings`, `Eraser.settle` then hides the replies that retold them.
    """
    found = select(Message, Conversation).join(Conversation).where(Conversation.owner_pk == owner.pk, chosen)
    batch = session.exec(found.options(defer(Message.text)).limit(_BATCH)).all()  # type: ignore[arg-type]
    if not batch:
        return False
    batch = batch[: bisect(list(accumulate(message.tokens for message, _ in batch)), _BATCH_TOKENS) + 1]
    add_tombstones(session, owner.name, [(conversation.id, message.id) for message, conversation in batch])
    if with_retellings:
        note_erased_messages(session, [message.pk for message, _ in batch])
        hide_descriptions(session, owner, [message for message, _ in batch])
    record_erasure(session, Erasure(owner, deleted_messages=[message for message, _ in batch]))
    for message, conversation in batch:
        if not message.superseded:
            conversation.total_tokens = max(conversation.total_tokens - message.tokens - MESSAGE_OVERHEAD, 0)
    relink_branches(session, [message for message, _ in batch])
    session.exec(delete(Message).where(col(Message.pk).in_([message.pk for message, _ in batch])))
    return True


def add_tombstones(session: Session, owner: str, messages: Sequence[tuple[str, str]]) -> None:
    """Leave tombstones for (conversation, id) pairs, and for `ANY_MESSAGE` in their conversations."""
    addresses = {*messages, *((conversation, ANY_MESSAGE) for conversation, _ in messages)}
    if keys := [{"key": tombstone_key(owner, *address)} for address in addresses]:
        session.exec(upsert(session, Tombstone).on_conflict_do_nothing(), params=keys)
