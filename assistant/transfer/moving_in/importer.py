"""Stores what is new in another product's history, in short transactions that a running server can share."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import groupby

from sqlmodel import Session, col, delete, select

from assistant.settings import Settings
from assistant.transfer.files import open_log
from assistant.transfer.moving_in.foreign import ForeignConversation, ForeignMessage, short_hash
from assistant.transfer.moving_in.history import History
from memory.erasure.eraser import ANY_MESSAGE
from memory.key_info.capture.batch import ReadAhead
from memory.key_info.unchecked import remove_unchecked
from memory.messages.log import NewMessage, deleted_ids, find_conversation, tombstone_key
from memory.messages.titles import MAX_TITLE_CHARS
from memory.packing import batches
from memory.store.database import Database
from memory.store.owners import lock_owner
from memory.store.tables import Message, Tombstone, now
from memory.text import ellipsise

_BATCH_CHARS = 200_000
_CHARS_A_ROW = 1000


@dataclass(frozen=True, slots=True)
class Addition:
    """Messages that one of an owner's conversations does not hold yet."""

    owner: str
    conversation: ForeignConversation
    messages: Sequence[NewMessage]


class Importer:
    """Compares a history with the database, and adds what that lacks.

    Messages keep the ids that they had, so an import that is repeated or was interrupted needs no record.
    """

    def __init__(self, settings: Settings, database: Database, history: History, *, undelete: bool) -> None:
        self._database, self._history, self._undelete = database, history, undelete
        self._log = open_log(settings, database)
        days = settings.retention_days
        self._kept_since = now() - timedelta(days=days) if days else None
        self.counts = Counter[str]()

    async def additions(self, advance: Callable[[int], None]) -> AsyncIterator[list[Addition]]:
        """Yield what is new, a batch at a time, and tell `advance` how many messages each batch covered."""
        for batch in batches(self._history, lambda each: _CHARS_A_ROW + len(each[1].text), _BATCH_CHARS):
            if additions := await self._database.read(self._find_additions, batch):
                yield additions
            advance(len(batch))

    async def store(self, additions: Sequence[Addition]) -> None:
        """Store one batch. The slow work comes first, which also gives other writers their turn."""
        prepared = await self._log.prepare([message for each in additions for message in each.messages])
        ahead = await self._log.read_ahead(prepared)
        remaining = iter(prepared)
        ready = [replace(each, messages=[next(remaining) for _ in each.messages]) for each in additions]
        await self._database.write_once(self._append, ready, ahead)

    def _find_additions(
        self, session: Session, batch: Sequence[tuple[str, ForeignMessage]]
    ) -> list[Addition]:
        additions = []
        for (owner, conversation), group in groupby(batch, key=lambda each: (each[0], each[1].conversation)):
            messages = [message.for_log() for _, message in group]
            if conversation.holds_memories:
                stored = _stored(session, owner, conversation, messages)
                messages = [self._as_version(each, stored.get(each.id)) for each in messages]
            if new := self._new_among(session, owner, conversation, messages):
                additions.append(Addition(owner, conversation, new))
        return additions

    def _as_version(self, memory: NewMessage, first: Message | None) -> NewMessage:
        """Give a memory an id of its own if it rewords one that is stored, which then stays as history."""
        if first is None or (memory.created_at and memory.created_at <= first.created_at):
            return memory
        if first.hidden:  # The new wording would bring back what was forgotten.
            return memory
        text = self._log.admit(memory.text)
        return memory if text == first.text else replace(memory, id=f"{memory.id}-{short_hash(text)}")

    def _new_among(
        self, session: Session, owner: str, conversation: ForeignConversation, messages: Sequence[NewMessage]
    ) -> list[NewMessage]:
        """Return the messages to store, and count the others by their reason."""
        stored = _stored(session, owner, conversation, messages)
        deleted = deleted_ids(session, owner, conversation.id, [each.id for each in messages])
        new = []
        for message in messages:
            if message.id in stored:
                self.counts["known"] += 1
            elif message.id in deleted and not self._undelete:
                self.counts["deleted"] += 1
            elif self._kept_since and message.created_at and message.created_at < self._kept_since:
                self.counts["too old"] += 1
            else:
                new.append(message)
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
            self.counts["message"] += len(appended.stored)
            if appended.stored and appended.stored[0].seq == 1:
                self.counts["conversation"] += 1
                appended.conversation.created_at = appended.stored[0].created_at
                # The title may tell of what was deleted.
                if self._undelete or not deleted_ids(session, owner, id, [ANY_MESSAGE]):
                    title = ellipsise(self._log.admit(addition.conversation.title), MAX_TITLE_CHARS)
                    appended.conversation.title = title or None


def _stored(
    session: Session, owner: str, conversation: ForeignConversation, messages: Sequence[NewMessage]
) -> dict[str, Message]:
    """Return, by id, those of the messages that the conversation holds."""
    if (row := find_conversation(session, owner, conversation.id)) is None:
        return {}
    chosen = col(Message.id).in_([message.id for message in messages])
    found = session.exec(select(Message).where(Message.conversation_pk == row.pk, chosen))
    return {each.id: each for each in found}
