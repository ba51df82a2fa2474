"""Reading a request whose body is a file."""

from collections.abc import Callable

from fastapi import Request

from memory.errors import InvalidInput

FILE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
"""For a route's `openapi_extra`."""


async def read_file_body(request: Request, check_size: Callable[[int], None]) -> bytes:
    """Read the request's body, and stop as soon as `check_size` raises for its length."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InvalidInput("Send the file's bytes as the body, not as a form: curl --data-binary @FILE.")
    check_size(int(request.headers.get("content-length", 0)))
    data = bytearray()
    async for part in request.stream():
        data += part
        check_size(len(data))
    return bytes(data)
