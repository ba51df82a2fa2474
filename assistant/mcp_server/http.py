"""MCP over streamable HTTP. Each request stands alone, so any node serves it."""

import asyncio
from collections.abc import Callable, Hashable
from contextlib import suppress

import mcp_types as types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import ValidationError
from starlette.types import Message, Receive, Scope, Send

from assistant import limits
from assistant.mcp_server.calls import Access, answer, describe
from assistant.mcp_server.protocol import Context, create_server
from assistant.public_tools import PublicTools
from memory.llm.model import Json

_CANCELLATION_BYTES = 4096


class HttpTransport:
    """Serves requests that have passed the gate."""

    def __init__(self, tools: PublicTools) -> None:
        self._tools = tools
        self._running: dict[asyncio.Task[Json], tuple[Hashable, object]] = {}

    async def serve(
        self,
        scope: Scope,
        body: bytes,
        receive: Receive,
        send: Send,
        client: Hashable,
        owner: Callable[[], str],
    ) -> None:
        """Answer one request, whose body has been read. A call stops if the connection closes.

        `client` tells apart those who send requests, as far as that is possible. `owner` may raise.
        """

        async def list_tools() -> list[types.Tool]:
            return describe(self._tools.all)

        async def access() -> Access:
            return Access(self._tools, owner())

        async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
            def register(work: asyncio.Task[Json]) -> None:
                self._running[work] = (client, context.request_id)
                work.add_done_callback(self._running.pop)

            return await answer(access, params, context.session.report_progress, register)

        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        self._cancel_if_asked(client, body)
        manager = StreamableHTTPSessionManager(
            create_server(list_tools, call_tool), stateless=True, max_request_body_size=limits.JSON_BODY_BYTES
        )
        async with manager.run():
            await manager.handle_request(scope, replay, send)

    def _cancel_if_asked(self, client: Hashable, body: bytes) -> None:
        """Stop the call that a cancellation names. Older clients send one, and keep the connection open.

        Without sessions the SDK cannot match the two. Programs that share a key may use the same request
        id, so if several calls fit, none is stopped.
        """
        if len(body) > _CANCELLATION_BYTES or b"notifications/cancelled" not in body:
            return
        with suppress(ValidationError):
            meant = (client, types.CancelledNotification.model_validate_json(body).params.request_id)
            if len(fitting := [work for work, call in self._running.items() if call == meant]) == 1:
                fitting[0].cancel()
