"""Each owner's documents, held in memory and checked against the database at every use."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import bindparam, func
from sqlmodel import Session, col, select

from memory.errors import StorageError
from memory.packing import batches
from memory.store.caches import OwnerCache
from memory.store.database import Database
from memory.store.tables import WHOLE, Message, Owner, mask
from tools.document import Content, Document
from tools.documents.tables import LIBRARY, DocumentRow
from tools.readers.headings.outline import on_one_line

_CACHE_BYTES = 256 << 20
_MAX_COUNTED_BYTES = _CACHE_BYTES * 3 // 4
"""An owner counts as at most this, so that large and small ones do not evict each other on every turn."""
_DOCUMENT_BYTES = 1200
_SECTION_BYTES = 300
_PAGE_BYTES = 40
_ROWS_A_QUERY = 500
# Keys only rise, and any other change is counted on the owner, so these numbers reveal every change.
_STATES = (
    select(Owner, func.count(), func.max(DocumentRow.pk))
    .join(DocumentRow, col(DocumentRow.owner_pk) == Owner.pk)
    .group_by(col(Owner.pk))
)
_STATES_BY_NAME = _STATES.where(col(Owner.name).in_(bindparam("names", expanding=True)))


@dataclass(frozen=True, slots=True)
class _CachedDocument:
    document: Document
    hidden: Sequence[list[int]] | None
    nbytes: int


@dataclass(frozen=True, slots=True)
class _OwnerDocuments:
    state: tuple[int, ...]
    entries: dict[int, _CachedDocument]

    def weight(self) -> int:
        return min(_DOCUMENT_BYTES + sum(entry.nbytes for entry in self.entries.values()), _MAX_COUNTED_BYTES)


class DocumentCache(OwnerCache[_OwnerDocuments]):
    """Holds each owner's documents. After a change, only the documents that changed are read again."""

    def __init__(self, database: Database) -> None:
        super().__init__(database.caches, _CACHE_BYTES, _OwnerDocuments.weight)
        self._database = database

    def documents(self, session: Session, owners: Collection[str]) -> list[Document]:
        """Return the owners' documents, oldest first and the library's last.

        It takes one query while nothing changes.
        """
        states = session.exec(_STATES_BY_NAME, params={"names": list(owners)}).all()
        return [
            entry.document
            for state in sorted(states, key=lambda state: state[0].name == LIBRARY)
            for entry in self._current(session, *state).entries.values()
        ]

    async def drop_erased(self, owner_pk: int) -> None:
        """Drop the documents that are gone, and keep the others: a library is slow to load."""
        if self.get(owner_pk):
            try:
                await self._database.read(self._refresh, owner_pk)
            except StorageError:
                self.discard(owner_pk)

    def _refresh(self, session: Session, owner_pk: int) -> None:
        if state := session.exec(_STATES.where(Owner.pk == owner_pk)).first():
            self._current(session, *state)
        else:
            self.discard(owner_pk)

    def _current(self, session: Session, owner: Owner, count: int, newest_pk: int) -> _OwnerDocuments:
        """Return the owner's documents, loaded again if the cached ones are out of date."""
        state = (owner.erasures, owner.branch_changes, count, newest_pk)
        cached = self.get(owner.pk)
        if cached is None or cached.state != state:
            cached = _OwnerDocuments(state, _load(session, owner, cached.entries if cached else {}))
            self.put(owner.pk, cached)
        return cached


def _load(session: Session, owner: Owner, known: dict[int, _CachedDocument]) -> dict[int, _CachedDocument]:
    """Load an owner's visible documents, reusing the entries in `known` that have not changed."""
    rows = session.exec(
        select(DocumentRow.pk, DocumentRow.filename, DocumentRow.conversation_pk, Message.hidden)
        .outerjoin(Message, col(Message.pk) == DocumentRow.message_pk)
        .where(DocumentRow.owner_pk == owner.pk, col(Message.superseded).is_not(True))
        .order_by(col(DocumentRow.pk))
    ).all()
    visible = [row for row in rows if WHOLE not in (row[-1] or ())]
    entries = {
        pk: entry
        for pk, *labels in visible
        if (entry := known.get(pk))
        and labels == [entry.document.filename, entry.document.conversation_pk, entry.hidden]
    }
    hidden = {pk: spans for pk, _, _, spans in visible if pk not in entries}
    for pks in batches(hidden, lambda _: 1, _ROWS_A_QUERY):
        for row in session.exec(select(DocumentRow).where(col(DocumentRow.pk).in_(pks))):
            document = _masked(row.load(in_library=owner.name == LIBRARY), hidden[row.pk])
            entries[row.pk] = _CachedDocument(document, hidden[row.pk], _size_of(document.content))
    return {pk: entries[pk] for pk, *_ in visible}


def _size_of(content: Content) -> int:
    """Estimate the bytes of memory that a document takes.

    One emoji makes every character of a string take four bytes, so tokens are no measure.
    """
    outline = sum(_SECTION_BYTES + sys.getsizeof(section.title) for section in content.outline)
    return _DOCUMENT_BYTES + sys.getsizeof(content.text) + outline + _PAGE_BYTES * len(content.page_starts)


def _masked(document: Document, hidden: Sequence[list[int]] | None) -> Document:
    """Mask, in a document that was made from a long message, the spans that are hidden in that message."""
    if not hidden:
        return document
    content = document.content
    text = mask(content.text, list(hidden))
    outline = [
        section
        for section in content.outline
        if section.title in on_one_line(text[section.start : section.end])
    ]
    return replace(document, content=replace(content, text=text, outline=outline))
