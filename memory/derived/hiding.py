"""Taking text out of what is derived from the log."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import Text, cast
from sqlmodel import Session, col, delete, select

from memory.derived.search_index import unindex
from memory.derived.summaries import erase_compaction_results, outdate_summaries
from memory.key_info.tables import Statement
from memory.key_info.values import fold
from memory.llm.tokens import count_tokens
from memory.store.tables import WHOLE, Message, Owner

_SHORTEST_COPY_CHARS = 8
_OPENING_CHARS = 16


def hide_spans(session: Session, owner: Owner, spans: Mapping[int, Iterable[Sequence[int]]]) -> None:
    """Keep spans of messages, by message key, out of prompts, summaries and search from now on."""
    messages = [session.get_one(Message, pk) for pk in spans]
    for message in messages:
        hidden = {(start, end) for start, end in (*(message.hidden or ()), *spans[message.pk])}
        message.hidden = [list(span) for span in sorted(hidden)]
        message.tokens = count_tokens(message.visible_text)
    drop_derived(session, owner, messages)


def hide_copies(session: Session, owner: Owner, messages: Sequence[Message]) -> None:
    """Hide in newly stored messages what is hidden in the owner's messages with the same words.

    A client that keeps its own history sends it again when it copies a chat into a new conversation.
    It may have trimmed a message, dropped its Markdown, cut it short or added a footer.
    """
    if not (owner.erasures and messages):
        return
    originals = select(Message.role, Message.text, Message.hidden).where(
        Message.owner_pk == owner.pk, cast(col(Message.hidden), Text) != "null"
    )
    by_opening = defaultdict(list)
    for role, text, spans in session.exec(originals):
        # "Yes" and "Noted." were hidden for where they stood, not for what they say.
        if spans and (role == "user" or len(text) >= _SHORTEST_COPY_CHARS):
            words = fold(text) or text
            by_opening[role, words[:_OPENING_CHARS]].append((words, text, spans))
    copies = {}
    for message in messages:
        own = fold(message.text) or message.text
        for words, text, spans in by_opening.get((message.role, own[:_OPENING_CHARS]), ()):
            if own.startswith(words) or words.startswith(own):
                copies[message.pk] = _spans_in_copy(message.text, text, spans)
    for pk, spans in copies.items():
        for start, end in spans:
            inside = [] if [start, end] == WHOLE else [col(Statement.start) < end, col(Statement.end) > start]
            session.exec(delete(Statement).where(col(Statement.message_pk) == pk, *inside))
    hide_spans(session, owner, copies)


def _spans_in_copy(copy: str, original: str, spans: Sequence[Sequence[int]]) -> list[list[int]]:
    """Where the original's spans lie in its copy. All of it, if more than the space around it has changed."""
    if WHOLE in spans or copy.strip() != original.strip():
        return [WHOLE]
    shift = copy.index(copy.strip()) - original.index(copy.strip())
    return [[min(max(edge + shift, 0), len(copy)) for edge in span] for span in spans]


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
