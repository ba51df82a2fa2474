"""Taking text out of what is derived from the log."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from sqlmodel import Session, col, delete, select, update

from memory.search.tables import unindex
from memory.store.tables import Message, Owner, Summary
from memory.tokens import count_tokens


def hide_spans(session: Session, owner: Owner, spans: Mapping[int, Iterable[Sequence[int]]]) -> None:
    """Keep spans of messages, by message key, out of prompts, summaries and search from now on."""
    messages = [session.get_one(Message, pk) for pk in spans]
    for message in messages:
        hidden = {(start, end) for start, end in (*(message.hidden or ()), *spans[message.pk])}
        message.hidden = [list(span) for span in sorted(hidden)]
        message.tokens = count_tokens(message.visible_text)
    unindex(session, owner.pk, list(spans))
    void_summaries(session, messages)
    owner.erasures += 1


def void_summaries(session: Session, messages: Iterable[Message]) -> None:
    """Blank the leaves over these messages, for upkeep to write again, and drop the nodes above them."""
    turns_by_conversation = defaultdict(list)
    for message in messages:
        turns_by_conversation[message.conversation_pk].append(message.turn)
    for conversation_pk, turns in turns_by_conversation.items():
        turns.sort()
        nearby = select(Summary.pk, Summary.first_turn, Summary.last_turn).where(
            Summary.conversation_pk == conversation_pk,
            Summary.first_turn <= turns[-1],
            Summary.last_turn >= turns[0],
        )
        over = [pk for pk, first, last in session.exec(nearby) if turns[bisect_left(turns, first)] <= last]
        session.exec(delete(Summary).where(col(Summary.pk).in_(over), col(Summary.level) > 0))
        session.exec(update(Summary).where(col(Summary.pk).in_(over)).values(text=None))
