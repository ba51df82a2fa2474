"""Giving up on a model that has gone silent."""

import asyncio
from collections.abc import Awaitable
from typing import Self, TypeVar

from assistant.models import faults

T = TypeVar("T")


class IdleTimeout:
    """A time limit on each wait for a stream's next chunk.

    It keeps one timer, where `asyncio.timeout` would set one for every chunk.
    """

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._waiter: asyncio.Task[object] | None = None
        self._deadline = 0.0
        self._has_run_out = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._timer:
            self._timer.cancel()

    async def wait_for(self, arrival: Awaitable[T]) -> T:
        """Await `arrival`. Raises `Fault` if that takes longer than the limit."""
        if self._seconds is None:
            return await arrival
        self._waiter = waiter = asyncio.current_task(self._loop)
        assert waiter
        cancellations = waiter.cancelling()
        self._deadline = self._loop.time() + self._seconds
        self._timer = self._timer or self._loop.call_at(self._deadline, self._check, self._deadline)
        try:
            return await arrival
        except asyncio.CancelledError:
            if self._has_run_out and waiter.uncancel() <= cancellations:
                raise faults.silent() from None
            raise
        finally:
            self._waiter = None

    def _check(self, deadline: float) -> None:
        """Cancel a wait that has run out, or set the timer again if a later wait has begun."""
        self._timer = None
        if self._waiter and self._deadline > deadline:
            self._timer = self._loop.call_at(self._deadline, self._check, self._deadline)
        elif self._waiter:
            self._has_run_out = True
            self._waiter.cancel()
