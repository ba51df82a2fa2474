"""Each owner's documents, held in memory and checked against the database at every use."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from cachetools import LRUCache
from sqlalchemy import bindparam, func
from sqlmodel import Session, col, select

from memory.packing import batches
from memory.store.tables import Message, Owner, mask
from tools.document import Document
from tools.readers.outline import squeeze
from tools.tables import LIBRARY, DocumentRow

_CACHED_TOKENS = 60_000_000
_ROWS_A_QUERY = 500
# Keys only rise, and any other change is counted on the owner, so these numbers name an owner's whole shelf.
_STATES = (
    select(Owner, func.count(), func.max(DocumentRow.pk))
    .join(DocumentRow, col(DocumentRow.owner_pk) == Owner.pk)
    .where(col(Owner.name).in_(bindparam("names", expanding=True)))
    .group_by(col(Owner.pk))
)


@dataclass(frozen=True, slots=True)
class _Shelf:
    state: tuple[int, ...]
    documents: dict[int, Document]

    def weight(self) -> int:
        return min(1 + sum(document.tokens for document in self.documents.values()), _CACHED_TOKENS)


class Shelves:
    def __init__(self) -> None:
        self._shelves = LRUCache[int, _Shelf](_CACHED_TOKENS, _Shelf.weight)
        self._lock = threading.Lock()

    def documents(self, session: Session, owners: Collection[str]) -> list[Document]:
        """Oldest first, and the library's last. For read transactions; one query while nothing changes."""
        found: list[Document] = []
        states = session.exec(_STATES, params={"names": list(owners)}).all()
        for owner, count, newest_pk in sorted(states, key=lambda state: state[0].name == LIBRARY):
            state = (owner.erasures, owner.branch_changes, count, newest_pk)
            with self._lock:
                shelf = self._shelves.get(owner.pk)
            if shelf is None or shelf.state != state:
                shelf = _Shelf(state, _load(session, owner, shelf.documents if shelf else {}))
                with self._lock:
                    self._shelves[owner.pk] = shelf
            found += shelf.documents.values()
        return found

    def drop(self, owner_pk: int) -> None:
        with self._lock:
            self._shelves.pop(owner_pk, None)


def _load(session: Session, owner: Owner, known: dict[int, Document]) -> dict[int, Document]:
    heads = session.exec(
        select(DocumentRow.pk, DocumentRow.filename, DocumentRow.conversation_pk, Message.hidden)
        .outerjoin(Message, col(Message.pk) == DocumentRow.message_pk)
        .where(DocumentRow.owner_pk == owner.pk, col(Message.superseded).is_not(True))
        .order_by(col(DocumentRow.pk))
    ).all()
    loaded = dict(known)
    for pks in batches((pk for pk, *_ in heads if pk not in known), lambda _: 1, _ROWS_A_QUERY):
        for row in session.exec(select(DocumentRow).where(col(DocumentRow.pk).in_(pks))):
            loaded[row.pk] = row.load(in_library=owner.name == LIBRARY)
    return {
        pk: _masked(replace(loaded[pk], filename=filename, conversation_pk=conversation_pk), hidden)
        for pk, filename, conversation_pk, hidden in heads
    }


def _masked(document: Document, hidden: Sequence[list[int]] | None) -> Document:
    """What the owner had forgotten in a long message is also hidden in the document made of it."""
    if not hidden:
        return document
    content = document.content
    text = mask(content.text, list(hidden))
    outline = [
        section for section in content.outline if section.title in squeeze(text[section.start : section.end])
    ]
    return replace(document, content=replace(content, text=text, outline=outline))
