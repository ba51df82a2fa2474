"""The table that holds deleted text for a moment, to find the replies that retold it."""

from typing import Literal

from sqlalchemy import BigInteger, String
from sqlmodel import Field, SQLModel

from memory.store.tables import NEVER_REUSE_KEYS, belongs_to, primary_key


class ErasedText(SQLModel, table=True):
    """The text of a deleted message or document. It is removed before the deletion returns.

    After a crash during the deletion, the rows that are left say which work remains.
    """

    __tablename__ = "erased_text"
    __table_args__ = (NEVER_REUSE_KEYS,)

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner")
    kind: Literal["document", "message", "fact"] = Field(sa_type=String)
    """A `fact` is a value that key info took from a deleted message."""
    text: str
    message_pk: int = Field(default=0, sa_type=BigInteger)
    """Only messages with a later key can have retold it."""
    conversation: str | None = None
    message_id: str | None = None
    turn: int | None = None
    """These three say where a deleted message was."""
