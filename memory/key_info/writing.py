"""Storing statements, and deciding which fact each belongs to. Every write needs the owner's lock."""

import hashlib
import secrets
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from sqlalchemy import bindparam, exists, func, tuple_
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, delete, insert, select

from memory.key_info.facts import USER, read_statements
from memory.key_info.labels import EMAIL, PHONE, UNKNOWN_CODE, is_vague, kind_of
from memory.key_info.tables import Origin, StatementRow
from memory.key_info.values import JUST_SAID, FoundValue, comparable
from memory.store.tables import IS_LIVE, Message

_FOLDED_CHARS = 100
_CORRECTION_REACH_MESSAGES = 6
"""How many messages back "sorry, I meant ..." can refer."""

_LAST_STATEMENTS = (
    select(func.max(StatementRow.pk))
    .where(
        StatementRow.owner_pk == bindparam("owner_pk"),
        StatementRow.subject == bindparam("subject"),
        col(StatementRow.folded).in_(bindparam("values", expanding=True)),
        col(StatementRow.document_id).is_(None),
    )
    .group_by(col(StatementRow.fact_id), col(StatementRow.folded))
)
_STATED, _LATER = aliased(StatementRow), aliased(StatementRow)
_IS_REPLACED = exists().where(
    col(_LATER.owner_pk) == _STATED.owner_pk,
    col(_LATER.fact_id) == _STATED.fact_id,
    col(_LATER.folded) != _STATED.folded,
    tuple_(col(_LATER.said_at), col(_LATER.pk)) > tuple_(col(_STATED.said_at), col(_STATED.pk)),
    ~exists().where(col(Message.pk) == _LATER.message_pk, col(Message.superseded)),
)
_FACTS_WITH_VALUES = (
    select(_STATED.fact_id, _STATED.key, _STATED.folded, _IS_REPLACED)
    .where(col(_STATED.pk).in_(_LAST_STATEMENTS))
    .order_by(col(_STATED.pk).desc())
)
_RECENT_MESSAGES = (
    select(Message.pk)
    .where(Message.conversation_pk == bindparam("conversation_pk"), Message.seq < bindparam("seq"), IS_LIVE)
    .order_by(col(Message.seq).desc())
    .limit(_CORRECTION_REACH_MESSAGES)
    .correlate(None)
)
_RECENTLY_CAPTURED = (
    select(StatementRow)
    .join(Message)
    .where(
        col(StatementRow.message_pk).in_(_RECENT_MESSAGES),
        StatementRow.subject == bindparam("subject"),
        StatementRow.origin == "captured",
    )
    .order_by(col(Message.seq).desc(), col(StatementRow.start).desc())
)


class KnownValue(NamedTuple):
    """A value that a fact has or had, in its indexed form."""

    fact_id: str
    key: str
    folded: str
    is_replaced: bool = False


def store_found_values(
    session: Session, message: Message, found_values: Sequence[FoundValue], origin: Origin
) -> None:
    """Store the values found in a message, each under the fact that it repeats, replaces or starts."""
    text, subject = message.visible_text, message.name or USER
    values = [text[found.start : found.end] for found in found_values]
    named = values + [found.corrects for found in found_values if found.corrects]
    earlier = facts_with_values(session, message.owner_pk, subject, named)
    rows = []
    for found, value in zip(found_values, values, strict=True):
        if (fact := _fact_for(session, message, found, index_form(value), earlier)) is None:
            continue
        earlier.insert(0, fact)
        rows.append(
            {"fact_id": fact.fact_id, "key": fact.key, "value": value, "pinned": found.pinned or None}
            | {"start": found.start, "end": found.end}
        )
    source = {"conversation_pk": message.conversation_pk, "message_pk": message.pk, "origin": origin}
    add_statements(
        session, rows, owner_pk=message.owner_pk, subject=subject, said_at=message.created_at, **source
    )


def add_statements(session: Session, rows: Sequence[dict[str, Any]], **shared: Any) -> None:
    """Insert statements. `shared` gives the columns that are the same in every row."""
    if rows:
        complete = [
            {"start": 0, "end": 0} | shared | row | {"folded": index_form(row["value"])} for row in rows
        ]
        session.connection().execute(insert(StatementRow), complete)


