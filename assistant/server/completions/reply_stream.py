"""The stream that a completion's reply arrives in, with memory or without."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field

from memory.llm.model import Json, Restart, ToolCall, Usage


@dataclass(frozen=True, slots=True)
class ReplyEnd:
    """The last item of a reply's stream: its whole text, its usage and how it ended."""

    text: str
    usage: Usage
    cut_off: bool
    tool_calls: Sequence[ToolCall] = ()
    reasoning: Json = field(default_factory=dict)
    """What the provider wants back with the calls. The client returns it in its next request."""
    stored: Json = field(default_factory=dict)
    """The ids under which the turn is kept, and the reply's sources."""


ReplyStream = AsyncGenerator[str | Restart | ReplyEnd, None]
"""Pieces of text and then one `ReplyEnd`, or a `ThreadkeepError`."""
