"""Ending a request's work when its client goes away."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from fastapi import Request

from memory.errors import Conflict

T = TypeVar("T")


async def unless_hung_up(request: Request, work: Awaitable[T]) -> T:
    """Return the result of `work`, or cancel it if the client hangs up, so that it stops spending.

    What a run has read by then is stored, so a retry resumes.
    """

    async def hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, waiting = asyncio.ensure_future(work), asyncio.ensure_future(hang_up())
    try:
        await asyncio.wait([working, waiting], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise Conflict("The client went away.", code="cancelled")
        return working.result()
    finally:
        working.cancel()
        waiting.cancel()
