"""The table of which documents each message cites, so that deleting a document finds its quotes."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, event, insert
from sqlalchemy.orm.attributes import get_history
from sqlmodel import SQLModel, col

from memory.llm.model import Json
from memory.store.tables import Message, belongs_to, partial_index, primary_key
from memory.text import clean


class Citation(SQLModel, table=True):
    """A document that a reply or a tool's result has among its `sources`.

    It names the document by id and not by key, because a citation outlives a re-upload.
    """

    __table_args__ = (partial_index("ix_citation_library", "pk", where="in_library = true"),)

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner")
    message_pk: int = belongs_to("message")
    in_library: bool
    document_id: str


class CitedDocument(NamedTuple):
    in_library: bool
    document_id: str


def cited_document(source: object) -> CitedDocument | None:
    """Return the stored document that a source cites. An operator's tool may cite anything else."""
    match source:
        case {"kind": "document", "library": bool(in_library), "document": str(id)}:
            return CitedDocument(in_library, clean(id))
    return None


def add_citations(connection: Connection, owner_pk: int, messages: Iterable[tuple[int, Json | None]]) -> None:
    """Store the citations of new messages, each given by its key and its `details`.

    Only a bulk insert needs to call this. Saving a `Message` does it.
    """
    rows = [
        {"owner_pk": owner_pk, "message_pk": pk} | cited._asdict()
        for pk, details in messages
        if isinstance(sources := (details or {}).get("sources"), list)
        for cited in dict.fromkeys(filter(None, map(cited_document, sources)))
    ]
    if rows:
        connection.execute(insert(Citation), rows)


@event.listens_for(Message, "after_insert")
def _after_insert(_: Any, connection: Connection, message: Message) -> None:
    add_citations(connection, message.owner_pk, [(message.pk, message.details)])


@event.listens_for(Message, "after_update")
def _after_update(_: Any, connection: Connection, message: Message) -> None:
    if get_history(message, "details").has_changes():
        connection.execute(delete(Citation).where(col(Citation.message_pk) == message.pk))
        add_citations(connection, message.owner_pk, [(message.pk, message.details)])
