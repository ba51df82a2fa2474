"""Documents' part in an erasure: their rows, and the replies and tool calls that cite them."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import String, cast, literal
from sqlmodel import Session, col, delete, insert, select
from sqlmodel.sql.expression import SelectOfScalar

from memory.derived.hiding import hide_spans
from memory.erasure.retellings.erased import hide_retellings
from memory.erasure.retellings.tables import ErasedText
from memory.key_info.cache import KeyInfoCache
from memory.llm.model import Json
from memory.packing import batches
from memory.store.database import Database
from memory.store.owners import find_owner, lock_owner_if_any
from memory.store.tables import WHOLE, Conversation, Message, Owner
from tools.documents.tables import LIBRARY, DocumentRow, Upload

_REMOVED = "The document that this result came from has been deleted."
_MESSAGES_A_WRITE = 200

_Cited = tuple[bool, str]
"""Whether a document is in the library, and its id. A citation outlives a re-upload, so no version."""


def erase_document(session: Session, key_info: KeyInfoCache, owner: str, id: str) -> int | None:
    """Delete a document and any unread file with its id. Returns the owner's key, if there was either."""
    row = lock_owner_if_any(session, owner)
    if row is None or not erase_a_document(key_info, session, row, None, with_id=id):
        return None
    erase_a_document(key_info, session, row, None, with_id=id)
    return row.pk


def erase_a_document(
    key_info: KeyInfoCache,
    session: Session,
    owner: Owner,
    attached_to: SelectOfScalar[int] | None,
    *,
    older_than: datetime | None = None,
    with_id: str | None = None,
) -> bool:
    """Delete one of a locked owner's documents or unread files. False if none is among those chosen."""
    for table in (Upload, DocumentRow):
        chosen = select(table.pk, table.id).where(table.owner_pk == owner.pk)
        if attached_to is not None:
            chosen = chosen.where(col(table.conversation_pk).in_(attached_to))
        if with_id is not None:
            chosen = chosen.where(table.id == with_id)
        if older_than:
            chosen = chosen.where(table.created_at < older_than)
        for pk, id in session.exec(chosen.limit(1)).all():
            if table is DocumentRow:
                _note_erased(session, owner, pk)
                key_info.drop_document(session, owner.pk, id)
            session.exec(delete(table).where(col(table.pk) == pk))
            owner.erasures += 1
            return True
    return False


def _note_erased(session: Session, owner: Owner, document_pk: int) -> None:
    """Keep a document's text until the replies that retold it are hidden."""
    # The library has no replies to search, so its row only says that citations remain to be found.
    text = literal("") if owner.name == LIBRARY else col(DocumentRow.text)
    row = select(DocumentRow.owner_pk, literal("document"), text, literal(0)).where(
        DocumentRow.pk == document_pk
    )
    session.exec(insert(ErasedText).from_select(["owner_pk", "kind", "text", "message_pk"], row))


async def drop_quotes_of_deleted_documents(database: Database, owner_pk: int) -> None:
    """Hide the replies and tool calls that cite a deleted document, and take its quotes out of them.

    It works from what is missing, so it serves every way that a document can go, and can be repeated.
    """
    for owner, orphans in (await database.read(_citing_the_deleted, owner_pk)).items():
        for some in batches(list(orphans.items()), lambda _: 1, _MESSAGES_A_WRITE):
            await database.write(_strip, owner, dict(some))
        if row := await database.read(find_owner, owner):
            await hide_retellings(database, row.pk)


def _citing_the_deleted(session: Session, owner_pk: int) -> dict[str, dict[int, set[_Cited]]]:
    """By owner and message. After an erasure in the library, anyone's messages may be among them."""
    citing = select(Owner.name, Message.pk, Message.details).join(Message)
    citing = citing.where(cast(col(Message.details), String).contains('"kind":"document"'))
    library = find_owner(session, LIBRARY)
    if not library or library.pk != owner_pk:
        citing = citing.where(Owner.pk == owner_pk)
    ids_of = cache(
        lambda name: set(session.exec(select(DocumentRow.id).join(Owner).where(Owner.name == name)))
    )
    orphans: dict[str, dict[int, set[_Cited]]] = defaultdict(dict)
    for name, pk, details in session.exec(citing.execution_options(yield_per=_MESSAGES_A_WRITE)):
        for is_article, id in filter(None, map(_cited, _sources(details))):
            if id not in ids_of(LIBRARY if is_article else name):
                orphans[name].setdefault(pk, set()).add((is_article, id))
    return orphans


def _strip(session: Session, name: str, gone: dict[int, set[_Cited]]) -> None:
    if (owner := lock_owner_if_any(session, name)) is None:
        return
    messages = session.exec(select(Message).where(col(Message.pk).in_(gone))).all()
    for message in messages:
        kept = [source for source in _sources(message.details) if _cited(source) not in gone[message.pk]]
        session.add(_as_erased(session, message, gone[message.pk]))
        message.details = (message.details or {}) | {"sources": kept}
        if message.role == "tool":
            message.text, message.hidden, message.secrets = _REMOVED, None, []
    hide_spans(session, owner, {message.pk: [WHOLE] for message in messages})


def _as_erased(session: Session, message: Message, gone: set[_Cited]) -> ErasedText:
    """What later replies could have taken from one that cited a deleted document."""
    quotes = [str(source.get("quote", "")) for source in _sources(message.details) if _cited(source) in gone]
    return ErasedText(
        owner_pk=message.owner_pk,
        kind="message",
        text="\n".join([message.text, *quotes]),
        message_pk=message.pk,
        conversation=session.get_one(Conversation, message.conversation_pk).id,
        message_id=message.id,
        turn=message.turn,
    )


def _sources(details: Mapping[str, Any] | None) -> list[Json]:
    return list((details or {}).get("sources", ()))


def _cited(source: Json) -> _Cited | None:
    # An operator's tool may cite documents that were never stored here.
    return (source["library"], source["document"]) if source.keys() >= {"library", "document"} else None
