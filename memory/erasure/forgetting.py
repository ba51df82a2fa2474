"""Forgetting a fact: its history goes, and every turn that retells it is hidden.

Prompts, upkeep and search leave hidden text out, so nothing can bring the fact back.
"""

from collections.abc import Sequence

from sqlmodel import Session, col, delete, select

from memory.derived.erasure_rules import Erasure, record_erasure
from memory.erasure.retellings.of_facts import FactScan, ForgottenFact
from memory.erasure.retellings.paraphrases import Paraphrases
from memory.erasure.retellings.scan import Address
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
        return _describe(session, _doomed(session, owner_pk, fact_id))

    while True:
        fact, others = await database.read(begin)
        reworded: dict[Address, list[Span]] = {}
        if paraphrases:
            rivals = [_claim(said) for said in reversed(others)]
            for claim in {_claim(said) for said in fact.statements if fact.can_be_reworded(said)}:
                for address, spans in (await paraphrases.find(owner, claim, rivals)).items():
                    reworded.setdefault(address, []).extend(spans)
        scan = FactScan(fact, reworded)
        await scan.run(database)
        if owner_pk := await database.write(_finish, owner, fact_id, scan):
            return owner_pk


def _finish(session: Session, owner: str, fact_id: str, scan: FactScan) -> int | None:
    """The owner's key, or None if the fact has changed during the scan, which must then be repeated."""
    row = lock_owner(session, owner)
    doomed = _doomed(session, row.pk, fact_id)
    if doomed != scan.fact.statements:
        return None
    scan.finish(session, row)
    record_erasure(session, Erasure(row))
    delete_facts(session, row.pk, {said.fact_id for said in doomed})
    for said in list(read_statements(session, row.pk)):
        _remove_from(session, said, scan.fact)
    return row.pk


def _doomed(session: Session, owner_pk: int, fact_id: str) -> list[Statement]:
    """A fact's statements, and those of the facts inside them, such as an order number in a note."""
    own = require_fact(session, owner_pk, fact_id).statements
    sources = [said for said in own if said.message_pk]
    neighbours = read_statements(
        session, owner_pk, col(StatementRow.message_pk).in_({s.message_pk for s in sources})
    )
    inside = {
        other.fact_id
        for other in neighbours
        for said in sources
        if other.message_pk == said.message_pk and said.start <= other.start and other.end <= said.end
    }
    return list(read_statements(session, owner_pk, col(StatementRow.fact_id).in_(inside | {fact_id})))


def _describe(session: Session, doomed: Sequence[Statement]) -> tuple[ForgottenFact, list[Statement]]:
    """The fact as it can be told from the rest of its owner's memory, and the statements that will stay."""
    fact, owner_pk = ForgottenFact(doomed), doomed[0].owner_pk
    others = [
        said
        for said in read_statements(
            session, owner_pk, col(StatementRow.fact_id).not_in({s.fact_id for s in doomed})
        )
        if not fact.is_restated_by(said.key, said.value)
    ]
    short = select(Message.text).where(Message.owner_pk == owner_pk, Message.tokens < _SAMPLED_TOKENS)
    sample = session.exec(short.order_by(col(Message.pk).desc()).limit(_SAMPLE_MESSAGES)).all()
    for matcher in fact.matchers:
        matcher.discount("\n".join(map(_claim, others)), sample)
    return fact, others


def _claim(said: Statement) -> str:
    return f"{said.key}: {said.value}"


def _remove_from(session: Session, said: Statement, fact: ForgottenFact) -> None:
    """Mask the forgotten values in another statement, or delete it if what is left still gives them away."""
    key, value = (mask(text, fact.mentions_in(text)) for text in (said.key, said.value))
    is_emptied = value != said.value and not comparable(value)
    is_lost = is_emptied or fact.is_restated_by(key, value)
    if is_lost or (key, value) != (said.key, said.value):
        session.exec(delete(StatementRow).where(col(StatementRow.pk) == said.pk))
        if not is_lost:
            add_statements(session, [said.as_row() | {"key": key, "value": value}])
