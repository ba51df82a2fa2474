"""The tables of documents and of uploads that have not been read."""

from datetime import datetime

from sqlalchemy import JSON, UniqueConstraint
from sqlmodel import Field, SQLModel

from memory.llm.model import Json
from memory.store.tables import NEVER_REUSE_KEYS, belongs_to, now, partial_index, primary_key
from tools.document import Content, Document, Section

LIBRARY = "threadkeep:library"
"""The owner of the documents that every owner's turns may draw on."""


class DocumentRow(SQLModel, table=True):
    """A document that has been read. A new version replaces the row, and the rows that refer to it go."""

    __tablename__ = "document"
    __table_args__ = (UniqueConstraint("owner_pk", "id"), NEVER_REUSE_KEYS)

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner", index=False)
    conversation_pk: int | None = belongs_to("conversation", default=None)
    """Set when only one conversation sees the document."""
    message_pk: int | None = belongs_to("message", default=None)
    """Set when the document is a message that was too long for a prompt."""
    id: str
    filename: str

    version: str
    tokens: int = 0
    created_at: datetime = Field(default_factory=now)
    outline: list[Json] = Field(default_factory=list, sa_type=JSON)
    page_starts: list[int] = Field(default_factory=list, sa_type=JSON)
    text: str = ""

    def load(self, *, in_library: bool = False) -> Document:
        """Convert the row to a `Document`."""
        content = Content(self.text, [Section(**entry) for entry in self.outline], self.page_starts)
        return Document(
            self.pk,
            self.owner_pk,
            self.id,
            self.filename,
            self.version,
            self.tokens,
            content,
            self.conversation_pk,
            self.message_pk,
            self.created_at,
            in_library,
        )


class Upload(SQLModel, table=True):
    """A file that is waiting to be read, or that could not be. The last good version stays beside it."""

    __table_args__ = (
        UniqueConstraint("owner_pk", "id"),
        partial_index("ix_upload_waiting", "owner_pk", where="error IS NULL"),
        NEVER_REUSE_KEYS,
    )

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner", index=False)
    conversation_pk: int | None = belongs_to("conversation", default=None)
    id: str
    filename: str
    version: str
    created_at: datetime = Field(default_factory=now)
    error_code: str | None = None
    error: str | None = None
    data: bytes
    """Emptied when reading fails."""
