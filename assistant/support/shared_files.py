"""The files that a customer attached during a handoff, which are the only ones that an agent may read.

A file is shared by its digest. An older file under the same id, which stays in use while the new one is read
or if it cannot be, therefore stays private.
"""

from sqlalchemy import ColumnElement, func, select
from sqlmodel import Session, col

from assistant.support.tables import Handoff
from memory.llm.model import Json
from memory.store.owners import owner_pk_of
from memory.store.tables import Conversation, Owner
from tools.documents.tables import Attachment, DocumentFile, DocumentRow, Upload
from tools.documents.uploads import IS_WAITING

_IS_ATTACHED = col(Conversation.pk).in_(
    select(col(Attachment.conversation_pk))
    .where(col(Attachment.document_pk) == DocumentRow.pk)
    .correlate(DocumentRow)
)


def _is_usable(table: type[DocumentRow | Upload]) -> ColumnElement[bool]:
    """Return the condition that a file is attached to `Conversation` or, as in Slack, to none."""
    attached_to = func.coalesce(table.conversation_pk, Conversation.pk)
    return (col(table.owner_pk) == Conversation.owner_pk) & (attached_to == Conversation.pk)


_IN_HANDOFFS = (
    select(col(DocumentRow.id), col(DocumentRow.filename), col(DocumentFile.size), col(DocumentFile.digest))
    .add_columns(col(Handoff.files))
    .select_from(DocumentRow)
    .join(DocumentFile)
    .join(Conversation, _is_usable(DocumentRow) | _IS_ATTACHED)
    .join(Owner, col(Owner.pk) == Conversation.owner_pk)
    .join(Handoff, col(Handoff.conversation_pk) == Conversation.pk)
    .order_by(col(DocumentRow.pk))
)


def latest_digest(session: Session, conversation: Conversation, document: str) -> str | None:
    """Return the digest of the file that was last attached under this id, or None if it could not be read."""
    upload = select(col(Upload.version), IS_WAITING).where(
        col(Conversation.pk) == conversation.pk, _is_usable(Upload), col(Upload.id) == document
    )
    if unread := session.connection().execute(upload).first():
        return unread.version if unread[1] else None
    in_use = _IN_HANDOFFS.where(col(Conversation.pk) == conversation.pk, col(DocumentRow.id) == document)
    row = session.connection().execute(in_use).first()
    return row.digest if row else None


def handoff_of_failed_upload(session: Session, owner: str, document: str) -> str | None:
    """Return the conversation that an upload was sent to, if it failed and that is handed off."""
    sent_to = (
        select(col(Conversation.id))
        .join(Handoff)
        .join(Upload, col(Upload.conversation_pk) == Conversation.pk)
        .where(col(Upload.owner_pk) == owner_pk_of(owner), col(Upload.id) == document, ~IS_WAITING)
    )
    return session.connection().execute(sent_to).scalar()


def shared_files(session: Session, owner: str, conversation: str) -> list[Json]:
    """Describe the files that a conversation's handoff shares, in the order that they came."""
    return _shared(session, owner, col(Conversation.id) == conversation)


def is_shared(session: Session, owner: str, document: str) -> bool:
    return bool(_shared(session, owner, col(DocumentRow.id) == document))


def _shared(session: Session, owner: str, chosen: ColumnElement[bool]) -> list[Json]:
    return [
        {"id": row.id, "filename": row.filename, "size": row.size}
        for row in session.connection().execute(_IN_HANDOFFS.where(col(Owner.name) == owner, chosen))
        if row.digest in (row.files or {}).get(row.id, ())
    ]
