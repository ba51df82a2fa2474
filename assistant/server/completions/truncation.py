"""Dropping the oldest messages of a request that is over the budget, when its client has allowed that."""

from collections.abc import Sequence

from memory.llm.model import ChatMessage, message_tokens
from memory.llm.tokens import count_tokens


def without_oldest(messages: Sequence[ChatMessage], excess: int) -> tuple[list[ChatMessage], int]:
    """Drop the oldest turns until `excess` tokens are saved. Returns what is left, and the saving.

    System messages and the last user's message stay. If that is not enough, the tool calls after it go too,
    each with its results, except for the last.
    """
    question = max((at for at, each in enumerate(messages) if each["role"] == "user"), default=-1)
    last = max((at for at, each in enumerate(messages) if each["role"] != "tool"), default=0)
    kept, saved = list[ChatMessage](), 0
    for at, message in enumerate(messages):
        starts_part = message["role"] == ("user" if at <= question else "assistant")
        if at == last or (starts_part and saved >= excess):
            return [*kept, *messages[at:]], saved
        if message["role"] == "system" or at == question:
            kept.append(message)
        else:
            saved += message_tokens(message) + count_tokens(message.get("name", ""))
    return kept, saved
