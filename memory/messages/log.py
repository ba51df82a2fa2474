"""The log: every message, verbatim, in the order that it was accepted."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import bindparam, case
from sqlmodel import Session, col, select

from memory.errors import Conflict, NotFound, TooLarge
from memory.key_info.cache import KeyInfoCache
from memory.key_info.capture.batch import ReadAhead
from memory.key_info.secret_marking import mark_secrets
from memory.language.time_zones import DEFAULT_TIME_ZONE, adds_nothing, parse_zone, utc_offset
from memory.llm.model import MESSAGE_OVERHEAD, Json
from memory.llm.pictures import Picture
from memory.messages.analysis import admit, prepare_texts
from memory.pictures.store import attach_pictures
from memory.store.database import Database
from memory.store.owners import find_owner, lock_owner
from memory.store.tables import (
    IS_LIVE,
    IS_PENDING,
    Conversation,
    Message,
    Owner,
    Role,
    Status,
    Tombstone,
    now,
)
from memory.text import clean
from memory.workers import compute

MAX_MESSAGE_CHARS = 2_000_000
_CHARS_COUNTED_INLINE = 10_000

AWAITS_REPLY = IS_PENDING & (col(Message.role) == "user")

_CONVERSATION = select(Conversation).where(
    Conversation.owner_pk == bindparam("owner_pk"), Conversation.id == bindparam("id")
)
_IN_CONVERSATION = select(Message).where(Message.conversation_pk == bindparam("conversation_pk"))
_WITH_IDS = _IN_CONVERSATION.where(col(Message.id).in_(bindparam("ids", expanding=True)))
_NEWEST = _IN_CONVERSATION.where(IS_LIVE, Message.role != "system").order_by(col(Message.seq).desc()).limit(1)
# Either the question is superseded, or an earlier reply to it has been restored.
_TURN_IS_TAKEN = (
    select(Message.pk)
    .where(
        Message.conversation_pk == bindparam("conversation_pk"),
        Message.turn == bindparam("turn"),
        col(Message.role) == case((IS_LIVE, "assistant"), else_="user"),
    )
    .limit(1)
)
_TOMBSTONES = select(Tombstone.key).where(col(Tombstone.key).in_(bindparam("keys", expanding=True)))


@dataclass(frozen=True, slots=True)
class NewMessage:
    """A message that has not been stored yet."""

    id: str
    role: Role
    text: str
    name: str | None = None
    created_at: datetime | None = None
    details: Json | None = None
    status: Status = "complete"
    time_zone: str | None = None
    """The zone that it was written in, if the sender gave one."""
    tokens: int = 0
    secrets: list[list[int]] | None = None
    """These two are filled in by `MessageLog.prepare`."""
    pictures: Sequence[str] = ()
    """The ids of its pictures, each of which was uploaded before it or is `enclosed`."""
    enclosed: Mapping[str, Picture | None] = field(default_factory=dict)
    """Pictures to store with it, by id. None stands for one that could not be read."""
    reply_to: str | None = None
    """For a tool's result that is imported, the id of the message that it belongs to."""

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.pictures)


@dataclass(slots=True)
class Appended:
    """What became of each message that was given to `MessageLog.append`."""

    conversation: Conversation
    stored: list[Message] = field(default_factory=list)
    known: list[Message] = field(default_factory=list)
    """Stored earlier, under the same id and with the same text."""
    deleted: list[str] = field(default_factory=list)
    """The ids of messages that were deleted, and so are not stored again."""


