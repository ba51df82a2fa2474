"""Each owner's documents, held in memory and checked against the database at every use."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Row, bindparam, func
from sqlmodel import Session, col, select

from memory.errors import StorageError
from memory.packing import batches
from memory.store.caches import OwnerCache
from memory.store.database import Database
from memory.store.tables import WHOLE, Message, Owner, mask
from tools.document import Content, Document
from tools.documents.catalogue import UploadInfo, unread_uploads
from tools.documents.tables import LIBRARY, Attachment, DocumentFile, DocumentRow, Upload
from tools.documents.uploads import IS_WAITING, LABELS
from tools.readers.headings.outline import on_one_line

_CACHE_BYTES = 256 << 20
_MAX_COUNTED_BYTES = _CACHE_BYTES * 3 // 4
"""An owner counts as at most this, so that large and small ones do not evict each other on every turn."""
_DOCUMENT_BYTES = 1200
_SECTION_BYTES = 300
_PAGE_BYTES = 40
_ROWS_A_QUERY = 500
_DOCUMENTS = select(func.count()).where(DocumentRow.owner_pk == Owner.pk)
_UPLOADS = select(func.count()).where(Upload.owner_pk == Owner.pk)
_ATTACHMENTS = select(func.count()).where(Attachment.owner_pk == Owner.pk)
# Keys only rise, and any other change is counted on the owner, so these numbers reveal every change.
_STATES: Any = select(Owner, _DOCUMENTS.scalar_subquery()).add_columns(
    _DOCUMENTS.with_only_columns(func.max(DocumentRow.pk)).scalar_subquery(),
    _UPLOADS.scalar_subquery(),
    _UPLOADS.with_only_columns(func.max(Upload.pk)).scalar_subquery(),
    _UPLOADS.where(IS_WAITING).scalar_subquery(),
    _ATTACHMENTS.scalar_subquery(),
    _ATTACHMENTS.with_only_columns(func.max(Attachment.pk)).scalar_subquery(),
)
_STATES_BY_NAME = _STATES.where(col(Owner.name).in_(bindparam("names", expanding=True)))
_CHANGEABLE = (
    select(DocumentRow.pk, DocumentFile.size, Message.hidden)
    .add_columns(*(getattr(DocumentRow, column) for column in LABELS))
    .outerjoin(DocumentFile, col(DocumentFile.document_pk) == DocumentRow.pk)
    .outerjoin(Message, col(Message.pk) == DocumentRow.message_pk)
    .where(col(DocumentRow.owner_pk) == bindparam("owner_pk"), col(Message.superseded).is_not(True))
    .order_by(col(DocumentRow.pk))
)
"""All that can change about a document while it keeps its key."""

_Uploads = list[tuple[int | None, UploadInfo]]


@dataclass(frozen=True, slots=True)
class _CachedDocument:
    document: Document
    changeable: Row[Any]
    nbytes: int


@dataclass(frozen=True, slots=True)
class _OwnerDocuments:
    state: tuple[int | None, ...]
    entries: dict[int, _CachedDocument]
    uploads: _Uploads
    attached: dict[int, list[Document]] = field(default_factory=dict)
    """By a conversation's key, the documents of other conversations that it uses, as if they were its own."""

    def weight(self) -> int:
        documents = sum(entry.nbytes for entry in self.entries.values())
        return min(_DOCUMENT_BYTES * (1 + len(self.uploads)) + documents, _MAX_COUNTED_BYTES)


