"""Waiting for locks that others hold, for a bounded time and without holding up unrelated work."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeVar

from memory.errors import StorageError

T = TypeVar("T")

_REMEMBERED_SECONDS = 2.0


class Locked(StorageError):
    """A transaction could not get a lock in time, and was rolled back."""

    def __init__(self, owner: str | None = None) -> None:
        super().__init__("The database is locked by another program or a long write. Try again shortly.")
        self.owner = owner


class LockWait:
    """A time limit shared by all who wait for one lock, so that a hundred give up as soon as one would."""

    def __init__(self, seconds: float, *, forget_after: float = math.inf) -> None:
        """Allow `seconds` from the first refusal. One that none follows within `forget_after` is ignored."""
        self._seconds, self._forget_after = seconds, forget_after
        self._deadline: float | None = None
        self._refused_at = 0.0

    def remaining(self) -> float:
        moment = time.monotonic()
        if self._deadline is None or moment - self._refused_at > self._forget_after:
            return self._seconds
        return max(self._deadline - moment, 0)

    def note_refusal(self, asked_at: float) -> None:
        """Record that the lock was refused. The first refusal starts the time limit."""
        if self._deadline is None or asked_at - self._refused_at > self._forget_after:
            self._deadline = asked_at + self._seconds
        self._refused_at = time.monotonic()

    def note_success(self) -> None:
        self._deadline = None


@dataclass(slots=True)
class _Queue:
    wait: LockWait
    head: asyncio.Lock = field(default_factory=asyncio.Lock)
    length: int = 0


class OwnerQueues:
    """A queue of writes for each locked owner. They wait in order, and hold no thread or connection."""

    def __init__(self, seconds: float, tries_at_once: int) -> None:
        self._seconds = seconds
        self._trying = asyncio.Semaphore(tries_at_once)
        self._queues: dict[Hashable, _Queue] = {}

    def __contains__(self, owner: object) -> bool:
        return owner in self._queues

    async def retry(self, owner: str | None, attempt: Callable[[LockWait], Awaitable[T]]) -> T:
        """Repeat `attempt` while it raises `Locked`, until the owner's queue has stood still for too long."""
        key = object() if owner is None else owner
        if (queue := self._queues.get(key)) is None:
            queue = self._queues[key] = _Queue(LockWait(self._seconds))
            queue.wait.note_refusal(time.monotonic())
        queue.length += 1
        try:
            async with queue.head:
                while True:
                    try:
                        async with self._trying:
                            return await attempt(queue.wait)
                    except Locked:
                        if not queue.wait.remaining():
                            raise
        finally:
            if queue.wait.remaining():
                self._leave(key)
            else:  # A socket's sends come one after another, and must not each start the wait afresh.
                asyncio.get_running_loop().call_later(_REMEMBERED_SECONDS, self._leave, key)

    def _leave(self, key: Hashable) -> None:
        self._queues[key].length -= 1
        if not self._queues[key].length:
            del self._queues[key]
