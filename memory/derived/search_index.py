"""The tables of the messages' search index. An index row is deleted with the message that it is for."""

from collections.abc import Collection

from sqlalchemy import BigInteger
from sqlmodel import Field, Session, SQLModel, col, delete, update

from memory.store.tables import belongs_to


class IndexColumns(SQLModel):
    """The columns that the indexes of messages and of documents share.

    They hold arrays of the types in `memory.search.units`. A migration that changes those empties the tables.
    """

    encoder: str
    units: bytes
    terms: bytes
    sketches: bytes
    codes: bytes
    """Last, so that reading the others leaves its pages on disk."""


class MessageIndex(IndexColumns, table=True):
    __tablename__ = "message_index"

    message_pk: int = belongs_to("message", primary_key=True, index=False)


class IndexCursor(SQLModel, table=True):
    """How far an owner's messages have been indexed.

    Each of the owner's searchable messages up to `through` has an index row from this encoder.
    """

    __tablename__ = "index_cursor"

    owner_pk: int = belongs_to("owner", primary_key=True, index=False)
    encoder: str
    through: int = Field(sa_type=BigInteger)


def unindex(session: Session, owner_pk: int, message_pks: Collection[int]) -> None:
    """Delete the index rows of messages whose text has changed, so that upkeep indexes them again."""
    if not message_pks:
        return
    session.exec(delete(MessageIndex).where(col(MessageIndex.message_pk).in_(message_pks)))
    before = min(message_pks) - 1
    ahead = (col(IndexCursor.owner_pk) == owner_pk) & (col(IndexCursor.through) > before)
    session.exec(update(IndexCursor).where(ahead).values(through=before))
