"""Stores what is new in another product's history, in short transactions that a running server can share."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import groupby

from sqlalchemy import bindparam
from sqlmodel import Session, col, delete, select

from assistant.settings import Settings
from assistant.transfer.files import open_log
from assistant.transfer.moving_in.foreign import ForeignConversation, ForeignMessage
from assistant.transfer.moving_in.history import History
from assistant.transfer.moving_in.wordings import find_wordings
from memory.erasure.eraser import ANY_MESSAGE
from memory.key_info.capture.batch import ReadAhead
from memory.key_info.unchecked import remove_unchecked
from memory.messages.log import NewMessage, deleted_ids, tombstone_key
from memory.messages.titles import MAX_TITLE_CHARS
from memory.packing import batches
from memory.store.database import Database
from memory.store.owners import lock_owner
from memory.store.tables import Conversation, Message, Owner, Tombstone, now
from memory.text import ellipsise

_BATCH_CHARS = 200_000
_CHARS_A_ROW = 1000
_BATCHES_AHEAD = 2
_WRITING_SECONDS = 0.6
_PAUSE_SECONDS = 0.11
"""SQLite has no queue of writers: one that waits tries again every 0.1 seconds, and needs a gap that long."""
_STORED_IDS = (
    select(Message.id)
    .join(Conversation)
    .join(Owner, col(Owner.pk) == Conversation.owner_pk)
    .where(Owner.name == bindparam("owner"), Conversation.id == bindparam("conversation"))
    .where(col(Message.id).in_(bindparam("ids", expanding=True)))
)


@dataclass(frozen=True, slots=True)
class Addition:
    """Messages that one of an owner's conversations does not hold yet."""

    owner: str
    conversation: ForeignConversation
    messages: Sequence[NewMessage]


_Prepared = tuple[list[Addition], ReadAhead]


