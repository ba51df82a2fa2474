"""Deleted text that is still needed for a moment, to find the replies that retold it."""

from sqlmodel import SQLModel

from memory.store.tables import NEVER_REUSE_KEYS, belongs_to, primary_key


class ErasedText(SQLModel, table=True):
    """Written as a message or a document is deleted, and removed before the deletion returns.

    After a crash in between, the rows that are left say which work remains.
    """

    __tablename__ = "erased_text"
    __table_args__ = (NEVER_REUSE_KEYS,)

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner")
    text: str
    conversation: str | None = None
    message_id: str | None = None
    turn: int | None = None
    """These three say where a message stood. A document has none of them."""
