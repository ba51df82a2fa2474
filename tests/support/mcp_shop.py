"""A shop's MCP server on the official SDK. As a script, it serves over stdio and keeps notes in a file."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from mcp import MCPError, types
from mcp.server.mcpserver import Context, MCPServer

READ_ONLY = types.ToolAnnotations(read_only_hint=True)


def shop(note):
    """Return the server. It calls `note` with each thing that a test may wait for."""
    server = MCPServer("shop", log_level="CRITICAL")

    @server.tool(annotations=READ_ONLY)
    async def order_status(order: int, ctx: Context) -> str:
        """Where an order is."""
        await ctx.report_progress(1, 2, "Asking the warehouse")
        return f"Order {order} has shipped."

    @server.tool()
    async def whoami(ctx: Context) -> str:
        meta = {key: value for key, value in (ctx.request_context.meta or {}).items() if "threadkeep" in key}
        return json.dumps({"meta": meta, "authorization": (ctx.headers or {}).get("authorization")})

    @server.tool()
    async def environment() -> str:
        return json.dumps({"cwd": str(Path.cwd()), "pid": os.getpid(), **os.environ})

    @server.tool()
    async def echo(text: str, times: int = 1) -> str:
        return text * times

    @server.tool()
    async def count(rows: int, ctx: Context) -> str:
        for row in range(rows):
            await ctx.report_progress(row, rows)
        return "Counted."

    @server.tool()
    async def refuse() -> str:
        raise MCPError(types.INVALID_PARAMS, "That order is closed.")

    async def wait() -> str:
        note("started")
        try:
            await asyncio.Event().wait()
        finally:
            note("cancelled")

    server.add_tool(wait, "refund")
    server.add_tool(wait, "slow_look_up", annotations=READ_ONLY)

    @server.tool()
    async def crash() -> str:
        note("crashed")
        os._exit(1)

    @server.tool()
    async def learn(name: str, ctx: Context) -> str:
        server.add_tool(lambda: "New.", name)
        await ctx.session.send_tool_list_changed()
        return "Learnt."

    return server


@asynccontextmanager
async def over_http(app, port):
    """Serve an ASGI app in this process. Leaving the block cuts its connections, as a crash would."""
    import uvicorn

    from tests.support import eventually

    config = uvicorn.Config(app, port=port, log_config=None, timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    serving = asyncio.create_task(server._serve())  # `serve` would take over the signals.
    await eventually(lambda: server.started)
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        for listener in server.servers:
            listener.close()
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        server.should_exit = True
        await serving


if __name__ == "__main__":

    def note_in_file(event):
        with Path(sys.argv[1]).open("a") as notes:
            print(event, file=notes)

    shop(note_in_file).run()
