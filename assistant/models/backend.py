"""What a way of reaching a model must provide. Retries, errors and usage are built on top, once."""

from collections.abc import AsyncGenerator, Collection
from dataclasses import dataclass
from typing import Protocol

from memory.errors import InvalidInput
from memory.llm.model import Json, ModelInfo, ModelRequest


@dataclass(frozen=True, slots=True)
class Prices:
    """US dollars a token."""

    input: float = 0.0
    output: float = 0.0
    cache_read: float = 0.0
    cache_write: float = 0.0


class Backend(Protocol):
    info: ModelInfo
    prices: Prices

    def patience(self, request: ModelRequest) -> float | None:
        """How many seconds of silence mean that the attempt has hung."""

    def attempt(self, request: ModelRequest) -> AsyncGenerator[list[Json], None]:
        """Ask once, and yield OpenAI-style chunks, those that arrived together in one list.

        A whole reply counts as one chunk. Raises `Fault`. Closing the generator stops generation.
        """

    async def drop_cache(self) -> None:
        """Forget every prompt that is kept on this machine."""


def is_watched(request: ModelRequest) -> bool:
    """Whether a person reads this reply as it is written."""
    return request.purpose in ("reply", "answer")


def check_sampling(request: ModelRequest, supported: Collection[str], model: str) -> None:
    if refused := sorted(set(request.sampling).difference(supported)):
        raise unsupported_feature(refused, model)


def unsupported_feature(parameters: Collection[str], model: str) -> InvalidInput:
    return InvalidInput(f"{model} does not support {', '.join(parameters)}.", code="unsupported_parameter")
