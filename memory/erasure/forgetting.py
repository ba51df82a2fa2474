"""Forgetting a fact or a topic: its history goes, and every turn that retells it is hidden.

Prompts, upkeep and search leave hidden text out, so nothing can bring the fact back.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlmodel import Session, col, delete, select

from memory.derived.erasure_rules import Erasure, record_erasure
from memory.erasure.retellings.erased import note_hidden_words
from memory.erasure.retellings.of_facts import FactScan, ForgottenFact
from memory.erasure.retellings.of_topics import ForgottenTopic
from memory.erasure.retellings.paraphrases import Paraphrases
from memory.erasure.retellings.scan import MessageAddress
from memory.erasure.targets import Detail, Target
from memory.errors import NotFound
from memory.key_info.facts import Statement, read_statements, require_fact, require_owners_fact
from memory.key_info.labels import is_note
from memory.key_info.tables import StatementRow
from memory.key_info.values import comparable
from memory.key_info.writing import add_statements
from memory.messages.ratings import drop_comments
from memory.messages.titles import drop_titles
from memory.messages.turn_responses import mask_system_texts
from memory.store.database import Database
from memory.store.owners import lock_owner
from memory.store.tables import REMOVED, Message, mask
from memory.text import Span

_SAMPLE_MESSAGES = 1000
_SAMPLED_TOKENS = 1000


@dataclass(frozen=True, slots=True)
class Forgotten:
    """What one forgetting did. It holds nothing of what was forgotten."""

    owner_pk: int
    facts: int
    messages: int
    keys: Sequence[str]
    """The keys of the facts that were identifiers. Any other key may tell too much."""
    similar: int
    """How many facts stayed that have its words, because they seem to say something else."""


async def forget(database: Database, owner: str, fact_id: str, paraphrases: Paraphrases | None = None) -> int:
    """Delete a fact and hide its retellings. Returns the owner's key, for `Eraser.settle`.

    Raises `NotFound` for an unknown fact.
    """
    fact = await database.read(require_owners_fact, owner, fact_id)
    target = Target([Detail(fact, fact.statements)])
    return (await forget_target(database, owner, target, paraphrases)).owner_pk


async def forget_target(
    database: Database,
    owner: str,
    target: Target,
    paraphrases: Paraphrases | None,
    request: Message | None = None,
    conclude: Callable[[Session, Forgotten], None] = lambda *_: None,
) -> Forgotten:
    """Delete a target's facts, and hide its remarks and every retelling. `Eraser.settle` must follow.

    In `request`, the message that asked for this, only the words that tell the target are hidden.
    `conclude` runs in the transaction that completes the work. Raises `NotFound` if a fact has gone.
    """
    while True:
        fact, others = await database.read(_build_fact, target, request)
        known: defaultdict[MessageAddress, list[Span]] = defaultdict(list)
        for remark in target.remarks:
            known[remark.address].append(remark.span)
        if paraphrases:
            other_lines = [_as_line(statement) for statement in reversed(others)]
            for line in {_as_line(each) for each in fact.values if fact.can_be_reworded(each)}:
                for address, spans in (await paraphrases.find(owner, line, other_lines)).items():
                    known[address].extend(spans)
        scan = FactScan(target.owner_pk, fact, known, request)
        await scan.run(database)
        await mask_system_texts(database, owner, fact.mentions_in)
        if forgotten := await database.write(_finish, owner, target, scan, conclude):
            return forgotten


def _finish(
    session: Session,
    owner: str,
    target: Target,
    scan: FactScan,
    conclude: Callable[[Session, Forgotten], None],
) -> Forgotten | None:
    """Hide what the scan found, and delete the facts.

    Returns None, and changes nothing, if a fact has changed during the scan, which must then be repeated.
    """
    row = lock_owner(session, owner)
    if row.pk != target.owner_pk:
        raise NotFound("The owner has been deleted.")
    to_delete = _statements_to_delete(session, target)
    if to_delete != scan.fact.statements:
        return None
    scan.finish(session, row)
    record_erasure(session, Erasure(row))
    drop_comments(session, row.pk, scan.fact.is_told_in)
    drop_titles(session, row.pk, scan.fact.is_told_in)
    session.exec(delete(StatementRow).where(col(StatementRow.pk).in_([each.pk for each in to_delete])))
    erased, similar = {statement.fact_id for statement in to_delete}, set()
    left = list(read_statements(session, row.pk))
    people = {each.about for each in (*to_delete, *left) if each.about}
    for statement in left:
        if scan.fact.only_resembles(statement, people):
            if scan.fact.is_restated_by(statement.key, statement.value) or scan.fact.mentions_in(
                statement.value
            ):
                similar.add(statement.fact_id)
        elif not scan.fact.spares(statement.subject) and _mask_or_delete(session, statement, scan.fact):
            erased.add(statement.fact_id)
    # A reply can retell such a message without naming its topic, just as it can a deleted one.
    for conversation, pk in {(remark.address[0], remark.message.pk) for remark in target.remarks}:
        if message := session.get(Message, pk):
            note_hidden_words(session, conversation, message)
    keys = {
        each.key
        for each in scan.fact.values
        if not (target.remarks or scan.fact.can_be_reworded(each) or scan.fact.words_in(each.key))
        and not is_note(each.key)
    }
    messages = sum(role != "tool" for role in scan.found.values())
    forgotten = Forgotten(row.pk, len(erased), messages, sorted(keys), len(similar))
    conclude(session, forgotten)
    return forgotten


def _statements_to_delete(session: Session, target: Target) -> list[Statement]:
    """Return a target's statements, and those of the facts inside them, such as an order number in a note."""
    own = [
        statement
        for detail in target.details
        for statement in require_fact(session, target.owner_pk, detail.fact.current.fact_id).statements
        if detail.is_whole_fact or statement in detail.statements
    ]
    whole = {detail.fact.id for detail in target.details if detail.is_whole_fact}
    merged = col(StatementRow.fact_id).in_(_with_predecessors(session, target.owner_pk, whole) - whole)
    own += read_statements(session, target.owner_pk, merged)
    sources = [statement for statement in own if statement.message_pk and not statement.withdraws]
    neighbours = read_statements(
        session, target.owner_pk, col(StatementRow.message_pk).in_({each.message_pk for each in sources})
    )
    inside = {
        other.fact_id
        for other in neighbours
        for statement in sources
        if other.message_pk == statement.message_pk
        and not other.withdraws
        and statement.start <= other.start
        and other.end <= statement.end
    } - {statement.fact_id for statement in own}
    chosen = col(StatementRow.fact_id).in_(inside) | col(StatementRow.pk).in_([each.pk for each in own])
    return list(read_statements(session, target.owner_pk, chosen))


