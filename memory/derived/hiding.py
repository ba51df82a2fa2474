"""Hiding text that stays in the log from prompts, summaries and search."""

from collections.abc import Iterable, Mapping, Sequence

from sqlmodel import Session

from memory.derived.erasure_rules import Erasure, record_erasure
from memory.llm.tokens import count_tokens
from memory.store.tables import Message, Owner


def hide_spans(session: Session, owner: Owner, spans: Mapping[int, Iterable[Sequence[int]]]) -> None:
    """Keep spans of messages, by message key, out of prompts, summaries and search from now on."""
    messages = [session.get_one(Message, pk) for pk in spans]
    for message in messages:
        hidden = {(start, end) for start, end in (*(message.hidden or ()), *spans[message.pk])}
        message.hidden = [list(span) for span in sorted(hidden)]
        message.tokens = count_tokens(message.visible_text)
    record_masking(session, owner, messages)


def record_masking(session: Session, owner: Owner, messages: Sequence[Message]) -> None:
    """Record the erasure for messages whose hidden spans or secrets have changed, if there are any."""
    if messages:
        record_erasure(session, Erasure(owner, masked_messages=messages))
