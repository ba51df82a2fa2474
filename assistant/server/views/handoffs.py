"""A handoff, the waiting list and the brief."""

from datetime import datetime
from typing import Annotated, Literal

from assistant.server.views.shape import Shape, ShapedLike
from memory.llm.model import Json


class HandoffState(Shape):
    state: Literal["bot", "waiting", "agent"]
    """Whether the conversation is with the assistant, waits for a person, or is with one."""
    agent: str | None
    """The agent who has it."""
    reason: str
    """Why a person was asked for."""
    since: datetime | None
    """When a person was asked for."""


class ListedHandoff(HandoffState):
    user: str
    """The conversation's owner, for `X-User-Id`."""
    conversation: str
    name: str | None
    """The customer's name, if their token or their last message has one."""
    revision: int
    """Changes when the owner erases or supersedes anything, which outdates a brief."""
    lapsed: bool
    """Whether it waits again because its agent did not answer."""
    unread: int
    """How many messages and files of the customer's its agent has not read."""
    unanswered_since: datetime | None
    """Since when its agent has owed the customer a message."""
    files: int
    """How many files have been attached during the handoff."""


class WaitingList(Shape):
    handoffs: list[ListedHandoff]
    """The longest wait first."""


class SharedFile(Shape):
    id: str
    """The document's id, for `GET /v1/documents/{document}`."""
    filename: str
    size: int
    """In bytes."""


class SharedFiles(Shape):
    files: list[SharedFile]
    """Those that have been read, in the order that they came."""


class Point(Shape):
    text: str
    message_ids: list[str]
    """The messages that show it."""
    turns: list[tuple[int, int]]
    """The first and last turn of each summary that shows it."""


HandoffView = Annotated[Json, ShapedLike(HandoffState)]
