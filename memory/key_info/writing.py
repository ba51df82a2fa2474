"""Storing and deleting statements. Every write needs the owner's lock."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, func
from sqlmodel import Session, col, delete, insert, select

from memory.key_info.facts import USER
from memory.key_info.labels import is_contact, is_vague, kind_of
from memory.key_info.tables import StatementRow
from memory.key_info.values import FoundValue, comparable
from memory.store.tables import Message

_FOLDED_CHARS = 100

_LAST_STATEMENTS = (
    select(func.max(StatementRow.pk))
    .where(
        StatementRow.owner_pk == bindparam("owner_pk"),
        StatementRow.subject == bindparam("subject"),
        col(StatementRow.folded).in_(bindparam("values", expanding=True)),
        col(StatementRow.document_id).is_(None),
        ~col(StatementRow.withdraws),
    )
    .group_by(col(StatementRow.fact_id), col(StatementRow.folded))
)
_FACTS_WITH_VALUES = (
    select(StatementRow.fact_id, StatementRow.key, StatementRow.folded)
    .where(col(StatementRow.pk).in_(_LAST_STATEMENTS))
    .order_by(col(StatementRow.pk).desc())
)
_UNSET = {"start": 0, "end": 0, "about": None, "is_unread": False, "withdraws": False, "merged_into": None}


class KnownValue(NamedTuple):
    """A value that a fact has or had, in its indexed form."""

    fact_id: str
    key: str
    folded: str


def store_captured(session: Session, message: Message, found_values: Sequence[FoundValue]) -> None:
    """Store what capture found in a message as unread, each value under the fact that has it, if any."""
    text = message.visible_text
    values = [text[found.start : found.end] for found in found_values]
    earlier = facts_with_values(session, message.owner_pk, message.name or USER, values)
    rows = []
    for found, value in zip(found_values, values, strict=True):
        folded = index_form(value)
        same = (each for each in earlier if each.folded == folded and _may_be_same(each.key, found.key))
        fact_id = next((each.fact_id for each in same), None) or new_fact_id()
        earlier.insert(0, KnownValue(fact_id, found.key, folded))
        rows.append(
            {"fact_id": fact_id, "key": found.key, "value": value, "start": found.start, "end": found.end}
        )
    add_statements(session, rows, origin="captured", is_unread=True, **source_columns(message))


def source_columns(message: Message) -> dict[str, Any]:
    """Return the columns that a statement takes from its message."""
    return {
        "owner_pk": message.owner_pk,
        "conversation_pk": message.conversation_pk,
        "message_pk": message.pk,
        "subject": message.name or USER,
        "said_at": message.created_at,
    }


def add_statements(session: Session, rows: Sequence[dict[str, Any]], **shared: Any) -> None:
    """Insert statements. `shared` gives the columns that are the same in every row."""
    if rows:
        complete = [_UNSET | shared | row | {"folded": index_form(row["value"])} for row in rows]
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


def new_fact_id() -> str:
    # Not a hash of the value: the id outlives a value that is corrected and then erased.
    return secrets.token_hex(8)


def index_form(value: str) -> str:
    """Return a value as the `folded` column holds it: comparable, and hashed if it is long."""
    folded = comparable(value) or value
    return folded if len(folded) <= _FOLDED_CHARS else hashlib.blake2b(folded.encode()).hexdigest()


def _may_be_same(known_key: str, key: str) -> bool:
    """Return whether equal values under these two keys can be one fact.

    Order 1001 is not invoice 1001, but an account may be a savings account.
    """
    one, two = kind_of(known_key), kind_of(key)
    return is_contact(key) or is_vague(key) or is_vague(known_key) or one in two or two in one
