"""The transactions that accept or refuse an upload, and that record how its reading goes."""

from dataclasses import dataclass

from sqlalchemy import bindparam, func
from sqlmodel import Session, col, delete, select, update

from memory.errors import NotFound, RateLimited, StaleWork, ThreadkeepError, TooLarge
from memory.llm.model import Json
from memory.messages.log import ensure_conversation, tombstone_key
from memory.store.database import upsert
from memory.store.leases import Job
from memory.store.owners import lock_owner, lock_owner_if_any, owner_pk_of
from memory.store.tables import Owner, Tombstone
from tools.documents.tables import DocumentFile, DocumentRow, Upload, UploadProgress, UploadUndo
from tools.readers import limits

OWNER_BYTES = 2 * 2**30
WAITING_UPLOADS = 200
FAILED_UPLOADS = 200
IS_WAITING = col(Upload.error).is_(None)
LABELS = ("filename", "conversation_pk", "given_title", "given_url")
"""The columns that an upload hands on to its document, and that can change while the file stays the same."""

_OWNER_PK = owner_pk_of(bindparam("owner"))
_THIS_UPLOAD = (col(Upload.owner_pk) == _OWNER_PK) & (col(Upload.id) == bindparam("id"))
_STATE = select(Upload.pk, Upload.error, Upload.error_code).where(_THIS_UPLOAD)
_DISCARD = delete(Upload).where(_THIS_UPLOAD)
_KEPT_BYTES = (
    select(func.coalesce(func.sum(DocumentFile.size + func.coalesce(func.length(UploadUndo.data), 0)), 0))
    .join_from(DocumentFile, DocumentRow)
    .outerjoin(UploadUndo)
    .where(DocumentRow.owner_pk == _OWNER_PK, DocumentRow.id != bindparam("id"))
)
_ROOM_TAKEN = select(
    func.count(), func.coalesce(func.sum(func.length(Upload.data)), 0) + _KEPT_BYTES.scalar_subquery()
).where(Upload.owner_pk == _OWNER_PK, Upload.id != bindparam("id"), IS_WAITING)


@dataclass(frozen=True, slots=True)
class Labels:
    """What an upload says about its file."""

    filename: str
    conversation: str | None = None
    title: str | None = None
    url: str | None = None
    undo_key: str | None = None

    def columns(self, session: Session, owner: Owner) -> Json:
        """Return the values of `LABELS`. The conversation is created on first use."""
        attached_to = ensure_conversation(session, owner, self.conversation).pk if self.conversation else None
        return dict(zip(LABELS, (self.filename, attached_to, self.title, self.url), strict=True))


def waiting_upload(session: Session, owner: str, id: str) -> int | None:
    """Return the key of the upload that waits under this id, if any. If it has failed, raise the reason."""
    pk, error, code = session.exec(_STATE, params={"owner": owner, "id": id}).first() or (None, None, None)
    if error:
        raise limits.refusal(error, code)
    return pk


def undone_key(owner: str, id: str, undo_key: str) -> str:
    """Return the key of an undone upload's tombstone. No conversation has a slash in its id."""
    return tombstone_key(owner, f"documents/{id}", undo_key)


def is_undone(session: Session, owner: str, id: str, labels: Labels) -> bool:
    """Return whether the request to undo an upload has overtaken it."""
    return bool(labels.undo_key and session.get(Tombstone, undone_key(owner, id, labels.undo_key)))


def discard(session: Session, owner: Owner, id: str) -> None:
    session.connection().execute(_DISCARD, {"owner": owner.name, "id": id})


def check_room(session: Session, owner: str, id: str, size: int) -> None:
    """Raise an error unless the owner can store a file of `size` bytes in place of the one under `id`."""
    waiting, held = session.exec(_ROOM_TAKEN, params={"owner": owner, "id": id}).one()
    if held + size > OWNER_BYTES:
        raise TooLarge(f"An owner's files may take {OWNER_BYTES // 2**20:,} MB in all. Delete some first.")
    if waiting >= WAITING_UPLOADS:
        raise RateLimited(f"{waiting} files are waiting to be read. Send this one later.", retry_after=10)


