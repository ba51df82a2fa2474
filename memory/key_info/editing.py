"""Adding and editing facts at the owner's request."""

from datetime import timedelta

from sqlmodel import Session

from memory.errors import InvalidInput, StaleWork
from memory.key_info.capture.phrases import note
from memory.key_info.capture.secrets import holds_secret, mentions_password, names_secret
from memory.key_info.facts import USER, Fact, require_fact
from memory.key_info.labels import sole_kind
from memory.key_info.values import MAX_KEY_CHARS, MAX_VALUE_CHARS, FoundValue
from memory.key_info.writing import add_statements, facts_with_values, new_fact_id, sole_fact_id
from memory.store.database import Database
from memory.store.owners import lock_owner
from memory.store.tables import Message, now
from memory.text import Span


async def remember(
    database: Database, owner: str, value: str, key: str | None = None, subject: str = USER
) -> Fact:
    """Store a pinned fact. Without a key, `value` is read like the words after "remember that"."""
    _require_storable(key or "", value)
    found = FoundValue(key, 0, len(value), sole_kind(key)) if key else note(value, 0, len(value))
    value = value[found.start : found.end]

    def write(session: Session) -> Fact:
        owner_pk = lock_owner(session, owner).pk
        if found.replaces:
            fact_id = sole_fact_id(subject, found.replaces)
        else:
            same = facts_with_values(session, owner_pk, subject, [value])
            repeated = (each.fact_id for each in same if each.key == found.key and not each.is_replaced)
            fact_id = next(repeated, new_fact_id())
        row = {"fact_id": fact_id, "key": found.key, "value": value, "pinned": True}
        add_statements(session, [row], owner_pk=owner_pk, subject=subject, origin="manual", said_at=now())
        return _make_current(session, require_fact(session, owner_pk, fact_id), value)

    return await database.write(write)


async def remember_said(database: Database, owner: str, message: Message, span: Span) -> Fact:
    """Pin the words of a message as a fact that cites it. Words that a fact already holds pin that fact."""
    start, end = span
    value, subject = message.text[start:end], message.name or USER
    _require_storable("", value)

    def write(session: Session) -> Fact:
        owner_pk = lock_owner(session, owner).pk
        if (stored := session.get(Message, message.pk)) is None or stored.hidden != message.hidden:
            raise StaleWork("The message has been erased.")
        if stored.remembered_text[start:end] != value:
            raise InvalidInput("Secrets are never kept as key info.", code="secret_refused")
        same = (
            each for each in facts_with_values(session, owner_pk, subject, [value]) if not each.is_replaced
        )
        fact_id, key, *_ = next(same, (new_fact_id(), "note"))
        row = {"fact_id": fact_id, "key": key, "value": value, "pinned": True, "start": start, "end": end}
        source = {"conversation_pk": message.conversation_pk, "message_pk": message.pk, "origin": "manual"}
        add_statements(
            session, [row], owner_pk=owner_pk, subject=subject, said_at=message.created_at, **source
        )
        return require_fact(session, owner_pk, fact_id)

    return await database.write(write)


async def revise(
    database: Database, owner: str, fact_id: str, value: str | None = None, pinned: bool | None = None
) -> Fact:
    """Give a fact a new value, which leaves the old one as history, or pin or unpin it."""

    def write(session: Session) -> Fact:
        owner_pk = lock_owner(session, owner).pk
        fact = require_fact(session, owner_pk, fact_id)
        if value is not None:
            _require_storable(fact.current.key, value)
            fact = _make_current(session, fact, value)
        if pinned not in (None, fact.pinned):
            add_statements(session, [fact.current.as_row() | {"pinned": pinned}])
        return require_fact(session, owner_pk, fact_id)

    return await database.write(write)


def _make_current(session: Session, fact: Fact, value: str) -> Fact:
    """Store `value` as the fact's current value, unless it is that already."""
    old = fact.current
    if old.value == value:
        return fact
    # An imported message can be dated in the future, and the owner's word must still win.
    said_at = max(now(), old.said_at + timedelta(microseconds=1))
    row = {"fact_id": old.fact_id, "subject": old.subject, "key": old.key, "value": value}
    add_statements(session, [row], owner_pk=old.owner_pk, origin="edited", said_at=said_at)
    return require_fact(session, old.owner_pk, old.fact_id)


def _require_storable(key: str, value: str) -> None:
    if not value.strip() or len(value) > MAX_VALUE_CHARS:
        raise InvalidInput(f"value: it must hold from 1 to {MAX_VALUE_CHARS} characters.")
    if len(key) > MAX_KEY_CHARS:
        raise InvalidInput(f"key: it may hold {MAX_KEY_CHARS} characters.")
    if names_secret(key) or mentions_password(value) or holds_secret(f"{key}: {value}"):
        raise InvalidInput("Passwords and card numbers are never kept as key info.", code="secret_refused")
