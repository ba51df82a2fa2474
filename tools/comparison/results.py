"""Stored explanations of changes. Each quotes two texts, so it is deleted with either."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import JSON, UniqueConstraint
from sqlmodel import Field, Session, SQLModel, col, select

from memory.errors import Conflict
from memory.llm.model import Json
from memory.store.database import Database, upsert
from memory.store.owners import lock_owner_if_any
from memory.store.tables import Owner, belongs_to, primary_key
from tools.document import Document
from tools.documents.earlier_versions import EarlierVersion
from tools.documents.excerpts import Excerpt
from tools.documents.tables import DocumentRow


class ComparisonResult(SQLModel, table=True):
    """The result of one step in comparing a document with another, or with its earlier version."""

    __tablename__ = "comparison_result"
    __table_args__ = (UniqueConstraint("new_document_pk", "old_document_pk", "key"),)

    pk: int = primary_key()
    new_document_pk: int = belongs_to("document", index=False)
    old_document_pk: int = belongs_to("document")
    earlier_version_pk: int | None = belongs_to("earlier_version", default=None)
    key: str
    value: Json = Field(sa_type=JSON)


@dataclass(frozen=True, slots=True)
class ComparisonResults:
    """The stored results about two of an owner's drafts."""

    database: Database
    owner: Owner
    old: Document
    new: Document

    async def load(self, keys: Sequence[str]) -> dict[str, Json]:
        wanted = select(ComparisonResult.key, ComparisonResult.value).where(
            ComparisonResult.new_document_pk == self.new.pk,
            ComparisonResult.old_document_pk == self.old.pk,
            col(ComparisonResult.key).in_(keys),
        )
        return await self.database.read(
            lambda session: {key: dict(value) for key, value in session.exec(wanted)}
        )

    async def store(self, source: Excerpt | None, key: str, value: Json) -> None:
        """Store a result. Raises `Conflict` if either draft has gone, which ends the run."""
        await self.database.write(self._store, key, value)

    def _store(self, session: Session, key: str, value: Json) -> None:
        lock_owner_if_any(session, self.owner.name)
        pks = {self.old.pk, self.new.pk}
        documents = session.exec(select(DocumentRow.pk).where(col(DocumentRow.pk).in_(pks))).all()
        earlier = select(EarlierVersion.pk).where(EarlierVersion.document_pk == self.old.pk)
        earlier_pk = session.exec(earlier).first() if len(pks) == 1 else None
        if len(documents) + bool(earlier_pk) < 2:
            raise Conflict("A draft was deleted or replaced while it was compared.", code="document_changed")
        drafts = {
            "old_document_pk": self.old.pk,
            "new_document_pk": self.new.pk,
            "earlier_version_pk": earlier_pk,
        }
        session.exec(
            upsert(session, ComparisonResult).values(**drafts, key=key, value=value).on_conflict_do_nothing()
        )
