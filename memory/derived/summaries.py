"""Keeping stored summaries consistent with the log when messages or the live branch change.

Summaries form a tree. A leaf summarises a run of turns, and a node above it summarises other summaries.
"""

import hashlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import case, func
from sqlmodel import Session, col, delete, select, update

from memory.llm.budget import Budget
from memory.llm.model import MESSAGE_OVERHEAD
from memory.store.tables import IS_LIVE, CompactionResult, Conversation, Message, Summary

IN_USE = col(Summary.branch_key).is_(None)
"""The summaries of the live branch."""
IS_VOIDED = col(Summary.text).is_(None)
IS_SUMMARISED = IS_LIVE & (col(Message.role) != "system")

Turn = tuple[int, int]
"""A turn's number, and the tokens that it takes in a prompt."""


def outdate_summaries(session: Session, messages: Iterable[Message]) -> None:
    """Blank the leaves that cover these messages, for upkeep to rewrite, and delete the nodes above them."""
    for conversation_pk, (turns, _) in _by_conversation(messages):
        nearby = select(Summary.pk, Summary.first_turn, Summary.last_turn).where(
            Summary.conversation_pk == conversation_pk,
            Summary.first_turn <= turns[-1],
            Summary.last_turn >= turns[0],
        )
        covering = [
            pk for pk, first, last in session.exec(nearby) if turns[bisect_left(turns, first)] <= last
        ]
        chosen = col(Summary.pk).in_(covering)
        session.exec(delete(Summary).where(chosen, (col(Summary.level) > 0) | ~IN_USE))
        session.exec(update(Summary).where(chosen).values(text=None, passed_over=None))


def erase_compaction_results(session: Session, messages: Iterable[Message]) -> None:
    """Delete the stored compaction results that may hold words of these messages."""
    result = CompactionResult
    for conversation_pk, (turns, seqs) in _by_conversation(messages):
        of_conversation = col(result.conversation_pk) == conversation_pk
        nearby = select(result.key, result.first_turn, result.last_turn, result.only_seq).where(
            of_conversation, result.first_turn <= turns[-1], result.last_turn >= turns[0]
        )
        covering = [
            key
            for key, first, last, only_seq in session.exec(nearby)
            if (only_seq in seqs if only_seq else turns[bisect_left(turns, first)] <= last)
        ]
        session.exec(delete(result).where(of_conversation, col(result.key).in_(covering)))


def _by_conversation(messages: Iterable[Message]) -> Iterator[tuple[int, tuple[list[int], set[int]]]]:
    """Yield each conversation's key, with its messages' sorted turns and their `seq`s."""
    groups = defaultdict(list)
    for message in messages:
        groups[message.conversation_pk].append(message)
    for conversation_pk, group in groups.items():
        yield conversation_pk, (sorted(each.turn for each in group), {each.seq for each in group})


def verbatim_turns(session: Session, conversation: Conversation, budget: Budget) -> Sequence[Turn]:
    """Return the live turns that have not been compacted, in order."""
    shown = case((col(Message.tokens) > budget.one_message, budget.one_message), else_=Message.tokens)
    return session.exec(
        select(Message.turn, func.sum(shown + MESSAGE_OVERHEAD))
        .where(Message.conversation_pk == conversation.pk, Message.turn > conversation.compacted_through)
        .where(IS_LIVE)
        .group_by(col(Message.turn))
        .order_by(col(Message.turn))
    ).all()


@contextmanager
def changing_branch(
    session: Session, conversation: Conversation, first_turn: int, budget: Budget
) -> Iterator[None]:
    """Wrap a change to which messages are live, from `first_turn` on.

    The leaves from there on are put aside, and those that the new branch had are restored, so no
    turn is read twice when clients go back and forth. Turns that are left without a leaf are verbatim.
    """
    _put_leaves_aside(session, conversation, first_turn)
    yield
    ends = _restore_leaves(session, conversation)
    turns = verbatim_turns(session, conversation, budget)
    for end in ends:
        if sum(tokens for _, tokens in turns) <= budget.high_water or end >= turns[-1][0]:
            break
        turns = [turn for turn in turns if turn[0] > end]
        conversation.compacted_through, conversation.needs_merging = end, True
    conversation.verbatim_tokens = sum(tokens for _, tokens in turns)


def branch_key(seqs: list[int]) -> str:
    """Return the hash by which a leaf over these messages is recognised when its branch returns."""
    return hashlib.blake2b(repr(seqs).encode(), digest_size=16).hexdigest()


def _put_leaves_aside(session: Session, conversation: Conversation, first_turn: int) -> None:
    """Take the summaries from `first_turn` on out of use. Written leaves are kept; the rest are deleted."""
    in_use = select(Summary).where(Summary.conversation_pk == conversation.pk, IN_USE)
    nodes = session.exec(in_use.where(Summary.last_turn >= first_turn)).all()
    end = min([first_turn, *(node.first_turn for node in nodes if not node.level)]) - 1
    live = _LiveMessages(session, conversation, end)
    for node in nodes:
        if node.level or node.text is None:
            session.delete(node)
            conversation.needs_merging = True
        else:
            node.branch_key, node.parent_pk = live.key(node), None
    conversation.summarised_through = min(conversation.summarised_through, end)
    conversation.compacted_through = min(conversation.compacted_through, end)


def _restore_leaves(session: Session, conversation: Conversation) -> list[int]:
    """Put back in use the leaves that cover exactly the next live messages. Returns their last turns."""
    ends = [conversation.summarised_through]
    aside = select(Summary).where(
        Summary.conversation_pk == conversation.pk, ~IN_USE, Summary.first_turn > ends[0]
    )
    live = _LiveMessages(session, conversation, ends[0])
    for leaf in session.exec(aside.order_by(col(Summary.first_turn), col(Summary.last_turn).desc())).all():
        is_next = leaf.first_turn > ends[-1] and not live.between(ends[-1] + 1, leaf.first_turn - 1)
        if is_next and leaf.branch_key == live.key(leaf):
            leaf.branch_key = None
            ends.append(leaf.last_turn)
    conversation.summarised_through = ends[-1]
    return ends[1:]


class _LiveMessages:
    """The `seq`s of a conversation's live messages after a given turn, for looking up by turn."""

    def __init__(self, session: Session, conversation: Conversation, after: int) -> None:
        places = select(Message.turn, Message.seq).where(
            Message.conversation_pk == conversation.pk, Message.turn > after, IS_SUMMARISED
        )
        rows = session.exec(places.order_by(col(Message.turn), col(Message.seq))).all()
        self._turns, self._seqs = [turn for turn, _ in rows], [seq for _, seq in rows]

    def between(self, first_turn: int, last_turn: int) -> list[int]:
        return self._seqs[bisect_left(self._turns, first_turn) : bisect_right(self._turns, last_turn)]

    def key(self, leaf: Summary) -> str:
        return branch_key(self.between(leaf.first_turn, leaf.last_turn))
