"""The system messages in a request's input. Unlike `instructions`, they hold for the responses after it."""

from collections.abc import Sequence

from assistant.server.responses.items import SYSTEM_ROLES
from memory.llm.model import ChatMessage


def split_system_text(messages: Sequence[ChatMessage]) -> tuple[str, list[ChatMessage]]:
    """Return the system messages as one text, and the other messages."""
    parts = [part for each in messages if each["role"] in SYSTEM_ROLES for part in each["content"]]
    spoken = [each for each in messages if each["role"] not in SYSTEM_ROLES]
    return "\n\n".join(part["text"] for part in parts), spoken


def with_system_texts(texts: Sequence[str], messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    return [*({"role": "system", "content": text} for text in texts), *messages]
