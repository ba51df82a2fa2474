"""Adding and editing facts at the owner's request."""

from datetime import timedelta

from sqlmodel import Session, col

from memory.errors import InvalidInput, StaleWork
from memory.key_info.capture.secrets import holds_secret, mentions_password, names_secret
from memory.key_info.facts import USER, Fact, FactSet, read_statements, require_fact
from memory.key_info.labels import NOTE, is_contact, kind_of, localised, sole_kind
from memory.key_info.tables import StatementRow
from memory.key_info.values import MAX_KEY_CHARS, MAX_VALUE_CHARS, comparable
from memory.key_info.writing import add_statements, facts_with_values, index_form, new_fact_id
from memory.store.database import Database
from memory.store.owners import lock_owner
from memory.store.tables import Message, now
from memory.text import Span


async def remember(
    database: Database, owner: str, value: str, key: str | None = None, subject: str = USER
) -> Fact:
    """Store a pinned fact. Without a key it is a note."""
    _require_storable(key or "", value)
    key = key or localised(NOTE, value)

    def write(session: Session) -> Fact:
        owner_pk = lock_owner(session, owner).pk
        same = (fact for fact in _holding(session, owner_pk, subject, value) if fact.current.key == key)
        fact = _replaced_by(session, owner_pk, subject, key) or next(same, None)
        fact_id = fact.id if fact else new_fact_id()
        row = {"fact_id": fact_id, "key": key, "value": value, "pinned": True}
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
        same = next(iter(_holding(session, owner_pk, subject, value)), None)
        fact_id, key = (same.id, same.current.key) if same else (new_fact_id(), localised(NOTE, value))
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
            _require_storable((fact.last_value or fact.current).key, value)
            fact = _make_current(session, fact, value)
        if pinned not in (None, fact.pinned):
            add_statements(session, [fact.current.as_row() | {"pinned": pinned}])
        return require_fact(session, owner_pk, fact_id)

    return await database.write(write)


def _holding(session: Session, owner_pk: int, subject: str, value: str) -> list[Fact]:
    """Return a subject's facts whose current value is this one."""
    ids = dict.fromkeys(each.fact_id for each in facts_with_values(session, owner_pk, subject, [value]))
    facts = (require_fact(session, owner_pk, id) for id in ids)
    return [fact for fact in facts if not fact.is_withdrawn and fact.current.folded == index_form(value)]


def _replaced_by(session: Session, owner_pk: int, subject: str, key: str) -> Fact | None:
    """Return the fact that a value typed in under this key replaces, if any."""
    if not (kind := sole_kind(key)):
        return None
    facts = FactSet().adding(read_statements(session, owner_pk, col(StatementRow.subject) == subject)).listed
    named = (fact for fact in facts if comparable(kind_of(fact.current.key)) == comparable(kind))
    # A contact that no model has read may be anybody's.
    return next((fact for fact in named if not (fact.current.is_unread and is_contact(key))), None)


def _make_current(session: Session, fact: Fact, value: str) -> Fact:
    """Store `value` as the fact's current value, unless it is that already."""
    old = fact.current
    if old.value == value and not old.withdraws:
        return fact
    # An imported message can be dated in the future, and the owner's word must still win.
    said_at = max(now(), old.said_at + timedelta(microseconds=1))
    last = fact.last_value or old
    row = {"fact_id": fact.id, "key": last.key or NOTE, "value": value, "about": last.about}
    add_statements(
        session, [row], owner_pk=old.owner_pk, subject=old.subject, origin="edited", said_at=said_at
    )
    return require_fact(session, old.owner_pk, old.fact_id)


def _require_storable(key: str, value: str) -> None:
    if not value.strip() or len(value) > MAX_VALUE_CHARS:
        raise InvalidInput(f"value: it must hold from 1 to {MAX_VALUE_CHARS} characters.")
    if len(key) > MAX_KEY_CHARS:
        raise InvalidInput(f"key: it may hold {MAX_KEY_CHARS} characters.")
    if names_secret(key) or mentions_password(value) or holds_secret(f"{key}: {value}"):
        raise InvalidInput("Passwords and card numbers are never kept as key info.", code="secret_refused")