def queue_kept_file(session: Session, name: str, id: str) -> Job:
    """Make a document's own file wait to be read again, unless another file is waiting under its id."""
    if (owner := lock_owner_if_any(session, name)) is None:
        raise NotFound(f"There is no document {id!r}.")
    if not _is_waiting(session, owner, id):
        row, file = kept_file(session, name, id)
        check_room(session, name, id, file.size)
        discard(session, owner, id)
        same = row.model_dump(include={"owner_pk", "id", "created_at", *LABELS})
        session.add(Upload(**same, version=file.digest, data=file.data))
    return Job(name, owner.pk)


def kept_file(session: Session, owner: str, id: str) -> tuple[DocumentRow, DocumentFile]:
    """Return a document with its file. Raises `NotFound`, whose code is `file_not_kept` if it has none."""
    wanted = select(DocumentRow, DocumentFile).select_from(DocumentRow).outerjoin(DocumentFile)
    wanted = wanted.where(DocumentRow.owner_pk == _OWNER_PK, DocumentRow.id == id)
    if (found := session.exec(wanted, params={"owner": owner}).first()) is None:
        raise NotFound(f"There is no document {id!r} that has been read.")
    row, file = found
    if file is None:
        reason = (
            "is a pasted message, so it has no file."
            if row.message_pk
            else "was stored before files were kept. Upload it again to keep its file."
        )
        raise NotFound(f"The document {id!r} {reason}", code="file_not_kept")
    return row, file


def record_refusal(session: Session, name: str, id: str, labels: Labels, error: ThreadkeepError) -> None:
    """Store a file that was refused at once as a failed upload. It never displaces an accepted one."""
    owner = lock_owner(session, name)
    if not (_is_waiting(session, owner, id) or is_undone(session, name, id, labels)):
        discard(session, owner, id)
        columns = labels.columns(session, owner) | _failure(error)
        session.add(Upload(owner_pk=owner.pk, id=id, version="", undo_key=labels.undo_key, **columns))
        _drop_oldest_failures(session, owner)


def record_failure(session: Session, owner: Owner, upload_pk: int, error: ThreadkeepError) -> None:
    """Store why an upload could not be read, and discard its file."""
    lock_owner_if_any(session, owner.name)
    _drop_oldest_failures(session, owner)
    session.exec(update(Upload).where(col(Upload.pk) == upload_pk).values(_failure(error)))


def record_progress(session: Session, owner: Owner, upload_pk: int, done: int, total: int) -> None:
    """Store how many pages have been read. Raises `StaleWork` if the upload no longer waits."""
    lock_owner_if_any(session, owner.name)
    if session.exec(select(Upload.pk).where(Upload.pk == upload_pk, IS_WAITING)).first() is None:
        raise StaleWork("The upload has been deleted, replaced or read by another node.")
    pages = {"done": done, "total": total}
    insert = upsert(session, UploadProgress).values(upload_pk=upload_pk, **pages)
    session.exec(insert.on_conflict_do_update(index_elements=["upload_pk"], set_=pages))


def owners_with_uploads(session: Session) -> list[Job]:
    owners = select(Owner.name, Owner.pk).join(Upload).where(IS_WAITING).distinct()
    return [Job(name, pk) for name, pk in session.exec(owners)]


def _is_waiting(session: Session, owner: Owner, id: str) -> bool:
    return session.exec(_STATE.where(IS_WAITING), params={"owner": owner.name, "id": id}).first() is not None


def _failure(error: ThreadkeepError) -> Json:
    return {"error": error.message, "error_code": error.code, "data": b""}


def _drop_oldest_failures(session: Session, owner: Owner) -> None:
    failed = select(Upload.pk).where(Upload.owner_pk == owner.pk, ~IS_WAITING)
    oldest = failed.order_by(col(Upload.pk).desc()).offset(FAILED_UPLOADS)
    session.exec(delete(Upload).where(col(Upload.pk).in_(oldest)))
