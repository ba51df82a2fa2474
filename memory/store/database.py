"""Running database transactions. Each is a plain function that runs whole in a thread, off the event loop."""

import asyncio
import math
import sqlite3
import time
from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from psycopg.errors import LockNotAvailable
from sqlalchemy import Connection, Engine
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError, InterfaceError, InternalError, OperationalError
from sqlmodel import Session, SQLModel, delete, false, select

from memory.errors import StorageError
from memory.store.address import connection_parameters, parse_url, sqlite_file
from memory.store.caches import CacheRegistry
from memory.store.engines import LOCK_SECONDS, postgres_engine, sqlite_engine
from memory.store.scrubbing import Scrubber
from memory.store.tables import Conversation, LeaseRow, Message, Owner
from memory.store.waiting import Locked, LockWait, OwnerQueues
from memory.store.watchdog import FROZEN_SECONDS, Watchdog

P = ParamSpec("P")
T = TypeVar("T")

_READERS = 4
_POSTGRES_WRITERS = 6
_FIRST_TRY_SECONDS = 0.05
_RETRY_SECONDS = 0.25
_OWNER_SECONDS = 2 * FROZEN_SECONDS
_STREAM_SECONDS = 30.0
_PROBE_SECONDS = 2.0
_CHECK_SECONDS = 3.0


