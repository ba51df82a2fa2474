"""MCP over standard input and output, for a desktop client that starts us.

A client waits only seconds for its greeting, so the protocol is served at once, and memory opens behind it.
"""

import asyncio
import gc
import signal
from contextlib import AsyncExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import mcp_types as types
from mcp.server.stdio import stdio_server

from assistant.mcp_server.last_answers import answering_before_the_end
from assistant.mcp_server.protocol import Context, create_server
from assistant.settings import Settings

if TYPE_CHECKING:
    from assistant.mcp_server.local_memory import LocalMemory


async def serve_stdio(settings: Settings, owner: str, folder: Path | None) -> None:
    """Serve one owner's memory until the input ends or a signal comes. Raises if it cannot be opened.

    Threads may outlast it: one reads the input, and another may be minutes from finishing a download.
    """
    stopping = asyncio.Event()
    with suppress(NotImplementedError):  # Windows has no such handlers.
        for each in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(each, stopping.set)
    async with AsyncExitStack() as stack:

        async def open_memory() -> "LocalMemory":
            module = await asyncio.to_thread(import_module, "assistant.mcp_server.local_memory")
            memory: LocalMemory = await stack.enter_async_context(
                module.open_local_memory(settings, owner, folder)
            )
            return memory

        opening = asyncio.create_task(open_memory())
        serving = asyncio.create_task(_serve(opening))
        serving.add_done_callback(lambda _: stopping.set())
        await opening
        gc.freeze()
        gc.enable()
        await stopping.wait()
        if serving.done():
            serving.result()


async def _serve(opening: "asyncio.Task[LocalMemory]") -> None:
    async def list_tools() -> list[types.Tool]:
        return (await asyncio.shield(opening)).described

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        return await (await asyncio.shield(opening)).answer(params, context.session.report_progress)

    server = create_server(list_tools, call_tool)
    # From here on, whatever else is printed goes to standard error.
    async with stdio_server() as pipes, answering_before_the_end(*pipes) as streams:
        await server.run(*streams, server.create_initialization_options())
