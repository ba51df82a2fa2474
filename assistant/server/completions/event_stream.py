"""Server-sent events, from a source that may fail, or be silent for minutes."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from memory.errors import ThreadkeepError

KEEP_ALIVE_SECONDS = 15.0
_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


def server_sent(data: bytes, name: str | None = None) -> bytes:
    """Return one event as it goes on the wire."""
    return (b"event: %b\n" % name.encode() if name else b"") + b"data: %b\n\n" % data


class EventStream(Response):
    """A response of server-sent events, whose source is closed as soon as the client leaves.

    The status waits for the first event, so that a failure until then is an ordinary error response. A later
    failure ends the stream with the events that `failure_events` gives.
    """

    def __init__(
        self,
        events: AsyncGenerator[bytes, None],
        error_response: Callable[[ThreadkeepError], Response],
        failure_events: Callable[[ThreadkeepError], bytes],
    ) -> None:
        super().__init__()
        self._events, self._error_response, self._failure_events = events, error_response, failure_events
        self._has_started = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The request's body has been read, so all that is left to receive is the disconnect.
        relaying, leaving = asyncio.create_task(self._relay(send)), asyncio.ensure_future(receive())
        try:
            while not (
                await asyncio.wait(
                    (relaying, leaving), timeout=KEEP_ALIVE_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
            )[0]:
                # Proxies take a long silence, as during a job on a document, for a dead line.
                await self._write(send, b": working\n\n")
        finally:
            relaying.cancel()
            leaving.cancel()
            await asyncio.wait((relaying, leaving))
        if relaying.cancelled():
            return
        try:
            relaying.result()
        except ThreadkeepError as error:
            if not self._has_started:
                await self._error_response(error)(scope, receive, send)
                return
            await self._write(send, self._failure_events(error))
        await send({"type": "http.response.body", "body": b""})

    async def _relay(self, send: Send) -> None:
        async with aclosing(self._events):
            async for event in self._events:
                await self._write(send, event)

    async def _write(self, send: Send, data: bytes) -> None:
        if not self._has_started:
            self._has_started = True
            await send({"type": "http.response.start", "status": 200, "headers": list(_HEADERS)})
        await send({"type": "http.response.body", "body": data, "more_body": True})
