"""Noticing, on PostgreSQL, that another process or the database itself has stopped.

A frozen process keeps its connections, and so its locks. PostgreSQL's own timeouts miss one that stops in the
middle of a statement or a result, and cannot tell it from a long import. So every transaction is marked with
its process, a process with a long transaction vouches for it every second, and any process ends the long
transactions that nobody vouches for. Both signs are advisory locks that end with their transaction, so they
need no table and pass through a pooler.
"""

import itertools
import logging
import os
import secrets
import selectors
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.errors import ConnectionTimeout, InsufficientPrivilege, error_from_result
from psycopg.pq import ExecStatus, TransactionStatus

from memory.errors import StorageError

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
FROZEN_SECONDS = 6.0
"""A process that shows no sign of life for this long loses its transactions."""
SILENT_SECONDS = 4.0
"""A database that takes this long over a trivial query is treated as down."""

_MARK, _VOUCH = 0x746B_0001, 0x746B_0002
_SIGNS = """
    SELECT pg_stat_clear_snapshot();
    WITH sign AS MATERIALIZED (
        SELECT pid, classid AS kind, objid AS process, usename, clock_timestamp() - xact_start AS age
        FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND objsubid = 2 AND datname = current_database()
    ), frozen AS MATERIALIZED (
        SELECT pid FROM sign
        WHERE kind = {mark} AND process <> {process} AND age > interval '{frozen} s'
        AND usename = session_user AND process NOT IN (SELECT process FROM sign WHERE kind = {vouch})
    )
    SELECT
        (SELECT count(*) FROM sign WHERE kind = {mark} AND process = {process} AND age > interval '{tick} s'),
        (SELECT count(*) FROM frozen WHERE {may_end} AND pg_terminate_backend(pid))
"""

_Connection = psycopg.BaseConnection[Any]


class Watchdog:
    """Ends frozen processes' transactions, and cuts this one's connections to a silent database.

    It is a thread with a connection of its own, and starts when it is first given a connection to watch.
    """

    def __init__(self, parameters: dict[str, Any]) -> None:
        self._parameters = parameters
        self._process = secrets.randbits(31)
        self.mark = f"SELECT pg_advisory_xact_lock_shared({_MARK}, {self._process})"
        """The statement that each transaction starts with."""
        self._sockets: dict[_Connection, socket.socket] = {}
        self._spared: set[_Connection] = set()
        self._sockets_lock = threading.Lock()
        self._is_silent = False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="db-watchdog", daemon=True)

    def watch(self, connection: _Connection) -> None:
        """Cut this connection if the database goes silent, so that whoever waits on it gets an error."""
        with self._sockets_lock:
            # A copy, because libpq may close its descriptor at any time, and the number is then reused.
            self._sockets[connection] = socket.socket(fileno=os.dup(connection.fileno()))
            if self._thread.ident is None:
                self._thread.start()

    @contextmanager
    def sparing(self, connection: _Connection) -> Iterator[None]:
        """Do not cut this connection during the block, even if the database goes silent."""
        self._spared.add(connection)
        try:
            yield
        finally:
            self._spared.discard(connection)

    def require_answers(self) -> None:
        """Raise `StorageError` if the database has gone silent."""
        if self._is_silent:
            raise StorageError("The database is not available: it does not answer.")

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(TICK_SECONDS)
        with self._sockets_lock:
            while self._sockets:
                self._sockets.popitem()[1].close()

    def _run(self) -> None:
        while not self._closing.wait(0 if self._is_silent else TICK_SECONDS):
            try:
                connection = psycopg.connect(**self._parameters, autocommit=True)
                try:
                    self._check_every_tick(connection)
                finally:
                    connection.close()
            except (ConnectionTimeout, TimeoutError):
                self._is_silent = True
                self._cut_connections()
            except psycopg.Error as error:
                self._is_silent = False  # A refusal reaches each caller at once, with its cause.
                if isinstance(error, InsufficientPrivilege):
                    log.warning("Cannot look for frozen nodes: %s", error)
            self._forget_closed()

    def _check_every_tick(self, connection: _Connection) -> None:
        """Until closed, end frozen processes' transactions, and vouch for this process's long ones."""
        terms = {"mark": _MARK, "vouch": _VOUCH, "frozen": FROZEN_SECONDS, "tick": TICK_SECONDS}
        # If this process freezes, PostgreSQL itself ends this transaction.
        vouch = (
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f"SET LOCAL idle_in_transaction_session_timeout = '{FROZEN_SECONDS} s';"
            f"SELECT pg_advisory_xact_lock_shared({_VOUCH}, {self._process})"
        )
        for rounds in itertools.count():
            # After an outage, the others need a moment to vouch again.
            signs = _SIGNS.format(**terms, process=self._process, may_end=rounds > 0)
            long_running, ended = map(int, _query(connection, signs))
            self._is_silent = False
            if ended:
                log.warning("Ended %d transactions of a process that has stopped responding.", ended)
            is_vouching = connection.info.transaction_status != TransactionStatus.IDLE
            if bool(long_running) != is_vouching:
                _query(connection, "COMMIT" if is_vouching else vouch)
            self._forget_closed()
            if self._closing.wait(TICK_SECONDS):
                return

    def _cut_connections(self) -> None:
        with self._sockets_lock:
            for connection in self._sockets.keys() - self._spared:
                with suppress(OSError):
                    self._sockets[connection].shutdown(socket.SHUT_RDWR)

    def _forget_closed(self) -> None:
        with self._sockets_lock:
            for connection in [each for each in self._sockets if each.closed]:
                self._sockets.pop(connection).close()


def _query(connection: _Connection, statements: str) -> list[bytes]:
    """Run statements, and return the last one's first row. Unlike `execute`, it can raise `TimeoutError`."""
    libpq = connection.pgconn
    row: list[bytes] = []
    libpq.send_query(statements.encode())
    with selectors.DefaultSelector() as selector:
        selector.register(libpq.socket, selectors.EVENT_READ)
        while True:
            while libpq.is_busy():
                # The second look is for a time limit that passed because this process was frozen.
                if not (selector.select(SILENT_SECONDS) or selector.select(0)):
                    raise TimeoutError
                libpq.consume_input()
            if (result := libpq.get_result()) is None:
                return row
            if result.status == ExecStatus.FATAL_ERROR:
                raise error_from_result(result)
            row = [result.get_value(0, column) or b"" for column in range(result.nfields)]
