"""How connections to each kind of database are set up, and how their transactions begin."""

import math
import sqlite3
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import URL, Connection, Engine, create_engine, event

from memory.errors import StorageError
from memory.store.address import connection_parameters
from memory.store.watchdog import Watchdog

LOCK_SECONDS = 5.0
"""How long a transaction waits for a lock, unless it has the execution option `lock_seconds`."""

DURABLE_SQLITE = ("synchronous=FULL", "fullfsync=ON")
"""Pragmas. Without the second, macOS leaves a commit in the drive's cache."""

_SQLITE_PRAGMAS = ("journal_mode=WAL", *DURABLE_SQLITE, "foreign_keys=ON", "secure_delete=ON")
_OPTIONS: dict[str, Any] = {
    "hide_parameters": True,
    "json_serializer": lambda value: orjson.dumps(value).decode(),
    "json_deserializer": orjson.loads,
}


def sqlite_engine(file: Path, size: int, *, writes: bool) -> Engine:
    """Create a pool of `size` connections. With `writes`, each transaction starts with the write lock."""

    def configure(connection: sqlite3.Connection, _record: object) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    def begin(connection: Connection) -> None:
        if connection.info.get("busy_timeout") != (wait := _lock_milliseconds(connection)):
            connection.exec_driver_sql(f"PRAGMA busy_timeout={wait}")
            connection.info["busy_timeout"] = wait
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    if file.is_dir():
        raise StorageError(f"Cannot open the database at {file}: it is a folder.")
    try:
        file.touch(mode=0o600)  # SQLite gives its journal files the mode of the database file.
    except OSError as error:
        raise StorageError(f"Cannot open the database at {file}: {error.strerror}.") from None
    arguments = {"isolation_level": None, "timeout": LOCK_SECONDS}
    url = URL.create("sqlite", database=str(file))
    engine = create_engine(url, pool_size=size, connect_args=arguments, **_OPTIONS)
    event.listen(engine, "connect", configure)
    event.listen(engine, "begin", begin)
    return engine


def postgres_engine(url: URL, size: int, watchdog: Watchdog, *, writes: bool) -> Engine:
    """Create a pool of `size` watched connections. Without `writes`, a transaction reads one snapshot."""
    isolation = "READ COMMITTED" if writes else "REPEATABLE READ"

    def begin(connection: Connection) -> None:
        # It takes the place of the driver's own BEGIN, so it costs no round trip. Nothing in it outlasts
        # the transaction, because a pooler may then hand the connection to another client.
        connection.exec_driver_sql(
            f"BEGIN ISOLATION LEVEL {isolation};"
            f"SET LOCAL lock_timeout = {_lock_milliseconds(connection)}; {watchdog.mark}"
        )

    arguments = connection_parameters(url) | {"autocommit": True}
    engine = create_engine(url.set(query={}), pool_size=size, connect_args=arguments, **_OPTIONS)
    event.listen(engine, "connect", lambda connection, _record: watchdog.watch(connection), insert=True)
    event.listen(engine, "begin", begin)
    return engine


def _lock_milliseconds(connection: Connection) -> int:
    """Return how long this transaction may wait for a lock. It is at least 1: PostgreSQL takes 0 for ever."""
    seconds: float = connection.get_execution_options().get("lock_seconds", LOCK_SECONDS)
    return max(math.ceil(seconds * 1000), 1)
