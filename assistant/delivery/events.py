"""The events of a conversation, as every client sees them. The websocket sends them as they are."""

from dataclasses import dataclass, field
from typing import Literal, Self

from assistant.delivery.labels import activity_label
from memory.errors import ThreadkeepError
from memory.llm.model import Json
from memory.store.tables import Message

HandoffCause = Literal["requested", "taken", "handed_back", "withdrawn", "lapsed"]

_PUBLIC_DETAILS = (
    "handoff",
    "label",
    "sources",
    "usage",
    "context",
    "cut_off",
    "unsupported",
    "confirmation",
    "pictures",
    "rating",
)
DESCRIBING_FIELDS = ("seq", "turn", "utc_offset", "status", "reply_to", "superseded", *_PUBLIC_DETAILS)
"""The fields of a message that the server gives it."""


@dataclass(frozen=True, slots=True)
class Accepted:
    """The message is on disk."""

    conversation: str
    id: str
    seq: int
    reply: bool = True
    """False while a person has taken the conversation over: no `done` will follow."""
    type: Literal["accepted"] = "accepted"


@dataclass(frozen=True, slots=True)
class Delta:
    """The next piece of a reply. Offset 0 starts it afresh."""

    conversation: str
    reply_to: str
    offset: int
    text: str
    type: Literal["delta"] = "delta"


@dataclass(frozen=True, slots=True)
class ToolActivity:
    """A tool, or other long work for a reply, has started, made progress or finished."""

    conversation: str
    reply_to: str
    name: str
    status: Literal["started", "progress", "finished"]
    step: str = ""
    done: int = 0
    total: int = 0
    label: str = ""
    """What is being done, or has been, in words for a person."""
    type: Literal["tool"] = "tool"


@dataclass(frozen=True, slots=True)
class Waiting:
    """The reply has paused, until the client that asked sends the results of its own tools."""

    conversation: str
    reply_to: str
    type: Literal["waiting"] = "waiting"


@dataclass(frozen=True, slots=True)
class Posted:
    """A stored message that is being replayed, or that came from another client."""

    conversation: str
    message: Json
    type: Literal["message"] = "message"


@dataclass(frozen=True, slots=True)
class Done:
    """The reply is complete and on disk."""

    conversation: str
    reply_to: str
    message: Json
    sources: list[Json]
    usage: Json
    type: Literal["done"] = "done"

    @classmethod
    def of(cls, conversation: str, reply: Message) -> Self:
        shown = message_json(reply)
        return cls(conversation, shown["reply_to"], shown, shown.get("sources", []), shown.get("usage", {}))


@dataclass(frozen=True, slots=True)
class Deleted:
    """Some messages, or the whole conversation, have been deleted."""

    conversation: str
    messages: list[str] | None
    """None for the whole conversation. If its id is used again, `seq` starts over."""
    type: Literal["deleted"] = "deleted"

    def covers(self, message_id: str) -> bool:
        """Return whether that message is among those deleted."""
        return self.messages is None or message_id in self.messages


@dataclass(frozen=True, slots=True)
class BranchChanged:
    """An edit, another answer or a return to an earlier branch has changed which messages are live."""

    conversation: str
    superseded: list[str]
    restored: list[str]
    type: Literal["branch"] = "branch"


@dataclass(frozen=True, slots=True)
class HandoffChanged:
    """A person has been asked for, has taken the conversation over, or has handed it back."""

    conversation: str
    state: Literal["bot", "waiting", "agent"]
    agent: str | None
    cause: HandoffCause
    type: Literal["handoff"] = "handoff"


@dataclass(frozen=True, slots=True)
class Failure:
    """A request or a reply has failed."""

    code: str
    message: str
    conversation: str | None = None
    reply_to: str | None = None
    details: Json = field(default_factory=dict)
    type: Literal["error"] = "error"

    @classmethod
    def of(cls, error: ThreadkeepError, conversation: str | None = None, reply_to: str | None = None) -> Self:
        return cls(error.code, error.message, conversation, reply_to, error.details)


Event = (
    Accepted
    | Delta
    | ToolActivity
    | Waiting
    | Posted
    | Done
    | Deleted
    | BranchChanged
    | HandoffChanged
    | Failure
)


def message_json(message: Message, *, to_operator: bool = False) -> Json:
    """Return a message as clients see it.

    The instructions in an imported system message are shown to the operator alone.
    """
    details = (message.details or {}) | ({"pictures": message.pictures} if message.pictures else {})
    if message.role == "tool":
        details["label"] = activity_label(message.name or "", is_finished=True)
    if message.rating:
        details["rating"] = {"thumb": message.rating, "comment": message.rating_comment}
    return {
        "id": message.id,
        "seq": message.seq,
        "turn": message.turn,
        "role": message.role,
        "name": message.name,
        "text": message.text if to_operator or message.role != "system" or message.handoff_event else "",
        "created_at": message.created_at.isoformat(),
        "utc_offset": message.utc_offset,
        "status": message.status,
        "reply_to": message.reply_to,
        "superseded": message.superseded,
    } | {name: details[name] for name in _PUBLIC_DETAILS if name in details}
