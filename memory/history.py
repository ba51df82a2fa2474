"""Reading what one turn may see: only what came before its question."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from memory.budget import Budget
from memory.key_info.cache import KeyInfoCache, PromptFacts
from memory.model import MESSAGE_OVERHEAD
from memory.store.tables import Conversation, Message, Owner, Summary

_PAGE = 128
_NEWEST_FIRST = (
    select(Message)
    .where(
        Message.conversation_pk == bindparam("conversation_pk"),
        Message.turn > bindparam("after"),
        Message.turn <= bindparam("through"),
        Message.role != "system",
    )
    .order_by(col(Message.turn).desc(), col(Message.seq).desc())
    .limit(_PAGE)
    .offset(bindparam("skip"))
)
_ROOTS = (
    select(Summary)
    .where(
        Summary.conversation_pk == bindparam("conversation_pk"),
        col(Summary.parent_pk).is_(None),
        Summary.last_turn <= bindparam("through"),
        col(Summary.text).is_not(None),
    )
    .order_by(col(Summary.first_turn))
)


@dataclass(frozen=True, slots=True)
class History:
    owner: Owner
    conversation: Conversation
    question: Message
    summaries: Sequence[Summary]
    facts: PromptFacts
    recent: Sequence[Message]
    """The turns since the last compaction, oldest first, or as many as a prompt could hold."""
    calls: list[Message]
    """The tool calls made so far for this question."""


def read_history(
    session: Session,
    owner: Owner,
    conversation: Conversation,
    question: Message,
    key_info: KeyInfoCache,
    budget: Budget,
) -> History:
    # A failed message can be sent again long after its turn was compacted.
    compacted = min(conversation.compacted_through, question.turn - 1)
    rows: list[Message] = []
    tokens = 0
    for row in _newest_first(session, conversation.pk, compacted, question.turn):
        if row.turn < question.turn:
            if tokens > budget.total and row.turn < rows[-1].turn:
                break
            tokens += min(row.tokens, budget.one_message) + MESSAGE_OVERHEAD
        rows.append(row)
    rows.reverse()
    return History(
        owner,
        conversation,
        question,
        summary_roots(session, conversation.pk, compacted) if compacted else [],
        key_info.for_prompt(
            session,
            owner.pk,
            question.visible_text,
            conversation.facts_through,
            budget.key_info,
            asking=question,
        ),
        [row for row in rows if row.turn < question.turn],
        [row for row in rows if row.turn == question.turn and row.role == "tool"],
    )


def _newest_first(session: Session, conversation_pk: int, after: int, through: int) -> Iterator[Message]:
    span = {"conversation_pk": conversation_pk, "after": after, "through": through}
    for skip in count(0, _PAGE):
        page = session.exec(_NEWEST_FIRST, params=span | {"skip": skip}).all()
        yield from page
        if len(page) < _PAGE:
            return


def summary_roots(session: Session, conversation_pk: int, through: int) -> Sequence[Summary]:
    return session.exec(_ROOTS, params={"conversation_pk": conversation_pk, "through": through}).all()
