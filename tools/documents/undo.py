"""Undoing an upload, whether it has not arrived yet, waits, has failed or has been read.

Its sender cannot know how far it has got. So an upload with a key keeps the version that it replaces, whole,
for a short while.
"""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, delete, select

from memory.derived.erasure_rules import Erasure, record_erasure
from memory.key_info.tables import StatementRow
from memory.llm.model import Json
from memory.store.database import upsert
from memory.store.owners import lock_owner
from memory.store.tables import Owner, Tombstone, now
from tools.documents.attachments import attachments_of, keep_attachments
from tools.documents.earlier_versions import EarlierVersion
from tools.documents.erasure import erase_next_document
from tools.documents.map_results import restore_results, take_results
from tools.documents.tables import DocumentFile, DocumentRow, Upload, UploadUndo
from tools.documents.uploads import undone_key

UNDO_PERIOD = timedelta(hours=1)
UNDO_SWEEP_SECONDS = 60.0

_KEYS = {"pk", "owner_pk", "document_pk", "conversation_pk"}


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A version of a document, with all that cannot be derived from it again."""

    rows: Json
    data: bytes | None


def snapshot(session: Session, old: DocumentRow) -> Snapshot:
    """Copy a version that is about to be replaced."""
    file = session.get(DocumentFile, old.pk)
    earlier = session.exec(select(EarlierVersion).filter_by(document_pk=old.pk)).first()
    rows = {
        "document": old.model_dump(mode="json", exclude=_KEYS),
        "file": file and file.model_dump(exclude=_KEYS | {"data"}),
        "earlier": earlier and earlier.model_dump(mode="json", exclude=_KEYS),
        "statements": [each.model_dump(mode="json", exclude=_KEYS) for each in _statements(session, old)],
    }
    return Snapshot(rows, file.data if file else None)


def note_undo(session: Session, new: DocumentRow, key: str, replaced: Snapshot | None) -> None:
    """Record how to undo the upload that made `new`. Call it once its key phrases are stored."""
    undo = UploadUndo(document_pk=new.pk, key=key)
    if replaced:
        undo.replaced = replaced.rows | {"captured": [each.folded for each in _statements(session, new)]}
        undo.data = replaced.data
    session.add(undo)


def undo_upload(session: Session, name: str, id: str, key: str) -> int | None:
    """Undo an upload, and refuse it if it is still to come. Returns the owner's key, if anything changed."""
    owner = lock_owner(session, name)
    session.exec(upsert(session, Tombstone).values(key=undone_key(name, id, key)).on_conflict_do_nothing())
    if session.exec(delete(Upload).filter_by(owner_pk=owner.pk, id=id, undo_key=key)).rowcount:
        record_erasure(session, Erasure(owner))
        return owner.pk
    made = select(DocumentRow, UploadUndo).join(UploadUndo).where(UploadUndo.key == key, ~_is_expired())
    if (
        found := session.exec(made.where(DocumentRow.owner_pk == owner.pk, DocumentRow.id == id)).first()
    ) is None:
        return None
    new, undo = found
    if undo.replaced is None:
        while erase_next_document(session, owner, None, with_id=id):
            pass
    else:
        _restore(session, owner, new, Snapshot(undo.replaced, undo.data))
    return owner.pk


def has_expired(session: Session) -> bool:
    return session.exec(select(UploadUndo.document_pk).where(_is_expired()).limit(1)).first() is not None


def delete_expired(session: Session) -> None:
    session.exec(delete(UploadUndo).where(_is_expired()))


def _is_expired() -> ColumnElement[bool]:
    return col(UploadUndo.created_at) < now() - UNDO_PERIOD


def _restore(session: Session, owner: Owner, new: DocumentRow, replaced: Snapshot) -> None:
    """Put a replaced version back in the place of `new`. Key info that was forgotten meanwhile stays so."""
    rows, place = replaced.rows, {"owner_pk": owner.pk, "conversation_pk": new.conversation_pk}
    forgotten = set(rows["captured"]) - {each.folded for each in _statements(session, new)}
    results, attached = take_results(session, new.pk), attachments_of(session, new.pk)
    record_erasure(session, Erasure(owner))
    session.exec(delete(StatementRow).filter_by(owner_pk=owner.pk, document_id=new.id))
    session.delete(new)
    session.flush()
    session.add(old := DocumentRow.model_validate(rows["document"] | place))
    session.flush()
    restore_results(session, results, old)
    keep_attachments(session, attached, old)
    if replaced.data is not None:
        session.add(DocumentFile(document_pk=old.pk, data=replaced.data, **rows["file"]))
    if rows["earlier"]:
        session.add(EarlierVersion.model_validate(rows["earlier"] | {"document_pk": old.pk}))
    kept = (each for each in rows["statements"] if each["folded"] not in forgotten)
    session.add_all(StatementRow.model_validate(each | place) for each in kept)


def _statements(session: Session, document: DocumentRow) -> list[StatementRow]:
    chosen = select(StatementRow).filter_by(owner_pk=document.owner_pk, document_id=document.id)
    return list(session.exec(chosen.order_by(col(StatementRow.pk))))
