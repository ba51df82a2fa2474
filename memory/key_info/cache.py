"""Key info: a small set of current values for each owner, each with its source."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from sqlalchemy import bindparam, func
from sqlmodel import Session, col, delete, select

from memory.derived.erasure_rules import Erasure, erasure_rule
from memory.key_info.capture.batch import ReadAhead, in_messages
from memory.key_info.capture.reader import Capture
from memory.key_info.extraction.claims import Extracted
from memory.key_info.facts import Fact, FactSet, read_statements, require_owners_fact
from memory.key_info.secret_marking import mark_reported_secret
from memory.key_info.selection import PromptFacts, choose
from memory.key_info.tables import StatementRow
from memory.key_info.writing import add_statements, new_fact_id, store_findings
from memory.store.caches import OwnerCache
from memory.store.database import Database
from memory.store.owners import find_owner
from memory.store.tables import Message, Owner, now
from memory.workers import compute

__all__ = ["KeyInfoCache", "PromptFacts"]

_CACHED_STATEMENTS = 50_000
_KNOWN_KEYS = 40
_ASKERS = ("assistant", "agent")
_MESSAGE_CHANGES = (
    select(Owner.branch_changes + Owner.erasures).where(Owner.pk == bindparam("owner_pk")).scalar_subquery()
)
# Statements never change and their keys only rise, so these three numbers name an owner's whole state.
_VERSION = select(func.count(), func.coalesce(func.max(StatementRow.pk), 0), _MESSAGE_CHANGES).where(
    StatementRow.owner_pk == bindparam("owner_pk")
)


class KeyInfoCache:
    """Methods that take a session run inside the caller's transaction; writes need the owner's lock."""

    def __init__(self, database: Database, key_phrases: Sequence[str] = ()) -> None:
        self._database = database
        self._capture = Capture(key_phrases)
        self._fact_sets = OwnerCache[tuple[int, FactSet]](
            database.caches, _CACHED_STATEMENTS, lambda kept: kept[1].size + 1
        )

    async def read_ahead(self, messages: Sequence[tuple[str, str]]) -> ReadAhead:
        """Do the reading for `capture` before its transaction, from each message's role and text."""
        exchanges = [
            (text, before if before_role in _ASKERS else None)
            for (before_role, before), (role, text) in pairwise([("", ""), *messages])
            if role == "user"
        ]
        chars = sum(len(text) for text, _ in exchanges)
        return dict(zip(exchanges, await compute(chars, in_messages, self._capture, exchanges), strict=True))

    def capture(
        self, session: Session, message: Message, previous: Message | None, ahead: ReadAhead | None = None
    ) -> None:
        """Keep what needs no model. `previous` tells what a bare answer is the answer to."""
        if message.role != "user":
            return
        question = previous.visible_text if previous and previous.role in _ASKERS else None
        exchange = (message.visible_text, question)
        findings = ahead[exchange] if ahead and exchange in ahead else self._capture.in_message(*exchange)
        if findings:
            store_findings(session, message, findings, "captured")

    def capture_document(
        self, session: Session, owner_pk: int, document_id: str, text: str, conversation_pk: int | None = None
    ) -> None:
        """Keep a document's key phrases, in place of those of an earlier version."""
        _delete_statements_of(session, owner_pk, document_id)
        rows = [
            {"fact_id": new_fact_id(), "key": found.key, "value": text[found.start : found.end]}
            | {"start": found.start, "end": found.end}
            for found in self._capture.in_document(text)
        ]
        source = {"document_id": document_id, "conversation_pk": conversation_pk, "origin": "document"}
        add_statements(session, rows, owner_pk=owner_pk, subject=document_id, said_at=now(), **source)

    def record(self, session: Session, owner_pk: int, facts: Sequence[Extracted]) -> None:
        """Keep what a digest found, except in words that key info has already, under any key.

        The secrets that it pointed out are masked instead.
        """
        for secret in (fact for fact in facts if fact.is_secret):
            mark_reported_secret(session, secret.message, (secret.finding.start, secret.finding.end))
        details = (fact for fact in facts if not fact.is_secret)
        for message_pk, group in groupby(details, key=lambda fact: fact.message.pk):
            extracted = list(group)
            spans = select(StatementRow.start, StatementRow.end).where(
                StatementRow.owner_pk == owner_pk, StatementRow.message_pk == message_pk
            )
            taken = list(session.exec(spans))
            new = [
                fact.finding for fact in extracted if not any(fact.finding.overlaps(*span) for span in taken)
            ]
            if new:
                store_findings(session, extracted[0].message, new, "extracted")

    def for_prompt(
        self,
        session: Session,
        owner_pk: int,
        question: str,
        facts_through: int,
        max_tokens: int,
        asking: Message | None = None,
    ) -> PromptFacts:
        """Lines that together fit `max_tokens`, leaving out what was said after `asking`."""
        facts = self._fact_set(session, owner_pk)
        if asking and facts.last_turns.get(asking.conversation_pk, 0) > asking.turn:
            facts = facts.only(
                lambda said: said.conversation_pk != asking.conversation_pk or (said.turn or 0) <= asking.turn
            )
        return choose(facts, question, facts_through, max_tokens)

    def newest_pk(self, session: Session, owner_pk: int) -> int:
        return self._version(session, owner_pk)[1]

    def known(self, session: Session, owner_pk: int) -> list[str]:
        """The keys in use, newest first, so that a model can name the one that a new value replaces."""
        facts = self._fact_set(session, owner_pk).ranked
        keys = dict.fromkeys(fact.current.key for fact in facts if fact.current.origin != "captured")
        return list(keys)[:_KNOWN_KEYS]

    async def facts(self, owner: str) -> list[Fact]:
        """The owner's facts that a model or an agent may see: the pinned ones, then the newest."""
        return [fact for fact in await self.listed(owner) if not fact.is_withheld]

    async def listed(self, owner: str) -> list[Fact]:
        """The facts that the owner sees, which include the withheld ones."""

        def read(session: Session) -> list[Fact]:
            row = find_owner(session, owner)
            return self._fact_set(session, row.pk).listed if row else []

        return await self._database.read(read)

    async def fact(self, owner: str, fact_id: str) -> Fact:
        return await self._database.read(require_owners_fact, owner, fact_id)

    def _version(self, session: Session, owner_pk: int) -> tuple[int, int, int]:
        size, newest_pk, changes = session.connection().execute(_VERSION, {"owner_pk": owner_pk}).one()
        return size, newest_pk, changes

    def _fact_set(self, session: Session, owner_pk: int) -> FactSet:
        """For read transactions only: what a write has added may yet be rolled back."""
        size, newest_pk, changes = self._version(session, owner_pk)
        kept = self._fact_sets.get(owner_pk)
        version, facts = (size, newest_pk), kept[1] if kept and kept[0] == changes else FactSet()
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
    its = (col(StatementRow.owner_pk) == owner_pk) & (col(StatementRow.document_id) == document_id)
    session.exec(delete(StatementRow).where(its))
