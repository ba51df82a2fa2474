"""Keeping the text that a document had before it was last replaced, so that the two can be compared."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy import JSON, UniqueConstraint
from sqlmodel import Field, Session, SQLModel, delete, select

from memory.llm.model import Json
from memory.store.tables import NEVER_REUSE_KEYS, Owner, belongs_to, primary_key
from tools.document import Content, Document, Section
from tools.documents.tables import LIBRARY, DocumentRow, UploadUndo


class EarlierVersion(SQLModel, table=True):
    """The version before a document's current one. It is never searched, and its file is not kept."""

    __tablename__ = "earlier_version"
    __table_args__ = (UniqueConstraint("document_pk"), NEVER_REUSE_KEYS)

    pk: int = primary_key()
    document_pk: int = belongs_to("document", index=False)
    filename: str
    version: str
    tokens: int
    created_at: datetime
    outline: list[Json] = Field(sa_type=JSON)
    page_starts: list[int] = Field(sa_type=JSON)
    text: str


_COPIED = EarlierVersion.model_fields.keys() - {"pk", "document_pk"}


def version_to_keep(
    session: Session, owner: Owner, old: DocumentRow, new: DocumentRow, *, is_same_file: bool
) -> Json | None:
    """Return the columns of the earlier version that `new` should have. Call it before `old` is deleted.

    Every owner can read the library, so an article's withdrawn text must go. Nor may a text that one
    conversation saw pass to others. Reading the same file again makes no new version.
    """
    if owner.name == LIBRARY or old.message_pk or not stays_as_private(old, new.conversation_pk):
        return None
    kept = _row_of(session, old.pk) if is_same_file else old
    return {column: getattr(kept, column) for column in _COPIED} if kept else None


def earlier_version_of(session: Session, document: Document) -> Document | None:
    """Return the version before `document`, if one is kept.

    It has the key of the current version, so it must never be given to a search index or a cache.
    """
    if (row := _row_of(session, document.pk)) is None:
        return None
    content = Content(row.text, [Section(**entry) for entry in row.outline], row.page_starts)
    labels = row.model_dump(include={"filename", "version", "tokens", "created_at"})
    return replace(document, content=content, size=None, **labels)


def drop_earlier_version(session: Session, document_pk: int) -> bool:
    """Delete a document's earlier version, and what an undo needs. Returns whether there was either."""
    deletions = (delete(table).filter_by(document_pk=document_pk) for table in (EarlierVersion, UploadUndo))
    return sum(session.exec(each).rowcount for each in deletions) > 0


def stays_as_private(old: DocumentRow, conversation_pk: int | None) -> bool:
    """Return whether moving a document to `conversation_pk` shows it to no further conversation."""
    return old.conversation_pk in (None, conversation_pk)


def _row_of(session: Session, document_pk: int) -> EarlierVersion | None:
    return session.exec(select(EarlierVersion).where(EarlierVersion.document_pk == document_pk)).first()
