"""The tables of documents, of their files, and of uploads that have not been read."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, UniqueConstraint
from sqlmodel import Field, SQLModel

from memory.llm.model import Json
from memory.store.tables import NEVER_REUSE_KEYS, belongs_to, now, partial_index, primary_key
from tools.document import Content, Document, Section

LIBRARY = "threadkeep:library"
"""The owner of the documents that every owner's turns may draw on."""
_JSON_OR_NULL: Any = JSON(none_as_null=True)


class DocumentRow(SQLModel, table=True):
    """A document that has been read. A new version replaces the row, and the rows that refer to it go."""

    __tablename__ = "document"
    __table_args__ = (UniqueConstraint("owner_pk", "id"), NEVER_REUSE_KEYS)

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner", index=False)
    conversation_pk: int | None = belongs_to("conversation", default=None)
    """Set when only this conversation sees the document, and those that it has an `Attachment` to."""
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
    # SQLite walks through the text to reach a later column, unless that is null.
    unread_pages: list[int] | None = Field(default=None, sa_type=_JSON_OR_NULL)
    title: str | None = None
    url: str | None = None
    given_title: str | None = None
    given_url: str | None = None
    """What the upload gave goes before what the file says."""

    def load(self, *, in_library: bool = False, size: int | None = None) -> Document:
        """Convert the row to a `Document`. `size` is that of its file."""
        content = Content(
            self.text,
            [Section(**entry) for entry in self.outline],
            self.page_starts,
            self.given_title or self.title,
            self.given_url or self.url,
            self.unread_pages or (),
        )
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
            size,
        )


class DocumentFile(SQLModel, table=True):
    """The file that a document was read from."""

    __tablename__ = "document_file"

    document_pk: int = belongs_to("document", primary_key=True, index=False)
    digest: str
    """A hash of the file's format and bytes."""
    edition: str
    """The edition of the readers that read it last."""
    size: int
    data: bytes


class Attachment(SQLModel, table=True):
    """A document's use in a conversation other than its own."""

    __table_args__ = (UniqueConstraint("document_pk", "conversation_pk"), NEVER_REUSE_KEYS)

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner")
    document_pk: int = belongs_to("document", index=False)
    conversation_pk: int = belongs_to("conversation")
    created_at: datetime = Field(default_factory=now)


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
    """The `digest` of the file."""
    created_at: datetime = Field(default_factory=now)
    error_code: str | None = None
    error: str | None = None
    data: bytes
    """Emptied when reading fails."""
    given_title: str | None = None
    given_url: str | None = None
    undo_key: str | None = None
    """What its sender must name to undo it."""


class UploadUndo(SQLModel, table=True):
    """What it takes to undo the upload that made a document. It is kept for a short while."""

    __tablename__ = "upload_undo"

    document_pk: int = belongs_to("document", primary_key=True, index=False)
    key: str
    created_at: datetime = Field(default_factory=now, index=True)
    replaced: Json | None = Field(default=None, sa_type=_JSON_OR_NULL)
    """The rows of the version that the upload replaced, if there was one."""
    data: bytes | None = None
    """That version's file."""


class UploadProgress(SQLModel, table=True):
    """How many pages of an upload have been read. Changing the upload's own row would rewrite its file."""

    __tablename__ = "upload_progress"

    upload_pk: int = belongs_to("upload", primary_key=True, index=False)
    done: int
    total: int
