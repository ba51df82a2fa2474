"""What every request under /v1 passes before its body is read: the key, and a limit on size."""

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from assistant import limits
from assistant.server.auth import authenticate
from assistant.server.errors import error_response
from memory.errors import ThreadkeepError, TooLarge


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith("/v1/"):
            return await self._app(scope, receive, send)
        connection = HTTPConnection(scope)
        try:
            connection.state.caller = authenticate(connection)
            # A PUT is an upload, which has a limit of its own.
            if scope["method"] != "PUT":
                _check_size(int(connection.headers.get("content-length", 0)))
                receive = _bounded(receive)
        except ThreadkeepError as error:
            return await error_response(error)(scope, receive, send)
        return await self._app(scope, receive, send)


def _bounded(receive: Receive) -> Receive:
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        _check_size(size)
        return message

    return counting


def _check_size(size: int) -> None:
    if size > limits.JSON_BODY_BYTES:
        raise TooLarge(f"A request may hold {limits.JSON_BODY_BYTES // 2**20} MB.")
