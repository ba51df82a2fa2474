"""The search index of documents: writing it in the background, and caching it in memory."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from sqlalchemy import Index, bindparam, case, exists, func
from sqlmodel import Field, Session, col, select, update

from memory.derived.search_index import IndexColumns
from memory.errors import StaleWork
from memory.packing import batches
from memory.search.encoder import Encoder
from memory.search.index.cached_index import (
    QUICKLY_ANALYSED_TOKENS,
    QUICKLY_LOADED_TOKENS,
    CachedIndex,
    FarBehind,
    encode_units,
)
from memory.search.index.rows import vector_columns
from memory.search.units import NO_VECTORS, SKETCH, UNIT, Keywords
from memory.store.database import Database, upsert
from memory.store.leases import Job
from memory.store.owners import relock_owner
from memory.store.tables import Owner, belongs_to
from memory.workers import compute
from tools.document import Document
from tools.documents.tables import DocumentRow
from tools.search.section_units import analyse_content
from tools.tables.columns import has_free_text
from tools.tables.grids import is_spreadsheet

PART_UNITS = 32
"""Few enough that a search reads little beyond its candidates' codes."""

_PARTS_AT_ONCE = 8
_KEYWORD_PARTS_AT_ONCE = 128
_DOCUMENTS_A_QUERY = 500
_LONG_SPREADSHEET_TOKENS = 100_000
_BYTES_A_DOCUMENT = 600


class DocumentIndex(IndexColumns, table=True):
    """One part of a document's stored index, which holds up to `PART_UNITS` units.

    Keywords are stored first, and part 0 last of all, so it marks them as complete. Vectors follow.
    """

    __tablename__ = "document_index"
    __table_args__ = (Index("ix_document_index_encoder", "encoder", "document_pk"),)

    document_pk: int = belongs_to("document", primary_key=True, index=False)
    part: int = Field(primary_key=True)


_OF_DOCUMENT = col(DocumentIndex.document_pk) == bindparam("pk")
_SKETCHES = case((col(DocumentIndex.encoder) == bindparam("encoder"), DocumentIndex.sketches))
_OF_DOCUMENTS = col(DocumentIndex.document_pk).in_(bindparam("pks", expanding=True))
_ANALYSED = select(DocumentIndex.document_pk).where(_OF_DOCUMENTS, DocumentIndex.part == 0)
_PARTS = (
    select(DocumentIndex.part, _SKETCHES, DocumentIndex.units, DocumentIndex.terms)
    .add_columns(col(DocumentIndex.document_pk))
    .where(_OF_DOCUMENTS)
    .order_by(col(DocumentIndex.document_pk), col(DocumentIndex.part))
)
_LAST_ENCODED = (
    select(DocumentIndex.document_pk, func.count() - 1)
    .where(_OF_DOCUMENTS, DocumentIndex.encoder == bindparam("encoder"))
    .group_by(col(DocumentIndex.document_pk))
)
"""Parts are encoded in order, so counting them in the index is enough."""
_LATER_SKETCHES = (
    select(DocumentIndex.part, DocumentIndex.sketches)
    .where(
        _OF_DOCUMENT, DocumentIndex.part >= bindparam("part"), DocumentIndex.encoder == bindparam("encoder")
    )
    .order_by(col(DocumentIndex.part))
)
_CODES = select(DocumentIndex.part, DocumentIndex.sketches, DocumentIndex.codes).where(
    _OF_DOCUMENT,
    DocumentIndex.encoder == bindparam("encoder"),
    col(DocumentIndex.part).in_(bindparam("parts", expanding=True)),
)


