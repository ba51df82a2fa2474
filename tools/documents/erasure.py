"""Deleting documents and their earlier versions, and hiding the replies and tool calls that cite them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime

from sqlalchemy import case, literal, literal_column
from sqlmodel import Session, col, delete, insert, select
from sqlmodel.sql.expression import SelectOfScalar

from memory.derived.erasure_rules import Erasure, record_erasure
from memory.derived.hiding import hide_spans
from memory.erasure.retellings.erased import hide_retellings
from memory.erasure.retellings.tables import ErasedText
from memory.llm.model import Json
from memory.packing import batches
from memory.store.citations import Citation, CitedDocument, cited_document
from memory.store.database import Database
from memory.store.owners import find_owner, lock_owner_if_any
from memory.store.tables import WHOLE, Conversation, Message, Owner
from tools.documents.attachments import hand_on_next
from tools.documents.earlier_versions import EarlierVersion, drop_earlier_version
from tools.documents.tables import LIBRARY, DocumentRow, Upload

_REMOVED = "The document that this result came from has been deleted."
_MESSAGES_A_WRITE = 200

_DeadCitations = dict[int, set[CitedDocument]]
"""The deleted documents that each message still cites, by the message's key."""


def erase_document(session: Session, owner: str, id: str) -> int | None:
    """Delete a document and any unread file with its id. Returns the owner's key, if there was either."""
    row = lock_owner_if_any(session, owner)
    if row is None or not erase_next_document(session, row, None, with_id=id):
        return None
    erase_next_document(session, row, None, with_id=id)
    return row.pk


def erase_next_document(
    session: Session,
    owner: Owner,
    attached_to: SelectOfScalar[int] | None,
    *,
    older_than: datetime | None = None,
    with_id: str | None = None,
) -> bool:
    """Delete one of a locked owner's documents or unread files. Returns whether any matched the filters.

    A document that a conversation outside `attached_to` uses too passes to that one instead.
    """
    if attached_to is not None and hand_on_next(session, owner, attached_to):
        return True
    for table in (Upload, DocumentRow):
        chosen = select(table.pk, table.id).where(table.owner_pk == owner.pk)
        if attached_to is not None:
            chosen = chosen.where(col(table.conversation_pk).in_(attached_to))
        if with_id is not None:
            chosen = chosen.where(table.id == with_id)
        if older_than:
            chosen = chosen.where(table.created_at < older_than)
        for pk, id in session.exec(chosen.limit(1)).all():
            was_read = table is DocumentRow
            if was_read:
                _note_erased_document(session, owner, pk)
            record_erasure(session, Erasure(owner, deleted_document_ids=[id] if was_read else []))
            session.exec(delete(table).where(col(table.pk) == pk))
            return True
    return False


def _note_erased_document(session: Session, owner: Owner, document_pk: int) -> None:
    """Keep a document's text, and its earlier version's, until the replies that retold them are hidden."""
    # The library has no replies to search, so its row only says that citations remain to be found.
    text = literal("") if owner.name == LIBRARY else col(DocumentRow.text)
    row = select(DocumentRow.owner_pk, literal("document"), text, literal(0)).where(
        DocumentRow.pk == document_pk
    )
    earlier = row.with_only_columns(
        col(DocumentRow.owner_pk), literal("document"), col(EarlierVersion.text), literal(0)
    ).join_from(DocumentRow, EarlierVersion)
    for texts in (row, earlier):
        session.exec(insert(ErasedText).from_select(["owner_pk", "kind", "text", "message_pk"], texts))


def erase_earlier_version(session: Session, owner: str, id: str) -> int | None:
    """Erase what is left of a document's earlier versions. Returns the owner's key, if anything was."""
    if (row := lock_owner_if_any(session, owner)) is None:
        return None
    document = session.exec(select(DocumentRow).filter_by(owner_pk=row.pk, id=id)).first()
    return row.pk if document and _erase_withdrawn_text(session, row, document) else None


def erase_next_earlier_version(session: Session, owner: Owner, older_than: datetime) -> bool:
    """Erase one of a locked owner's earlier versions. Returns whether any was that old."""
    expired = select(DocumentRow).join(EarlierVersion).where(EarlierVersion.created_at < older_than)
    document = session.exec(expired.where(DocumentRow.owner_pk == owner.pk).limit(1)).first()
    return document is not None and _erase_withdrawn_text(session, owner, document)


