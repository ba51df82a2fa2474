"""Turning the progress of a turn's long work into events."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Generic, TypeVar

from assistant.delivery.events import ToolActivity
from memory.prompt.history import History
from tools.tool import OnProgress, Progress

T = TypeVar("T")

_STOPPING_SECONDS = 2


class ProgressEvents(Generic[T]):
    """Runs work that reports progress to a callback. Iterate for its events, then read `result`."""

    result: T

    def __init__(
        self, history: History, work: Callable[[OnProgress], Awaitable[T]], name: str | None = None
    ) -> None:
        self._ids = (history.conversation.id, history.question.id)
        self._work = work
        self._name = name

    async def __aiter__(self) -> AsyncIterator[ToolActivity]:
        reports: asyncio.Queue[Progress | None] = asyncio.Queue()
        task = asyncio.ensure_future(self._work(reports.put_nowait))
        task.add_done_callback(lambda _: reports.put_nowait(None))
        try:
            if name := self._name:
                yield ToolActivity(*self._ids, name, "started")
            while progress := await reports.get():
                if not name:
                    yield ToolActivity(*self._ids, name := progress.name, "started")
                yield ToolActivity(*self._ids, name, "progress", progress.step, progress.done, progress.total)
            self.result = task.result()
            if name:
                yield ToolActivity(*self._ids, name, "finished")
        finally:
            if task.cancel():  # Its calls go on the bill as they end.
                await asyncio.wait([task], timeout=_STOPPING_SECONDS)
