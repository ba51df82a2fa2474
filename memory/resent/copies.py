"""Hiding forgotten text again when a client sends a copy of it."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Text, cast
from sqlmodel import Session, col, delete, select

from memory.derived.hiding import hide_spans
from memory.key_info.tables import StatementRow
from memory.key_info.values import comparable
from memory.store.tables import WHOLE, Message, Owner

_SHORTEST_COPY_CHARS = 8
_OPENING_CHARS = 16


def hide_copies(session: Session, owner: Owner, messages: Sequence[Message]) -> None:
    """Hide the same spans in new messages as are hidden in the owner's earlier ones with the same words.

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
        # "Yes" and "Noted." were hidden for what they answered, not for their own words.
        if spans and (role == "user" or len(text) >= _SHORTEST_COPY_CHARS):
            words = comparable(text) or text
            by_opening[role, words[:_OPENING_CHARS]].append((words, text, spans))
    copies = {}
    for message in messages:
        own = comparable(message.text) or message.text
        for words, text, spans in by_opening.get((message.role, own[:_OPENING_CHARS]), ()):
            if own.startswith(words) or words.startswith(own):
                copies[message.pk] = _spans_in_copy(message.text, text, spans)
    for pk, spans in copies.items():
        for start, end in spans:
            inside = (
                []
                if [start, end] == WHOLE
                else [col(StatementRow.start) < end, col(StatementRow.end) > start]
            )
            session.exec(delete(StatementRow).where(col(StatementRow.message_pk) == pk, *inside))
    hide_spans(session, owner, copies)


def _spans_in_copy(copy: str, original: str, spans: Sequence[Sequence[int]]) -> list[list[int]]:
    """Return where the original's hidden spans lie in its copy.

    If more than the white space around the text has changed, the whole copy is hidden.
    """
    if WHOLE in spans or copy.strip() != original.strip():
        return [WHOLE]
    shift = copy.index(copy.strip()) - original.index(copy.strip())
    return [[min(max(edge + shift, 0), len(copy)) for edge in span] for span in spans]
