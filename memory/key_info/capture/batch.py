"""Reading many messages for key info at once, as a worker does ahead of an import."""

from collections.abc import Iterable, Mapping

from memory.key_info.capture.reader import Capture
from memory.key_info.values import FoundValue

Exchange = tuple[str, str | None]
"""A user's text, and what the assistant said just before."""
ReadAhead = Mapping[Exchange, list[FoundValue]]


def in_messages(capture: Capture, exchanges: Iterable[Exchange]) -> list[list[FoundValue]]:
    """Return the values that capture finds in each exchange."""
    return [capture.in_message(*exchange) for exchange in exchanges]
