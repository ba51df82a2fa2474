"""Listing an owner's documents and uploads, without loading any file or text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from typing import Any, Literal

from sqlalchemy import bindparam, func, select
from sqlmodel import Session, col

from memory.store.owners import owner_pk_of
from memory.store.tables import Conversation, Owner
from tools.documents.earlier_versions import EarlierVersion
from tools.documents.tables import Attachment, DocumentFile, DocumentRow, Upload, UploadProgress
from tools.readers.ocr.extra import has_ocr, needs_ocr

_RUNS_SHOWN = 12


@dataclass(frozen=True, slots=True)
class Problem:
    code: str
    message: str


@dataclass(frozen=True, slots=True)
class PagesRead:
    done: int
    total: int

    def __str__(self) -> str:
        return f"{self.done:,} of {self.total:,} pages"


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
    earlier_version: str | None = None
    """The version that this one replaced, if its text is kept."""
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
    warning: str | None = None
    """What a person must know beyond the status and the error, in sentences."""
    also_in: tuple[str, ...] = ()
    """The other conversations that it has been attached to."""
    is_pasted: bool = False
    """Whether it is a message that was too long for a prompt."""

    def is_seen_from(self, conversation: str | None) -> bool:
        return self.conversation in (None, conversation) or conversation in self.also_in

    @property
    def kept_version_note(self) -> str | None:
        """The sentence for a failed replacement."""
        return (
            f"The earlier version, {self.filename}, is still in use." if self.error and self.version else None
        )

    @property
    def remarks(self) -> str:
        """All that a list of documents must say beside the name. It is empty if all is well."""
        state = None
        if self.upload and self.error:
            state = f"{self.upload.filename} could not be read. {self.error.message}"
        elif self.upload:
            state = f"{self.upload.filename} is being read{f': {self.progress}' if self.progress else ''}."
        return " ".join(filter(None, (state, self.warning)))


_TITLE = func.coalesce(DocumentRow.given_title, DocumentRow.title)
_URL = func.coalesce(DocumentRow.given_url, DocumentRow.url)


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


_DOCUMENTS = (
    _listing(
        DocumentRow,
        *(DocumentRow.version, EarlierVersion.version, DocumentRow.tokens, DocumentFile.size),
        *(func.json_array_length(DocumentRow.page_starts), DocumentRow.unread_pages, _TITLE, _URL),
        DocumentRow.message_pk,
    )
    .outerjoin_from(DocumentRow, DocumentFile)
    .outerjoin_from(DocumentRow, EarlierVersion)
)
_UPLOADS = _listing(
    Upload, Upload.conversation_pk, Upload.error_code, Upload.error, UploadProgress.done, UploadProgress.total
).outerjoin(UploadProgress, col(UploadProgress.upload_pk) == Upload.pk)
_ATTACHMENTS = (
    select(col(DocumentRow.id), col(Conversation.id))
    .select_from(Attachment)
    .join(DocumentRow)
    .join(Conversation, col(Conversation.pk) == Attachment.conversation_pk)
    .where(col(Attachment.owner_pk) == owner_pk_of(bindparam("owner")))
    .order_by(col(Attachment.pk))
)
_ONE_DOCUMENT = _DOCUMENTS.where(DocumentRow.id == bindparam("id"))
_ONE_UPLOAD = _UPLOADS.where(Upload.id == bindparam("id"))


def entries(session: Session, owner: str, id: str | None = None) -> list[DocumentInfo]:
    """Describe all of an owner's documents and uploads, or only the one with `id`, sorted by id."""
    connection, params = session.connection(), {"owner": owner, "id": id}
    found: dict[str, DocumentInfo] = {}
    for row in connection.execute(_DOCUMENTS if id is None else _ONE_DOCUMENT, params):
        pages, unread, title, url, message_pk = row[-5:]
        found[row[0]] = replace(
            DocumentInfo(*row[:-5]),
            pages=pages or None,
            unread_pages=tuple(unread or ()),
            title=title,
            url=url,
            is_pasted=message_pk is not None,
        )
    for document, conversation in connection.execute(_ATTACHMENTS, params):
        if entry := found.get(document):
            found[document] = replace(entry, also_in=(*entry.also_in, conversation))
    for row in connection.execute(_UPLOADS if id is None else _ONE_UPLOAD, params):
        upload = _upload_info(row)
        found[upload.id] = replace(
            found.get(upload.id) or DocumentInfo(*row[:4]),
            status="failed" if upload.error else "reading",
            error=upload.error,
            progress=PagesRead(row.done, row.total) if row.total and not upload.error else None,
            upload=upload,
        )
    return [_with_warning(found[each]) for each in sorted(found)]


def read_by_other_editions(session: Session, edition: str, owner: str | None) -> list[tuple[str, str]]:
    """Return the owner and id of each document whose file was not last read by this edition."""
    others = select(col(Owner.name), col(DocumentRow.id)).join(DocumentRow).join(DocumentFile)
    others = others.where(col(DocumentFile.edition) != edition).order_by(col(DocumentRow.pk))
    chosen = others if owner is None else others.where(col(Owner.name) == owner)
    return [(name, id) for name, id in session.connection().execute(chosen)]


def count_without_files(session: Session, owner: str | None) -> int:
    every = select(func.count()).select_from(Owner).join(DocumentRow).outerjoin(DocumentFile)
    every = every.where(col(DocumentFile.document_pk).is_(None), col(DocumentRow.message_pk).is_(None))
    chosen = every if owner is None else every.where(col(Owner.name) == owner)
    return session.connection().execute(chosen).scalar_one()


def unread_uploads(session: Session, owner: str) -> list[tuple[int | None, UploadInfo]]:
    """Describe an owner's waiting and failed uploads, oldest first, each after its conversation's key."""
    rows = session.connection().execute(_UPLOADS, {"owner": owner})
    return [(row.conversation_pk, _upload_info(row)) for row in rows]


def _with_warning(entry: DocumentInfo) -> DocumentInfo:
    unread = _unread_pages_note(entry.unread_pages, entry.pages or 1) if entry.unread_pages else None
    if unread and entry.filename.lower().endswith(".pdf") and not has_ocr():
        unread = needs_ocr(f"{unread} That part is a scan.", "").message
    warning = " ".join(filter(None, (entry.kept_version_note, unread)))
    return replace(entry, warning=warning) if warning else entry


def _unread_pages_note(unread: Sequence[int], pages: int) -> str:
    """Say which pages were not read, in runs such as 2-4."""
    runs = [
        [page for _, page in run] for _, run in groupby(enumerate(unread), lambda pair: pair[1] - pair[0])
    ]
    shown = [f"{run[0]}-{run[-1]}" if run[1:] else f"{run[0]}" for run in runs[:_RUNS_SHOWN]]
    listed = ", ".join(shown) + (" and others" if runs[_RUNS_SHOWN:] else "")
    if unread[1:]:
        return f"Pages {listed} ({len(unread):,} of {pages:,}) are pictures without text, and were not read."
    return f"Page {listed} of {pages:,} is a picture without text, and was not read."


def _upload_info(row: Any) -> UploadInfo:
    return replace(UploadInfo(*row[:4]), error=Problem(row.error_code, row.error) if row.error else None)
