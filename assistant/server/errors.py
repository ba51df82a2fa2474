"""Errors as HTTP responses: `{"error": {"code", "message"}}`, with a fitting status."""

import logging
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from assistant import limits
from assistant.monitoring import metrics
from memory import errors
from memory.errors import InvalidInput, ThreadkeepError
from memory.text import clean

log = logging.getLogger(__name__)

MCP_PATHS = ("/mcp", "/mcp/")
"""Both are served, since a redirect would lose the host name and scheme of a proxy."""
_JSON_RPC_SERVER_ERROR = -32000
_STATUSES: dict[type, int] = {
    errors.InvalidInput: 400,
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.StaleWork: 409,
    errors.TooLarge: 413,
    errors.RateLimited: 429,
    errors.ModelError: 502,
    errors.StorageError: 503,
}


def record_error(source: str, code: str, message: str) -> None:
    """Count an error that a client gets, and log it if only the operator can mend it."""
    metrics.errors.labels(source, code).inc()
    if code in ("disk_full", errors.StorageError.code):
        log.error("A request failed. %s", message)


def error_response(error: ThreadkeepError, status: int | None = None, *, path: str = "") -> JSONResponse:
    """Return the response for an error. At MCP's `path` it is JSON-RPC, as its clients show no other text."""
    status = status or next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)
    record_error("http", error.code, error.message)
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if "retry_after" in error.details:
        headers["Retry-After"] = str(error.details["retry_after"])
    body = {"code": error.code, "message": clean(error.message)} | error.details
    if path in MCP_PATHS:
        wrapped = {"code": _JSON_RPC_SERVER_ERROR, "message": body["message"], "data": body}
        return JSONResponse({"jsonrpc": "2.0", "id": None, "error": wrapped}, status, headers)
    return JSONResponse({"error": body}, status, headers)


def render_errors(app: FastAPI) -> None:
    """Install the handlers that turn every exception into an error response."""

    @app.exception_handler(ThreadkeepError)
    async def known(request: Request, error: ThreadkeepError) -> JSONResponse:
        return error_response(error, path=request.scope["path"])

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return error_response(InvalidInput.naming_fields(error.errors()))

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> JSONResponse:
        # FastAPI wraps whatever is raised while it reads a body.
        if isinstance(error.__cause__, ThreadkeepError):
            return error_response(error.__cause__)
        code = HTTPStatus(error.status_code).name.lower()
        message = error.detail
        if error.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
            message = f"There is no route {request.method} {request.scope['path'][: limits.ID_CHARS]}."
        response = error_response(ThreadkeepError(message, code=code), error.status_code)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(Exception)
    async def unexpected(_: Request, error: Exception) -> JSONResponse:
        return error_response(ThreadkeepError("The request failed; see the server's log."))
