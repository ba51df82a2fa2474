"""Keeping stored summaries true to the log when messages change or a conversation changes branch."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator

from sqlmodel import Session, col, delete, select, update

from memory.store.tables import CompactionResult, Message, Summary

IN_USE = col(Summary.branch_key).is_(None)
"""The summaries of the live branch."""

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
