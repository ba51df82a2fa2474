"""Reading what one turn may see: only what came before its question."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from memory.budget import Budget
from memory.key_info.cache import KeyInfoCache, PromptFacts
from memory.model import MESSAGE_OVERHEAD
from memory.store.tables import Conversation, Message, Owner, Summary

_PAGE = 256
_NEWEST_FIRST = (
    select(Message)
    .where(
        Message.conversation_pk == bindparam("conversation_pk"),
        Message.turn > bindparam("after"),
        Message.turn <= bindparam("through"),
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
    while tokens <= budget.total:
        span = {
            "conversation_pk": conversation.pk,
            "after": compacted,
            "through": question.turn,
            "skip": len(rows),
        }
        page = session.exec(_NEWEST_FIRST, params=span).all()
        rows += page
        tokens += sum(min(row.tokens, budget.one_message) + MESSAGE_OVERHEAD for row in page)
        if len(page) < _PAGE:
            break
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


def summary_roots(session: Session, conversation_pk: int, through: int) -> Sequence[Summary]:
    return session.exec(_ROOTS, params={"conversation_pk": conversation_pk, "through": through}).all()