class CachedDocumentIndex(CachedIndex):
    """The index of some of one owner's documents, as one corpus without their text.

    A unit's `thread` is its document's key. When it is asked for other documents, it loads only those that it
    lacks, and removes those that are not wanted.
    """

    def __init__(self, owner_pk: int, encoder: Encoder | None) -> None:
        self.wanted: dict[int, int] = {}
        """The tokens of each document that it was last asked for, which it may not have loaded yet."""
        super().__init__(owner_pk, encoder)

    def reset(self) -> None:
        super().reset()
        self.units_of: dict[int, range] = {}
        self._text_hashes: dict[int, int] = {}
        self._unencoded: dict[int, range] = {}
        """The parts of each document whose vectors are still to come."""

    @property
    def nbytes(self) -> int:
        return super().nbytes + _BYTES_A_DOCUMENT * len(self.units_of)

    def catch_up(self, documents: Sequence[Document], session: Session, quick_only: bool) -> None:
        """Make the index hold exactly these documents, with the vectors that are stored so far.

        With `quick_only`, it raises `FarBehind` if there is much to load.
        """
        # Hiding a part of a pasted text changes it under the same key. A string keeps its hash.
        missing = [each for each in documents if self._text_hashes.get(each.pk) != hash(each.content.text)]
        waiting = unanalysed(session, missing)
        if quick_only and (
            sum(each.tokens for each in missing) > QUICKLY_LOADED_TOKENS
            or sum(each.tokens for each in waiting) > QUICKLY_ANALYSED_TOKENS
        ):
            raise FarBehind
        self.keep_only({each.pk for each in documents} - {each.pk for each in missing})
        self._add_new_sketches(session)
        if missing:
            self._load(session, missing, {each.pk for each in waiting})

    def keep_only(self, pks: Collection[int]) -> None:
        """Remove every document whose key is not in `pks`."""
        if not (unwanted := [pk for pk in self.units_of if pk not in pks]):
            return
        gone = np.zeros(self.corpus.size, np.bool_)
        for pk in unwanted:
            units = self.units_of.pop(pk)
            gone[units.start : units.stop] = True
            del self._text_hashes[pk]
            self._unencoded.pop(pk, None)
        self.corpus.remove(gone)
        self.forget_codes()
        self._assign_units({pk: len(units) for pk, units in self.units_of.items()}, 0)

    def read_codes(self, session: Session, units: Sequence[int]) -> Iterable[tuple[int, bytes, bytes]]:
        wanted: dict[int, set[int]] = {}
        for unit, pk in zip(units, self.corpus.units["thread"][units].tolist(), strict=True):
            wanted.setdefault(pk, set()).add((unit - self.units_of[pk].start) // PART_UNITS)
        for pk, parts in wanted.items():
            params = {"pk": pk, "parts": list(parts), "encoder": self.encoder}
            for part, sketches, codes in session.connection().execute(_CODES, params).all():
                yield self.units_of[pk].start + part * PART_UNITS, sketches, codes

    def _load(self, session: Session, documents: Sequence[Document], waiting: Collection[int]) -> None:
        """Add documents to the corpus. Those in `waiting` have no stored keywords, and are analysed here."""
        stored: dict[int, list[Any]] = {}
        for pks in _key_batches(each.pk for each in documents if each.pk not in waiting):
            rows = session.connection().execute(_PARTS, {"pks": pks, "encoder": self.encoder})
            stored |= {pk: list(parts) for pk, parts in groupby(rows, lambda row: row.document_pk)}
        analysed = {
            each.pk: Keywords.from_bytes((row.units for row in parts), (row.terms for row in parts))
            if (parts := stored.get(each.pk))
            else analyse_content(each.content)
            for each in documents
        }
        sizes = {pk: len(keywords.units) for pk, keywords in analysed.items()}
        units = np.concatenate([each.units for each in analysed.values()])
        units["thread"] = np.repeat(list(sizes), list(sizes.values()))
        self._assign_units(sizes, self.corpus.size)
        self.corpus.extend(Keywords(units, np.concatenate([each.terms for each in analysed.values()])))
        self._text_hashes |= {each.pk: hash(each.content.text) for each in documents}
        for pk, size in sizes.items() if self.encoder else ():
            self._unencoded[pk] = range(-(-size // PART_UNITS))
            self._add_sketches(pk, [row[:2] for row in stored.get(pk, ())])

    def _assign_units(self, sizes: dict[int, int], first: int) -> None:
        """Give each document its range of units, in order from `first`."""
        for pk, size in sizes.items():
            self.units_of[pk] = range(first, first + size)
            first += size

    def _add_new_sketches(self, session: Session) -> None:
        for pks in _key_batches(list(self._unencoded)):
            params = {"pks": pks, "encoder": self.encoder}
            for pk, last in session.connection().execute(_LAST_ENCODED, params).all():
                if last >= (first := self._unencoded[pk].start):
                    later = {"pk": pk, "encoder": self.encoder, "part": first}
                    self._add_sketches(pk, session.connection().execute(_LATER_SKETCHES, later).all())

    def _add_sketches(self, pk: int, rows: Sequence[Any]) -> None:
        for part, stored in rows:
            if stored:
                sketches = np.frombuffer(stored, SKETCH)
                units = self.units_of[pk][part * PART_UNITS : (part + 1) * PART_UNITS]
                # Text that was analysed here with a span hidden may have been cut differently.
                if len(units) == len(sketches):
                    self.corpus.attach(np.arange(units.start, units.stop), sketches)
                if part == self._unencoded[pk].start:
                    self._unencoded[pk] = self._unencoded[pk][1:]
        if not self._unencoded[pk]:
            del self._unencoded[pk]


def unanalysed(session: Session, documents: Sequence[Document]) -> list[Document]:
    """Return the documents whose keywords are not stored yet."""
    queries = _key_batches(each.pk for each in documents)
    analysed = {pk for pks in queries for pk in session.exec(_ANALYSED, params={"pks": pks})}
    return [each for each in documents if each.pk not in analysed]


def _key_batches(pks: Iterable[int]) -> Iterable[list[int]]:
    return batches(pks, lambda _: 1, _DOCUMENTS_A_QUERY)


def documents_behind(session: Session, encoder: Encoder | None) -> list[Job]:
    """Return a job for each document that lacks keywords, or vectors from this encoder."""
    behind = ~exists().where(col(DocumentIndex.document_pk) == DocumentRow.pk, col(DocumentIndex.part) == 0)
    if encoder:
        # Two ranges, because an index cannot serve "not equal".
        other = (col(DocumentIndex.encoder) < encoder.name) | (col(DocumentIndex.encoder) > encoder.name)
        behind |= col(DocumentRow.pk).in_(select(DocumentIndex.document_pk).where(other))
    ready = select(Owner.name, DocumentRow.pk).join(DocumentRow).where(behind)
    return [Job(*row) for row in session.exec(ready)]


async def store_keywords(database: Database, document: Document) -> None:
    """Store a document's keywords unless they are there. Raises `StaleWork` if it goes meanwhile."""
    if not await database.read(unanalysed, [document]):
        return
    keywords = await compute(len(document.content.text), analyse_content, document.content)
    # In several writes, so that other owners' can come between.
    for rows in batches(_keyword_parts(keywords), lambda _: 1, _KEYWORD_PARTS_AT_ONCE):
        await database.write(
            _store, document, lambda session: upsert(session, DocumentIndex).on_conflict_do_nothing(), rows
        )


def is_long_spreadsheet(document: Document) -> bool:
    """Return whether encoding every row would take minutes. Then only rows with free text get vectors."""
    return document.tokens > _LONG_SPREADSHEET_TOKENS and is_spreadsheet(document.filename)


async def store_vectors(database: Database, encoder: Encoder, document: Document) -> None:
    """Store the vectors that are missing. Raises `StaleWork` if the document goes meanwhile."""
    stale = select(DocumentIndex.part, DocumentIndex.units).where(
        DocumentIndex.document_pk == document.pk, DocumentIndex.encoder != encoder.name
    )
    waiting = await database.read(lambda session: session.exec(stale.order_by(col(DocumentIndex.part))).all())
    for at in range(0, len(waiting), _PARTS_AT_ONCE):
        rows = []
        for part, units in waiting[at : at + _PARTS_AT_ONCE]:
            spans = np.frombuffer(units, UNIT)[["start", "end"]].tolist()
            texts = [document.content.text[start:end] for start, end in spans]
            wanted = list(filter(has_free_text, texts)) if is_long_spreadsheet(document) else texts
            vectors = dict(zip(wanted, await encode_units(encoder, wanted), strict=True))
            encoded = [vectors.get(text, NO_VECTORS) for text in texts]
            rows.append({"part": part} | vector_columns(encoder, encoded))
        await database.write(_store, document, lambda _: update(DocumentIndex), rows)


def _store(
    session: Session, document: Document, statement: Callable[[Session], Any], rows: list[dict[str, Any]]
) -> None:
    """Write a document's index rows under its owner's lock. Raises `StaleWork` if the document is gone."""
    if owner := session.get(Owner, document.owner_pk):
        relock_owner(session, owner, unchanged=False)
    if session.exec(select(DocumentRow.pk).where(DocumentRow.pk == document.pk)).first() is None:
        raise StaleWork("The document was deleted or replaced.")
    session.exec(statement(session), params=[row | {"document_pk": document.pk} for row in rows])


def _keyword_parts(keywords: Keywords) -> Iterator[dict[str, Any]]:
    """Yield a document's index rows, without vectors, the last part first."""
    ends = np.concatenate([[0], keywords.sizes.cumsum()])
    for at in reversed(range(0, max(len(keywords.units), 1), PART_UNITS)):
        units = keywords.units[at : at + PART_UNITS]
        terms = keywords.terms[ends[at] : ends[at + len(units)]]
        row = {"part": at // PART_UNITS, "units": units.tobytes(), "terms": terms.tobytes()}
        yield row | vector_columns(None, [])
