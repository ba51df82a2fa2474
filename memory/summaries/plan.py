"""Deciding, from the data alone, what upkeep does next in a conversation."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func
from sqlmodel import Session, select

from memory.derived.summaries import IN_USE, IS_VOIDED, Turn, verbatim_turns
from memory.llm.budget import Budget
from memory.llm.model import Model
from memory.messages.log import AWAITS_REPLY
from memory.packing import batches
from memory.store.tables import Conversation, Message, Owner, Summary
from memory.summaries.tree import summary_input_tokens

# A long import is compacted in rounds, so that prompts gain summaries along the way.
_LEAVES_PER_ROUND = 16


@dataclass(frozen=True, slots=True)
class CompactionPlan:
    """One round of compaction: the summaries to write, and how far prompts will then use summaries."""

    owner: Owner
    conversation_pk: int
    leaves: Sequence[tuple[int, int]]
    """The first and last turn of each summary to write."""
    compact_through: int
    is_stuck: bool = False
    """Whether the conversation is over its limit, but none of its turns can be compacted yet."""


def batch_tokens(model: Model, budget: Budget) -> int:
    """Return how much of a conversation that is over its limit goes into one summary."""
    return min(model.info.budget, budget.total) * 3 // 5


def idle_batch_tokens(budget: Budget) -> int:
    """Return how much of an idle conversation goes into one summary."""
    return budget.high_water // 2


def summary_tokens(model: Model, budget: Budget) -> int:
    """Return the most that one summary takes."""
    return min(budget.one_summary, summary_input_tokens(model) // 3)


def plan_compaction(
    session: Session, conversation_pk: int, budget: Budget, leaf_tokens: int, idle_since: datetime
) -> CompactionPlan | None:
    """Return the next round of compaction for a conversation, or None if there is nothing to do."""
    conversation = session.get(Conversation, conversation_pk)
    if conversation is None:
        return None
    owner = session.get_one(Owner, conversation.owner_pk)
    compacted, summarised = conversation.compacted_through, conversation.summarised_through
    leaves = select(Summary.first_turn, Summary.last_turn).where(
        Summary.conversation_pk == conversation_pk, IN_USE
    )
    if voided := session.exec(leaves.where(IS_VOIDED)).all():
        return CompactionPlan(owner, conversation_pk, voided, compacted)
    if conversation.needs_merging:
        return CompactionPlan(owner, conversation_pk, [], compacted)

    is_full = conversation.verbatim_tokens > budget.high_water
    if not is_full and (conversation.updated_at >= idle_since or summarised == conversation.last_seq):
        return None
    turns = verbatim_turns(session, conversation, budget)
    first_open = session.exec(
        select(func.min(Message.turn)).where(Message.conversation_pk == conversation_pk, AWAITS_REPLY)
    ).one()
    settled = first_open - 1 if first_open else conversation.last_seq
    if not is_full:
        unread = turn_ranges(turns, summarised, settled, idle_batch_tokens(budget))
        return CompactionPlan(owner, conversation_pk, unread, compacted) if unread else None

    cut = low_water_cut([turn for turn in turns if turn[0] <= settled], budget.low_water)
    if cut <= compacted:
        return CompactionPlan(owner, conversation_pk, [], compacted, is_stuck=True)
    if cut <= summarised:
        # These turns were read while the conversation was idle, and a summary cannot be cut in two.
        edges = [last for _, last in session.exec(leaves.where(Summary.last_turn > compacted))]
        return CompactionPlan(
            owner, conversation_pk, [], min(edges, key=lambda edge: abs(edge - cut), default=cut)
        )
    unread = turn_ranges(turns, summarised, cut, leaf_tokens)[:_LEAVES_PER_ROUND]
    return CompactionPlan(owner, conversation_pk, unread, unread[-1][1])


def low_water_cut(turns: Sequence[Turn], low_water: int) -> int:
    """Return the last turn to compact. The newest always stays, since the next message may refer to it."""
    kept = sum(tokens for _, tokens in turns[-1:])
    for turn, tokens in reversed(turns[:-1]):
        kept += tokens
        if kept > low_water:
            return turn
    return 0


def turn_ranges(turns: Sequence[Turn], after: int, through: int, tokens: int) -> list[tuple[int, int]]:
    """Split the turns in (after, through] into ranges of about `tokens`, without a gap."""
    if through <= after:
        return []
    runs = list(batches((turn for turn in turns if after < turn[0] <= through), lambda turn: turn[1], tokens))
    ends = [run[-1][0] for run in runs[:-1]] + [through]
    return [(previous + 1, end) for previous, end in zip([after, *ends], ends, strict=False)]
