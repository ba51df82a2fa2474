"""Key info: a small set of current values for each owner, each with its source."""

import hashlib
from collections.abc import Sequence
from itertools import pairwise

from sqlalchemy import bindparam, func
from sqlmodel import Session, col, delete, select

from memory.derived.erasure_rules import Erasure, erasure_rule
from memory.key_info.capture.batch import ReadAhead, in_messages
from memory.key_info.capture.reader import Capture
from memory.key_info.changes import ChangeWriter
from memory.key_info.extraction.claims import Extracted
from memory.key_info.extraction.known import Embed, KnownFacts, Vector
from memory.key_info.facts import Fact, FactSet, read_statements, require_owners_fact
from memory.key_info.secret_marking import mark_reported_secret
from memory.key_info.selection import PromptFacts, choose_facts
from memory.key_info.tables import StatementRow
from memory.key_info.unchecked import add_unchecked, caveats, remove_unchecked
from memory.key_info.writing import add_statements, new_fact_id, store_captured
from memory.store.caches import OwnerCache
from memory.store.database import Database
from memory.store.owners import find_owner
from memory.store.tables import Message, Owner, now
from memory.workers import compute

_CACHED_STATEMENTS = 50_000
_CACHED_VECTORS = 10_000
_ASKING_ROLES = ("assistant", "agent")
_MESSAGE_CHANGES = (
    select(Owner.branch_changes + Owner.erasures).where(Owner.pk == bindparam("owner_pk")).scalar_subquery()
)
# Statements never change and their keys only rise, so these three numbers name an owner's whole state.
_VERSION = select(func.count(), func.coalesce(func.max(StatementRow.pk), 0), _MESSAGE_CHANGES).where(
    StatementRow.owner_pk == bindparam("owner_pk")
)


