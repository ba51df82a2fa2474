"""The interface to a way of reaching a model. Retries, errors and usage are built once, on top of it."""

from collections.abc import AsyncGenerator, Collection
from dataclasses import dataclass
from typing import Protocol

from memory.errors import InvalidInput
from memory.llm.model import Json, ModelInfo, ModelRequest


@dataclass(frozen=True, slots=True)
class Prices:
    """A model's prices, in US dollars a token."""

    input: float = 0.0
    output: float = 0.0
    cache_read: float = 0.0
    cache_write: float = 0.0


class Backend(Protocol):
    info: ModelInfo
    prices: Prices

    def idle_timeout(self, request: ModelRequest) -> float | None:
        """Return the seconds of silence after which an attempt counts as hung, or None for no limit."""

    def attempt(self, request: ModelRequest) -> AsyncGenerator[list[Json], None]:
        """Ask once, and yield OpenAI-style chunks, those that arrived together in one list.

        A whole reply counts as one chunk. Raises `Fault`. Closing the generator stops generation.
        """

    async def drop_cache(self) -> None:
        """Forget every prompt that is kept on this machine."""


def is_read_live(request: ModelRequest) -> bool:
    """Return whether a person reads this reply as it is written."""
    return request.purpose in ("reply", "answer")


def check_sampling(request: ModelRequest, supported: Collection[str], model: str) -> None:
    """Raise `InvalidInput` if the request has a sampling parameter that is not in `supported`."""
    if refused := sorted(set(request.sampling).difference(supported)):
        raise unsupported_feature(refused, model)


def unsupported_feature(parameters: Collection[str], model: str) -> InvalidInput:
    return InvalidInput(f"{model} does not support {', '.join(parameters)}.", code="unsupported_parameter")
