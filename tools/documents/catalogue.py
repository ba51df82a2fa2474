"""Listing an owner's documents and uploads, without loading any file or text."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import bindparam, func, select
from sqlmodel import Session, col

from memory.store.tables import Conversation, Owner
from tools.documents.tables import DocumentFile, DocumentRow, Upload, UploadProgress


@dataclass(frozen=True, slots=True)
class Problem:
    code: str
    message: str


@dataclass(frozen=True, slots=True)
class PagesRead:
    done: int
    total: int


@dataclass(frozen=True, slots=True)
class UploadInfo:
    """An upload that is waiting to be read or, if it has an `error`, that could not be."""

    id: str
    filename: str
    conversation: str | None
    created_at: datetime
    error: Problem | None = None


@dataclass(frozen=True, slots=True)
class DocumentInfo:
    """What is stored under one id.

    `status`, `error`, `progress` and `upload` are about the latest upload. The rest describes the version in
    use. If there is none, the name, conversation and time are the upload's too.
    """

    id: str
    filename: str
    conversation: str | None
    created_at: datetime
    version: str | None = None
    tokens: int | None = None
    size: int | None = None
    """The bytes of the file, or None if no file is kept."""
    pages: int | None = None
    unread_pages: tuple[int, ...] = ()
    title: str | None = None
    url: str | None = None
    status: Literal["reading", "ready", "failed"] = "ready"
    error: Problem | None = None
    progress: PagesRead | None = None
    upload: UploadInfo | None = None
    """None once the latest upload has become the version in use."""


TITLE = func.coalesce(DocumentRow.given_title, DocumentRow.title)
URL = func.coalesce(DocumentRow.given_url, DocumentRow.url)


def _listing(table: Any, *columns: Any) -> Any:
    """Select the id, name, conversation and time of an owner's rows of `table`, and then `columns`."""
    return (
        select(table.id, table.filename, col(Conversation.id), table.created_at, *columns)
        .select_from(table)
        .join(Owner, col(Owner.pk) == table.owner_pk)
        .outerjoin(Conversation, col(Conversation.pk) == table.conversation_pk)
        .where(col(Owner.name) == bindparam("owner"))
        .order_by(table.pk)
    )


_DOCUMENTS = _listing(
    DocumentRow,
    *(DocumentRow.version, DocumentRow.tokens, DocumentFile.size),
    *(func.json_array_length(DocumentRow.page_starts), DocumentRow.unread_pages, TITLE, URL),
).outerjoin(DocumentFile, col(DocumentFile.document_pk) == DocumentRow.pk)
_UPLOADS = _listing(
    Upload, Upload.conversation_pk, Upload.error_code, Upload.error, UploadProgress.done, UploadProgress.total
).outerjoin(UploadProgress, col(UploadProgress.upload_pk) == Upload.pk)
_ONE_DOCUMENT = _DOCUMENTS.where(DocumentRow.id == bindparam("id"))
_ONE_UPLOAD = _UPLOADS.where(Upload.id == bindparam("id"))


def entries(session: Session, owner: str, id: str | None = None) -> list[DocumentInfo]:
    """Describe all of an owner's documents and uploads, or only the one with `id`, sorted by id."""
    connection, params = session.connection(), {"owner": owner, "id": id}
    found: dict[str, DocumentInfo] = {}
    for row in connection.execute(_DOCUMENTS if id is None else _ONE_DOCUMENT, params):
        pages, unread, title, url = row[-4:]
        found[row[0]] = replace(
            DocumentInfo(*row[:-4]),
            pages=pages or None,
            unread_pages=tuple(unread or ()),
            title=title,
            url=url,
        )
    for row in connection.execute(_UPLOADS if id is None else _ONE_UPLOAD, params):
        upload = _upload_info(row)
        found[upload.id] = replace(
            found.get(upload.id) or DocumentInfo(*row[:4]),
            status="failed" if upload.error else "reading",
            error=upload.error,
            progress=PagesRead(row.done, row.total) if row.total and not upload.error else None,
            upload=upload,
        )
    return sorted(found.values(), key=lambda entry: entry.id)


def unread_uploads(session: Session, owner: str) -> list[tuple[int | None, UploadInfo]]:
    """Describe an owner's waiting and failed uploads, oldest first, each after its conversation's key."""
    rows = session.connection().execute(_UPLOADS, {"owner": owner})
    return [(row.conversation_pk, _upload_info(row)) for row in rows]


def _upload_info(row: Any) -> UploadInfo:
    return replace(UploadInfo(*row[:4]), error=Problem(row.error_code, row.error) if row.error else None)