class MessageLog:
    """Stores and reads messages, and captures key info from them as they are stored."""

    def __init__(
        self,
        database: Database,
        key_info: KeyInfoCache,
        redact: Callable[[str], str] | None = None,
        default_zone: str = DEFAULT_TIME_ZONE,
    ) -> None:
        self._database = database
        self._key_info = key_info
        self._redact = redact
        self._default_zone = default_zone

    def zone_of(self, owner: Owner | None) -> str:
        """Return the owner's last known time zone, or else the server's."""
        return (owner and owner.time_zone) or self._default_zone

    async def local_now(self, owner: str, time_zone: str | None = None) -> datetime:
        """Return the present time in `time_zone`, or else on the owner's clock."""
        zone = time_zone or self.zone_of(await self._database.read(find_owner, owner))
        return now().astimezone(parse_zone(zone))

    async def prepare(self, messages: Sequence[NewMessage]) -> list[NewMessage]:
        """Clean, redact and count messages, and find their secrets, before any lock is taken.

        A message that is prepared already stays as it is. Raises `TooLarge` for one that is too long.
        """
        for message in messages:
            if len(message.text) > MAX_MESSAGE_CHARS:
                raise TooLarge(
                    f"text: a message may hold {MAX_MESSAGE_CHARS:,} characters; upload a document."
                )
        texts = [message.text for message in messages if message.secrets is None]
        chars = sum(map(len, texts))
        prepared = iter(
            prepare_texts(texts, self._redact)
            if chars <= _CHARS_COUNTED_INLINE
            else await compute(chars, prepare_texts, texts, self._redact)
        )
        return [
            replace(each, name=each.name and clean(each.name), **next(prepared)._asdict())
            if each.secrets is None
            else each
            for each in messages
        ]

    async def read_ahead(self, prepared: Sequence[NewMessage]) -> ReadAhead:
        """Find the key info in prepared messages, so that `append` holds the lock briefly."""
        return await self._key_info.read_ahead([(each.role, each.text) for each in prepared])

    def admit(self, text: str) -> str:
        """Return text as it would be stored: cleaned, and redacted if redaction is on."""
        return admit(text, self._redact)

    async def import_messages(
        self, owner: str, conversation: str, messages: Sequence[NewMessage]
    ) -> Appended:
        """Store history that needs no reply: all of it, or on a conflict none."""
        prepared = await self.prepare(messages)
        ahead = await self.read_ahead(prepared)
        return await self._database.write(
            lambda session: self.append(session, lock_owner(session, owner), conversation, prepared, ahead)
        )

    def append(
        self,
        session: Session,
        owner: Owner,
        conversation: str,
        messages: Sequence[NewMessage],
        ahead: ReadAhead | None = None,
    ) -> Appended:
        """Add prepared messages under the owner's lock. An id is stored once, however often it is sent.

        A message without a time zone takes the last one that the user gave.
        """
        row = ensure_conversation(session, owner, conversation)
        outcome = Appended(row)
        ids = [message.id for message in messages]
        by_id = {
            each.id: each for each in session.exec(_WITH_IDS, params={"conversation_pk": row.pk, "ids": ids})
        }
        deleted = deleted_ids(session, owner.name, conversation, ids)
        previous = last_said(session, row)
        users_zone = self.zone_of(owner)
        for message in messages:
            if message.id in deleted:
                outcome.deleted.append(message.id)
            elif earlier := by_id.get(message.id):
                content = (message.role, message.text, list(message.pictures))
                if (earlier.role, earlier.text, earlier.pictures or []) != content:
                    raise Conflict(f"id: {message.id!r} already names another message.", code="id_in_use")
                outcome.known.append(earlier)
            else:
                if message.time_zone and message.role == "user":
                    users_zone = message.time_zone
                    note_zone(owner, users_zone, message.created_at or now())
                if message.pictures:
                    attach_pictures(session, row, message.pictures, message.enclosed)
                zoned = replace(message, time_zone=message.time_zone or users_zone)
                by_id[message.id] = add_message(session, row, zoned)
                outcome.stored.append(by_id[message.id])
        mark_secrets(session, outcome.stored, previous)
        session.flush()
        for stored in outcome.stored:
            self._key_info.capture(session, stored, previous, ahead)
            previous = stored
        return outcome

    async def page(
        self, owner: str, conversation: str, after: int = 0, limit: int = 1000, before: int | None = None
    ) -> Sequence[Message]:
        """Return up to `limit` messages whose `seq` is above `after`, oldest first.

        With `before`, they are the last ones below that `seq`. Raises `NotFound` for an unknown conversation.
        """

        def read(session: Session) -> Sequence[Message]:
            row = require_conversation(session, owner, conversation)
            later, params = (
                _IN_CONVERSATION.where(Message.seq > after).limit(limit),
                {"conversation_pk": row.pk},
            )
            if before is None:
                return session.exec(later.order_by(col(Message.seq)), params=params).all()
            newest = later.where(Message.seq < before).order_by(col(Message.seq).desc())
            return session.exec(newest, params=params).all()[::-1]

        return await self._database.read(read)

    async def last_seq_and_halted(
        self, owner: str, conversation: str, ids: Sequence[str], seq: int | None
    ) -> tuple[int, dict[str, Status]]:
        """Return the conversation's last `seq`, and the status by id of the questions that failed or wait.

        It checks the messages in `ids`, and also message `seq` if nothing but notes follows it.
        """

        def read(session: Session) -> tuple[int, dict[str, Status]]:
            if (row := find_conversation(session, owner, conversation)) is None:
                return 0, {}
            halted = select(Message.id, col(Message.status)).where(
                Message.conversation_pk == row.pk, col(Message.status).in_(("failed", "waiting"))
            )
            of_ids = session.exec(halted.where(col(Message.id).in_(ids))).all() if ids else ()
            of_last = session.exec(halted.where(Message.seq == seq)).all() if seq else ()
            if of_last and seq != row.last_seq and (said := last_said(session, row)) and said.seq != seq:
                of_last = ()
            return row.last_seq, dict([*of_ids, *of_last])

        return await self._database.read(read)


def note_zone(owner: Owner, zone: str, moment: datetime) -> None:
    """Record that the owner was in a zone at a moment, unless a later move is known."""
    is_outdated = owner.time_zone_since and moment < owner.time_zone_since
    if not (is_outdated or (owner.time_zone and adds_nothing(zone, owner.time_zone, moment))):
        owner.time_zone, owner.time_zone_since = zone, min(moment, now())


