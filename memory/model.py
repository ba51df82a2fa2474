"""The protocol that every language model is used through."""

import json
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, Self

from memory.errors import BadModelReply, ContextOverflow
from memory.tokens import count_tokens

Json = dict[str, Any]
ChatMessage = Json
"""A message in OpenAI's format, with plain-text content."""

Purpose = Literal["reply", "upkeep", "map", "answer"]

MESSAGE_OVERHEAD = 5
REQUEST_OVERHEAD = 3


@dataclass(frozen=True, slots=True)
class Usage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float = 0.0
    """In US dollars; zero where the model has no known price."""

    def __add__(self, other: Self) -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cost + other.cost,
        )


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may be invalid."""


@dataclass(frozen=True, slots=True)
class ModelRequest:
    messages: Sequence[ChatMessage]
    purpose: Purpose
    max_tokens: int | None = None
    """Defaults to the model's `reply_tokens`."""
    tools: Sequence[Json] = ()
    """Function definitions in OpenAI's format."""
    schema: Json | None = None
    """A JSON schema that the reply must follow."""
    stable_messages: int = 0
    """How many leading messages the next request will repeat, for prompt caches."""
    sampling: Mapping[str, Any] = field(default_factory=dict)
    """`temperature`, `top_p`, `stop` and the like, under OpenAI's names."""

    def count_tokens(self) -> int:
        """Everything that is sent: messages, tool definitions and the schema."""
        extras = [json.dumps(extra) for extra in (list(self.tools), self.schema) if extra]
        return REQUEST_OVERHEAD + sum(map(message_tokens, self.messages)) + sum(map(count_tokens, extras))


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    usage: Usage
    tool_calls: Sequence[ToolCall] = ()
    cut_off: bool = False


class Restart:
    """The text so far is void: a retry is about to write the reply afresh."""


RESTART = Restart()


@dataclass(frozen=True, slots=True)
class ModelInfo:
    name: str
    budget: int
    """The most tokens that one request may hold."""
    reply_tokens: int
    calls_tools: bool = False
    is_small: bool = False
    """It needs one task at a time, and an example."""
    concurrency: int = 8
    """How many background requests are worth running at once."""
    input_price: float = 0.0
    output_price: float = 0.0
    """Both in US dollars a token."""


class Model(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    def stream(self, request: ModelRequest) -> AsyncGenerator[str | Restart | Completion, None]:
        """Yield pieces of clean text, then one `Completion`, or raise `ModelError`.

        Closing the generator stops generation upstream.
        """


def message_tokens(message: ChatMessage) -> int:
    parts = [message.get("content") or "", message.get("tool_call_id", "")]
    if calls := message.get("tool_calls"):
        parts.append(json.dumps(calls))
    return MESSAGE_OVERHEAD + sum(count_tokens(part) for part in parts if part)


async def complete(model: Model, request: ModelRequest) -> Completion:
    """The whole reply. A request over the budget is refused here, so that it is never sent."""
    if (tokens := request.count_tokens()) > model.info.budget:
        raise ContextOverflow(f"A request of {tokens} tokens exceeds the budget of {model.info.budget}.")
    async with aclosing(model.stream(request)) as pieces:
        async for piece in pieces:
            if isinstance(piece, Completion):
                return piece
    raise BadModelReply(f"{model.info.name} ended its reply without finishing it.")
