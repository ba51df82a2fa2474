"""Taking text out of what is derived from the log."""

from collections.abc import Iterable, Mapping, Sequence

from sqlmodel import Session

from memory.derived.search_index import unindex
from memory.derived.summaries import erase_compaction_results, outdate_summaries
from memory.llm.tokens import count_tokens
from memory.store.tables import Message, Owner


def hide_spans(session: Session, owner: Owner, spans: Mapping[int, Iterable[Sequence[int]]]) -> None:
    """Keep spans of messages, by message key, out of prompts, summaries and search from now on."""
    messages = [session.get_one(Message, pk) for pk in spans]
    for message in messages:
        hidden = {(start, end) for start, end in (*(message.hidden or ()), *spans[message.pk])}
        message.hidden = [list(span) for span in sorted(hidden)]
        message.tokens = count_tokens(message.visible_text)
    drop_derived(session, owner, messages)


def drop_derived(session: Session, owner: Owner, messages: Sequence[Message]) -> None:
    """Void the index rows, summaries, caches and work in flight that hold these messages' earlier text."""
    if messages:
        unindex(session, owner.pk, [message.pk for message in messages])
        void_summaries(session, messages)
        owner.erasures += 1


def void_summaries(session: Session, messages: Sequence[Message]) -> None:
    """Erase what compaction made of these messages. Upkeep writes their summaries again."""
    erase_compaction_results(session, messages)
    outdate_summaries(session, messages)