class DocumentCache(OwnerCache[_OwnerDocuments]):
    """Holds each owner's documents. After a change, only the documents that changed are read again."""

    def __init__(self, database: Database) -> None:
        super().__init__(database.caches, _CACHE_BYTES, _OwnerDocuments.weight)
        self._database = database

    def contents(self, session: Session, owners: Collection[str]) -> tuple[list[Document], _Uploads]:
        """Return the owners' documents, oldest first and the library's last, and their unread uploads.

        The library's uploads are left out. It takes one query while nothing changes.
        """
        held = self._held(session, owners)
        documents = [entry.document for each in held for entry in each.entries.values()]
        return documents, [upload for each in held for upload in each.uploads]

    def seen_from(
        self, session: Session, owner: str, conversation_pk: int | None
    ) -> tuple[list[Document], list[UploadInfo]]:
        """Return the documents and unread uploads that one conversation sees, in the order of `contents`."""
        seen, documents, uploads = (None, conversation_pk), [], []
        for held in self._held(session, [owner, LIBRARY]):
            own = [each.document for each in held.entries.values() if each.document.conversation_pk in seen]
            documents += own + held.attached.get(conversation_pk or 0, [])
            uploads += [upload for attached_to, upload in held.uploads if attached_to in seen]
        return documents, uploads

    def _held(self, session: Session, owners: Collection[str]) -> list[_OwnerDocuments]:
        states = session.exec(_STATES_BY_NAME, params={"names": list(owners)}).all()
        states = sorted(states, key=lambda state: state[0].name == LIBRARY)
        return [self._current(session, *state) for state in states]

    async def drop_erased(self, owner_pk: int) -> None:
        """Drop the documents that are gone, and keep the others: a library is slow to load."""
        if self.get(owner_pk):
            try:
                await self._database.read(self._refresh, owner_pk)
            except StorageError:
                self.discard(owner_pk)

    def _refresh(self, session: Session, owner_pk: int) -> None:
        if state := session.exec(_STATES.where(col(Owner.pk) == owner_pk)).first():
            self._current(session, *state)
        else:
            self.discard(owner_pk)

    def _current(self, session: Session, owner: Owner, *numbers: int | None) -> _OwnerDocuments:
        """Return the owner's documents and uploads, loaded again if the cached ones are out of date."""
        state = (owner.erasures, owner.branch_changes, *numbers)
        if not any(numbers):
            self.discard(owner.pk)
            return _OwnerDocuments(state, {}, [])
        cached = self.get(owner.pk)
        if cached is None or cached.state != state:
            entries = _load(session, owner, cached.entries if cached else {})
            uploads = [] if owner.name == LIBRARY else unread_uploads(session, owner.name)
            cached = _OwnerDocuments(state, entries, uploads, _load_attached(session, owner, entries))
            self.put(owner.pk, cached)
        return cached


def _load_attached(
    session: Session, owner: Owner, entries: dict[int, _CachedDocument]
) -> dict[int, list[Document]]:
    attached: dict[int, list[Document]] = {}
    for row in session.exec(select(Attachment).filter_by(owner_pk=owner.pk).order_by(col(Attachment.pk))):
        if entry := entries.get(row.document_pk):
            as_own = replace(entry.document, conversation_pk=row.conversation_pk, created_at=row.created_at)
            attached.setdefault(row.conversation_pk, []).append(as_own)
    return attached


def _load(session: Session, owner: Owner, known: dict[int, _CachedDocument]) -> dict[int, _CachedDocument]:
    """Load an owner's visible documents, reusing the entries in `known` that have not changed."""
    rows = session.connection().execute(_CHANGEABLE, {"owner_pk": owner.pk}).all()
    visible = {row.pk: row for row in rows if WHOLE not in (row.hidden or ())}
    entries = {pk: entry for pk, entry in known.items() if entry.changeable == visible.get(pk)}
    for pks in batches(visible.keys() - entries.keys(), lambda _: 1, _ROWS_A_QUERY):
        for row in session.exec(select(DocumentRow).where(col(DocumentRow.pk).in_(pks))):
            changeable = visible[row.pk]
            document = row.load(in_library=owner.name == LIBRARY, size=changeable.size)
            document = _masked(document, changeable.hidden)
            entries[row.pk] = _CachedDocument(document, changeable, _size_of(document.content))
    return {pk: entries[pk] for pk in visible}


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
