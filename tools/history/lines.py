"""Messages as the memory tools show them: one line each, after a day and a speaker."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Self

from sqlalchemy import select
from sqlmodel import col

from memory.llm.model import Json
from memory.llm.tokens import clip, count_tokens
from memory.speakers import defuse_memory_tags, tool_label, user_label
from memory.store.tables import WHOLE, Conversation, Message, Role, local_time, mask, shorten_name
from memory.text import quote

LABEL_TOKENS = 12
"""About what a line takes beyond its message's text."""
FRAME_TOKENS = 8
"""What `quoted` adds to its lines."""

_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_COLUMNS = ("pk", "id", "turn", "role", "name", "created_at", "utc_offset", "text", "hidden", "secrets")
# Columns and not rows, which would take ten times the time and memory.
LINE_COLUMNS = select(
    *(getattr(Message, name) for name in _COLUMNS), col(Conversation.id).label("conversation")
).join(Conversation)


@dataclass(frozen=True, slots=True)
class MessageLine:
    """A message, or a span of one. It has no line break, so no part of it can pass for another message."""

    pk: int
    conversation: str
    message_id: str
    turn: int
    role: Role
    name: str | None
    sent_at: float
    day: date
    """On the user's clock."""
    text: str
    start: int = 0
    """Where `text` starts in the message."""

    @classmethod
    def of(cls, row: Any) -> Self:
        """Make a line from a row of `LINE_COLUMNS`, without what is hidden or secret."""
        masked = [*(row.hidden or ()), *(row.secrets or ())]
        text = "" if WHOLE in masked else defuse_memory_tags(_LINE_BREAK.sub(" ", mask(row.text, masked)))
        when = (row.created_at.timestamp(), local_time(row.created_at, row.utc_offset).date())
        return cls(row.pk, row.conversation, row.id, row.turn, row.role, row.name, *when, text)

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def label(self) -> str:
        if self.role == "user":
            speaker = user_label(self.name)
        elif self.role == "tool":
            speaker = tool_label(self.name)
        else:
            name = shorten_name(self.name).replace('"', "'")
            speaker = self.role.capitalize() + (f' "{name}"' if name else "")
        return f"[{self.day}] {speaker}: "

    @property
    def tokens(self) -> int:
        return count_tokens(self.render()) + 1

    @property
    def source(self) -> Json:
        """The line as one of a reply's `sources`. It holds no text, which erasure would have to find."""
        where = {"conversation": self.conversation, "message_id": self.message_id}
        return {"kind": "message", **where, "start": self.start, "end": self.end}

    def render(self) -> str:
        return self.label + self.text

    def within(self, start: int, end: int) -> Self:
        """Return a part of the line, given by offsets into `text`."""
        return replace(self, text=self.text[start:end], start=self.start + start)

    def clipped(self, max_tokens: int) -> Self:
        return replace(self, text=clip(self.text, max_tokens))


def lines_of(rows: Iterable[Any]) -> list[MessageLine]:
    """Return a line for each row of `LINE_COLUMNS` that has something to show."""
    return [line for line in map(MessageLine.of, rows) if line.text.strip()]


def quoted(lines: Iterable[str]) -> str:
    """Join rendered lines into a block that a model takes for data."""
    return quote("history", "\n".join(lines))