class KeyInfoCache:
    """Stores owners' facts, and keeps those in use in memory.

    Methods that take a session run inside the caller's transaction; writes need the owner's lock.
    """

    def __init__(
        self, database: Database, key_phrases: Sequence[str] = (), embed: Embed = lambda _: None
    ) -> None:
        self._database = database
        self._capture = Capture(key_phrases)
        self._fact_sets = OwnerCache[tuple[int, FactSet]](
            database.caches, _CACHED_STATEMENTS, lambda cached: cached[1].size + 1
        )
        self._embed = embed
        self._vectors = OwnerCache[Vector](database.caches, _CACHED_VECTORS, lambda _: 1)

    async def read_ahead(self, messages: Sequence[tuple[str, str]]) -> ReadAhead:
        """Find the values in (role, text) pairs in advance, so that `capture` holds the lock briefly."""
        exchanges = [
            (text, before if before_role in _ASKING_ROLES else None)
            for (before_role, before), (role, text) in pairwise([("", ""), *messages])
            if role == "user"
        ]
        chars = sum(len(text) for text, _ in exchanges)
        return dict(zip(exchanges, await compute(chars, in_messages, self._capture, exchanges), strict=True))

    def capture(
        self, session: Session, message: Message, previous: Message | None, ahead: ReadAhead | None = None
    ) -> None:
        """Store the values in a user's message that can be found without a model.

        `previous` tells what a bare answer is the answer to.
        """
        if message.role != "user":
            return
        add_unchecked(session, message)
        question = previous.visible_text if previous and previous.role in _ASKING_ROLES else None
        exchange = (message.visible_text, question)
        values = ahead[exchange] if ahead and exchange in ahead else self._capture.in_message(*exchange)
        if values:
            store_captured(session, message, values)

    def capture_document(
        self, session: Session, owner_pk: int, document_id: str, text: str, conversation_pk: int | None = None
    ) -> None:
        """Store a document's key phrases, in place of those of an earlier version."""
        _delete_statements_of(session, owner_pk, document_id)
        rows = [
            {"fact_id": new_fact_id(), "key": found.key, "value": text[found.start : found.end]}
            | {"start": found.start, "end": found.end}
            for found in self._capture.in_document(text)
        ]
        source = {"document_id": document_id, "conversation_pk": conversation_pk, "origin": "document"}
        add_statements(session, rows, owner_pk=owner_pk, subject=document_id, said_at=now(), **source)

    def recapture_document(
        self,
        session: Session,
        owner_pk: int,
        document_id: str,
        texts: tuple[str, str],
        conversation_pk: int | None,
    ) -> None:
        """Move a document's key phrases from one reading of its file to the next, which `texts` holds.

        What both readings say stays as the owner left it, so a forgotten value does not come back.
        """
        before, after = (
            {(each.key, text[each.start : each.end]): each for each in self._capture.in_document(text)}
            for text in texts
        )
        of_document = select(StatementRow).filter_by(owner_pk=owner_pk, document_id=document_id)
        rows = [
            row.model_dump(exclude={"pk"}) for row in session.exec(of_document.order_by(col(StatementRow.pk)))
        ]
        new = {"subject": document_id, "document_id": document_id, "origin": "document", "said_at": now()}
        rows += [
            new | {"fact_id": new_fact_id(), "key": key, "value": value}
            for key, value in after
            if (key, value) not in before
        ]
        _delete_statements_of(session, owner_pk, document_id)
        for row in rows:
            if found := after.get((row["key"], row["value"])):
                moved = row | {"start": found.start, "end": found.end, "conversation_pk": conversation_pk}
                add_statements(session, [moved], owner_pk=owner_pk)

    def known(self, session: Session, owner_pk: int, messages: Sequence[Message]) -> KnownFacts:
        """Return the facts that a model's reading of these messages may change."""

        def embed(text: str) -> Vector | None:
            # By hash, since a reading in flight may add to the cache after an erasure has emptied it.
            key = hashlib.blake2b(text.encode(), digest_size=16).digest()
            if (vector := self._vectors.get(owner_pk, key)) is None and (
                vector := self._embed(text)
            ) is not None:
                self._vectors.put(owner_pk, vector, key)
            return vector

        return KnownFacts.for_reading(self._fact_set(session, owner_pk).ranked, messages, embed)

    def store_reading(
        self, session: Session, owner_pk: int, messages: Sequence[Message], changes: Sequence[Extracted]
    ) -> None:
        """Apply the changes that a model read in some messages, and mask the secrets that it pointed out."""
        for secret in (change for change in changes if change.is_secret):
            mark_reported_secret(session, secret.message, (secret.found.start, secret.found.end))
        writer = ChangeWriter(session, owner_pk)
        for change in changes:
            if not change.is_secret:
                writer.apply(change)
        remove_unchecked(session, [message.pk for message in messages])

    def for_prompt(
        self,
        session: Session,
        owner_pk: int,
        question: str,
        facts_through: int,
        max_tokens: int,
        asking: Message | None = None,
    ) -> PromptFacts:
        """Choose the facts for a prompt, within `max_tokens`. Those stated after `asking` are left out."""
        facts = self._fact_set(session, owner_pk)
        if asking and facts.last_turns.get(asking.conversation_pk, 0) > asking.turn:
            facts = facts.only(
                lambda each: each.conversation_pk != asking.conversation_pk or (each.turn or 0) <= asking.turn
            )
        doubts = caveats(session, owner_pk, asking) if facts.ranked else []
        return choose_facts(facts, question, facts_through, max_tokens, doubts)

    def newest_pk(self, session: Session, owner_pk: int) -> int:
        """Return the key of the owner's newest statement, or 0 if there is none."""
        return self._version(session, owner_pk)[1]

    async def facts(self, owner: str) -> list[Fact]:
        """Return the facts that a model or an agent may see: the pinned ones, then the newest."""
        return [fact for fact in await self.listed(owner) if not fact.is_withheld]

    async def listed(self, owner: str) -> list[Fact]:
        """Return the facts that the owner sees, which include the withheld ones."""
        return (await self._database.read(self._owners_fact_set, owner)).listed

    async def withdrawn(self, owner: str) -> list[Fact]:
        """Return the facts that a message has ended, the last to end first."""
        return (await self._database.read(self._owners_fact_set, owner)).withdrawn

    async def fact(self, owner: str, fact_id: str) -> Fact:
        """Return one of the owner's facts. Raises `NotFound` for an unknown id."""
        return await self._database.read(require_owners_fact, owner, fact_id)

    def _owners_fact_set(self, session: Session, owner: str) -> FactSet:
        row = find_owner(session, owner)
        return self._fact_set(session, row.pk) if row else FactSet()

    def _version(self, session: Session, owner_pk: int) -> tuple[int, int, int]:
        """Return the number of statements, the newest one's key, and a count of changes to messages."""
        size, newest_pk, changes = session.connection().execute(_VERSION, {"owner_pk": owner_pk}).one()
        return size, newest_pk, changes

    def _fact_set(self, session: Session, owner_pk: int) -> FactSet:
        """Return the owner's facts from the cache, after loading any statements that it lacks.

        Call it in read transactions only: what a write has added may yet be rolled back.
        """
        size, newest_pk, changes = self._version(session, owner_pk)
        cached = self._fact_sets.get(owner_pk)
        version, facts = (size, newest_pk), cached[1] if cached and cached[0] == changes else FactSet()
        if (facts.size, facts.newest_pk) == version:
            return facts
        facts = facts.adding(read_statements(session, owner_pk, col(StatementRow.pk) > facts.newest_pk))
        if (facts.size, facts.newest_pk) != version:
            facts = FactSet().adding(read_statements(session, owner_pk))
        self._fact_sets.put(owner_pk, (changes, facts))
        return facts


@erasure_rule(StatementRow)
def _delete_documents_statements(session: Session, erasure: Erasure) -> None:
    """Delete the key info of deleted documents. A message's statements go by their cascading key."""
    for document_id in erasure.deleted_document_ids:
        _delete_statements_of(session, erasure.owner.pk, document_id)


def _delete_statements_of(session: Session, owner_pk: int, document_id: str) -> None:
    of_document = (col(StatementRow.owner_pk) == owner_pk) & (col(StatementRow.document_id) == document_id)
    session.exec(delete(StatementRow).where(of_document))
