"""Carrying a hub's events between nodes, over PostgreSQL's LISTEN and NOTIFY.

Notifications are not stored, so followers also read the log: after a reconnection, and while they wait.
"""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import orjson
import psycopg
from pydantic import TypeAdapter, ValidationError

from assistant.delivery.events import Delta
from assistant.delivery.hub import Hub, Published, Signal
from memory.errors import StorageError
from memory.store.address import connection_parameters, display_address
from memory.store.database import Database, cause_of
from memory.store.leases import LEASE_SECONDS

log = logging.getLogger(__name__)

_CHANNEL = "threadkeep"
_PIECE_CHARS = 1900  # At four bytes each, this stays under NOTIFY's 8,000.
_GATHER_SECONDS = 0.02
_RETRY_SECONDS = 1.0
_POLL_SECONDS = 3.0
_KEPT_IN_AN_OUTAGE = 10_000
# PostgreSQL keeps every notification until all listeners have it, so it must drop one that stops reading.
_LISTEN = f"SET tcp_user_timeout = '{LEASE_SECONDS} s'; LISTEN {_CHANNEL}"
_BATCH = TypeAdapter(list[Published | Signal])


class Relay:
    """Sends this node's events to the other nodes, and hands theirs to this node's hub."""

    def __init__(self, database: Database, hub: Hub) -> None:
        self._database = database
        self._hub = hub
        self._node = secrets.token_hex(4)
        self._outbox: list[Published | Signal] = []
        self._has_outgoing = asyncio.Event()
        self._listening: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Relay events for the length of the block. Raises `StorageError` if listening cannot start."""
        self._hub.to_other_nodes = self._queue
        tasks = [asyncio.create_task(work()) for work in (self._listen, self._notify, self._poll)]
        try:
            await self._listening
            yield
            await asyncio.sleep(_GATHER_SECONDS * 3)  # The last replies' endings are still on their way out.
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _queue(self, item: Published | Signal) -> None:
        self._outbox.append(item)
        self._has_outgoing.set()

    async def _connect(self) -> psycopg.AsyncConnection:
        parameters = connection_parameters(self._database.url)
        connection = await psycopg.AsyncConnection.connect(**parameters, autocommit=True)
        if self._database.watchdog:
            self._database.watchdog.watch(connection)
        return connection

    async def _notify(self) -> None:
        """Send the outbox in batches, and reconnect after a failure."""
        while True:
            try:
                async with await self._connect() as connection:
                    while await self._has_outgoing.wait():
                        await asyncio.sleep(_GATHER_SECONDS)
                        await self._send(connection)
            except psycopg.Error:
                # A later piece or the reply's end makes up for lost deltas. Nothing does for the rest.
                self._outbox = [item for item in self._outbox if not _is_delta(item)][-_KEPT_IN_AN_OUTAGE:]
                await asyncio.sleep(_RETRY_SECONDS)

    async def _send(self, connection: psycopg.AsyncConnection) -> None:
        count = len(self._outbox)
        await connection.execute(
            "SELECT pg_notify(%s, piece) FROM unnest(%s::text[]) AS piece", (_CHANNEL, self._pieces())
        )
        del self._outbox[:count]
        if not self._outbox:
            self._has_outgoing.clear()

    def _pieces(self) -> list[str]:
        """Split the outbox into payloads that fit a notification.

        They are numbered down to 0, which also keeps PostgreSQL from merging equal ones.
        """
        body = orjson.dumps(self._outbox).decode()
        starts = range(0, len(body), _PIECE_CHARS)
        return [
            f"{self._node} {len(starts) - n} {body[at : at + _PIECE_CHARS]}" for n, at in enumerate(starts, 1)
        ]

    async def _listen(self) -> None:
        while True:
            try:
                async with await self._connect() as connection:
                    await connection.execute(_LISTEN)
                    if not self._listening.done():
                        self._listening.set_result(None)
                    self._hub.resync(only_if_waiting=False)
                    await self._receive(connection)
            except psycopg.Error as error:
                address = display_address(self._database.url)
                fault = f"Cannot listen to the database at {address}: {cause_of(error)}"
                if not self._listening.done():
                    self._listening.set_exception(StorageError(fault))
                    return
                log.warning("%s", fault)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _receive(self, connection: psycopg.AsyncConnection) -> None:
        # One transaction's notifications arrive together and in order.
        pieces = []
        async for notification in connection.notifies():
            node, remaining, piece = notification.payload.split(" ", 2)
            if node == self._node:
                continue
            pieces.append(piece)
            if remaining == "0":
                self._deliver("".join(pieces))
                pieces = []

    def _deliver(self, body: str) -> None:
        try:
            batch = _BATCH.validate_json(body)
        except ValidationError:  # During an upgrade, a newer node may send events that this one lacks.
            batch = []
            self._hub.resync(only_if_waiting=False)
        for item in batch:
            self._hub.receive(item)

    async def _poll(self) -> None:
        """Have waiting followers read the log every few seconds, in case a notification was lost."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            self._hub.resync(only_if_waiting=True)


def _is_delta(item: Published | Signal) -> bool:
    return isinstance(item, Published) and isinstance(item.event, Delta)
