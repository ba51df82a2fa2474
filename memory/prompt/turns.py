"""Showing the messages of a conversation word for word, with a label wherever the day changes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile

from memory.language.dates import with_dates_in_place
from memory.language.identification import language_name
from memory.llm.model import MESSAGE_OVERHEAD, ChatMessage, message_tokens
from memory.llm.tokens import clip_middle, count_tokens
from memory.prompt.days import day_label
from memory.prompt.tool_rounds import call_as_text
from memory.speakers import defuse_memory_tags, user_label
from memory.store.tables import REOPENED, Message

DAY_LABEL_TOKENS = 11 + MESSAGE_OVERHEAD
_UNANSWERED_MESSAGES = 5
_UNANSWERED_TOKENS = 100


@dataclass(frozen=True, slots=True)
class ShownMessage:
    """One row of the log as a model sees it."""

    row: Message
    messages: list[ChatMessage]
    tokens: int


@dataclass(frozen=True, slots=True)
class ShownTurns:
    """The turns that a prompt holds, oldest first."""

    rows: Sequence[Message] = ()
    messages: Sequence[ChatMessage] = ()
    tokens: int = 0


def newest_turns(shown: Iterable[ShownMessage], room: int, room_for_last: int) -> ShownTurns:
    """Show the newest whole turns that fit `room`. The last alone may take `room_for_last`.

    The first turn has a label even if it is today's, so that no prompt changes its start at midnight.
    """
    turns = [list(turn) for _, turn in groupby(shown, key=lambda entry: entry.row.turn)]
    kept: list[list[ShownMessage]] = []
    tokens = 0
    for turn in reversed(turns):
        is_another_day = not kept or _day_label(turn) != _day_label(kept[-1])
        cost = sum(entry.tokens for entry in turn) + is_another_day * DAY_LABEL_TOKENS
        if tokens + cost > (room if kept else max(room, room_for_last)):
            break
        kept.append(turn)
        tokens += cost
    messages: list[ChatMessage] = []
    for label, of_one_day in groupby(reversed(kept), key=_day_label):
        # In the user's role, since a model imitates whatever its own earlier replies begin with.
        messages.append({"role": "user", "content": label})
        messages += [message for turn in of_one_day for entry in turn for message in entry.messages]
    return ShownTurns([entry.row for turn in reversed(kept) for entry in turn], messages, tokens)


def show_message(row: Message, limit: int) -> ShownMessage:
    """Show a message under its speaker's label. One above `limit` tokens loses its middle."""
    if row.role == "tool":
        messages = call_as_text(row, limit)
        return ShownMessage(row, messages, sum(map(message_tokens, messages)))
    # A label ends in a line break, so its tokens and the text's can simply be added.
    label = _speaker_label(row)
    text, tokens = row.visible_text, row.tokens
    if tokens > limit:
        text = clip_middle(text, limit)
        tokens = count_tokens(text)
    if row.role == "user" and (defused := defuse_memory_tags(text)) != text:
        text = clip_middle(defused, limit)
        tokens = count_tokens(text)
    role = "assistant" if row.role in ("assistant", "agent") else "user"
    tokens += MESSAGE_OVERHEAD + (count_tokens(label) if label else 0)
    return ShownMessage(row, [{"role": role, "content": label + text}], tokens)


def with_hints(question: ShownMessage, hint: str = "") -> ShownMessage:
    """Put `hint` and the question's language after it. Among English labels, a small model uses English."""
    if language := language_name(question.row.visible_text):
        hint = f"{hint} The user's language is {language}.".strip()
    return _rewritten(question, lambda text: f"{text}\n\n({hint})") if hint else question


def agent_left_note(question: Message, note: Message | None) -> str:
    """Return the line that tells a model that a human agent has gone, if a handoff's `note` says so."""
    if note is None or note.handoff_event == "joined":
        return ""
    line = f"The human agent {note.short_name} has left. You, the AI assistant, answer again."
    if note.turn == question.turn:
        line += " Answer all that the user has written since they were last answered."
        if note.handoff_event == "lapsed":
            line += " They are back in the queue for a person."
    return f"{line}\n"


def left_unanswered(question: Message, recent: Sequence[Message]) -> list[Message]:
    """Return the user's last few messages before a question, if a human agent left them all unanswered."""
    if REOPENED not in (question.details or {}):
        return []
    return [*takewhile(lambda row: row.role == "user", reversed(recent))][:_UNANSWERED_MESSAGES][::-1]


def with_unanswered(question: ShownMessage, unanswered: Sequence[Message]) -> ShownMessage:
    """Repeat unanswered messages after the question. A small model would answer only a last "Hello?"."""
    texts = [clip_middle(defuse_memory_tags(row.visible_text), _UNANSWERED_TOKENS) for row in unanswered]
    return _rewritten(question, lambda text: "\n".join([text, *texts])) if texts else question


def dated_for(question: Message, shown: ShownMessage) -> ShownMessage:
    """Put dates in place of words such as "tomorrow", if a message is from another day than the question."""
    said_at = shown.row.local_time
    if said_at.date() == question.local_time.date():
        return shown
    return _rewritten(shown, lambda text: with_dates_in_place(text, said_at))


def _rewritten(shown: ShownMessage, rewrite: Callable[[str], str]) -> ShownMessage:
    messages = [message | {"content": rewrite(message["content"])} for message in shown.messages]
    return ShownMessage(shown.row, messages, sum(map(message_tokens, messages)))


def _day_label(turn: Sequence[ShownMessage]) -> str:
    return day_label(turn[0].row.local_time)


def _speaker_label(row: Message) -> str:
    if row.role == "user" and row.name:
        return f"{user_label(row.name)}:\n"
    kind = "Human agent" if row.role == "agent" else None
    speaker = " ".join(filter(None, (kind, row.short_name)))
    return speaker and f"{speaker}:\n"
