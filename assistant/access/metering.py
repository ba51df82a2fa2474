"""Counting every attempt at a model call, and holding its owner to their allowance."""

import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from assistant.access.spending import DailyAllowance
from assistant.monitoring import metrics
from memory.errors import ThreadkeepError
from memory.llm.model import Completion, Model, ModelInfo, ModelRequest, Restart, Usage
from tools.answers.estimates import Bill

_payer: ContextVar[tuple[str | None, Bill | None]] = ContextVar("payer", default=(None, None))


@contextmanager
def charged_to(owner: str | None, bill: Bill | None = None) -> Iterator[None]:
    """Charge the model calls in this block, and in the tasks that it starts, to `owner` and `bill`."""
    token = _payer.set((owner, bill))
    try:
        yield
    finally:
        _payer.reset(token)


class MeteredModel:
    """A model that enforces the owner's daily allowance, and records each call's usage and metrics."""

    def __init__(self, model: Model, allowance: DailyAllowance) -> None:
        self._model = model
        self._allowance = allowance

    @property
    def info(self) -> ModelInfo:
        return self._model.info

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | Restart | Completion, None]:
        owner, bill = _payer.get()
        meter = _CallMeter(self._allowance, self, request.purpose, owner, bill)
        started, has_text, outcome = time.monotonic(), False, "cancelled"
        try:
            async with (
                self._allowance.turn_to_call(owner),
                aclosing(self._model.stream(replace(request, owner=owner).metered_by(meter))) as pieces,
            ):
                async for piece in pieces:
                    if isinstance(piece, str) and not has_text:
                        has_text = True
                        metrics.model_first_token.labels(request.purpose).observe(time.monotonic() - started)
                    elif isinstance(piece, Completion):
                        outcome = "complete"
                    yield piece
        except ThreadkeepError as error:
            outcome = error.code
            raise
        finally:
            metrics.model_calls.labels(request.purpose, outcome).inc()


@dataclass(frozen=True, slots=True)
class _CallMeter:
    """Checks the allowance before each attempt at one call, and records the attempt's usage after it."""

    allowance: DailyAllowance
    model: Model
    purpose: str
    owner: str | None
    bill: Bill | None

    def admit(self, request: ModelRequest) -> None:
        if self.owner:
            self.allowance.check(self.owner)

    def charge(self, usage: Usage) -> None:
        if self.owner:
            self.allowance.charge(self.owner, usage)
        if self.bill:
            self.bill.add(self.model, usage)
        metrics.model_cost.labels(self.purpose).inc(usage.cost)
        tokens = {"input": usage.input_tokens, "output": usage.output_tokens, "cached": usage.cached_tokens}
        for kind, count in tokens.items():
            metrics.model_tokens.labels(self.purpose, kind).inc(count)
