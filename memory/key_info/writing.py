"""Storing findings, which is where it is decided what replaces what. All need the owner's lock."""

import hashlib
import secrets
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from sqlalchemy import bindparam, exists, func, tuple_
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, delete, insert, select

from memory.key_info.facts import USER, read_statements
from memory.key_info.labels import CORRECTION, EMAIL, PHONE, is_vague, kind_of
from memory.key_info.tables import Origin, StatementRow
from memory.key_info.values import JUST_SAID, FoundValue, comparable
from memory.store.tables import IS_LIVE, Message

_FOLDED_CHARS = 100
_CORRECTION_REACH = 6
"""How many messages back "sorry, I meant ..." can refer."""

_LAST_SAYINGS = (
    select(func.max(StatementRow.pk))
    .where(
        StatementRow.owner_pk == bindparam("owner_pk"),
        StatementRow.subject == bindparam("subject"),
        col(StatementRow.folded).in_(bindparam("values", expanding=True)),
        col(StatementRow.document_id).is_(None),
    )
    .group_by(col(StatementRow.fact_id), col(StatementRow.folded))
)
_SAID, _LATER = aliased(StatementRow), aliased(StatementRow)
_IS_REPLACED = exists().where(
    col(_LATER.owner_pk) == _SAID.owner_pk,
    col(_LATER.fact_id) == _SAID.fact_id,
    col(_LATER.folded) != _SAID.folded,
    tuple_(col(_LATER.said_at), col(_LATER.pk)) > tuple_(col(_SAID.said_at), col(_SAID.pk)),
    ~exists().where(col(Message.pk) == _LATER.message_pk, col(Message.superseded)),
)
_WITH_VALUES = (
    select(_SAID.fact_id, _SAID.key, _SAID.folded, _IS_REPLACED)
    .where(col(_SAID.pk).in_(_LAST_SAYINGS))
    .order_by(col(_SAID.pk).desc())
)
_JUST_BEFORE = (
    select(Message.pk)
    .where(Message.conversation_pk == bindparam("conversation_pk"), Message.seq < bindparam("seq"), IS_LIVE)
    .order_by(col(Message.seq).desc())
    .limit(_CORRECTION_REACH)
    .correlate(None)
)
_JUST_SAID = (
    select(StatementRow)
    .join(Message)
    .where(
        col(StatementRow.message_pk).in_(_JUST_BEFORE),
        StatementRow.subject == bindparam("subject"),
        StatementRow.origin == "captured",
    )
    .order_by(col(Message.seq).desc(), col(StatementRow.start).desc())
)


class KnownValue(NamedTuple):
    fact_id: str
    key: str
    folded: str
    is_replaced: bool = False


def store_findings(
    session: Session, message: Message, findings: Sequence[FoundValue], origin: Origin
) -> None:
    text, subject = message.visible_text, message.name or USER
    values = [text[finding.start : finding.end] for finding in findings]
    named = values + [finding.corrects for finding in findings if finding.corrects]
    earlier = facts_with_values(session, message.owner_pk, subject, named)
    rows = []
    for finding, value in zip(findings, values, strict=True):
        if (fact := _fact_for(session, message, finding, index_form(value), earlier)) is None:
            continue
        earlier.insert(0, fact)
        rows.append(
            {"fact_id": fact.fact_id, "key": fact.key, "value": value, "pinned": finding.pinned or None}
            | {"start": finding.start, "end": finding.end}
        )
    source = {"conversation_pk": message.conversation_pk, "message_pk": message.pk, "origin": origin}
    add_statements(
        session, rows, owner_pk=message.owner_pk, subject=subject, said_at=message.created_at, **source
    )


def add_statements(session: Session, rows: Sequence[dict[str, Any]], **shared: Any) -> None:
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
    """A subject's facts that have or had any of these values, the last stated first."""
    wanted = {"owner_pk": owner_pk, "subject": subject, "values": list(map(index_form, values))}
    return [KnownValue(*row) for row in session.exec(_WITH_VALUES, params=wanted)]


def sole_fact_id(subject: str, kind: str) -> str:
    """The id of the fact that a subject has only one of."""
    return hashlib.blake2b(f"{subject}\0{comparable(kind)}".encode(), digest_size=8).hexdigest()


def new_fact_id() -> str:
    # Not a hash of the value: the id outlives a value that is corrected and then erased.
    return secrets.token_hex(8)


def index_form(value: str) -> str:
    folded = comparable(value) or value
    return folded if len(folded) <= _FOLDED_CHARS else hashlib.blake2b(folded.encode()).hexdigest()


def _fact_for(
    session: Session, message: Message, finding: FoundValue, folded: str, earlier: Sequence[KnownValue]
) -> KnownValue | None:
    """The fact that a finding belongs to, or None if it says nothing."""
    key = finding.key
    same = next((each for each in earlier if each.folded == folded and _may_be_same(each.key, key)), None)
    if same and same.is_replaced and finding.corrects is None:
        # Mentioning an old address does not move anyone back, but an old typo can be a real order.
        if not finding.replaces and (is_vague(key) or kind_of(key) in (PHONE, EMAIL)):
            return None
        same = None
    # "I meant B", about an order that is known already, only changes the topic.
    same = same or _corrected(session, message, finding, folded, earlier)
    if finding.replaces:
        fact_id = sole_fact_id(message.name or USER, finding.replaces)
        if same and same.fact_id != fact_id and (is_vague(same.key) or same.key == key):
            _merge(session, message.owner_pk, same.fact_id, fact_id)
        return KnownValue(fact_id, key, folded)
    if same:
        says_more = not is_vague(key) and (is_vague(same.key) or key.endswith(same.key))
        return KnownValue(same.fact_id, key if says_more else same.key, folded)
    return None if key == CORRECTION else KnownValue(new_fact_id(), key, folded)


def _may_be_same(key: str, other: str) -> bool:
    """Order 1001 is not invoice 1001, but an account may be a savings account."""
    one, two = kind_of(key), kind_of(other)
    return is_vague(key) or is_vague(other) or one.endswith(two) or two.endswith(one)


def _corrected(
    session: Session, message: Message, finding: FoundValue, folded: str, earlier: Sequence[KnownValue]
) -> KnownValue | None:
    """The fact whose value a finding corrects: the one it names, or the speaker's last of its kind."""
    if finding.corrects is None:
        return None
    if finding.corrects != JUST_SAID:
        return next((each for each in earlier if each.folded == index_form(finding.corrects)), None)
    nearby = {
        "conversation_pk": message.conversation_pk,
        "subject": message.name or USER,
        "seq": message.seq,
    }
    for said in session.exec(_JUST_SAID, params=nearby).all():
        if is_vague(finding.key) or is_vague(said.key):
            if SequenceMatcher(None, said.folded, folded).ratio() >= 0.5:
                return KnownValue(said.fact_id, said.key, said.folded)
        elif said.key == finding.key or (not finding.replaces and said.key.endswith(finding.key)):
            return KnownValue(said.fact_id, said.key, said.folded)
    return None


def _merge(session: Session, owner_pk: int, fact_id: str, into: str) -> None:
    """A phone or an address that was nobody's in particular has turned out to be the speaker's own."""
    moved = list(read_statements(session, owner_pk, col(StatementRow.fact_id) == fact_id))
    delete_facts(session, owner_pk, {fact_id})
    add_statements(session, [said.as_row() | {"fact_id": into} for said in moved])
