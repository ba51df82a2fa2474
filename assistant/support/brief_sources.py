"""The summaries and messages that a brief for an agent may be written from."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from sqlmodel import Session, col, select

from memory.messages.branches import OLDEST_FIRST
from memory.prompt.history import History
from memory.store.tables import IS_LIVE, Message, Summary

Source = Summary | Message

_SPOKEN = col(Message.role).in_(("user", "assistant", "agent"))


def without_tool_results(session: Session, history: History, max_tokens: int) -> list[Source]:
    """Return a history's summaries and messages, oldest first, leaving out all that came from tools.

    A summary of turns that called a tool may retell the result, such as a passage of a private document. It
    is replaced by the summaries under it or, if there are none, by its turns' messages. Such messages are
    added newest first, until they have used up `max_tokens`.
    """
    here = Message.conversation_pk == history.conversation.pk
    tool_turns = sorted(session.exec(select(Message.turn).where(here, Message.role == "tool", IS_LIVE)))

    def called_a_tool(summary: Summary) -> bool:
        return bisect_left(tool_turns, summary.first_turn) < bisect_left(tool_turns, summary.last_turn + 1)

    def expanded(summaries: Sequence[Summary]) -> Iterator[Summary]:
        for summary in summaries:
            under = select(Summary).where(Summary.parent_pk == summary.pk).order_by(col(Summary.first_turn))
            children = session.exec(under).all() if called_a_tool(summary) else []
            yield from expanded(children) if children else [summary]

    sources: list[Source] = [message for message in history.recent if message.role != "tool"]
    for summary in reversed(list(expanded(history.summaries))):
        if not called_a_tool(summary):
            sources.insert(0, summary)
        elif max_tokens > 0:
            within = col(Message.turn).between(summary.first_turn, summary.last_turn)
            spoken = select(Message).where(here, within, _SPOKEN, IS_LIVE)
            messages = session.exec(spoken.order_by(*OLDEST_FIRST)).all()
            sources[:0] = messages
            max_tokens -= sum(message.tokens for message in messages)
    return sources
