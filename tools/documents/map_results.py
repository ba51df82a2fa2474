"""Stored results of map steps, so that no text is read twice for one task."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from sqlalchemy import JSON, UniqueConstraint
from sqlmodel import Field, Session, SQLModel, col, select

from memory.errors import Conflict, StaleWork
from memory.llm.model import Json
from memory.packing import batches
from memory.store.database import Database, upsert
from memory.store.owners import relock_owner
from memory.store.tables import Owner, belongs_to, primary_key
from tools.documents.excerpts import Excerpt
from tools.documents.tables import DocumentRow

_OPENING_CHARS = 80
_KEYS_A_QUERY = 500
_LOOK_BACK_CHARS = 50_000
_MAX_SEARCHED_CHARS = 500_000_000


class MapResult(SQLModel, table=True):
    """The result of one map step over a span of a document.

    It is deleted with its document, and with the owner who asked. A re-upload moves it to the new version.
    """

    __tablename__ = "map_result"
    __table_args__ = (UniqueConstraint("owner_pk", "key"),)

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner", index=False)
    document_pk: int = belongs_to("document")
    key: str
    value: Json = Field(sa_type=JSON)
    source_opening: str
    source_length: int
    source_digest: str
    """These three recognise the text that was read in a later version of the document."""


@dataclass(frozen=True, slots=True)
class DocumentResults:
    """One owner's stored results about documents."""

    database: Database
    owner: Owner

    async def load(self, keys: Sequence[str]) -> dict[str, Json]:
        return await self.database.read(_load_results, self.owner, keys)

    async def store(self, source: Excerpt | None, key: str, value: Json) -> None:
        """Store a result. One without a source is not kept, as no document's deletion would reach it."""
        if source:
            await self.database.write(_store_result, self.owner, source, key, value)


def _load_results(session: Session, owner: Owner, keys: Sequence[str]) -> dict[str, Json]:
    """Return the owner's stored results for those of `keys` that have one."""
    found: dict[str, Json] = {}
    for some in batches(keys, lambda _: 1, _KEYS_A_QUERY):
        wanted = (MapResult.owner_pk == owner.pk, col(MapResult.key).in_(some))
        rows = session.exec(select(MapResult.key, MapResult.value).where(*wanted))
        found |= {key: dict(value) for key, value in rows}
    return found


def _store_result(session: Session, owner: Owner, source: Excerpt, key: str, value: Json) -> None:
    """Store the result of reading `source`, unless `key` has one already.

    Raises `Conflict` if the document or the owner has gone since the run began, which ends the run.
    """
    gone = Conflict("The document was deleted or replaced while it was read.", code="document_changed")
    try:
        relock_owner(session, owner, unchanged=False)
    except StaleWork:
        raise gone from None
    # The owner's lock does not cover a document of the library, so hold the row itself.
    row = select(DocumentRow.pk).where(DocumentRow.pk == source.document.pk)
    if not session.exec(row.with_for_update(read=True, key_share=True)).first():
        raise gone
    text = source.text
    insert = upsert(session, MapResult).values(
        owner_pk=owner.pk,
        document_pk=source.document.pk,
        key=key,
        value=value,
        source_opening=text[:_OPENING_CHARS],
        source_length=len(text),
        source_digest=_digest(text),
    )
    session.exec(insert.on_conflict_do_nothing())


def take_results(session: Session, document_pk: int) -> list[Json]:
    """Return copies of a document's results, for `restore_results`. Call it before the row is replaced."""
    rows = session.exec(
        select(MapResult).where(MapResult.document_pk == document_pk).order_by(col(MapResult.pk))
    )
    return [row.model_dump(exclude={"pk", "document_pk"}) for row in rows]


def restore_results(session: Session, results: Sequence[Json], row: DocumentRow) -> None:
    """Store earlier results under a document's new version, except those whose text it no longer has."""
    still_there = cache(_SourceFinder(row.text).has)
    session.add_all(
        MapResult(**result, document_pk=row.pk)
        for result in results
        if still_there(result["source_opening"], result["source_length"], result["source_digest"])
    )


class _SourceFinder:
    """Finds the text of earlier results in a new version. It runs in a write, so its work is limited."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._last_found = 0
        self._chars_left = _MAX_SEARCHED_CHARS

    def has(self, opening: str, length: int, digest: str) -> bool:
        """Return whether the text has a span with this opening, length and digest."""
        # Sources come roughly in document order, so the next one is most often just ahead.
        near = max(self._last_found - _LOOK_BACK_CHARS, 0)
        for start, end in ((near, len(self._text)), (0, near + len(opening))):
            while self._chars_left > 0:
                at = self._text.find(opening, start, end)
                self._chars_left -= end - start if at < 0 else at - start + length
                if at < 0:
                    break
                if _digest(self._text[at : at + length]) == digest:
                    self._last_found = at
                    return True
                start = at + 1
        return False


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
