"""Turning the progress of a turn's long work into events."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Generic, Literal, TypeVar

from assistant.delivery.events import ToolActivity
from assistant.delivery.labels import activity_label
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
                yield self._event(name, "started")
            while progress := await reports.get():
                if not name:
                    yield self._event(name := progress.name, "started")
                yield self._event(name, "progress", progress.step, progress.done, progress.total)
            self.result = task.result()
            if name:
                yield self._event(name, "finished")
        finally:
            if task.cancel():  # Its calls go on the bill as they end.
                await asyncio.wait([task], timeout=_STOPPING_SECONDS)

    def _event(
        self,
        name: str,
        status: Literal["started", "progress", "finished"],
        step: str = "",
        done: int = 0,
        total: int = 0,
    ) -> ToolActivity:
        label = activity_label(self._name, step, is_finished=status == "finished")
        return ToolActivity(*self._ids, name, status, step, done, total, label)