def delete_facts(session: Session, owner_pk: int, fact_ids: set[str]) -> None:
    chosen = (col(StatementRow.owner_pk) == owner_pk) & col(StatementRow.fact_id).in_(fact_ids)
    session.exec(delete(StatementRow).where(chosen))


def facts_with_values(
    session: Session, owner_pk: int, subject: str, values: Sequence[str]
) -> list[KnownValue]:
    """Return a subject's facts that have or had any of these values, the last stated first."""
    wanted = {"owner_pk": owner_pk, "subject": subject, "values": list(map(index_form, values))}
    return [KnownValue(*row) for row in session.exec(_FACTS_WITH_VALUES, params=wanted)]


def sole_fact_id(subject: str, kind: str) -> str:
    """Return the id of the fact of a kind that a subject has only one of, such as a phone."""
    return hashlib.blake2b(f"{subject}\0{comparable(kind)}".encode(), digest_size=8).hexdigest()


def new_fact_id() -> str:
    # Not a hash of the value: the id outlives a value that is corrected and then erased.
    return secrets.token_hex(8)


def index_form(value: str) -> str:
    """Return a value as the `folded` column holds it: comparable, and hashed if it is long."""
    folded = comparable(value) or value
    return folded if len(folded) <= _FOLDED_CHARS else hashlib.blake2b(folded.encode()).hexdigest()


def _fact_for(
    session: Session, message: Message, found: FoundValue, folded: str, earlier: Sequence[KnownValue]
) -> KnownValue | None:
    """Return the fact that a found value belongs to, or None if the value is not to be stored."""
    key = found.key
    same = next((each for each in earlier if each.folded == folded and _may_be_same(each.key, key)), None)
    if same and same.is_replaced and found.corrects is None:
        # Mentioning an old address does not move anyone back, but an old typo can be a real order.
        if not found.replaces and (is_vague(key) or kind_of(key) in (PHONE, EMAIL)):
            return None
        same = None
    # "I meant B", about an order that is known already, only changes the topic.
    same = same or _corrected_fact(session, message, found, folded, earlier)
    if found.replaces:
        fact_id = sole_fact_id(message.name or USER, found.replaces)
        if same and same.fact_id != fact_id and (is_vague(same.key) or same.key == key):
            _merge(session, message.owner_pk, same.fact_id, fact_id)
        return KnownValue(fact_id, key, folded)
    if same:
        says_more = not is_vague(key) and (is_vague(same.key) or key.endswith(same.key))
        return KnownValue(same.fact_id, key if says_more else same.key, folded)
    return None if key == UNKNOWN_CODE else KnownValue(new_fact_id(), key, folded)


def _may_be_same(key: str, other: str) -> bool:
    """Return whether equal values under these two keys can be one fact.

    Order 1001 is not invoice 1001, but an account may be a savings account.
    """
    one, two = kind_of(key), kind_of(other)
    return is_vague(key) or is_vague(other) or one.endswith(two) or two.endswith(one)


def _corrected_fact(
    session: Session, message: Message, found: FoundValue, folded: str, earlier: Sequence[KnownValue]
) -> KnownValue | None:
    """Return the fact that a value corrects: the one that it names, or the speaker's last of its kind."""
    if found.corrects is None:
        return None
    if found.corrects != JUST_SAID:
        return next((each for each in earlier if each.folded == index_form(found.corrects)), None)
    nearby = {
        "conversation_pk": message.conversation_pk,
        "subject": message.name or USER,
        "seq": message.seq,
    }
    for statement in session.exec(_RECENTLY_CAPTURED, params=nearby).all():
        if is_vague(found.key) or is_vague(statement.key):
            if SequenceMatcher(None, statement.folded, folded).ratio() >= 0.5:
                return KnownValue(statement.fact_id, statement.key, statement.folded)
        elif statement.key == found.key or (not found.replaces and statement.key.endswith(found.key)):
            return KnownValue(statement.fact_id, statement.key, statement.folded)
    return None


def _merge(session: Session, owner_pk: int, fact_id: str, into: str) -> None:
    """Move one fact's statements into another.

    This is for a phone or an address that was nobody's in particular and turns out to be the speaker's own.
    """
    moved = list(read_statements(session, owner_pk, col(StatementRow.fact_id) == fact_id))
    delete_facts(session, owner_pk, {fact_id})
    add_statements(session, [statement.as_row() | {"fact_id": into} for statement in moved])
