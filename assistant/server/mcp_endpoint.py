"""The route `/mcp`."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from assistant.server.auth import acting_for, check_origin, named_owner, service_of

if TYPE_CHECKING:
    from assistant.mcp_server.http import HttpTransport


class McpEndpoint:
    """An ASGI application that hands requests to the SDK, which it imports at the first of them."""

    def __init__(self) -> None:
        self._transport: HttpTransport | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        check_origin(request)
        try:
            body = await request.body()  # Here, so that the gate's refusal of it reaches the client.
        except ClientDisconnect:
            return
        if self._transport is None:
            module = await asyncio.to_thread(import_module, "assistant.mcp_server.http")
            self._transport = self._transport or module.HttpTransport(service_of(request).public_tools)
        caller, named = request.state.caller, named_owner(request)
        await self._transport.serve(
            scope, body, receive, send, (caller, named), lambda: acting_for(caller, named)
        )
