"""A TCP proxy on loopback whose connections a test can cut or freeze."""

import asyncio
from contextlib import suppress

_UNLIMITED = 2**40


class FlakyProxy:
    def __init__(self, port):
        self._port = port
        self._writers = []
        self._thawed = asyncio.Event()
        self._thawed.set()
        self._last_bytes = 0
        self.bytes_until_cut = None
        """A function that returns how many bytes the server may send on a new connection."""

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_):
        self.cut()
        self.thaw()
        self._server.close()

    def cut(self):
        """Abort every open connection."""
        while self._writers:
            writer = self._writers.pop()
            # asyncio raises if a transport is aborted after it has flushed its buffer and closed.
            if writer.get_extra_info("socket").fileno() != -1:
                writer.transport.abort()

    def freeze(self, last_bytes=0):
        """Stop passing data on, except `last_bytes` from each client. Each side sees the other stall."""
        self._last_bytes = last_bytes
        self._thawed.clear()

    def thaw(self):
        self._thawed.set()

    async def _serve(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
        self._writers += [to_client, to_server]
        allowed = self.bytes_until_cut() if self.bytes_until_cut else _UNLIMITED
        await asyncio.gather(
            self._pump(from_client, to_server, _UNLIMITED, is_upstream=True),
            self._pump(from_server, to_client, allowed, is_upstream=False),
        )

    async def _pump(self, reader, writer, allowed, is_upstream):
        with suppress(ConnectionError):
            while allowed and (data := await reader.read(min(allowed, 2**16))):
                allowed -= len(data)
                early = self._last_bytes if is_upstream else 0
                writer.write(data[:early])
                await self._thawed.wait()
                writer.write(data[early:])
                await writer.drain()
        await self._thawed.wait()
        writer.close()