class Importer:
    """Compares a history with the database, and adds what that lacks.

    Messages keep the ids that they had, so an import that is repeated or was interrupted needs no record.
    """

    def __init__(self, settings: Settings, database: Database, history: History, *, undelete: bool) -> None:
        self._database, self._history, self._undelete = database, history, undelete
        self._log = open_log(settings, database)
        days = settings.retention_days
        self._kept_since = now() - timedelta(days=days) if days else None
        self._paused_at = time.monotonic()
        self.counts = Counter[str]()

    async def additions(self, advance: Callable[[int], None]) -> AsyncIterator[list[Addition]]:
        """Yield what is new, a batch at a time, and tell `advance` how many messages each batch covered."""
        for batch in batches(self._history, lambda each: _CHARS_A_ROW + len(each[1].text), _BATCH_CHARS):
            if additions := await self._database.read(self._find_additions, batch):
                yield additions
            advance(len(batch))

    async def store_all(self, advance: Callable[[int], None]) -> None:
        """Store what is new, in order. Workers prepare the next batches while one is written."""
        preparing = deque[asyncio.Task[_Prepared]]()
        try:
            async for additions in self.additions(advance):
                preparing.append(asyncio.create_task(self._prepare(additions)))
                if len(preparing) > _BATCHES_AHEAD:
                    await self.store(*await preparing.popleft())
            while preparing:
                await self.store(*await preparing.popleft())
        finally:
            for task in preparing:
                task.cancel()
            await asyncio.gather(*preparing, return_exceptions=True)

    async def store(self, prepared: Sequence[Addition], ahead: ReadAhead) -> None:
        """Write one batch, in a transaction of its own. Now and then, a server's writes go first."""
        if self._database.is_sqlite and time.monotonic() - self._paused_at > _WRITING_SECONDS:
            await asyncio.sleep(_PAUSE_SECONDS)
            self._paused_at = time.monotonic()
        await self._database.write_once(self._append, prepared, ahead)

    async def _prepare(self, additions: Sequence[Addition]) -> _Prepared:
        """Do the slow work on a batch, which needs no lock."""
        prepared = await self._log.prepare([message for each in additions for message in each.messages])
        ahead = await self._log.read_ahead(prepared)
        remaining = iter(prepared)
        ready = [replace(each, messages=[next(remaining) for _ in each.messages]) for each in additions]
        return ready, ahead

    def _find_additions(
        self, session: Session, batch: Sequence[tuple[str, ForeignMessage]]
    ) -> list[Addition]:
        """Return the messages to store, and count the others by their reason."""
        additions = []
        for (owner, conversation), group in groupby(batch, key=lambda each: (each[0], each[1].conversation)):
            messages = [message.for_log() for _, message in group]
            find_new = self._new_memories if conversation.holds_memories else self._new_messages
            new = find_new(session, owner, conversation.id, messages)
            kept = [each for each in new if not self._is_too_old(each)]
            self.counts["too old"] += len(new) - len(kept)
            if kept:
                additions.append(Addition(owner, conversation, kept))
        return additions

    def _is_too_old(self, message: NewMessage) -> bool:
        return bool(self._kept_since and message.created_at and message.created_at < self._kept_since)

    def _new_messages(
        self, session: Session, owner: str, conversation: str, messages: Sequence[NewMessage]
    ) -> list[NewMessage]:
        place = {"owner": owner, "conversation": conversation, "ids": [each.id for each in messages]}
        stored = set(session.connection().execute(_STORED_IDS, place).scalars())
        absent = [each.id for each in messages if each.id not in stored]
        deleted = deleted_ids(session, owner, conversation, absent) if absent and not self._undelete else ()
        self.counts.update(known=len(stored), deleted=len(deleted))
        return [each for each in messages if each.id not in stored and each.id not in deleted]

    def _new_memories(
        self, session: Session, owner: str, conversation: str, memories: Sequence[NewMessage]
    ) -> list[NewMessage]:
        """Return the memories that are new or reworded. An earlier wording stays, as history."""
        earlier = find_wordings(session, owner, conversation, [each.id for each in memories])
        has_erasures = bool(deleted_ids(session, owner, conversation, [ANY_MESSAGE]))
        new = []
        for memory in memories:
            wordings = earlier[memory.id]
            # Without a time, an old wording that was edited here looks like a new one.
            may_be_edited = has_erasures and wordings.stored and not memory.created_at
            if wordings.stored and wordings.cover(self._log.admit(memory.text), memory.created_at):
                self.counts["known"] += 1
            elif (wordings.is_erased or may_be_edited) and not self._undelete:
                self.counts["deleted"] += 1
            else:
                new.append(replace(memory, id=wordings.free_ids[0]))
        return new

    def _append(self, session: Session, additions: Sequence[Addition], ahead: ReadAhead) -> None:
        owners = {name: lock_owner(session, name) for name in sorted({each.owner for each in additions})}
        for addition in additions:
            owner, id = addition.owner, addition.conversation.id
            if self._undelete:
                keys = [tombstone_key(owner, id, each.id) for each in addition.messages]
                session.exec(delete(Tombstone).where(col(Tombstone.key).in_(keys)))
            appended = self._log.append(session, owners[owner], id, addition.messages, ahead)
            # Upkeep is about to read these in order, so an early reading would only cost more.
            remove_unchecked(session, [message.pk for message in appended.stored])
            # Another process may have stored or deleted some since they were found to be new.
            self.counts.update(
                message=len(appended.stored), known=len(appended.known), deleted=len(appended.deleted)
            )
            if appended.stored and appended.stored[0].seq == 1:
                self.counts["conversation"] += 1
                appended.conversation.created_at = appended.stored[0].created_at
                # The title may tell of what was deleted.
                if self._undelete or not deleted_ids(session, owner, id, [ANY_MESSAGE]):
                    title = ellipsise(self._log.admit(addition.conversation.title), MAX_TITLE_CHARS)
                    appended.conversation.title = title or None
