"""What every request under /v1 or to /mcp passes before it is parsed: the key, the quota and size limits."""

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from assistant import limits
from assistant.access.metering import charged_to
from assistant.access.owners import is_visitor
from assistant.server.auth import authenticate, named_owner, quotas_of
from assistant.server.errors import MCP_PATHS, error_response
from assistant.server.json_shape import check_shape
from assistant.server.visitor_routes import require_visitors_route
from memory.errors import ThreadkeepError, TooLarge

_SIGN_OUT = ("DELETE", "/v1/tokens/current")
_NEW_VISITOR = ("POST", "/v1/visitors")


class Gate:
    """Middleware that authenticates a request, applies its limits and charges model calls to its owner."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _is_gated(scope["path"]):
            return await self._app(scope, receive, send)
        connection, route = HTTPConnection(scope), (scope["method"], scope["path"])
        if route == _NEW_VISITOR:  # Its caller has no credential yet.
            return await self._app(scope, _bounded(receive, limits.VISITOR_BODY_BYTES), send)
        try:
            caller = connection.state.caller = await authenticate(connection)
            owner = caller.owner or named_owner(connection)
            # Whoever has stolen a token must not be able to keep it alive by using up its quota.
            if owner and route != _SIGN_OUT:
                quotas_of(connection).count_request(caller, owner)
            if is_visitor(caller.owner):
                require_visitors_route(*route)
                receive = _bounded(receive, limits.VISITOR_BODY_BYTES)
            elif scope["method"] != "PUT":  # An upload has a limit of its own.
                _check_size(int(connection.headers.get("content-length", 0)), limits.JSON_BODY_BYTES)
                receive = _bounded(receive, limits.JSON_BODY_BYTES)
        except ThreadkeepError as error:
            return await error_response(error, path=scope["path"])(scope, receive, send)
        with charged_to(owner), quotas_of(connection).body(caller, owner) as hold:

            async def holding() -> Message:
                message = await receive()
                hold(len(message.get("body", b"")))
                return message

            return await self._app(scope, holding, send)


def uncached(app: ASGIApp) -> ASGIApp:
    """Add `Cache-Control: no-store` to every response behind the gate. Wrap the whole app, to reach 500s."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def marking(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Cache-Control"] = "no-store"
            await send(message)

        await app(scope, receive, marking if _is_gated(scope["path"]) or scope["path"] == "/v1" else send)

    return serve


def _is_gated(path: str) -> bool:
    return path.startswith("/v1/") or path in MCP_PATHS


def _bounded(receive: Receive, most: int) -> Receive:
    """Wrap `receive` so that it raises for a JSON body that is too large or too deep."""
    body = bytearray()

    async def checking() -> Message:
        message = await receive()
        body.extend(message.get("body", b""))
        _check_size(len(body), most)
        if not message.get("more_body"):
            check_shape(bytes(body))
            body.clear()
        return message

    return checking


def _check_size(size: int, most: int) -> None:
    if size > most:
        amount = f"{most // 2**20} MB" if most >= 2**20 else f"{most // 2**10} KB"
        raise TooLarge(f"A request may hold {amount}.")
