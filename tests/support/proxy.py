"""A TCP proxy on loopback whose connections a test can cut."""

import asyncio
from contextlib import suppress


class FlakyProxy:
    def __init__(self, port):
        self._port = port
        self._writers = []
        self.bytes_until_cut = None
        """Gives each new connection the number of bytes that the server may send on it."""

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self.cut()
        self._server.close()

    def cut(self):
        while self._writers:
            self._writers.pop().transport.abort()

    async def _serve(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
        self._writers += [to_client, to_server]
        allowed = self.bytes_until_cut() if self.bytes_until_cut else 2**40
        await asyncio.gather(_pump(from_client, to_server, 2**40), _pump(from_server, to_client, allowed))


async def _pump(reader, writer, allowed):
    with suppress(ConnectionError):
        while allowed and (data := await reader.read(min(allowed, 2**16))):
            allowed -= len(data)
            writer.write(data)
            await writer.drain()
    writer.close()
