"""Transactions. Each one is a plain function that runs whole in a thread, off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import orjson
from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError
from sqlmodel import Session, SQLModel

from memory.errors import InvalidInput, StorageError
from memory.store.scrubbing import Scrubber

P = ParamSpec("P")
T = TypeVar("T")

_READERS = 4
_POSTGRES_WRITERS = 6
_BUSY_SECONDS = 30


class Database:
    """SQLite or PostgreSQL. Rows that a transaction returns stay readable after it."""

    def __init__(self, url: str) -> None:
        self.url = _parse_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        # SQLite gets one writing connection: more would only queue, and old versions can race.
        writers = 1 if self.is_sqlite else _POSTGRES_WRITERS
        self.write_engine = self._create_engine(writers, begin="BEGIN IMMEDIATE")
        self.read_engine = self._create_engine(_READERS, begin="BEGIN")
        self._writers = ThreadPoolExecutor(writers, "db-write")
        self._readers = ThreadPoolExecutor(_READERS, "db-read")
        self._scrubber = Scrubber(self.write_engine, self._writers) if self.is_sqlite else None

    async def read(self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `work` on one snapshot of the data."""
        job = self._readers.submit(
            _transact, self.read_engine, lambda session: work(session, *args, **kwargs)
        )
        return await asyncio.wrap_future(job)

    async def write(self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `work` and commit it to disk. If the caller is cancelled, the write still settles first."""
        job = self._writers.submit(
            _transact, self.write_engine, lambda session: work(session, *args, **kwargs)
        )
        outcome = asyncio.wrap_future(job)
        try:
            return await asyncio.shield(outcome)
        except asyncio.CancelledError:
            await asyncio.gather(outcome, return_exceptions=True)
            raise

    async def scrub(self) -> None:
        """On SQLite, get what has been deleted out of the files too."""
        if self._scrubber:
            await self._scrubber.scrub()

    def close(self) -> None:
        for threads, engine in ((self._readers, self.read_engine), (self._writers, self.write_engine)):
            threads.shutdown()
            engine.dispose()
        if self._scrubber:
            self._scrubber.close()

    def _create_engine(self, size: int, *, begin: str) -> Engine:
        options: dict[str, Any] = {
            "pool_size": size,
            "hide_parameters": True,
            "json_serializer": lambda value: orjson.dumps(value).decode(),
            "json_deserializer": orjson.loads,
        }
        if not self.is_sqlite:
            isolation = "REPEATABLE READ" if begin == "BEGIN" else "READ COMMITTED"
            return create_engine(
                self.url, isolation_level=isolation, connect_args={"connect_timeout": 5}, **options
            )
        # SQLite gives its journal files the mode of the database file.
        Path(str(self.url.database)).touch(mode=0o600)
        engine = create_engine(
            self.url, connect_args={"isolation_level": None, "timeout": _BUSY_SECONDS}, **options
        )
        event.listen(engine, "connect", _configure_sqlite)
        event.listen(engine, "begin", lambda connection: connection.connection.execute(begin))
        return engine


def upsert(session: Session, table: type[SQLModel]) -> Any:
    """An INSERT with `on_conflict_do_nothing` and `on_conflict_do_update`, on either database."""
    dialect = sqlite if session.get_bind().dialect.name == "sqlite" else postgresql
    return dialect.insert(table)


def _transact(engine: Engine, work: Callable[[Session], T], *, may_retry: bool = True) -> T:
    try:
        with Session(engine, expire_on_commit=False) as session, session.begin():
            result = work(session)
            may_retry = False  # A commit that is cut off may have taken effect.
            return result
    except (OperationalError, InterfaceError) as error:
        # A pooled connection may have been dropped while it lay idle.
        if may_retry and error.connection_invalidated:
            return _transact(engine, work, may_retry=False)
        raise _storage_error(error) from None


def cause_of(error: DBAPIError) -> str:
    """The driver's first line. Later ones can quote a row."""
    return str(error.orig).strip().partition("\n")[0]


def _storage_error(error: DBAPIError) -> StorageError:
    cause = cause_of(error)
    if "is full" in cause or "No space left" in cause:
        return StorageError("The disk is full, so nothing was stored.", code="disk_full")
    return StorageError(f"The database is not available: {cause}")


def _configure_sqlite(connection: Any, _record: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _parse_url(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise InvalidInput("The database URL must be sqlite:///FILE or postgresql://USER@HOST/NAME.")
