"""Answering the requests that came just before the end of the input, which the SDK would drop."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol

import anyio
import mcp_types as types
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage

_GRACE_SECONDS = 20
_Incoming = SessionMessage | Exception


class _Outgoing(Protocol):
    async def send(self, item: SessionMessage, /) -> None: ...

    async def aclose(self) -> None: ...


@asynccontextmanager
async def answering_before_the_end(
    incoming: AsyncIterable[_Incoming], outgoing: _Outgoing
) -> AsyncIterator[tuple[MemoryObjectReceiveStream[_Incoming], MemoryObjectSendStream[SessionMessage]]]:
    """Yield the same two streams, but hold back the end of the input while a request is unanswered.

    A script may pipe in its requests and close the pipe, long before memory has opened.
    """
    to_server, server_reads = anyio.create_memory_object_stream[_Incoming]()
    server_writes, from_server = anyio.create_memory_object_stream[SessionMessage]()
    unanswered, answered = set[object](), asyncio.Condition()

    async def pass_in() -> None:
        async with to_server:
            async for item in incoming:
                match getattr(item, "message", None):
                    case types.JSONRPCRequest(id=id):
                        unanswered.add(id)
                    case types.JSONRPCNotification(
                        method="notifications/cancelled", params={"requestId": int(id) | str(id)}
                    ):
                        unanswered.discard(id)
                await to_server.send(item)
            with anyio.move_on_after(_GRACE_SECONDS):
                async with answered:
                    await answered.wait_for(lambda: not unanswered)

    async def pass_out() -> None:
        async for item in from_server:
            await outgoing.send(item)
            if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                unanswered.discard(item.message.id)
                async with answered:
                    answered.notify()
        await outgoing.aclose()

    async with anyio.create_task_group() as tasks, server_writes:
        tasks.start_soon(pass_in)
        tasks.start_soon(pass_out)
        yield server_reads, server_writes
