"""Erases whatever has reached the age that the operator set. The library is kept."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, union
from sqlmodel import Session, col, delete, or_, select

from assistant.access.ledger import delete_days_before
from assistant.support.tables import Handoff
from memory.derived.erasure_rules import Erasure, record_erasure
from memory.erasure.eraser import Eraser, erase_batch
from memory.key_info.tables import StatementRow
from memory.store.database import Database
from memory.store.owners import lock_owner
from memory.store.tables import Conversation, Message, Owner, now
from tools.documents.earlier_versions import EarlierVersion
from tools.documents.erasure import erase_next_document, erase_next_earlier_version
from tools.documents.tables import LIBRARY, Attachment, DocumentRow, Upload
from tools.documents.undo import delete_copies_before

_SWEEP_INTERVAL = timedelta(hours=1)


class Retention:
    def __init__(self, database: Database, eraser: Eraser, age: timedelta) -> None:
        self._database, self._eraser, self._age = database, eraser, age
        self.sweep_seconds = min(_SWEEP_INTERVAL, age).total_seconds()

    async def apply(self) -> None:
        """Erase every owner's expired messages, documents and key info, and their abandoned conversations."""
        cutoff = now() - self._age
        await self._database.write(delete_days_before, cutoff.date())
        if await self._database.write(delete_copies_before, cutoff):
            await self._database.scrub()
        for owner, owner_pk in await self._database.read(_owners_with_expired, cutoff):
            while await self._database.write(self._erase_some, owner, cutoff):
                pass
            await self._eraser.settle(owner_pk)
            await self._eraser.delete_conversations(owner, _is_abandoned(cutoff))

    def _erase_some(self, session: Session, name: str, cutoff: datetime) -> bool:
        """Erase one batch of an owner's expired data. Returns whether there may be more."""
        owner = lock_owner(session, name)
        # A message's age is no reason to hide the younger replies that agree with it.
        if erase_batch(session, owner, col(Message.created_at) < cutoff, with_retellings=False):
            return True
        if erase_next_document(session, owner, None, older_than=cutoff):
            return True
        if erase_next_earlier_version(session, owner, older_than=cutoff):
            return True
        record_erasure(session, Erasure(owner))
        session.exec(
            delete(StatementRow).where(col(StatementRow.owner_pk) == owner.pk, _was_entered_before(cutoff))
        )
        return False


def _owners_with_expired(session: Session, cutoff: datetime) -> Sequence[tuple[str, int]]:
    expired = union(
        *(
            select(table.owner_pk).where(table.created_at < cutoff)
            for table in (Message, DocumentRow, Upload)
        ),
        select(DocumentRow.owner_pk).join(EarlierVersion).where(EarlierVersion.created_at < cutoff),
        select(StatementRow.owner_pk).where(_was_entered_before(cutoff)),
        select(Conversation.owner_pk).where(_is_abandoned(cutoff)),
    )
    owners = select(Owner.name, Owner.pk).where(col(Owner.pk).in_(expired), Owner.name != LIBRARY)
    return session.exec(owners).all()


def _was_entered_before(cutoff: datetime) -> ColumnElement[bool]:
    """Match key info that was entered directly before the cutoff. The rest is erased with its source."""
    has_no_source = col(StatementRow.message_pk).is_(None) & col(StatementRow.document_id).is_(None)
    return has_no_source & (col(StatementRow.said_at) < cutoff)


def _is_abandoned(cutoff: datetime) -> ColumnElement[bool]:
    """Match conversations that are unchanged since the cutoff, with no younger document or handoff."""
    younger = [
        select(table.conversation_pk).where(table.conversation_pk == Conversation.pk, time >= cutoff).exists()
        for table, time in (
            (DocumentRow, DocumentRow.created_at),
            (Attachment, Attachment.created_at),
            (Upload, Upload.created_at),
            (Handoff, Handoff.since),
        )
    ]
    return (col(Conversation.updated_at) < cutoff) & ~or_(*younger)
