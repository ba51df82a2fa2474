"""Counting every attempt at a model call, and holding its owner to their allowance."""

import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from assistant.access.ledger import Ledger
from assistant.access.spending import DailyAllowance
from assistant.monitoring import metrics
from memory.errors import ThreadkeepError
from memory.llm.model import Completion, Model, ModelInfo, ModelRequest, Restart, Usage
from tools.answers.estimates import Bill


@dataclass(frozen=True, slots=True)
class _Payer:
    owner: str | None = None
    bill: Bill | None = None
    is_overhead: bool = False
    since: float = field(default_factory=time.time)
    """When the work began. It tells work for an erased owner from work for a new one of the same name."""


_NOBODY = _Payer()
_payer = ContextVar("payer", default=_NOBODY)


@contextmanager
def charged_to(owner: str | None, bill: Bill | None = None, *, is_overhead: bool = False) -> Iterator[None]:
    """Charge the model calls in this block, and in the tasks that it starts, to `owner` and `bill`.

    Overhead is work for the operator. It is part of what an owner costs, but not of their own allowance.
    """
    token = _payer.set(_Payer(owner, bill, is_overhead))
    try:
        yield
    finally:
        _payer.reset(token)


class MeteredModel:
    """A model that enforces the owner's daily allowance, and records each call's usage and metrics."""

    def __init__(self, model: Model, allowance: DailyAllowance, ledger: Ledger) -> None:
        self._model = model
        self._allowance, self._ledger = allowance, ledger

    @property
    def info(self) -> ModelInfo:
        return self._model.info

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | Restart | Completion, None]:
        payer = _payer.get()
        owner, meter = payer.owner, _CallMeter(self._allowance, self._ledger, self, request.purpose, payer)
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
    ledger: Ledger
    model: Model
    purpose: str
    payer: _Payer

    def admit(self, request: ModelRequest) -> None:
        if self.payer.owner:
            self.allowance.check(self.payer.owner, only_shared=self.payer.is_overhead)

    def charge(self, usage: Usage) -> None:
        if self.payer.owner:
            self.allowance.charge(self.payer.owner, usage, only_shared=self.payer.is_overhead)
        if self.payer.bill:
            self.payer.bill.add(self.model, usage)
        self.ledger.record(self.payer.owner, self.payer.since, usage)
        metrics.model_cost.labels(self.purpose).inc(usage.cost)
        tokens = {"input": usage.input_tokens, "output": usage.output_tokens, "cached": usage.cached_tokens}
        for kind, count in tokens.items():
            metrics.model_tokens.labels(self.purpose, kind).inc(count)
