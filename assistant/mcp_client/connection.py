"""Keeping one server connected in the background, and following its list of tools."""

import asyncio
import math
import random
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import ValidationError

from assistant import limits
from assistant.mcp_client.entry import ServerEntry, Transport
from assistant.mcp_client.transports import Link
from memory.errors import NotFound, ThreadkeepError, TooLarge
from memory.llm.model import Json

FIRST_RETRY_SECONDS = 0.5
LAST_RETRY_SECONDS = 30
CHECK_SECONDS = 15
"""How often the tools are listed again, which finds a dead server and a change that nobody announced."""
CLOSE_SECONDS = 5
_LEAST_CHECK_SECONDS = 0.2
_MOST_PAGES = 1000
_NOT_SENT = "the tool's server is not available now, so nothing was done."
_WAYS: list[tuple[Transport, str]] = [
    # Older children exit or stay silent at the newer protocol's first request, so it is tried second.
    ("stdio", "legacy"),
    ("stdio", "auto"),
    ("http", "auto"),
    ("sse", "legacy"),
]
"""Each transport with the SDK's mode for it, in the order in which they are tried."""
_US = types.Implementation(name="threadkeep", version=version("threadkeep"))


class Connection:
    """One server. `on_change` is called whenever it may have come, gone, or changed its tools."""

    def __init__(self, entry: ServerEntry, errors: Path, on_change: Callable[["Connection"], None]) -> None:
        self.entry = entry
        self.tools: list[types.Tool] = []
        """What it listed last. They stay while it is down."""
        self.problem: str | None = None
        """Why it is down, in words that hold no credential. None before the first attempt has ended."""
        self.has_tried = asyncio.Event()
        self.errors = errors
        """The file that takes a child's standard error."""
        self._on_change = on_change
        self._client: Client | None = None
        self._doubt = asyncio.Event()
        """Set at any sign that the server has gone or has changed its tools."""
        self._calls = 0
        self._connected_at: float | None = None
        # Only anyio's own cancellation lets the SDK finish stopping a child.
        self._running = anyio.CancelScope()

    @property
    def is_up(self) -> bool:
        return self._client is not None and self.problem is None

    async def run(self, *, retries: bool = True) -> None:
        """Stay connected until `stop`, and wait longer after each failure."""
        delay = FIRST_RETRY_SECONDS
        with self._running:
            while True:
                if await self._connect() > CHECK_SECONDS:
                    delay = FIRST_RETRY_SECONDS
                if not retries:
                    return
                await asyncio.sleep(delay * random.uniform(0.5, 1))
                delay = min(delay * 2, LAST_RETRY_SECONDS)

    def stop(self) -> None:
        self._running.cancel()

    async def call(self, name: str, arguments: Json, report: ProgressFnT, meta: Any) -> types.CallToolResult:
        """Call a tool. Cancelling this cancels the call on the server.

        Raises `NotFound` if the server is down, so that nothing was sent. Otherwise it raises
        `TimeoutError` or the SDK's errors.
        """
        if self._client is None:
            raise NotFound(_NOT_SENT)
        self._calls += 1
        try:
            # The SDK's own limit starts only once the request is sent, which a frozen server can prevent.
            with anyio.fail_after(min(self.entry.timeout or math.inf, limits.MCP_CALL_SECONDS)):
                return await self._client.call_tool(name, arguments, progress_callback=report, meta=meta)
        except (TimeoutError, MCPError) as error:
            self._doubt.set()
            if _was_not_delivered(error):
                raise NotFound(_NOT_SENT) from None
            raise
        finally:
            self._calls -= 1

    async def _connect(self) -> float:
        """Try each way to speak to the server until one is not refused, and use it until it fails.

        Returns how many seconds it was connected.
        """
        self._connected_at, problems = None, []
        for transport, mode in (way for way in _WAYS if way[0] in self.entry.transports):
            link = Link(self.entry, transport, self.errors, self._doubt.set)
            try:
                await self._use(link, mode)
            except Exception as error:  # noqa: BLE001 - whatever a server does may cost only its tools
                cause = _first(error)
                problems.append(_in_words(cause, link))
                if self._connected_at is not None:
                    self._announce(problems[-1])
                    return time.monotonic() - self._connected_at
                if type(cause) is not MCPError:
                    break
        self._announce(problems[0])
        return 0

    async def _use(self, link: Link, mode: str) -> None:
        client = Client(
            link.streams(),
            mode=mode,
            client_info=_US,
            message_handler=self._on_message,
            cache=None,
            validate_tool_results=False,
        )
        with anyio.fail_after(limits.MCP_CONNECT_SECONDS) as connecting:
            async with client:
                self._doubt.clear()  # The end of the last attempt has set it.
                self.tools = await _list_tools(client)
                connecting.deadline = math.inf
                try:
                    self._client, self._connected_at = client, time.monotonic()
                    self._announce(None)
                    await self._follow(client, link)
                finally:
                    self._client = None
                    # The SDK would wait for good for a frozen server to end its session.
                    connecting.deadline = anyio.current_time() + CLOSE_SECONDS

    async def _follow(self, client: Client, link: Link) -> None:
        """List the tools whenever they may have changed. Raises once the server is gone."""
        while True:
            with anyio.move_on_after(CHECK_SECONDS):
                await self._doubt.wait()
            self._doubt.clear()
            try:
                with anyio.fail_after(limits.MCP_ANSWER_SECONDS):
                    self.tools = await _list_tools(client)
            except (TimeoutError, MCPError) as error:
                if not self._calls or link.has_ended or isinstance(error, SessionNotFoundError):
                    raise
                # It may only be busy, so its calls go on. New turns do without it meanwhile.
                self._announce(_in_words(error, link))
            else:
                self._announce(None)
            await asyncio.sleep(_LEAST_CHECK_SECONDS)

    def _announce(self, problem: str | None) -> None:
        self.problem = problem
        self._on_change(self)
        self.has_tried.set()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._doubt.set()


