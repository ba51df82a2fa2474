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
from pydantic import TypeAdapter

from assistant.hub import Hub, Published, Signal
from memory.store.database import Database

log = logging.getLogger(__name__)

_CHANNEL = "threadkeep"
_PIECE_CHARS = 1900  # At four bytes each, this stays under NOTIFY's 8,000.
_GATHER_SECONDS = 0.02
_RETRY_SECONDS = 1.0
_POLL_SECONDS = 3.0
_NEWS = TypeAdapter(list[Published | Signal])


class Relay:
    def __init__(self, database: Database, hub: Hub) -> None:
        self._url = database.url.set(drivername="postgresql").render_as_string(hide_password=False)
        self._hub = hub
        self._node = secrets.token_hex(4)
        self._outbox: list[Published | Signal] = []
        self._has_news = asyncio.Event()
        self._listening = asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._hub.to_other_nodes = self._queue
        tasks = [asyncio.create_task(work()) for work in (self._listen, self._notify, self._poll)]
        try:
            await self._listening.wait()
            yield
            await asyncio.sleep(_GATHER_SECONDS * 3)  # The last replies' endings are still on their way out.
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _queue(self, news: Published | Signal) -> None:
        self._outbox.append(news)
        self._has_news.set()

    async def _connect(self) -> psycopg.AsyncConnection:
        return await psycopg.AsyncConnection.connect(self._url, autocommit=True, connect_timeout=5)

    async def _notify(self) -> None:
        while True:
            try:
                async with await self._connect() as connection:
                    while await self._has_news.wait():
                        await asyncio.sleep(_GATHER_SECONDS)
                        await connection.execute(
                            "SELECT pg_notify(%s, piece) FROM unnest(%s::text[]) AS piece",
                            (_CHANNEL, self._take_pieces()),
                        )
            except psycopg.OperationalError:
                self._outbox.clear()
                await asyncio.sleep(_RETRY_SECONDS)

    def _take_pieces(self) -> list[str]:
        """Pieces count down to 0, which also keeps PostgreSQL from merging equal ones."""
        body = orjson.dumps(self._outbox).decode()
        self._outbox = []
        self._has_news.clear()
        starts = range(0, len(body), _PIECE_CHARS)
        return [
            f"{self._node} {len(starts) - n} {body[at : at + _PIECE_CHARS]}" for n, at in enumerate(starts, 1)
        ]

    async def _listen(self) -> None:
        while True:
            try:
                async with await self._connect() as connection:
                    await connection.execute(f"LISTEN {_CHANNEL}")
                    self._listening.set()
                    self._hub.resync(only_if_waiting=False)
                    await self._receive(connection)
            except psycopg.OperationalError:
                log.warning("Lost the database's notifications; reconnecting.")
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
                for news in _NEWS.validate_json("".join(pieces)):
                    self._hub.receive(news)
                pieces = []

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            self._hub.resync(only_if_waiting=True)
