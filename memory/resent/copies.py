"""Hiding forgotten text again when a client sends a copy of it."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Text, cast
from sqlmodel import Session, col, delete, select

from memory.derived.hiding import hide_spans
from memory.key_info.tables import StatementRow
from memory.key_info.values import comparable
from memory.messages.calls import argument_values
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
    originals = select(Message).where(Message.owner_pk == owner.pk, cast(col(Message.hidden), Text) != "null")
    by_opening = defaultdict(list)
    for original in session.exec(originals):
        for words in _forms_of(original) if original.hidden else ():
            # "Yes" and "Noted." were hidden for what they answered, not for their own words.
            if original.role == "user" or len(words) >= _SHORTEST_COPY_CHARS:
                words = comparable(words) or words
                by_opening[original.role, words[:_OPENING_CHARS]].append((words, original))
    copies = {}
    for message in messages:
        for own in (comparable(form) or form for form in _forms_of(message)):
            for words, original in by_opening.get((message.role, own[:_OPENING_CHARS]), ()):
                if own.startswith(words) or words.startswith(own):
                    copies[message.pk] = _spans_in_copy(message.text, original.text, original.hidden or ())
    for pk, spans in copies.items():
        for start, end in spans:
            inside = (
                []
                if [start, end] == WHOLE
                else [col(StatementRow.start) < end, col(StatementRow.end) > start]
            )
            session.exec(delete(StatementRow).where(col(StatementRow.message_pk) == pk, *inside))
    hide_spans(session, owner, copies)


def _forms_of(message: Message) -> list[str]:
    """Return the texts by which a copy is known. A call may be hidden for its arguments or for its result."""
    values = argument_values(message)
    return [message.text, f"{values}\n{message.text}"] if values else [message.text]


def _spans_in_copy(copy: str, original: str, spans: Sequence[Sequence[int]]) -> list[list[int]]:
    """Return where the original's hidden spans lie in its copy.

    If more than the white space around the text has changed, the whole copy is hidden.
    """
    if WHOLE in spans or copy.strip() != original.strip():
        return [WHOLE]
    shift = copy.index(copy.strip()) - original.index(copy.strip())
    return [[min(max(edge + shift, 0), len(copy)) for edge in span] for span in spans]
