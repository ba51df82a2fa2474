"""What both ways of answering yield."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field

from memory.llm.model import Json, Restart, ToolCall, Usage


@dataclass(frozen=True, slots=True)
class Ending:
    text: str
    usage: Usage
    cut_off: bool
    tool_calls: Sequence[ToolCall] = ()
    reasoning: Json = field(default_factory=dict)
    """What the provider wants back with the calls. The client returns it in its next request."""
    stored: Json = field(default_factory=dict)
    """The ids under which the turn is kept, and the reply's sources."""


Answer = AsyncGenerator[str | Restart | Ending, None]
"""Pieces of text and then one `Ending`, or a `ThreadkeepError`."""
