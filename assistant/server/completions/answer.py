"""What both ways of answering yield."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field

from memory.model import Json, Restart, ToolCall, Usage


@dataclass(frozen=True, slots=True)
class Ending:
    text: str
    usage: Usage
    cut_off: bool
    tool_calls: Sequence[ToolCall] = ()
    stored: Json = field(default_factory=dict)
    """The ids under which the turn is kept, and the reply's sources."""


Answer = AsyncGenerator[str | Restart | Ending, None]
"""Pieces of text and then one `Ending`, or a `ThreadkeepError`."""
