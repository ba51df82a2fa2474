"""The SDK's server, which both transports run.

It imports nothing slow of ours, so that over stdio a client is greeted while the rest still loads.
"""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server import Server, ServerRequestContext

from assistant.mcp_server.wording import INSTRUCTIONS

Context = ServerRequestContext[Any]
ListTools = Callable[[], Awaitable[list[types.Tool]]]
CallTool = Callable[[Context, types.CallToolRequestParams], Awaitable[types.CallToolResult]]

_VERSION = version("threadkeep")


def create_server(list_tools: ListTools, call_tool: CallTool) -> Server[Any]:
    async def on_list_tools(_context: Context, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await list_tools())

    server = Server(
        "threadkeep",
        title="Threadkeep",
        version=_VERSION,
        instructions=INSTRUCTIONS,
        on_list_tools=on_list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=lambda _: None,  # No argument travels in a header, so none need be checked.
    )
    server.middleware.clear()  # Its spans could carry what users wrote to a collector.
    return server
