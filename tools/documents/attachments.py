"""Using one document in several conversations. It is stored once, and lasts while any of them does."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement
from sqlmodel import Session, SQLModel, col, delete, select, update
from sqlmodel.sql.expression import SelectOfScalar

from memory.derived.erasure_rules import void_derived_work
from memory.errors import Conflict, InvalidInput, NotFound
from memory.key_info.tables import StatementRow
from memory.llm.model import Json
from memory.messages.log import ensure_conversation, find_conversation
from memory.store.owners import lock_owner_if_any
from memory.store.tables import Conversation, Owner
from tools.documents.tables import Attachment, DocumentFile, DocumentRow, Upload


def attach(session: Session, name: str, id: str, conversation: str) -> None:
    """Attach a document to a conversation that does not see it yet, creating that on first use."""
    owner, document_pk, own_conversation_pk = _lock_document(session, name, id)
    conversation_pk = ensure_conversation(session, owner, conversation).pk
    is_seen = own_conversation_pk in (None, conversation_pk)
    if not (is_seen or _attachment(session, document_pk, conversation_pk)):
        session.add(Attachment(owner_pk=owner.pk, document_pk=document_pk, conversation_pk=conversation_pk))


def detach(session: Session, name: str, id: str, conversation: str) -> None:
    """Take a document out of one conversation. Raises `Conflict` if no other would be left with it."""
    owner, document_pk, own_conversation_pk = _lock_document(session, name, id)
    if own_conversation_pk is None:
        raise Conflict("Every conversation sees this document, so it cannot leave one.", code="not_attached")
    if (row := find_conversation(session, name, conversation)) is None:
        return
    if row.pk != own_conversation_pk:
        session.exec(delete(Attachment).filter_by(document_pk=document_pk, conversation_pk=row.pk))
    elif not _hand_on(session, owner, col(Attachment.document_pk) == document_pk):
        raise Conflict(
            "No other conversation has this document. Delete it instead.", code="last_conversation"
        )
    # Once read, a new version from here would move the document back, and out of its own conversation.
    session.exec(delete(Upload).filter_by(owner_pk=owner.pk, id=id, conversation_pk=row.pk))
    delete_if_empty(session, owner, row.pk)


def delete_if_empty(session: Session, owner: Owner, conversation_pk: int | None) -> None:
    """Delete a conversation that a file has left, if it never had a message and holds nothing else."""
    is_unused = (
        ~select(key.parent).where(key.parent == conversation_pk).exists()
        for table in SQLModel.metadata.tables.values()
        for key in table.foreign_keys
        if key.column.table.name == Conversation.__tablename__
    )
    empty = delete(Conversation).filter_by(pk=conversation_pk, last_seq=0, title=None).where(*is_unused)
    session.flush()
    if session.connection().execute(empty).rowcount:
        void_derived_work(owner)


def hand_on_next(session: Session, owner: Owner, leaving: SelectOfScalar[int]) -> bool:
    """Give one document of the `leaving` conversations to another that uses it. False if there is none."""
    is_theirs = col(DocumentRow.conversation_pk).in_(leaving)
    return _hand_on(session, owner, is_theirs & col(Attachment.conversation_pk).not_in(leaving))


def own_conversation_after(session: Session, old: DocumentRow, uploaded_to: int | None) -> int | None:
    """Return the conversation that a document belongs to after another upload under its id.

    An upload moves the document, unless it comes from a conversation that the document is attached to.
    """
    return old.conversation_pk if uploaded_to and _attachment(session, old.pk, uploaded_to) else uploaded_to


def attachments_of(session: Session, document_pk: int) -> list[Json]:
    """Return what `keep_attachments` needs. Call it before the document's row is deleted."""
    rows = select(Attachment).filter_by(document_pk=document_pk).order_by(col(Attachment.pk))
    return [row.model_dump(exclude={"pk", "document_pk"}) for row in session.exec(rows)]


def keep_attachments(session: Session, attachments: Sequence[Json], new: DocumentRow) -> None:
    """Attach a document's new version wherever its last one was."""
    if new.conversation_pk is not None:
        session.add_all(Attachment(document_pk=new.pk, **each) for each in attachments)


def _hand_on(session: Session, owner: Owner, chosen: ColumnElement[bool]) -> bool:
    """Make the oldest chosen attachment's conversation the one that its document belongs to."""
    heirs = (
        select(Attachment, DocumentRow.id).join(DocumentRow).where(Attachment.owner_pk == owner.pk, chosen)
    )
    if (found := session.exec(heirs.order_by(col(Attachment.pk)).limit(1)).first()) is None:
        return False
    heir, id = found
    moved = {"conversation_pk": heir.conversation_pk}
    session.exec(update(DocumentRow).filter_by(pk=heir.document_pk).values(moved))
    session.exec(update(StatementRow).filter_by(owner_pk=owner.pk, document_id=id).values(moved))
    # A second reading that is under way would otherwise move the document back.
    digest = select(DocumentFile.digest).filter_by(document_pk=heir.document_pk).scalar_subquery()
    session.exec(update(Upload).filter_by(owner_pk=owner.pk, id=id, version=digest).values(moved))
    session.delete(heir)
    void_derived_work(owner)
    return True


def _lock_document(session: Session, name: str, id: str) -> tuple[Owner, int, int | None]:
    """Lock the owner. Returns it with the keys of the document and of the conversation that it belongs to."""
    owner = lock_owner_if_any(session, name)
    keys = select(DocumentRow.pk, DocumentRow.conversation_pk, DocumentRow.message_pk).filter_by(id=id)
    if owner is None or (found := session.exec(keys.filter_by(owner_pk=owner.pk)).first()) is None:
        raise NotFound(f"There is no document {id!r} that has been read.")
    document_pk, conversation_pk, message_pk = found
    if message_pk is not None:
        raise InvalidInput(f"The document {id!r} is a pasted message, and stays in its conversation.")
    return owner, document_pk, conversation_pk


def _attachment(session: Session, document_pk: int, conversation_pk: int) -> Attachment | None:
    both = select(Attachment).filter_by(document_pk=document_pk, conversation_pk=conversation_pk)
    return session.exec(both).first()