class Database:
    """Runs transactions on SQLite or PostgreSQL. Rows that one returns stay readable after it ends.

    `read` and `write` may roll `work` back and run it again, after it met a lock or lost its connection.
    So it must change nothing but the database. Work that consumes or writes a stream uses the `_once` forms.
    """

    def __init__(self, url: str) -> None:
        self.url = parse_url(url)
        self.file = sqlite_file(self.url)
        self.is_sqlite = self.file is not None
        self.caches = CacheRegistry()
        self.watchdog: Watchdog | None = None
        if self.file:
            # One writing connection: more would only queue, and old versions of SQLite can race.
            writers, create_engine = 1, partial(sqlite_engine, self.file)
        else:
            self.watchdog = Watchdog(connection_parameters(self.url))
            writers = _POSTGRES_WRITERS
            create_engine = partial(postgres_engine, self.url, watchdog=self.watchdog)
        self.write_engine = create_engine(writers, writes=True)
        self.read_engine = create_engine(_READERS, writes=False)
        self._writers = _Pool(self.write_engine, ThreadPoolExecutor(writers, "db-write"), self.watchdog)
        self._readers = _Pool(self.read_engine, ThreadPoolExecutor(_READERS, "db-read"), self.watchdog)
        self._queues = OwnerQueues(_OWNER_SECONDS, tries_at_once=_POSTGRES_WRITERS // 2)
        self._scrubber = Scrubber(self.write_engine, self._writers.threads) if self.file else None
        self._checking: asyncio.Future[tuple[None, None]] | None = None

    async def read(self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `work` on one snapshot of the data."""
        return await self._readers.start(_Transaction(_bind(work, *args, **kwargs), self._readers.wait))

    async def write(self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `work` and commit it to disk. If the caller is cancelled, the write still settles first."""
        bound = _bind(work, *args, **kwargs)
        if self.is_sqlite:
            return await self._commit(_Transaction(bound, self._writers.wait))
        try:
            return await self._commit(_Transaction(bound, LockWait(_FIRST_TRY_SECONDS), queued=self._queues))
        except Locked as refusal:
            owner = refusal.owner
        return await self._queues.retry(
            owner, lambda wait: self._commit(_Transaction(bound, wait, most_seconds=_RETRY_SECONDS))
        )

    async def read_once(
        self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work` on one snapshot, without retries. It waits longer than `read` for locks."""
        bound = _bind(work, *args, **kwargs)
        return await self._readers.start(_Transaction(bound, LockWait(_STREAM_SECONDS), once=True))

    async def write_once(
        self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work` and commit it, without retries. It waits longer than `write` for locks."""
        bound = _bind(work, *args, **kwargs)
        return await self._commit(_Transaction(bound, LockWait(_STREAM_SECONDS), once=True))

    async def check(self) -> None:
        """Raise `StorageError` within a few seconds unless both reads and writes get through."""
        if self._checking is None or self._checking.done():
            self._checking = asyncio.gather(
                self._readers.check(_try_reading), self._writers.check(_try_writing)
            )
        await asyncio.shield(self._checking)

    async def scrub(self) -> None:
        """On SQLite, overwrite what deleted rows have left in the database's files."""
        if self._scrubber:
            await self._scrubber.scrub()

    async def finish_scrubbing(self) -> None:
        """Complete any `scrub` that failed or is under way. If there is none, it costs nothing."""
        if self._scrubber:
            await self._scrubber.finish()

    def close(self) -> None:
        for pool in (self._readers, self._writers):
            pool.threads.shutdown()
            pool.engine.dispose()
        for helper in (self._scrubber, self.watchdog):
            if helper:
                helper.close()

    async def _commit(self, transaction: "_Transaction[T]") -> T:
        """Run a write transaction. If the caller is cancelled, wait for it to end before passing that on."""
        outcome = self._writers.start(transaction)
        try:
            return await asyncio.shield(outcome)
        except asyncio.CancelledError:
            await asyncio.gather(outcome, return_exceptions=True)
            raise


@dataclass(frozen=True, slots=True)
class _Transaction(Generic[T]):
    """The work of one transaction, and how long it may wait for locks."""

    work: Callable[[Session], T]
    wait: LockWait
    most_seconds: float = math.inf
    """How much of `wait` this try may use."""
    queued: Container[str] = ()
    """Owners that other writes are waiting for already."""
    once: bool = False


class _Pool:
    """Threads that run transactions, with a connection each."""

    def __init__(self, engine: Engine, threads: ThreadPoolExecutor, watchdog: Watchdog | None) -> None:
        self.engine, self.threads, self._watchdog = engine, threads, watchdog
        self.wait = LockWait(LOCK_SECONDS, forget_after=LOCK_SECONDS)
        """For locks that stop all of this pool's work."""
        self._committed_at = -math.inf

    def start(self, transaction: _Transaction[T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self.threads.submit(self._run, transaction))

    async def check(self, probe: Callable[[Session], None]) -> None:
        """Run `probe`, and raise `StorageError` if it fails or the database has stopped answering."""
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                await self.start(_Transaction(probe, self.wait, most_seconds=_PROBE_SECONDS))
        except TimeoutError:
            # After a recent commit, the probe is only at the back of a queue that moves.
            if time.monotonic() - self._committed_at > _PROBE_SECONDS:
                raise StorageError("The database is not available: it does not answer.") from None

    def _run(self, transaction: _Transaction[T], *, may_retry: bool = True) -> T:
        """Run and commit a transaction, and turn the driver's errors into `Locked` or `StorageError`."""
        if self._watchdog:
            self._watchdog.require_answers()
        asked_at = time.monotonic()
        options = {"lock_seconds": min(transaction.wait.remaining(), transaction.most_seconds)}
        session = Session(self.engine, expire_on_commit=False, info={"queued": transaction.queued})
        try:
            with session, session.begin():
                connection = session.connection(execution_options=options)
                may_retry &= not transaction.once
                with self._spared_by_watchdog(connection) if transaction.once else nullcontext():
                    result = transaction.work(session)
                    session.flush()
                may_retry = False  # A commit that is cut off may have taken effect.
        except (OperationalError, InterfaceError, InternalError) as error:
            if _is_lock_refusal(error):
                transaction.wait.note_refusal(asked_at)
                raise Locked(session.info.get("owner")) from None
            # The connection was dropped while it lay idle, or ended while this process was frozen.
            if may_retry and error.connection_invalidated:
                return self._run(transaction, may_retry=False)
            raise _storage_error(error) from None
        transaction.wait.note_success()
        self._committed_at = time.monotonic()
        return result

    def _spared_by_watchdog(self, connection: Connection) -> AbstractContextManager[None]:
        driver: Any = connection.connection.driver_connection
        return self._watchdog.sparing(driver) if self._watchdog else nullcontext()


def announce_owner(session: Session, name: str) -> None:
    """Record which owner the transaction is about to lock.

    Raises `Locked` if other writes are waiting for that owner, so that this one queues behind them.
    """
    session.info["owner"] = name
    if name in session.info.get("queued", ()):
        raise Locked(name)


def upsert(session: Session, table: type[SQLModel]) -> Any:
    """Return an INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`, on either database."""
    dialect = sqlite if session.get_bind().dialect.name == "sqlite" else postgresql
    return dialect.insert(table)


def cause_of(error: Exception) -> str:
    """Return the first line of the driver's error message. Later lines can quote a row."""
    return str(error.orig if isinstance(error, DBAPIError) else error).strip().partition("\n")[0]


def _bind(
    work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
) -> Callable[[Session], T]:
    return lambda session: work(session, *args, **kwargs)


def _try_reading(session: Session) -> None:
    session.exec(select(Owner.pk).limit(1)).all()


def _try_writing(session: Session) -> None:
    """Take the locks that storing a message needs, and change nothing."""
    for table in (Owner, Conversation, Message, LeaseRow):
        session.exec(delete(table).where(false()))


def _is_lock_refusal(error: DBAPIError) -> bool:
    is_busy = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
    return is_busy or isinstance(error.orig, LockNotAvailable)


def _storage_error(error: DBAPIError) -> StorageError:
    cause = cause_of(error)
    if "is full" in cause or "No space left" in cause:
        return StorageError("The disk is full, so nothing was stored.", code="disk_full")
    return StorageError(f"The database is not available: {cause}")
