"""Telling an MCP client how far a call has come."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from tools.tool import Progress

SendProgress = Callable[[float, float | None, str | None], Awaitable[None]]

_QUIET_SECONDS = 5.0
"""After this long without news a client is told that the work goes on, since it may otherwise give up."""
_NUDGE = 0.001


async def relay_progress(
    reports: asyncio.Queue[Progress | None], work: asyncio.Task[Any], send: SendProgress
) -> None:
    """Send the reports until the work ends. MCP wants a figure that only rises, so the steps add up."""
    work.add_done_callback(lambda _: reports.put_nowait(None))
    last, before, sent = Progress("", "", 0, 0), 0, 0.0
    async for report in _until_the_end(reports):
        if report and (report.step != last.step or report.done < last.done):
            before += last.done
        last = report or last
        sent = max(before + last.done, round(sent + _NUDGE, 3))
        total = max(before + last.total, sent) if last.total else None
        await send(sent, total, f"{last.step}: {last.done} of {last.total}" if last.total else "working")


async def _until_the_end(reports: asyncio.Queue[Progress | None]) -> AsyncIterator[Progress | None]:
    """Yield each report, and None after each quiet spell."""
    while True:
        try:
            async with asyncio.timeout(_QUIET_SECONDS):
                if (report := await reports.get()) is None:
                    return
        except TimeoutError:
            report = None
        yield report