def add_message(
    session: Session, conversation: Conversation, message: NewMessage, answering: Message | None = None
) -> Message:
    """Store a prepared message under the next `seq`. A reply or a tool call joins the turn that it answers.

    It takes that turn's offset from UTC. If the conversation has left that turn's branch meanwhile, it is
    stored as superseded.
    """
    conversation.last_seq += 1
    conversation.updated_at = now()
    created_at = message.created_at or conversation.updated_at
    inherited_offset = answering.utc_offset if answering else None
    row = Message(
        owner_pk=conversation.owner_pk,
        conversation_pk=conversation.pk,
        id=message.id,
        seq=conversation.last_seq,
        turn=answering.turn if answering else conversation.last_seq,
        role=message.role,
        name=message.name,
        text=message.text,
        tokens=message.tokens,
        secrets=message.secrets,
        created_at=created_at,
        utc_offset=utc_offset(message.time_zone, created_at) if message.time_zone else inherited_offset,
        status=message.status,
        reply_to=answering.id if answering else message.reply_to,
        details=message.details,
        pictures=list(message.pictures) or None,
    )
    conversation.last_said_at = max(row.created_at, conversation.last_said_at or row.created_at)
    turn = {"conversation_pk": conversation.pk, "turn": row.turn}
    if answering and session.connection().execute(_TURN_IS_TAKEN, turn).first():
        row.superseded, row.follows = True, _last_seq_of_attempt(session, answering)
        session.get_one(Owner, conversation.owner_pk).branch_changes += 1
    else:
        conversation.verbatim_tokens += message.tokens + MESSAGE_OVERHEAD
        conversation.total_tokens += message.tokens + MESSAGE_OVERHEAD
    session.add(row)
    return row


def last_said(session: Session, conversation: Conversation) -> Message | None:
    """Return the newest live message that is no note or instruction."""
    return session.exec(_NEWEST, params={"conversation_pk": conversation.pk}).first()


def _last_seq_of_attempt(session: Session, question: Message) -> int:
    """Return the `seq` of the last tool call of the answer being written, or else of the question."""
    turn = _IN_CONVERSATION.where(Message.turn == question.turn, Message.role != "system")
    newest = turn.order_by(col(Message.seq).desc()).limit(1)
    last = session.exec(newest, params={"conversation_pk": question.conversation_pk}).first()
    return last.seq if last and last.role == "tool" else question.seq


def ensure_conversation(session: Session, owner: Owner, id: str) -> Conversation:
    """Return the conversation, creating it on first use. Needs the owner's lock."""
    row = session.exec(_CONVERSATION, params={"owner_pk": owner.pk, "id": id}).first()
    if row is None:
        row = Conversation(owner_pk=owner.pk, id=id)
        session.add(row)
        session.flush()
    return row


def find_conversation(session: Session, owner: str, id: str) -> Conversation | None:
    return session.exec(
        select(Conversation).join(Owner).where(Owner.name == owner, Conversation.id == id)
    ).first()


def require_conversation(session: Session, owner: str, id: str) -> Conversation:
    if row := find_conversation(session, owner, id):
        return row
    raise NotFound(f"There is no conversation {id!r}.")


def find_message(session: Session, conversation: Conversation, id: str) -> Message | None:
    return session.exec(_WITH_IDS, params={"conversation_pk": conversation.pk, "ids": [id]}).first()


def require_message(session: Session, owner: str, conversation: str, id: str) -> Message:
    if message := find_message(session, require_conversation(session, owner, conversation), id):
        return message
    raise NotFound(f"There is no message {id!r}.")


def find_reply(session: Session, question: Message) -> Message | None:
    """Return a question's live reply or, for a superseded question, the last one that it got."""
    same_turn = _IN_CONVERSATION.where(
        Message.turn == question.turn, Message.role == "assistant", Message.superseded == question.superseded
    ).order_by(col(Message.seq).desc())
    return session.exec(same_turn, params={"conversation_pk": question.conversation_pk}).first()


def tombstone_prefix(owner: str) -> str:
    """Return the prefix of all of one owner's tombstones, by which an export finds them."""
    return hashlib.blake2b(owner.encode(), digest_size=8).hexdigest()


def tombstone_key(owner: str, conversation: str, id: str) -> str:
    """Return the key of a message's tombstone: a hash of its owner, conversation and id."""
    address = "\0".join((owner, conversation, id))
    return tombstone_prefix(owner) + hashlib.blake2b(address.encode(), digest_size=16).hexdigest()


def deleted_ids(session: Session, owner: str, conversation: str, ids: Collection[str]) -> set[str]:
    """Return those of `ids` that have a tombstone."""
    by_key = {tombstone_key(owner, conversation, id): id for id in ids}
    return {by_key[key] for key in session.exec(_TOMBSTONES, params={"keys": list(by_key)})}
