"""Listing an owner's documents and uploads, without loading any file or text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from sqlalchemy.orm import defer
from sqlmodel import Session, col, select

from memory.store.tables import Conversation, Owner
from tools.documents.tables import DocumentRow, Upload


@dataclass(frozen=True, slots=True)
class Problem:
    code: str
    message: str


@dataclass(frozen=True, slots=True)
class DocumentInfo:
    """`status` and `error` are those of the latest upload. The rest describes the version in use, if any."""

    id: str
    filename: str
    conversation: str | None
    created_at: datetime
    status: Literal["reading", "ready", "failed"] = "ready"
    version: str | None = None
    tokens: int | None = None
    error: Problem | None = None


_UPLOADS = select(Upload).options(defer(Upload.data)).join(Owner)  # type: ignore[arg-type]


def find_upload(session: Session, owner: str, id: str) -> Upload | None:
    """Return the waiting or failed upload with this id, without loading its file."""
    return session.exec(_UPLOADS.where(Owner.name == owner, Upload.id == id)).first()


def entries(session: Session, owner: str, id: str | None = None) -> list[DocumentInfo]:
    """Describe all of an owner's documents and uploads, or only the one with `id`, sorted by id."""
    found: dict[str, DocumentInfo] = {}
    for row, conversation in _rows_without_content(session, DocumentRow, owner, id):
        found[row.id] = DocumentInfo(
            row.id, row.filename, conversation, row.created_at, "ready", row.version, row.tokens
        )
    for row, conversation in _rows_without_content(session, Upload, owner, id):
        entry = found.get(row.id) or DocumentInfo(row.id, row.filename, conversation, row.created_at)
        error = Problem(row.error_code, row.error) if row.error else None
        found[row.id] = replace(entry, status="failed" if error else "reading", error=error)
    return sorted(found.values(), key=lambda entry: entry.id)


def _rows_without_content(
    session: Session, table: Any, owner: str, id: str | None
) -> Sequence[tuple[Any, str | None]]:
    """Return the owner's rows of `table`, each with its conversation's id, leaving large columns unread."""
    bulk: list[Any] = [Upload.data] if table is Upload else [table.text, table.outline, table.page_starts]
    query = (
        select(table, Conversation.id)
        .options(*map(defer, bulk))
        .join(Owner, col(Owner.pk) == table.owner_pk)
        .outerjoin(Conversation, col(Conversation.pk) == table.conversation_pk)
        .where(Owner.name == owner)
    )
    return session.exec(query if id is None else query.where(table.id == id)).all()
