"""Forgetting a fact: its history goes, and every turn that retells it is hidden.

Prompts, upkeep and search leave hidden text out, so nothing can bring the fact back.
"""

from collections.abc import Sequence

from sqlmodel import Session, col, delete, select

from memory.derived.erasure_rules import Erasure, record_erasure
from memory.erasure.retellings.of_facts import FactScan, ForgottenFact
from memory.erasure.retellings.paraphrases import Paraphrases
from memory.erasure.retellings.scan import MessageAddress
from memory.key_info.facts import Statement, read_statements, require_fact, require_owners_fact
from memory.key_info.tables import StatementRow
from memory.key_info.values import comparable
from memory.key_info.writing import add_statements, delete_facts
from memory.store.database import Database
from memory.store.owners import lock_owner
from memory.store.tables import Message, mask
from memory.text import Span

_SAMPLE_MESSAGES = 1000
_SAMPLED_TOKENS = 1000


async def forget(database: Database, owner: str, fact_id: str, paraphrases: Paraphrases | None = None) -> int:
    """Delete a fact and hide its retellings. Returns the owner's key, for `Eraser.settle`.

    Raises `NotFound` for an unknown fact.
    """

    def begin(session: Session) -> tuple[ForgottenFact, list[Statement]]:
        owner_pk = require_owners_fact(session, owner, fact_id).current.owner_pk
        return _build_fact(session, _statements_to_delete(session, owner_pk, fact_id))

    while True:
        fact, others = await database.read(begin)
        reworded: dict[MessageAddress, list[Span]] = {}
        if paraphrases:
            other_lines = [_as_line(statement) for statement in reversed(others)]
            for line in {_as_line(each) for each in fact.statements if fact.can_be_reworded(each)}:
                for address, spans in (await paraphrases.find(owner, line, other_lines)).items():
                    reworded.setdefault(address, []).extend(spans)
        scan = FactScan(fact, reworded)
        await scan.run(database)
        if owner_pk := await database.write(_finish, owner, fact_id, scan):
            return owner_pk


def _finish(session: Session, owner: str, fact_id: str, scan: FactScan) -> int | None:
    """Hide what the scan found, delete the fact, and return the owner's key.

    Returns None, and changes nothing, if the fact has changed during the scan, which must then be repeated.
    """
    row = lock_owner(session, owner)
    to_delete = _statements_to_delete(session, row.pk, fact_id)
    if to_delete != scan.fact.statements:
        return None
    scan.finish(session, row)
    record_erasure(session, Erasure(row))
    delete_facts(session, row.pk, {statement.fact_id for statement in to_delete})
    for statement in list(read_statements(session, row.pk)):
        _mask_statement(session, statement, scan.fact)
    return row.pk


def _statements_to_delete(session: Session, owner_pk: int, fact_id: str) -> list[Statement]:
    """Return a fact's statements, and those of the facts inside them, such as an order number in a note."""
    own = require_fact(session, owner_pk, fact_id).statements
    sources = [statement for statement in own if statement.message_pk]
    neighbours = read_statements(
        session, owner_pk, col(StatementRow.message_pk).in_({each.message_pk for each in sources})
    )
    inside = {
        other.fact_id
        for other in neighbours
        for statement in sources
        if other.message_pk == statement.message_pk
        and statement.start <= other.start
        and other.end <= statement.end
    }
    return list(read_statements(session, owner_pk, col(StatementRow.fact_id).in_(inside | {fact_id})))


def _build_fact(session: Session, to_delete: Sequence[Statement]) -> tuple[ForgottenFact, list[Statement]]:
    """Return the fact to search for, and the statements that will stay.

    Its matchers give less weight to words that are also common in the rest of the owner's memory.
    """
    fact, owner_pk = ForgottenFact(to_delete), to_delete[0].owner_pk
    others = [
        statement
        for statement in read_statements(
            session, owner_pk, col(StatementRow.fact_id).not_in({each.fact_id for each in to_delete})
        )
        if not fact.is_restated_by(statement.key, statement.value)
    ]
    short = select(Message.text).where(Message.owner_pk == owner_pk, Message.tokens < _SAMPLED_TOKENS)
    sample = session.exec(short.order_by(col(Message.pk).desc()).limit(_SAMPLE_MESSAGES)).all()
    for matcher in fact.matchers:
        matcher.discount("\n".join(map(_as_line, others)), sample)
    return fact, others


def _as_line(statement: Statement) -> str:
    return f"{statement.key}: {statement.value}"


def _mask_statement(session: Session, statement: Statement, fact: ForgottenFact) -> None:
    """Mask the forgotten values in another statement, or delete it if what is left still gives them away."""
    key, value = (mask(text, fact.mentions_in(text)) for text in (statement.key, statement.value))
    is_emptied = value != statement.value and not comparable(value)
    is_lost = is_emptied or fact.is_restated_by(key, value)
    if is_lost or (key, value) != (statement.key, statement.value):
        session.exec(delete(StatementRow).where(col(StatementRow.pk) == statement.pk))
        if not is_lost:
            add_statements(session, [statement.as_row() | {"key": key, "value": value}])
