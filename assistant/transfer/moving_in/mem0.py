"""Reads a memory as mem0's `get_all` returns it, from the open-source library or the platform."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import AliasChoices, Field

from assistant.transfer.moving_in.foreign import (
    Exported,
    ForeignConversation,
    ForeignMessage,
    Omission,
    Omissions,
    Time,
)
from memory.store.tables import now

CONVERSATION = "mem0"


class _Memory(Exported):
    """The TypeScript libraries write the names in camel case."""

    id: str
    memory: str = ""
    user_id: str | None = Field(None, validation_alias=AliasChoices("user_id", "userId"))
    speaker: str = Field("user", validation_alias=AliasChoices("attributed_to", "attributedTo", "role"))
    actor: str | None = Field(None, validation_alias=AliasChoices("actor_id", "actorId"))
    created_at: Time = Field(None, validation_alias=AliasChoices("created_at", "createdAt"))
    updated_at: Time = Field(None, validation_alias=AliasChoices("updated_at", "updatedAt"))
    expires_on: Time = Field(None, validation_alias=AliasChoices("expiration_date", "expirationDate"))


def read_memory(record: Any, omitted: Omissions) -> Iterator[ForeignMessage]:
    """Yield a memory as a message from the time of its present wording, unless it has expired."""
    kept = _Memory.model_validate(record)
    if kept.expires_on and kept.expires_on.date() < now().date():
        omitted[Omission.EXPIRED] += 1
        return
    conversation = ForeignConversation(CONVERSATION, "Memories from mem0", kept.user_id, holds_memories=True)
    # Key info is taken only from a user's words.
    role: Literal["user", "assistant"] = "assistant" if kept.speaker == "assistant" else "user"
    # In a group's chat, one member's details must not become another's.
    name = None if kept.actor == kept.user_id else kept.actor
    yield ForeignMessage(conversation, kept.id, role, kept.memory, kept.updated_at or kept.created_at, name)