async def _list_tools(client: Client) -> list[types.Tool]:
    """Return every page of the tools, sorted by name so that prompts keep their prefix."""
    tools: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(_MOST_PAGES):
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND and client.server_capabilities.tools is None:
                return []
            raise
        # A tool that runs only as a background task refuses every plain call.
        tools |= {
            tool.name: tool
            for tool in page.tools
            if not (tool.execution and tool.execution.task_support == "required")
        }
        if not (cursor := page.next_cursor):
            return [tools[name] for name in sorted(tools)]
    raise TooLarge("its list of tools does not end")


def _was_not_delivered(error: Exception) -> bool:
    """Return whether a failed call is known not to have reached its tool."""
    if isinstance(cause := error.__cause__, httpx2.ConnectError):
        return cause.request.method == "POST"  # A GET resumes a call that has already begun.
    return isinstance(error, SessionNotFoundError)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _in_words(error: BaseException, link: Link) -> str:
    """Say why a connection failed. A library's message may quote an address or a header, so none is used."""
    if link.refusal:
        advice = ", so check its headers" if link.refusal in (401, 403) else ""
        return f"it answered with HTTP status {link.refusal}{advice}"
    match error.__cause__ if isinstance(error.__cause__, httpx2.HTTPError) else error:
        case ThreadkeepError(message=message):
            return message
        case TimeoutError() | httpx2.TimeoutException():
            return "it did not answer in time"
        case httpx2.HTTPError() as cause:
            return f"its address cannot be reached ({type(cause).__name__})"
        case ConnectionClosedError():
            return "its process ended" if link.transport == "stdio" else "it closed the connection"
        case MCPError() as refusal:
            return f"it did not answer as an MCP server does (error {refusal.code})"
        case ValidationError():
            return "its answer is not valid MCP"
    return f"the connection failed ({type(error).__name__})"


@asynccontextmanager
async def connected(connections: Sequence[Connection], *, retries: bool = True) -> AsyncIterator[None]:
    """Run the connections, each in its own task, until the block ends."""
    tasks = [asyncio.create_task(each.run(retries=retries)) for each in connections]
    try:
        yield
    finally:
        for each in connections:
            each.stop()
        await asyncio.wait(tasks)


async def first_attempts(connections: Sequence[Connection], seconds: float) -> None:
    """Wait until each server has connected or failed once, but no longer than `seconds`."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            for each in connections:
                await each.has_tried.wait()
