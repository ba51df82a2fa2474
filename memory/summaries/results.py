"""The results of compaction's model calls, stored as they arrive, so that none is paid for twice.

They outlive a failure, a restart and the erasure of other text. `erase_compaction_results` deletes them
with their own text.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sqlmodel import Session

from memory.errors import StaleWork
from memory.llm.model import Json, Model, ModelRequest
from memory.store.database import Database, upsert
from memory.store.leases import Lease
from memory.store.owners import relock_owner
from memory.store.tables import CompactionResult, Message, Owner

_ERASED = "The text that this work was based on has been erased."


def result_key(model: Model, request: ModelRequest) -> str:
    """Return the key for a request's stored result: a hash of the model, messages, schema and limit."""
    asked = json.dumps([model.info.name, request.messages, request.schema, request.max_tokens])
    return hashlib.sha256(asked.encode()).hexdigest()


@dataclass(slots=True)
class CompactionResults:
    """The results for one range of a conversation's turns."""

    database: Database
    owner: Owner
    """As it was before the range was read."""
    lease: Lease
    conversation_pk: int
    turns: tuple[int, int]
    find_changes: Callable[[Session], set[int]]
    """The keys of the rows that were read for this work, and have since been erased or changed."""
    _checked_at: int | None = field(default=None, init=False)

    async def get(self, key: str) -> Json | None:
        """Return the result that is stored under `key`, or None.

        Raises `StaleWork` if any of the range has been erased, since no model may be sent it now.
        """

        def read(session: Session) -> Json | None:
            if self._changes(session, session.get(Owner, self.owner.pk)):
                raise StaleWork(_ERASED)
            row = session.get(CompactionResult, (self.conversation_pk, key))
            return row.value if row else None

        return await self.database.read(read)

    async def put(self, key: str, value: Json, sources: Sequence[Message]) -> None:
        """Store a result that was made from `sources`. Raises `StaleWork` if they have been erased.

        Without `sources`, the result may hold words from anywhere in the range.
        """
        first, last = (sources[0].turn, sources[-1].turn) if sources else self.turns
        pks = {message.pk for message in sources}
        row = {"conversation_pk": self.conversation_pk, "key": key, "value": value}
        row |= {"first_turn": first, "last_turn": last, "only_seq": sources[0].seq if len(pks) == 1 else None}

        def write(session: Session) -> None:
            changed = self._changes(session, relock_owner(session, self.owner, unchanged=False))
            if changed & pks if pks else changed:
                raise StaleWork(_ERASED)
            self.lease.verify(session)
            self.lease.note_progress(session)
            session.exec(upsert(session, CompactionResult).values(row).on_conflict_do_nothing())

        await self.database.write(write)

    def _changes(self, session: Session, owner: Owner | None) -> set[int]:
        """Return the keys of the input rows that have changed. They are read again only after an erasure."""
        if owner is None:
            raise StaleWork(_ERASED)
        if owner.erasures in (self.owner.erasures, self._checked_at):
            return set()
        if not (changed := self.find_changes(session)):
            self._checked_at = owner.erasures
        return changed
