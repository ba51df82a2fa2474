"""The protocol that every language model is used through."""

import json
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self

from memory.errors import BadModelReply, ContextOverflow
from memory.llm.tokens import count_tokens

Json = dict[str, Any]
ChatMessage = Json
"""A message in OpenAI's format, with plain-text content. `memory.llm.pictures` adds pictures to it."""

Purpose = Literal["reply", "upkeep", "map", "answer"]

MESSAGE_OVERHEAD = 5
REQUEST_OVERHEAD = 3
CALL_OVERHEAD = 30
"""A tool call's framing and id. Some ids hold a long signature, which the provider does not read as text."""
TOKENIZER_MARGIN = 0.85
"""Budgets are in cl100k tokens, and a model's own tokenizer may need more for the same text."""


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
    signatures: Json = field(default_factory=dict)
    """Fields that the provider wants back on this call."""


def is_json_object(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        return False


def json_values(data: Any) -> Iterator[Any]:
    """Yield the strings, numbers and booleans at every depth of parsed JSON."""
    if isinstance(data, dict | list):
        for each in data.values() if isinstance(data, dict) else data:
            yield from json_values(each)
    elif data is not None:
        yield data


class Meter(Protocol):
    """A check on spending. It sees every attempt at a request, since failed ones are billed too."""

    def admit(self, request: "ModelRequest") -> None:
        """Allow an attempt that is about to be made, or raise to prevent it."""

    def charge(self, usage: Usage) -> None:
        """Record the usage of an attempt that the provider may bill."""


@dataclass(frozen=True, slots=True)
class ModelRequest:
    messages: Sequence[ChatMessage]
    purpose: Purpose
    max_tokens: int | None = None
    """The longest text that is wanted, by default the model's `reply_tokens`. Room to think is added."""
    tools: Sequence[Json] = ()
    """Function definitions in OpenAI's format."""
    schema: Json | None = None
    """A JSON schema that the reply must follow."""
    stable_messages: int = 0
    """How many leading messages the next request will repeat, for prompt caches."""
    sampling: Mapping[str, Any] = field(default_factory=dict)
    """`temperature`, `top_p`, `stop` and the like, under OpenAI's names."""
    needs_tools: bool = False
    """Whether the tools are a client's own, and so must not be left out for a model that refuses them."""
    calls_made_by: str | None = None
    """The model that made the tool calls in `messages`. Any other is shown them as text."""
    thinking_room: int | None = None
    """For back ends: the part of `max_tokens` that was added because the model thinks."""
    owner: str | None = None
    """Whom the request is made for. A prompt cache serves nobody else."""
    meters: Sequence[Meter] = ()

    @property
    def has_clients_cap(self) -> bool:
        """Whether a client set `max_tokens`. As in OpenAI's API, that limits thinking and text together."""
        return self.purpose == "reply" and self.max_tokens is not None

    def metered_by(self, meter: Meter) -> Self:
        return replace(self, meters=(*self.meters, meter))

    def count_tokens(self) -> int:
        """Count everything that is sent: messages, tool definitions and the schema or format."""
        given = (list(self.tools), self.schema, self.sampling.get("response_format"))
        extras = [json.dumps(extra) for extra in given if extra]
        return REQUEST_OVERHEAD + sum(map(message_tokens, self.messages)) + sum(map(count_tokens, extras))


@dataclass(frozen=True, slots=True)
class Completion:
    """A model's finished reply."""

    text: str
    usage: Usage
    tool_calls: Sequence[ToolCall] = ()
    cut_off: bool = False
    reasoning: Json = field(default_factory=dict)
    """Fields that the provider wants back on the message that holds the tool calls."""
    model: str = ""
    """The name of the model that wrote it, which may be the fallback."""
    pictures: Sequence[object] = ()
    """The request's pictures, without those that this model cannot see."""


class Restart:
    """A signal in a reply's stream to discard the text so far, because the reply starts again."""


RESTART = Restart()


@dataclass(frozen=True, slots=True)
class ModelInfo:
    """A model's limits, abilities and prices."""

    name: str
    budget: int
    """The most tokens that one request may hold."""
    reply_tokens: int
    calls_tools: bool = False
    is_small: bool = False
    """Whether it needs one task at a time, and an example."""
    concurrency: int = 8
    """How many background requests are worth running at once."""
    input_price: float = 0.0
    output_price: float = 0.0
    """Both in US dollars a token."""
    thinks: bool = False
    opens_thinking: bool = False
    """Whether its chat template writes `<think>`, so that a reply shows only the closing tag."""
    window: int | None = None
    longest_output: int | None = None
    """The longest reply that its provider allows. Like `window`, it is None where nobody has said."""
    sees_pictures: bool = False
    takes_links: bool = False
    """Whether its provider may be given the address of a picture, to fetch it."""


class Model(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    def stream(self, request: ModelRequest) -> AsyncGenerator[str | Restart | Completion, None]:
        """Yield pieces of clean text, then one `Completion`, or raise `ModelError`.

        Closing the generator stops generation upstream. The request's meters see every attempt.
        """


def message_tokens(message: ChatMessage) -> int:
    """Count the tokens of a message's text, pictures and tool calls, but not of reasoning sent back."""
    content, calls = message.get("content"), message.get("tool_calls") or ()
    call_tokens = sum(CALL_OVERHEAD + count_tokens(json.dumps(call.get("function"))) for call in calls)
    picture_tokens: int = sum(picture.tokens for picture in message.get("pictures", ()))
    return MESSAGE_OVERHEAD + (count_tokens(content) if content else 0) + call_tokens + picture_tokens


async def complete(model: Model, request: ModelRequest) -> Completion:
    """Ask the model and return its whole reply.

    A request over the budget raises `ContextOverflow`, and is never sent.
    """
    if (tokens := request.count_tokens()) > model.info.budget:
        raise ContextOverflow(f"A request of {tokens} tokens exceeds the budget of {model.info.budget}.")
    async with aclosing(model.stream(request)) as pieces:
        async for piece in pieces:
            if isinstance(piece, Completion):
                return piece
    raise BadModelReply(f"{model.info.name} ended its reply without finishing it.")
