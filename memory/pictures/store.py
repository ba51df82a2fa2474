"""The table of pictures. A conversation holds each picture once, for as long as a message lists it."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, String, UniqueConstraint, func
from sqlmodel import Field, Session, SQLModel, col, delete, select, update

from memory.derived.erasure_rules import Erasure, erasure_rule
from memory.errors import InvalidInput, NotFound, TooLarge
from memory.llm.pictures import MediaType, Picture
from memory.store.tables import (
    NEVER_REUSE_KEYS,
    Conversation,
    Message,
    belongs_to,
    now,
    partial_index,
    primary_key,
)

MAX_PICTURES = 10
"""In one message, and in one prompt."""
MAX_OWNER_BYTES = 2 * 2**30


class PictureRow(SQLModel, table=True):
    """A picture as models get it. The file that it came from is not kept."""

    __tablename__ = "picture"
    __table_args__ = (
        UniqueConstraint("conversation_pk", "id"),
        partial_index("ix_picture_unsent", "unsent_since", where="unsent_since IS NOT NULL"),
        NEVER_REUSE_KEYS,
    )

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner")
    conversation_pk: int = belongs_to("conversation", index=False)
    id: str
    unsent_since: datetime | None = None
    """When it was uploaded, until a message lists it."""
    media_type: MediaType = Field(sa_type=String)
    width: int
    height: int
    data: bytes

    @property
    def picture(self) -> Picture:
        return Picture(self.media_type, self.data, self.width, self.height)


def check_picture_count(count: int) -> None:
    """Raise `InvalidInput` if one message may not hold this many pictures."""
    if count > MAX_PICTURES:
        raise InvalidInput(f"A message may hold {MAX_PICTURES} pictures.")


def add_picture(session: Session, conversation: Conversation, id: str, picture: Picture) -> None:
    """Store a picture that no message lists yet. Needs the owner's lock, and may raise `TooLarge`."""
    held = select(func.sum(func.length(PictureRow.data))).where(PictureRow.owner_pk == conversation.owner_pk)
    if (session.exec(held).one() or 0) + len(picture.data) > MAX_OWNER_BYTES:
        raise TooLarge(f"One user's pictures may take {MAX_OWNER_BYTES // 2**30} GB. Delete some messages.")
    session.add(
        PictureRow(
            owner_pk=conversation.owner_pk,
            conversation_pk=conversation.pk,
            id=id,
            unsent_since=now(),
            media_type=picture.media_type,
            width=picture.width,
            height=picture.height,
            data=picture.data,
        )
    )


def attach_pictures(
    session: Session, conversation: Conversation, ids: Sequence[str], enclosed: Mapping[str, Picture | None]
) -> None:
    """Keep the pictures that a new message lists. Each was uploaded before it, or is `enclosed` with it.

    One that is enclosed as None could not be read, and the message goes without it.
    """
    stored = stored_picture_ids(session, conversation.pk, ids)
    for id in dict.fromkeys(each for each in ids if each not in stored):
        if id not in enclosed:
            raise NotFound(f"pictures: this conversation has no picture {id!r}. Upload it first.")
        if picture := enclosed[id]:
            add_picture(session, conversation, id, picture)
    session.exec(update(PictureRow).where(*_among(conversation.pk, ids)).values(unsent_since=None))


def stored_picture_ids(session: Session, conversation_pk: int, ids: Collection[str]) -> set[str]:
    """Return those of `ids` that the conversation has a picture for."""
    return set(session.exec(select(PictureRow.id).where(*_among(conversation_pk, ids))))


def find_pictures(session: Session, conversation_pk: int, ids: Sequence[str]) -> list[PictureRow]:
    """Return the pictures with these ids, in their order. Those that are gone are left out."""
    by_id = {row.id: row for row in session.exec(select(PictureRow).where(*_among(conversation_pk, ids)))}
    return [by_id[id] for id in ids if id in by_id]


def messages_with_pictures(session: Session, conversation_pk: int) -> Sequence[tuple[int, list[str] | None]]:
    """Return the key and the pictures' ids of each message that lists any."""
    listing = select(Message.pk, col(Message.pictures)).where(col(Message.pictures).is_not(None))
    return session.exec(listing.where(Message.conversation_pk == conversation_pk)).all()


@erasure_rule(PictureRow)
def _delete_unlisted(session: Session, erasure: Erasure) -> None:
    """Delete the pictures that only deleted messages list."""
    deleted = {message.pk for message in erasure.deleted_messages}
    by_conversation = defaultdict[int, set[str]](set)
    for message in erasure.deleted_messages:
        if message.pictures:
            by_conversation[message.conversation_pk].update(message.pictures)
    for conversation_pk, ids in by_conversation.items():
        listed = messages_with_pictures(session, conversation_pk)
        kept = {id for pk, pictures in listed if pk not in deleted for id in pictures or ()}
        session.exec(delete(PictureRow).where(*_among(conversation_pk, ids - kept)))


def _among(conversation_pk: int, ids: Collection[str]) -> tuple[ColumnElement[bool], ...]:
    return col(PictureRow.conversation_pk) == conversation_pk, col(PictureRow.id).in_(ids)
