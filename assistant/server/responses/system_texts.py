"""The system messages in a request's input. Unlike `instructions`, they hold for the responses after it."""

from collections.abc import Sequence

from assistant.server.responses.items import SYSTEM_ROLES
from memory.llm.model import ChatMessage


def split_system_texts(
    messages: Sequence[ChatMessage], inherited: Sequence[str]
) -> tuple[list[str], list[ChatMessage]]:
    """Return the system texts that hold from now on, and the other messages.

    Only a chain's first and newest hold, so that one of any length fits the budget.
    """
    parts = [part for each in messages if each["role"] in SYSTEM_ROLES for part in each["content"]]
    new = "\n\n".join(part["text"] for part in parts)
    texts = dict.fromkeys([*inherited[:1], new] if new else inherited)
    return list(texts), [each for each in messages if each["role"] not in SYSTEM_ROLES]


def with_system_texts(texts: Sequence[str], messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    return [*({"role": "system", "content": text} for text in texts), *messages]
