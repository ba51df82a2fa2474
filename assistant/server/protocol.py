"""uvicorn's HTTP protocol, with a limit on a request's headers that holds however their bytes arrive."""

from contextlib import suppress
from typing import Any

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from assistant import limits
from assistant.server.errors import error_response
from memory.errors import InvalidInput, TooLarge

_HEADERS_TOO_LARGE = 431
_LINGER_SECONDS = 2


class _BoundedConnection(h11.Connection):
    """An h11 connection that refuses headers above the limit.

    h11 bounds only what it cannot parse yet, so it passes headers of any size that come in one read.
    """

    is_over_limit = False

    def next_event(self) -> h11.Event | type[h11.NEED_DATA] | type[h11.PAUSED]:
        # The public `trailing_data` would copy the buffer on every call.
        buffered = len(self._receive_buffer)
        try:
            event = super().next_event()
        except h11.RemoteProtocolError as error:
            self.is_over_limit = error.error_status_hint == _HEADERS_TOO_LARGE
            raise
        # The end of a chunked body can carry headers too.
        has_headers = isinstance(event, h11.Request | h11.EndOfMessage)
        if has_headers and buffered - len(self._receive_buffer) > limits.HEADER_BYTES:
            self.is_over_limit = True
            raise h11.RemoteProtocolError("The headers are too large.")
        return event


class BoundedHttp(H11Protocol):
    """HTTP/1.1 with the limit on headers, which also covers a websocket's handshake."""

    conn: _BoundedConnection

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.conn = _BoundedConnection(h11.SERVER, limits.HEADER_BYTES)
        self._has_refused = False

    def data_received(self, data: bytes) -> None:
        if not self._has_refused:
            super().data_received(data)

    def send_400_response(self, msg: str) -> None:
        """Refuse in the API's format, and discard whatever the client is still sending."""
        self._has_refused = True
        if self.cycle and not self.cycle.response_complete:
            self.cycle.disconnected = True
            self.cycle.message_event.set()
        if self.conn.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            too_large = TooLarge(f"A request's headers may hold {limits.HEADER_BYTES // 2**10} KB.")
            refusal = error_response(too_large if self.conn.is_over_limit else InvalidInput(msg))
            headers = [*refusal.raw_headers, (b"cache-control", b"no-store"), (b"connection", b"close")]
            head = h11.Response(status_code=400, reason="Bad Request", headers=headers)
            for event in (head, h11.Data(bytes(refusal.body)), h11.EndOfMessage()):
                self.transport.write(self.conn.send(event))
        # Closing with bytes unread would reset the connection, and the client might never see the refusal.
        with suppress(OSError):  # The client may have gone already.
            self.transport.write_eof()
        self.flow.resume_reading()
        self.loop.call_later(_LINGER_SECONDS, self.transport.close)
