"""The socket on which a node listens."""

import asyncio
import socket
from contextlib import closing

from assistant.server.node import reserve_port


async def test_small_responses_are_sent_at_once_without_uvloop_too():
    accepted, listener = asyncio.Queue(), reserve_port("127.0.0.1", 0)
    async with await asyncio.start_server(lambda _, writer: accepted.put_nowait(writer), sock=listener):
        with socket.create_connection(listener.getsockname()), closing(await accepted.get()) as writer:
            assert writer.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
