"""Keeping stored summaries true to the log when messages change or a conversation changes branch."""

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
    """Blank the leaves over these messages, for upkeep to write again, and drop the nodes above them."""
    for conversation_pk, (turns, _) in _by_conversation(messages):
        nearby = select(Summary.pk, Summary.first_turn, Summary.last_turn).where(
            Summary.conversation_pk == conversation_pk,
            Summary.first_turn <= turns[-1],
            Summary.last_turn >= turns[0],
        )
        over = [pk for pk, first, last in session.exec(nearby) if turns[bisect_left(turns, first)] <= last]
        chosen = col(Summary.pk).in_(over)
        session.exec(delete(Summary).where(chosen, (col(Summary.level) > 0) | ~IN_USE))
        session.exec(update(Summary).where(chosen).values(text=None, passed_over=None))


def erase_compaction_results(session: Session, messages: Iterable[Message]) -> None:
    """Delete the kept results that may hold words of these messages."""
    kept = CompactionResult
    for conversation_pk, (turns, seqs) in _by_conversation(messages):
        its = col(kept.conversation_pk) == conversation_pk
        nearby = select(kept.key, kept.first_turn, kept.last_turn, kept.only_seq).where(
            its, kept.first_turn <= turns[-1], kept.last_turn >= turns[0]
        )
        over = [
            key
            for key, first, last, only_seq in session.exec(nearby)
            if (only_seq in seqs if only_seq else turns[bisect_left(turns, first)] <= last)
        ]
        session.exec(delete(kept).where(its, col(kept.key).in_(over)))


def _by_conversation(messages: Iterable[Message]) -> Iterator[tuple[int, tuple[list[int], set[int]]]]:
    """For each conversation's key, the messages' turns in order, and their `seq`s."""
    groups = defaultdict(list)
    for message in messages:
        groups[message.conversation_pk].append(message)
    for conversation_pk, group in groups.items():
        yield conversation_pk, (sorted(each.turn for each in group), {each.seq for each in group})


def verbatim_turns(session: Session, conversation: Conversation, budget: Budget) -> Sequence[Turn]:
    """The live turns that no compaction has passed, in order."""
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

    The leaves from there on are put aside, and those that the new branch had are taken up again, so no
    turn is read twice when clients go back and forth. Turns that are left without a leaf are verbatim.
    """
    _put_aside(session, conversation, first_turn)
    yield
    edges = _take_up(session, conversation)
    turns = verbatim_turns(session, conversation, budget)
    for edge in edges:
        if sum(tokens for _, tokens in turns) <= budget.high_water or edge >= turns[-1][0]:
            break
        turns = [turn for turn in turns if turn[0] > edge]
        conversation.compacted_through, conversation.needs_merging = edge, True
    conversation.verbatim_tokens = sum(tokens for _, tokens in turns)


def branch_key(seqs: list[int]) -> str:
    """What a leaf that stands for these messages is put aside under."""
    return hashlib.blake2b(repr(seqs).encode(), digest_size=16).hexdigest()


def _put_aside(session: Session, conversation: Conversation, first_turn: int) -> None:
    its = select(Summary).where(Summary.conversation_pk == conversation.pk, IN_USE)
    nodes = session.exec(its.where(Summary.last_turn >= first_turn)).all()
    edge = min([first_turn, *(node.first_turn for node in nodes if not node.level)]) - 1
    live = _LiveMessages(session, conversation, edge)
    for node in nodes:
        if node.level or node.text is None:
            session.delete(node)
            conversation.needs_merging = True
        else:
            node.branch_key, node.parent_pk = live.key(node), None
    conversation.summarised_through = min(conversation.summarised_through, edge)
    conversation.compacted_through = min(conversation.compacted_through, edge)


def _take_up(session: Session, conversation: Conversation) -> list[int]:
    """Use the leaves that stand for exactly the next live messages again. Returns their last turns."""
    edges = [conversation.summarised_through]
    aside = select(Summary).where(
        Summary.conversation_pk == conversation.pk, ~IN_USE, Summary.first_turn > edges[0]
    )
    live = _LiveMessages(session, conversation, edges[0])
    for leaf in session.exec(aside.order_by(col(Summary.first_turn), col(Summary.last_turn).desc())).all():
        is_next = leaf.first_turn > edges[-1] and not live.between(edges[-1] + 1, leaf.first_turn - 1)
        if is_next and leaf.branch_key == live.key(leaf):
            leaf.branch_key = None
            edges.append(leaf.last_turn)
    conversation.summarised_through = edges[-1]
    return edges[1:]


class _LiveMessages:
    """Which messages are live after a turn."""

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
