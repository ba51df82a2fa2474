"""Stores each Slack event, once, before Slack is told that it arrived."""

import asyncio
import time
from weakref import WeakValueDictionary

from sqlmodel import Session, col, delete, select, update

from assistant.service import Service
from assistant.slack.api import Identity
from assistant.slack.events import DELETED, Change, Command, microseconds, owner_of, owner_prefix
from assistant.slack.markup import MENTION, to_plain
from assistant.slack.tables import EventKind, PendingEvent, Post, ReplyTarget, SeenVersion
from memory.messages.log import ensure_conversation, find_conversation, find_message, tombstone_key
from memory.pictures.store import PictureRow
from memory.store.database import upsert
from memory.store.owners import lock_owner, lock_owner_if_any
from memory.store.tables import Conversation, Message, Owner
from tools.documents.tables import DocumentRow, Upload

_RETRY_MICROSECONDS = 600 * 10**6
"""Slack gives an event up after about six minutes."""

OwnerAndEvent = tuple[str, PendingEvent]
"""An owner's name, and an event that now awaits its turn."""


class Inbox:
    """Stores Slack's events as `PendingEvent` rows. Each method returns the rows that are new."""

    def __init__(self, service: Service, identity: Identity) -> None:
        self._service = service
        self._identity = identity
        self._channel_locks = WeakValueDictionary[str, asyncio.Lock]()

    async def store_change(self, change: Change, *, is_retry: bool) -> list[OwnerAndEvent]:
        """Store a new message, an edit or a deletion."""
        write = self._service.database.write
        # Events are dispatched side by side, and a follow-up must not overtake the mention before it.
        async with self._channel_locks.setdefault(change.channel, asyncio.Lock()):
            if change.version == DELETED:
                return await write(_store_reply_deletion if change.is_own else _store_deletion, change)
            return await write(_store_message, change, self._text_to_store(change.message.text), is_retry)

    async def store_command(self, command: Command) -> list[OwnerAndEvent]:
        """Store a slash command, or a button or a shortcut that stands for one."""
        owner = owner_of(self._identity, command.channel_id, command.user_id)
        text = self._text_to_store(command.text)

        def store(session: Session) -> list[OwnerAndEvent]:
            if not _record_version(session, tombstone_key(owner, "command", command.trigger_id), 1):
                return []
            event = PendingEvent(
                kind="command",
                channel=command.channel_id,
                thread_ts=command.thread_ts,
                version=time.time_ns() // 1000,
                user=command.user_id,
                text=text,
                response_url=command.response_url,
            )
            return _add(session, lock_owner(session, owner), event)

        return await self._service.database.write(store)

    async def store_file_deletion(self, file: str) -> list[OwnerAndEvent]:
        """Store a deletion for each owner that has the file, since Slack does not say where it was shared."""
        ours = select(Owner.name).where(col(Owner.name).startswith(owner_prefix(self._identity)))

        def store(session: Session) -> list[OwnerAndEvent]:
            holders = {
                *session.exec(ours.join(DocumentRow).where(DocumentRow.id == file)),
                *session.exec(ours.join(Upload).where(Upload.id == file)),
                *session.exec(ours.join(PictureRow).where(PictureRow.id == file)),
            }
            return [
                stored
                for owner in sorted(holders)
                for stored in _add(
                    session, lock_owner(session, owner), PendingEvent(kind="delete", files=[file])
                )
            ]

        return await self._service.database.write(store)

    def _text_to_store(self, text: str) -> str:
        """Return plain text, masked as in the log, without the opening mention that called the bot."""
        if (opening := MENTION.match(text)) and opening[1] == self._identity.user:
            text = text[opening.end() :].lstrip(" ,:，：\u00a0\n") or text
        return self._service.log.admit(to_plain(text))


def refuse_earlier(session: Session, owner: str, user: str, version: int) -> None:
    """Record an erasure, so that older messages which are still on their way are turned away.

    An empty `user` means anyone's messages.
    """
    _record_version(session, tombstone_key(owner, "erased", user), version)


def note_posted(session: Session, identity: Identity, target: ReplyTarget, ts: str) -> None:
    """Record a post of the bot's, and mark its reply as withdrawn if the post is already deleted.

    The event about the deletion can arrive before Slack's response to the post.
    """
    key = tombstone_key(identity.team, target.channel, ts)
    _record_version(session, key, microseconds(ts))  # Waits for a deletion that another node is storing.
    if session.get_one(SeenVersion, key).version == DELETED:
        session.exec(update(ReplyTarget).where(col(ReplyTarget.pk) == target.pk).values(is_withdrawn=True))


def withdraw_reply(
    session: Session, owner: Owner, conversation: str, target: ReplyTarget
) -> list[OwnerAndEvent]:
    """Have a target's reply erased, now or when it has been written. Needs the owner's lock."""
    session.exec(update(ReplyTarget).where(col(ReplyTarget.pk) == target.pk).values(is_withdrawn=True))
    replies = select(Message.id).where(
        Message.conversation_pk == target.conversation_pk,
        Message.reply_to == target.question,
        Message.role == "assistant",
    )
    reply = target.message or session.exec(replies.order_by(col(Message.seq).desc())).first()
    return (
        _add(session, owner, PendingEvent(kind="delete", conversation=conversation, ts=reply))
        if reply
        else []
    )


