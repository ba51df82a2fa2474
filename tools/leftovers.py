"""What a deleted document leaves in the log: the quotes in citations, and tool results that hold its text."""

from sqlalchemy import String, cast
from sqlmodel import Session, col, select

from memory.hiding import void_summaries
from memory.model import Json
from memory.store.database import Database
from memory.store.owners import lock_owner_if_any
from memory.store.tables import Message, Owner
from memory.tokens import count_tokens
from tools.tables import LIBRARY, DocumentRow

_REMOVED = "The document that this result came from has been deleted."


async def drop_quotes_of_deleted_documents(database: Database, owner_pk: int) -> None:
    """It works from what is missing, so it serves every way that a document can go, and can be repeated."""

    def store(session: Session, name: str, pks: list[int], gone: set[str]) -> None:
        if (owner := lock_owner_if_any(session, name)) is None:
            return
        messages = [message for pk in pks if (message := session.get(Message, pk))]
        for message in messages:
            kept = [each for each in _sources(message.details) if each.get("document") not in gone]
            message.details = (message.details or {}) | {"sources": kept}
            if message.role == "tool":
                message.text, message.tokens, message.hidden = _REMOVED, count_tokens(_REMOVED), None
        void_summaries(session, [message for message in messages if message.role == "tool"])
        owner.erasures += 1

    if found := await database.read(_citing_the_deleted, owner_pk):
        await database.write(store, *found)


def _citing_the_deleted(session: Session, owner_pk: int) -> tuple[str, list[int], set[str]] | None:
    citing = select(Message.pk, Message.details).where(
        Message.owner_pk == owner_pk, cast(col(Message.details), String).contains('"kind":"document"')
    )
    cited = {
        pk: {source["document"] for source in _sources(details) if "document" in source}
        for pk, details in session.exec(citing)
    }
    if not cited:
        return None
    readable = (
        select(DocumentRow.id).join(Owner).where((col(Owner.pk) == owner_pk) | (col(Owner.name) == LIBRARY))
    )
    gone = set[str]().union(*cited.values()) - set(session.exec(readable))
    pks = [pk for pk, documents in cited.items() if documents & gone]
    return (session.get_one(Owner, owner_pk).name, pks, gone) if pks else None


def _sources(details: Json | None) -> list[Json]:
    return list((details or {}).get("sources", ()))
