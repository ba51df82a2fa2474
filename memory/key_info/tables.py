"""The stored form of key info."""

from datetime import datetime
from typing import Literal

from sqlalchemy import Index, String
from sqlmodel import Field, SQLModel

from memory.store.tables import NEVER_REUSE_KEYS, belongs_to, primary_key

Origin = Literal["captured", "extracted", "document", "manual", "edited"]


class StatementRow(SQLModel, table=True):
    """One time that a fact's value was stated.

    Rows are added and deleted, never changed. Which one is current is derived, so a cascade from a deleted
    message leaves nothing to repair.
    """

    __tablename__ = "fact_statement"
    __table_args__ = (
        Index("ix_fact_statement_owner", "owner_pk", "pk"),
        Index("ix_fact_statement_value", "owner_pk", "folded"),
        Index("ix_fact_statement_fact", "owner_pk", "fact_id"),
        NEVER_REUSE_KEYS,
    )

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner", index=False)
    fact_id: str
    """Shared by the statements that replace one another."""
    subject: str
    key: str
    value: str
    folded: str
    """The value without case, spaces or punctuation, for finding it again."""
    said_at: datetime
    origin: Origin = Field(sa_type=String)
    pinned: bool | None = None
    """None leaves the fact as it was."""
    conversation_pk: int | None = belongs_to("conversation", default=None)
    message_pk: int | None = belongs_to("message", default=None)
    document_id: str | None = None
    start: int = 0
    end: int = 0
    """Where the value stands in its message or document."""
    about: str | None = None
    """Whose detail it is, if a model found that it is not the speaker's own."""
    is_unread: bool = False
    """Capture found the value, and no model has said what it means. Any other statement outranks it."""
    withdraws: bool = False
    """It ends the fact, and `value` holds the words that do so. It has no key."""
    merged_into: str | None = None
    """For a withdrawal, the fact that took this one's place. Forgetting that one forgets this too."""


class UncheckedMessage(SQLModel, table=True):
    """A user's message that may change a known fact, until a model has read it."""

    __tablename__ = "unchecked_message"

    message_pk: int = belongs_to("message", primary_key=True, index=False)
    owner_pk: int = belongs_to("owner")
    closeness: float | None = None
    """How close it comes to a fact. None until that has been measured."""
    is_tried: bool = False
    """The model could not read it by itself, so it waits to be read with its conversation."""