def _store_message(session: Session, change: Change, text: str, is_retry: bool) -> list[OwnerAndEvent]:
    """Store a new or edited message as an event, unless it is a repeat, erased or of no concern here."""
    message, key = change.message, _message_key(change)
    is_joined = find_conversation(session, change.owner, change.conversation)
    if not (is_joined or change.is_for_bot) or (is_retry and _was_erased(session, change)):
        return []
    # Whether to answer is settled by now, so it does not matter which event for a mention comes first.
    is_first = _record_version(session, key, change.version, only_first=True)
    if not (is_first or _record_version(session, key, change.version)):
        return []
    # An edit can overtake its message, and then takes its place. A late one is about something older.
    is_late = change.version - microseconds(message.ts) > _RETRY_MICROSECONDS
    kind: EventKind = "note" if change.is_for_another else "ask"
    if not is_first or (is_late and not change.is_for_bot):
        kind = "edit"
    if kind == "edit" and not _is_remembered(session, change):
        return []
    owner = lock_owner(session, change.owner)
    event = PendingEvent(
        conversation_pk=ensure_conversation(session, owner, change.conversation).pk,
        kind=kind,
        conversation=change.conversation,
        channel=change.channel,
        thread_ts=change.reply_thread,
        ts=message.ts,
        version=change.version,
        user=change.user,
        user_team=message.user_team,
        text=text,
        files=message.file_ids if change.lists_files else None,
    )
    return _add(session, owner, event)


def _store_deletion(session: Session, change: Change) -> list[OwnerAndEvent]:
    """Store the deletion of a person's message, and drop any events that still wait for that message."""
    is_joined = find_conversation(session, change.owner, change.conversation)
    if not (is_joined or change.is_for_bot) or not _record_version(session, _message_key(change), DELETED):
        return []
    if (owner := lock_owner_if_any(session, change.owner)) is None:
        return []
    message = change.message
    session.exec(
        delete(PendingEvent).where(col(PendingEvent.owner_pk) == owner.pk, col(PendingEvent.ts) == message.ts)
    )
    event = PendingEvent(
        kind="delete", conversation=change.conversation, ts=message.ts, files=message.file_ids
    )
    return _add(session, owner, event)


def _store_reply_deletion(session: Session, change: Change) -> list[OwnerAndEvent]:
    """Withdraw the reply that a deleted message of the bot's was part of."""
    _record_version(session, _message_key(change), DELETED)
    found = session.exec(
        select(Owner.name, Conversation.id, ReplyTarget)
        .select_from(Post)
        .join(ReplyTarget)
        .join(Conversation)
        .join(Owner)
        .where(Post.channel == change.channel, Post.ts == change.message.ts)
    ).first()
    if found is None:
        return []
    name, conversation, target = found
    return withdraw_reply(session, lock_owner(session, name), conversation, target)


def _add(session: Session, owner: Owner, event: PendingEvent) -> list[OwnerAndEvent]:
    event.owner_pk = owner.pk
    session.add(event)
    return [(owner.name, event)]


def _is_remembered(session: Session, change: Change) -> bool:
    """Return whether the message is in the log or on its way there."""
    lock_owner_if_any(session, change.owner)
    if (conversation := find_conversation(session, change.owner, change.conversation)) is None:
        return False
    waiting = select(PendingEvent.pk).where(
        PendingEvent.conversation_pk == conversation.pk, PendingEvent.ts == change.message.ts
    )
    return bool(find_message(session, conversation, change.message.ts) or session.exec(waiting).first())


def _was_erased(session: Session, change: Change) -> bool:
    """Return whether an erasure that covers the message came after it was written.

    This compares our clock with Slack's, so it is not asked of messages that come on time.
    """
    keys = [tombstone_key(change.owner, "erased", user) for user in ("", change.user)]
    later = select(SeenVersion.key).where(
        col(SeenVersion.key).in_(keys), SeenVersion.version > microseconds(change.message.ts)
    )
    return session.exec(later).first() is not None


def _record_version(session: Session, key: str, version: int, *, only_first: bool = False) -> bool:
    """Record a key's version, and return whether it is newer than any seen before.

    With `only_first`, record it only if the key is new. If two nodes record the same version, only one of
    them gets True.
    """
    insert = upsert(session, SeenVersion).values(key=key, version=version)
    if only_first:
        insert = insert.on_conflict_do_nothing()
    else:
        insert = insert.on_conflict_do_update(
            index_elements=["key"], set_={"version": version}, where=SeenVersion.version < version
        )
    return session.exec(insert.returning(SeenVersion.key)).first() is not None


def _message_key(change: Change) -> str:
    return tombstone_key(change.identity.team, change.channel, change.message.ts)
