"""Undoing an upload, whether it has not arrived yet, waits, has failed or has been read.

Its sender cannot know how far it has got. So an upload with a key keeps the version that it replaces, whole,
for a short while.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, delete, or_, select

from memory.derived.erasure_rules import Erasure, record_erasure
from memory.key_info.tables import StatementRow
from memory.llm.model import Json
from memory.store.citations import Citation
from memory.store.database import upsert
from memory.store.owners import lock_owner
from memory.store.tables import Message, Owner, Tombstone, now
from tools.documents.attachments import attachments_of, delete_if_empty, keep_attachments
from tools.documents.earlier_versions import EarlierVersion
from tools.documents.erasure import erase_next_document
from tools.documents.map_results import restore_results, take_results
from tools.documents.tables import Attachment, DocumentFile, DocumentRow, Upload, UploadUndo
from tools.documents.uploads import IS_WAITING, undone_key

UNDO_PERIOD = timedelta(hours=1)
UNDO_SWEEP_SECONDS = 60.0

_KEYS = {"pk", "owner_pk", "document_pk", "conversation_pk"}


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A version of a document, with all that cannot be derived from it again."""

    rows: Json
    data: bytes | None


def may_be_copied(old: DocumentRow, new: DocumentRow) -> bool:
    """Return whether a version may be kept for an undo.

    A document that moves would take the copy to others, and a pasted message's text must go with its message.
    """
    return old.conversation_pk == new.conversation_pk and old.message_pk is None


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
    unread = delete(Upload).filter_by(owner_pk=owner.pk, id=id, undo_key=key)
    if discarded := session.connection().execute(unread.returning(col(Upload.conversation_pk))).first():
        record_erasure(session, Erasure(owner))
        delete_if_empty(session, owner, discarded.conversation_pk)
        return owner.pk
    made = select(DocumentRow, UploadUndo).filter_by(owner_pk=owner.pk, id=id).join(UploadUndo)
    if (found := session.exec(made.where(UploadUndo.key == key, ~_is_expired())).first()) is None:
        return None
    new, undo = found
    if _is_used_since(session, new, undo.created_at):
        return None
    if undo.replaced is None:
        conversation_pk = new.conversation_pk
        while erase_next_document(session, owner, None, with_id=id):
            pass
        delete_if_empty(session, owner, conversation_pk)
    else:
        _restore(session, owner, new, Snapshot(undo.replaced, undo.data))
    return owner.pk


def has_expired(session: Session) -> bool:
    return session.exec(select(UploadUndo.document_pk).where(_is_expired()).limit(1)).first() is not None


def delete_expired(session: Session) -> None:
    session.exec(delete(UploadUndo).where(_is_expired()))


def delete_copies_before(session: Session, cutoff: datetime) -> bool:
    """Delete the copies that hold a version from before `cutoff`. Returns whether there were any."""
    times = (col(UploadUndo.replaced)[part]["created_at"].as_string() for part in ("document", "earlier"))
    old = [
        pk
        for pk, *created in session.connection().execute(
            select(col(UploadUndo.document_pk)).add_columns(*times)
        )
        if any(each and datetime.fromisoformat(each) < cutoff for each in created)
    ]
    session.exec(delete(UploadUndo).where(col(UploadUndo.document_pk).in_(old)))
    return bool(old)


def _is_used_since(session: Session, document: DocumentRow, moment: datetime) -> bool:
    """Return whether a document has since been cited, attached, sent again, or seen by a new question.

    An undo asks for no confirmation, and may come from a tab that knows nothing of this.
    """
    attachments = select(Attachment.conversation_pk).filter_by(document_pk=document.pk)
    citing = select(Citation.message_pk).filter_by(
        owner_pk=document.owner_pk, document_id=document.id, in_library=False
    )
    later = select(Message.pk).where(Message.owner_pk == document.owner_pk, Message.created_at > moment)
    asked = later.where(Message.role == "user")
    if document.conversation_pk is not None:
        places = [document.conversation_pk, *session.exec(attachments)]
        asked = asked.where(col(Message.conversation_pk).in_(places))
    uses = (
        asked.exists(),
        later.where(col(Message.pk).in_(citing)).exists(),
        attachments.where(Attachment.created_at > moment).exists(),
        select(Upload.pk).filter_by(owner_pk=document.owner_pk, id=document.id).where(IS_WAITING).exists(),
    )
    return bool(session.scalar(select(or_(*uses))))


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
