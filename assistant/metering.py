"""A wrapper around a model that counts every call, and holds its owner to their allowance."""

import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar

from assistant import metrics
from assistant.allowance import Allowance
from memory.errors import ThreadkeepError
from memory.model import Completion, Model, ModelInfo, ModelRequest, Restart, Usage
from memory.tokens import count_tokens

_payer: ContextVar[str | None] = ContextVar("payer", default=None)


@contextmanager
def charged_to(owner: str | None) -> Iterator[None]:
    """Model calls in this block, and in the tasks that it starts, are made for `owner`."""
    token = _payer.set(owner)
    try:
        yield
    finally:
        _payer.reset(token)


class MeteredModel:
    def __init__(self, model: Model, allowance: Allowance) -> None:
        self._model = model
        self._allowance = allowance

    @property
    def info(self) -> ModelInfo:
        return self._model.info

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | Restart | Completion, None]:
        if owner := _payer.get():
            self._allowance.check(owner)
        started, written = time.monotonic(), list[str]()
        outcome, usage = "cancelled", None
        try:
            async with aclosing(self._model.stream(request)) as pieces:
                async for piece in pieces:
                    if isinstance(piece, str):
                        if not written:
                            metrics.model_first_token.labels(request.purpose).observe(
                                time.monotonic() - started
                            )
                        written.append(piece)
                    elif isinstance(piece, Completion):
                        outcome, usage = "complete", piece.usage
                    yield piece
        except ThreadkeepError as error:
            outcome, usage = error.code, None if written else Usage()
            raise
        finally:
            self._record(owner, request, outcome, usage or self._estimate(request, "".join(written)))

    def _estimate(self, request: ModelRequest, written: str) -> Usage:
        """Providers bill a call that is broken off, but report no usage for it."""
        read, wrote = request.count_tokens(), count_tokens(written)
        return Usage(1, read, wrote, cost=read * self.info.input_price + wrote * self.info.output_price)

    def _record(self, owner: str | None, request: ModelRequest, outcome: str, usage: Usage) -> None:
        if owner:
            self._allowance.charge(owner, usage)
        metrics.model_calls.labels(request.purpose, outcome).inc()
        metrics.model_cost.labels(request.purpose).inc(usage.cost)
        tokens = {"input": usage.input_tokens, "output": usage.output_tokens, "cached": usage.cached_tokens}
        for kind, count in tokens.items():
            metrics.model_tokens.labels(request.purpose, kind).inc(count)