def _erase_withdrawn_text(session: Session, owner: Owner, document: DocumentRow) -> bool:
    """Delete a document's earlier version, and the quotes that its current text no longer bears out.

    The replies that quoted or retold those words are hidden. Returns whether there was anything to erase.
    """

    def is_withdrawn(_: Message, source: Json) -> bool:
        return (
            cited_document(source) == CitedDocument(in_library=False, document_id=document.id)
            and source.get("version") != document.version
            and str(source.get("quote", "")) not in document.text
        )

    citing = select(Citation.message_pk).filter_by(owner_pk=owner.pk, document_id=document.id)
    quoting = [
        message
        for message in session.exec(select(Message).where(col(Message.pk).in_(citing)))
        if any(is_withdrawn(message, source) for source in (message.details or {})["sources"])
    ]
    if quoting:
        _hide_quoting(session, owner, quoting, is_withdrawn)
    earlier = session.exec(select(EarlierVersion.text).filter_by(document_pk=document.pk)).first()
    if earlier is not None:
        remaining = set(document.text.splitlines())
        withdrawn = "\n".join(line for line in earlier.splitlines() if line not in remaining)
        session.add(ErasedText(owner_pk=owner.pk, kind="document", text=withdrawn, message_pk=0))
        record_erasure(session, Erasure(owner))
    return drop_earlier_version(session, document.pk) or bool(quoting)


async def drop_quotes_of_deleted_documents(database: Database, owner_pk: int) -> None:
    """Hide the replies and tool calls that cite a deleted document, and take its quotes out of them.

    It works from what is missing, so it serves every way that a document can go, and can be repeated.
    """
    for owner, dead in (await database.read(_dead_citations, owner_pk)).items():
        for some in batches(list(dead.items()), lambda _: 1, _MESSAGES_A_WRITE):
            await database.write(_strip_quotes, owner, dict(some))
        if row := await database.read(find_owner, owner):
            await hide_retellings(database, row.pk)


def _dead_citations(session: Session, owner_pk: int) -> dict[str, _DeadCitations]:
    """Find the citations of missing documents, by owner. For the library, they can be anyone's."""
    library = find_owner(session, LIBRARY)
    library_pk = library.pk if library else None
    # A literal, because a database picks a partial index only when it can see the value.
    in_library = col(Citation.in_library) == literal_column("true")
    holder_pk = case((in_library, library_pk), else_=Citation.owner_pk)
    document = select(DocumentRow.pk).where(
        DocumentRow.owner_pk == holder_pk, DocumentRow.id == Citation.document_id
    )
    dead = (
        select(Owner.name, Citation.message_pk, Citation.in_library, Citation.document_id)
        .join(Citation)
        .where(in_library if owner_pk == library_pk else Citation.owner_pk == owner_pk, ~document.exists())
    )
    by_owner: dict[str, _DeadCitations] = defaultdict(lambda: defaultdict(set))
    for name, message_pk, is_article, id in session.exec(dead):
        by_owner[name][message_pk].add(CitedDocument(is_article, id))
    return by_owner


def _strip_quotes(session: Session, name: str, dead: _DeadCitations) -> None:
    """Remove the dead citations from an owner's messages, and hide those messages."""
    if (owner := lock_owner_if_any(session, name)) is None:
        return
    messages = session.exec(select(Message).where(col(Message.pk).in_(dead))).all()
    _hide_quoting(
        session, owner, messages, lambda message, source: cited_document(source) in dead[message.pk]
    )


def _hide_quoting(
    session: Session, owner: Owner, messages: Sequence[Message], is_erased: Callable[[Message, Json], bool]
) -> None:
    """Hide messages, and remove those of their sources that are erased."""
    for message in messages:
        details, kept, quotes = message.details or {}, [], []
        for source in details.get("sources", ()):
            if is_erased(message, source):
                quotes.append(str(source.get("quote", "")))
            else:
                kept.append(source)
        session.add(as_erased_text(session, message, quotes))
        message.details = details | {"sources": kept}
        if message.role == "tool":
            message.text, message.hidden, message.secrets = _REMOVED, None, []
    hide_spans(session, owner, {message.pk: [WHOLE] for message in messages})


def as_erased_text(session: Session, message: Message, quotes: Sequence[str] = ()) -> ErasedText:
    """Return what later replies could have taken from a message that quoted deleted text."""
    return ErasedText(
        owner_pk=message.owner_pk,
        kind="message",
        text="\n".join([message.text, *quotes]),
        message_pk=message.pk,
        conversation=session.get_one(Conversation, message.conversation_pk).id,
        message_id=message.id,
        turn=message.turn,
    )
