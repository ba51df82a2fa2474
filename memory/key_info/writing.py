"""Storing findings, which is where it is decided what supersedes what. All need the owner's lock."""

import hashlib
import secrets
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

from sqlalchemy import bindparam
from sqlmodel import Session, col, insert, select

from memory.key_info.finding import Finding, fold
from memory.key_info.labels import CORRECTION, is_vague
from memory.key_info.ledger import USER
from memory.key_info.tables import Origin, Statement
from memory.store.tables import Message

_FOLDED_CHARS = 100
_CORRECTION_REACH = 6
"""How many messages back "sorry, I meant ..." can refer."""

_SAME_VALUE = (
    select(Statement.folded, Statement.fact_id, Statement.key)
    .where(
        Statement.owner_pk == bindparam("owner_pk"),
        Statement.subject == bindparam("subject"),
        col(Statement.folded).in_(bindparam("values", expanding=True)),
        col(Statement.document_id).is_(None),
    )
    .order_by(col(Statement.pk))
)
_JUST_SAID = (
    select(Statement)
    .join(Message)
    .where(
        Message.conversation_pk == bindparam("conversation_pk"),
        col(Message.seq).between(bindparam("first"), bindparam("last")),
        Statement.subject == bindparam("subject"),
        Statement.origin == "captured",
    )
    .order_by(col(Message.seq).desc(), col(Statement.start).desc())
)


def store_findings(session: Session, message: Message, findings: Sequence[Finding], origin: Origin) -> None:
    text, subject = message.visible_text, message.name or USER
    values = [text[finding.start : finding.end] for finding in findings]
    named = values + [finding.corrects for finding in findings if finding.corrects]
    earlier = facts_with_values(session, message.owner_pk, subject, named)
    rows = []
    for finding, value in zip(findings, values, strict=True):
        folded, key = index_form(value), finding.key
        # "I meant B" about an order that is known already only changes the topic.
        is_new = folded not in earlier
        if is_new and finding.corrects and index_form(finding.corrects) in earlier:
            fact_id, key = earlier[index_form(finding.corrects)]
        elif is_new and finding.corrects == "" and (wrong := _just_said(session, message, key, folded)):
            fact_id, key = wrong.fact_id, wrong.key
        elif is_new and key == CORRECTION:
            continue
        elif finding.replaces:
            fact_id = sole_fact_id(subject, finding.replaces)
        else:
            fact_id, earlier_key = earlier.setdefault(folded, (new_fact_id(), key))
            key = earlier_key if is_vague(key) else key
        rows.append(
            {"fact_id": fact_id, "key": key, "value": value, "pinned": finding.pinned or None}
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
        session.connection().execute(insert(Statement), complete)


def facts_with_values(
    session: Session, owner_pk: int, subject: str, values: Sequence[str]
) -> dict[str, tuple[str, str]]:
    """By each value's `index_form`, the id and the key that it was last stated under."""
    wanted = {"owner_pk": owner_pk, "subject": subject, "values": list(map(index_form, values))}
    return {folded: (id, key) for folded, id, key in session.exec(_SAME_VALUE, params=wanted)}


def sole_fact_id(subject: str, kind: str) -> str:
    """The id of the fact that a subject has only one of."""
    return hashlib.blake2b(f"{subject}\0{fold(kind)}".encode(), digest_size=8).hexdigest()


def new_fact_id() -> str:
    # Not a hash of the value: the id outlives a value that is corrected and then erased.
    return secrets.token_hex(8)


def index_form(value: str) -> str:
    folded = fold(value) or value
    return folded if len(folded) <= _FOLDED_CHARS else hashlib.blake2b(folded.encode()).hexdigest()


def _just_said(session: Session, message: Message, key: str, folded: str) -> Statement | None:
    """The speaker's last identifier of the same kind."""
    nearby = {
        "conversation_pk": message.conversation_pk,
        "subject": message.name or USER,
        "first": message.seq - _CORRECTION_REACH,
        "last": message.seq - 1,
    }
    for said in session.exec(_JUST_SAID, params=nearby):
        looks_alike = SequenceMatcher(None, said.folded, folded).ratio() >= 0.5
        if said.key == key or (looks_alike and (is_vague(key) or is_vague(said.key))):
            return said
    return None
