"""The index of documents: writing it in the background, and mirroring it in memory."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Index, bindparam, case, exists, func
from sqlmodel import Field, Session, col, select, update

from memory.errors import Superseded
from memory.search.encoder import Encoder
from memory.search.index import Mirror, encode_units
from memory.search.tables import IndexColumns, vector_columns
from memory.search.units import SKETCH, UNIT, Keywords
from memory.store.database import Database, upsert
from memory.store.leases import Job
from memory.store.owners import relock_owner
from memory.store.tables import Owner, belongs_to
from tools.document import Document
from tools.section_units import analyse_content
from tools.tables import DocumentRow

PART_UNITS = 32
"""Few enough that a search reads little beyond its candidates' codes."""

_PARTS_AT_ONCE = 8


class DocumentIndex(IndexColumns, table=True):
    """`PART_UNITS` units of a document. All parts are stored at once with keywords; vectors follow."""

    __tablename__ = "document_index"
    __table_args__ = (Index("ix_document_index_encoder", "encoder", "document_pk"),)

    document_pk: int = belongs_to("document", primary_key=True, index=False)
    part: int = Field(primary_key=True)


_OF_DOCUMENT = col(DocumentIndex.document_pk) == bindparam("pk")
_SKETCHES = case((col(DocumentIndex.encoder) == bindparam("encoder"), DocumentIndex.sketches))
_PARTS = (
    select(DocumentIndex.part, _SKETCHES, DocumentIndex.units, DocumentIndex.terms)
    .where(_OF_DOCUMENT)
    .order_by(col(DocumentIndex.part))
)
_LAST_ENCODED = (
    select(DocumentIndex.document_pk, func.count() - 1)
    .where(col(DocumentIndex.document_pk).in_(bindparam("pks", expanding=True)))
    .where(DocumentIndex.encoder == bindparam("encoder"))
    .group_by(col(DocumentIndex.document_pk))
)
"""Parts are encoded in order, so counting them in the index is enough."""
_LATER_SKETCHES = select(DocumentIndex.part, DocumentIndex.sketches).where(
    _OF_DOCUMENT, DocumentIndex.part >= bindparam("part"), DocumentIndex.encoder == bindparam("encoder")
)
_CODES = select(DocumentIndex.part, DocumentIndex.sketches, DocumentIndex.codes).where(
    _OF_DOCUMENT,
    DocumentIndex.encoder == bindparam("encoder"),
    col(DocumentIndex.part).in_(bindparam("parts", expanding=True)),
)


