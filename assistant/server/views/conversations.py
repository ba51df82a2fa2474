"""Conversations, their summaries, and what a search finds in them."""

from datetime import datetime

from assistant.server.views.messages import StoredMessage
from assistant.server.views.shape import Shape
from memory.search.conversation_search import MatchKind
from memory.store.tables import Role


class ListedConversation(Shape):
    id: str
    title: str
    """The title that it was given, or else the one that upkeep wrote, or else its first question."""
    title_pending: bool
    """Whether upkeep is about to write its title."""
    message_count: int
    """Its messages, without tool calls, notes and those that were deleted or superseded."""
    last_seq: int
    """The `seq` of the last message that was stored."""
    total_tokens: int
    created_at: datetime
    updated_at: datetime
    """When it was last active."""


class ConversationList(Shape):
    conversations: list[ListedConversation]
    """The most recently active first."""


class Renamed(Shape):
    id: str
    title: str
    """The title as it was stored: on one line, and redacted if redaction is on."""


class Imported(Shape):
    stored: int
    """How many messages were new."""
    already_stored: int
    deleted: list[str]
    """The ids of the messages that were deleted earlier, and so were not stored again."""
    last_seq: int


class MessagePage(Shape):
    messages: list[StoredMessage]
    """Oldest first."""


class SummaryNode(Shape):
    id: int
    parent: int | None
    """The summary that it was merged into."""
    level: int
    """0 summarises turns, and higher levels merge summaries."""
    first_turn: int
    last_turn: int
    started_at: datetime
    ended_at: datetime
    start_utc_offset: int | None
    end_utc_offset: int | None
    text: str | None
    """Null from an erasure in its range until it has been written again."""
    passed_over: list[str] | None
    """The ids of the messages in its range that the model would not read."""


class SummaryTree(Shape):
    compacted_through: int
    """The last turn that prompts hold as a summary instead of verbatim."""
    summaries: list[SummaryNode]


class ConversationMatch(Shape):
    conversation: str
    title: str
    match: MatchKind
    """Whether the title has the query's words, the message has them, or the message is close in meaning."""
    snippet: str
    """The title, or a line or two of the message."""
    marks: list[tuple[int, int]]
    """The start and end of each part of `snippet` that matches, in code points."""
    created_at: datetime
    """When the message was sent or, for a title, when the conversation was last active."""
    message_id: str | None = None
    """Null for a title, as are `seq` and `role`."""
    seq: int | None = None
    role: Role | None = None


class ConversationMatches(Shape):
    results: list[ConversationMatch]
    """Titles, then messages with the query's words, then those that are close in meaning."""