def _with_predecessors(session: Session, owner_pk: int, fact_ids: set[str]) -> set[str]:
    """Return these facts' ids with those of the facts that they took the place of.

    A fact that took their place is left out, since it may hold a new value.
    """
    merges = list(read_statements(session, owner_pk, col(StatementRow.merged_into).is_not(None)))
    while more := {each.fact_id for each in merges if each.merged_into in fact_ids} - fact_ids:
        fact_ids = fact_ids | more
    return fact_ids


def _build_fact(
    session: Session, target: Target, request: Message | None
) -> tuple[ForgottenFact, list[Statement]]:
    """Return the fact to search for, and the statements that will stay.

    Its matchers give less weight to words that are also common in the rest of the owner's memory.
    """
    to_delete, owner_pk = _statements_to_delete(session, target), target.owner_pk
    if said := [remark.line for remark in target.remarks]:
        speaker = request.name if request else None
        fact: ForgottenFact = ForgottenTopic(to_delete, target.topic_words, said, speaker)
    else:
        fact = ForgottenFact(to_delete)
    others = [
        statement
        for statement in read_statements(
            session, owner_pk, col(StatementRow.pk).not_in([each.pk for each in to_delete])
        )
        if not fact.is_restated_by(statement.key, statement.value)
    ]
    short = select(Message.text).where(Message.owner_pk == owner_pk, Message.tokens < _SAMPLED_TOKENS)
    sample = session.exec(short.order_by(col(Message.pk).desc()).limit(_SAMPLE_MESSAGES)).all()
    fact.discount("\n".join(map(_as_line, others)), sample)
    return fact, others


def _as_line(statement: Statement) -> str:
    return f"{statement.key}: {statement.value}"


def _mask_or_delete(session: Session, statement: Statement, fact: ForgottenFact) -> bool:
    """Mask the forgotten values in another statement, or delete it if what is left still gives them away.

    Returns whether it was deleted.
    """
    key, value = (mask(text, fact.mentions_in(text)) for text in (statement.key, statement.value))
    is_emptied = value != statement.value and not comparable(value)
    is_lost = is_emptied or fact.is_restated_by(key, value)
    if is_lost and statement.withdraws:  # Without it, the fact that it ended would hold again.
        is_lost, value = False, REMOVED
    if is_lost or (key, value) != (statement.key, statement.value):
        session.exec(delete(StatementRow).where(col(StatementRow.pk) == statement.pk))
        if not is_lost:
            add_statements(session, [statement.as_row() | {"key": key, "value": value}])
    return is_lost
