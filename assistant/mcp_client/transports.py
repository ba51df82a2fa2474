"""Opening the streams to a server, over a child's pipes or over HTTP."""

import asyncio
import os
import shutil
import ssl
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from assistant import limits
from assistant.mcp_client.entry import ServerEntry, Transport
from memory.errors import NotFound

_LAUNCHER = Path(__file__).with_name("launcher.py")
_Streams = tuple[Any, Any]


@dataclass
class Link:
    """One attempt to reach a server. It tells what the SDK does not: that the streams have ended, and why."""

    entry: ServerEntry
    transport: Transport
    errors: Path
    """Takes what a child writes to its standard error."""
    on_doubt: Callable[[], None]
    """Called at any sign that the server may have gone."""
    has_ended: bool = False
    refusal: int | None = None
    """The HTTP status of the last request, if it was an error."""

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[_Streams]:
        """Connect, and yield the streams for the SDK's client."""
        send, receive = anyio.create_memory_object_stream[SessionMessage | Exception]()

        async def pass_on(incoming: Any) -> None:
            with send, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in incoming:
                    await send.send(message)
            self.has_ended = True
            self.on_doubt()

        opened = self._child() if self.transport == "stdio" else self._http()
        with send, receive:
            async with opened as (incoming, outgoing), anyio.create_task_group() as tasks:
                tasks.start_soon(pass_on, incoming)
                yield receive, outgoing
                tasks.cancel_scope.cancel()

    @asynccontextmanager
    async def _child(self) -> AsyncIterator[_Streams]:
        """Start the command. Of our variables, the SDK passes on only a few such as PATH, and no key."""
        entry, command = self.entry, [self.entry.command, *self.entry.args]
        await asyncio.to_thread(_require_command, entry)
        if os.name == "posix":  # On Windows, the SDK ties the child to this process.
            command = [sys.executable, "-I", "-S", str(_LAUNCHER), str(os.getpid()), *command]
        child = StdioServerParameters(
            command=command[0], args=command[1:], env=entry.environment, cwd=entry.cwd
        )
        with self.errors.open("a") as errors:
            async with stdio_client(child, errors) as streams:
                yield streams

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[_Streams]:
        url, largest = str(self.entry.url), limits.JSON_BODY_BYTES
        client = httpx2.AsyncClient(
            headers=self.entry.headers,
            verify=await asyncio.to_thread(_certificates),
            # A call has its own time limit, and a stream of notices may be silent for good.
            timeout=httpx2.Timeout(limits.MCP_ANSWER_SECONDS, read=None),
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"request": [self._on_request], "response": [self._on_response]},
        )
        if self.transport == "sse":
            events = sse_client(url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=largest)
            async with events as streams:
                yield streams
        else:
            requests = streamable_http_client(
                url, http_client=client, max_sse_event_size=largest, keep_open_on_network_error=True
            )
            async with client, requests as streams:
                yield streams

    async def _on_request(self, request: httpx2.Request) -> None:
        if request.method == "GET":  # The SDK reopens its stream of notices, and tells nobody that it broke.
            self.on_doubt()

    async def _on_response(self, response: httpx2.Response) -> None:
        if response.request.method == "POST" or self.transport == "sse":
            self.refusal = None if response.is_success else response.status_code
        if self.transport == "sse" and response.is_error:  # The SDK sends no more, and fails no waiting call.
            self.has_ended = True
            self.on_doubt()


@cache
def _certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def _require_command(entry: ServerEntry) -> None:
    if not entry.cwd.is_dir():
        raise NotFound("its cwd is not a folder")
    program = entry.command
    place = program if Path(program).name == program else entry.cwd / program
    if not shutil.which(place, path=entry.environment.get("PATH")):
        # It is not quoted, since a mistake such as "KEY=value program" would put a credential in the log.
        raise NotFound("its command was not found or may not be run")
