"""The stored form of a commitment."""

from sqlmodel import SQLModel

from memory.store.tables import NEVER_REUSE_KEYS, belongs_to, primary_key, refers_to


class CommitmentRow(SQLModel, table=True):
    """A promise in a reply, or an open question in a user's message.

    It holds no words, only where they stand, so whatever hides them in the log hides them here too.
    """

    __tablename__ = "commitment"
    __table_args__ = (NEVER_REUSE_KEYS,)

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner")
    message_pk: int = belongs_to("message")
    start: int
    end: int
    settled_by_pk: int | None = refers_to("message")
    """The message that shows it to be done. If that is deleted or superseded, it is open again."""