class DocumentMirror(Mirror):
    """Some documents of one owner as one corpus. A unit's thread is its document's place among them."""

    def __init__(self, documents: Sequence[Document], encoder: Encoder | None) -> None:
        self._documents = documents
        super().__init__(encoder)

    def reset(self) -> None:
        super().reset()
        self.firsts: list[int] = []
        """Each document's first unit, and then the number of units."""
        self._unencoded: dict[int, set[int]] = {}

    @property
    def nbytes(self) -> int:
        return super().nbytes + sum(len(document.content.text) for document in self._documents)

    def catch_up(self, session: Session) -> None:
        if not self.firsts:
            self._load(session)
            return
        if not self._unencoded:
            return
        places = {self._documents[place].pk: place for place in self._unencoded}
        params = {"pks": list(places), "encoder": self.encoder}
        for pk, last in session.connection().execute(_LAST_ENCODED, params).all():
            if last >= (first := min(self._unencoded[places[pk]])):
                later = {"pk": pk, "encoder": self.encoder, "part": first}
                self._attach(places[pk], session.connection().execute(_LATER_SKETCHES, later).all())

    def read_codes(self, session: Session, units: Sequence[int]) -> Iterable[tuple[int, bytes, bytes]]:
        wanted: dict[int, set[int]] = {}
        for unit, place in zip(units, self.corpus.units["thread"][units].tolist(), strict=True):
            wanted.setdefault(place, set()).add((unit - self.firsts[place]) // PART_UNITS)
        for place, parts in wanted.items():
            params = {"pk": self._documents[place].pk, "parts": list(parts), "encoder": self.encoder}
            rows = session.connection().execute(_CODES, params).all()
            for part, sketches, codes in rows:
                yield self.firsts[place] + part * PART_UNITS, sketches, codes

    def _load(self, session: Session) -> None:
        stored, analysed = [], []
        for document in self._documents:
            rows = session.connection().execute(_PARTS, {"pk": document.pk, "encoder": self.encoder}).all()
            stored.append([row[:2] for row in rows])
            analysed.append(
                Keywords.from_bytes((row.units for row in rows), (row.terms for row in rows))
                if rows
                else analyse_content(document.content)
            )
        sizes = [len(each.units) for each in analysed]
        units = np.concatenate([each.units for each in analysed])
        units["thread"] = np.repeat(np.arange(len(sizes)), sizes)
        self.corpus.extend(Keywords(units, np.concatenate([each.terms for each in analysed])))
        self.firsts = np.cumsum([0, *sizes]).tolist()
        for place, size in enumerate(sizes if self.encoder else ()):
            self._unencoded[place] = set(range(-(-size // PART_UNITS)))
            self._attach(place, stored[place])

    def _attach(self, place: int, rows: Sequence[Any]) -> None:
        for part, stored in rows:
            if stored:
                sketches, first = np.frombuffer(stored, SKETCH), self.firsts[place] + part * PART_UNITS
                units = np.arange(first, min(first + PART_UNITS, self.firsts[place + 1]))
                # Text that was analysed here with a span hidden may have been cut differently.
                if len(units) == len(sketches):
                    self.corpus.attach(units, sketches)
                self._unencoded[place].discard(part)
        if not self._unencoded[place]:
            del self._unencoded[place]


def documents_behind(session: Session, encoder: Encoder | None) -> list[Job]:
    behind = ~exists().where(col(DocumentIndex.document_pk) == DocumentRow.pk)
    if encoder:
        # Two ranges, because an index cannot serve "not equal".
        other = (col(DocumentIndex.encoder) < encoder.name) | (col(DocumentIndex.encoder) > encoder.name)
        behind |= col(DocumentRow.pk).in_(select(DocumentIndex.document_pk).where(other))
    ready = select(Owner.name, DocumentRow.pk).join(DocumentRow).where(behind)
    return [Job(*row) for row in session.exec(ready)]


async def index_document(database: Database, encoder: Encoder | None, document: Document) -> None:
    """Store whatever is missing. Raises `Superseded` if the document goes meanwhile."""
    own = col(DocumentIndex.document_pk) == document.pk

    def store(session: Session, statement: Any, rows: list[dict[str, Any]]) -> None:
        owner = session.get(Owner, document.owner_pk)
        if owner:
            relock_owner(session, owner, unchanged=False)
        if session.exec(select(DocumentRow.pk).where(DocumentRow.pk == document.pk)).first() is None:
            raise Superseded("The document was deleted or replaced.")
        session.exec(statement(session), params=[row | {"document_pk": document.pk} for row in rows])

    if not await database.read(lambda session: session.scalar(select(exists().where(own)))):
        rows = await asyncio.to_thread(_keyword_parts, document)
        await database.write(
            store, lambda session: upsert(session, DocumentIndex).on_conflict_do_nothing(), rows
        )
    if not encoder:
        return
    stale = select(DocumentIndex.part, DocumentIndex.units).where(own, DocumentIndex.encoder != encoder.name)
    waiting = await database.read(lambda session: session.exec(stale.order_by(col(DocumentIndex.part))).all())
    for at in range(0, len(waiting), _PARTS_AT_ONCE):
        rows = []
        for part, units in waiting[at : at + _PARTS_AT_ONCE]:
            spans = np.frombuffer(units, UNIT)[["start", "end"]].tolist()
            encoded = await encode_units(encoder, [document.content.text[start:end] for start, end in spans])
            rows.append({"part": part} | vector_columns(encoder, encoded))
        await database.write(store, lambda _: update(DocumentIndex), rows)


def _keyword_parts(document: Document) -> list[dict[str, Any]]:
    keywords = analyse_content(document.content)
    ends = np.cumsum([0, *keywords.units["terms"]])
    rows = []
    for part, at in enumerate(range(0, max(len(keywords.units), 1), PART_UNITS)):
        units = keywords.units[at : at + PART_UNITS]
        terms = keywords.terms[ends[at] : ends[at + len(units)]]
        rows.append(
            {"part": part, "units": units.tobytes(), "terms": terms.tobytes()} | vector_columns(None, [])
        )
    return rows
