"""Starting a server: one node, or several that share a port."""

import gc
import getpass
import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from filelock import FileLock, Timeout

from assistant.access.keys import Caller, Keys
from assistant.monitoring.logs import configure_logging
from assistant.settings import ADDRESS_FILE, Settings
from memory.errors import Conflict, InvalidInput, StorageError, ThreadkeepError
from memory.store.address import parse_url, sqlite_file

log = logging.getLogger(__name__)

_SIGN_IN_SECONDS = 7 * 24 * 3600
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_RESPAWN_SECONDS = 1.0


def launch(settings: Settings) -> None:
    """Run the server until it is stopped: in this process, or in several workers."""
    from assistant.server.node import reserve_port

    file = sqlite_file(parse_url(settings.database))
    if settings.workers > 1 and file:
        raise InvalidInput("More than one worker needs PostgreSQL: add --database-url postgresql://...")
    _allow_many_sockets()
    with (
        reserve_port(settings.host, settings.port) as listener,
        _lock_database_file(file) if file else nullcontext(),
    ):
        if settings.workers == 1:
            _run_node(settings, listener, announce=True)
        else:
            _supervise(settings, listener)


def _allow_many_sockets() -> None:
    """Raise the soft limit on open files, usually 1,024, to the hard limit."""
    if sys.platform != "win32":
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # macOS reports a hard limit that it does not grant.
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _lock_database_file(file: Path) -> AbstractContextManager[object]:
    """Lock a SQLite file against other servers.

    Two servers on one file would not hear each other's events, and each would void the other's leases.
    """
    try:
        return FileLock(f"{file}.lock", mode=0o600).acquire(blocking=False)
    except Timeout:
        raise Conflict(f"Another server is using {file}. Several nodes need PostgreSQL.") from None
    except OSError as error:
        raise StorageError(f"Cannot lock the database at {file}: {error.strerror}.") from None


def _run_node(settings: Settings, listener: socket.socket, *, announce: bool) -> None:
    from assistant.server.node import Node

    def on_ready() -> None:
        gc.freeze()  # What start-up loaded stays for good, and scanning it would stall every stream.
        if settings.workers > 1:
            log.info("The worker %d is ready.", os.getpid())
        if announce:
            _announce(settings, listener.getsockname()[1])

    configure_logging()
    Node(settings, on_ready).run([listener])


def _announce(settings: Settings, port: int) -> None:
    """Print the server's address, and store it for `threadkeep chat`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    with suppress(OSError):  # Only `threadkeep chat` wants it, and a full disk must not stop the server.
        (path := settings.data_path(ADDRESS_FILE)).touch(mode=0o600)
        path.write_text(address)
    lines = [f"Threadkeep is ready at {address}, answering with {settings.model}."]
    # Where a server is deployed, its output is a log, and a link that signs in has no place there.
    if settings.host in _LOOPBACK and (sys.stdout.isatty() or not settings.api_key):
        token = Keys(settings).sign(Caller("user", getpass.getuser(), time.time() + _SIGN_IN_SECONDS))
        lines += [f"  In a browser:  {address}/#token={token}", "  In a terminal: threadkeep chat"]
    print(*lines, sep="\n", flush=True)


def _run_worker(settings: Settings, listener: socket.socket, announce: bool) -> None:
    """Run a node in a child process, and stop it when the parent ends."""

    def follow_parent(has_ended: Callable[[], None]) -> None:
        has_ended()
        os.kill(os.getpid(), signal.SIGTERM)

    # An orphan would keep the port from the next start.
    if parent := multiprocessing.parent_process():
        threading.Thread(target=follow_parent, args=(parent.join,), daemon=True).start()
    try:
        _run_node(settings, listener, announce=announce)
    except ThreadkeepError as error:
        raise SystemExit(f"Error: {error.message}") from None


def _supervise(settings: Settings, listener: socket.socket) -> None:
    """Run the workers and replace any that is killed.

    One that exits by itself, as on a bad setting, ends them all.
    """
    from prometheus_client.multiprocess import mark_process_dead

    from assistant.monitoring.metrics import SHARED_FOLDER_VARIABLE

    def start(*, announce: bool) -> BaseProcess:
        # Spawned, because litellm's runtime does not survive a fork.
        worker = multiprocessing.get_context("spawn").Process(
            target=_run_worker, args=(settings, listener, announce)
        )
        worker.start()
        return worker

    configure_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    metrics_folder = tempfile.TemporaryDirectory(prefix="threadkeep-metrics-")
    os.environ[SHARED_FOLDER_VARIABLE] = metrics_folder.name
    workers = [start(announce=number == 0) for number in range(settings.workers)]
    try:
        while wait([worker.sentinel for worker in workers]):
            for number, worker in enumerate(workers):
                if (code := worker.exitcode) is None:
                    continue
                if code >= 0:
                    raise SystemExit(code)
                log.error("The worker %s was killed by signal %d, and is replaced.", worker.pid, -code)
                mark_process_dead(worker.pid)  # type: ignore[no-untyped-call]
                time.sleep(_RESPAWN_SECONDS)
                workers[number] = start(announce=False)
    except KeyboardInterrupt:
        pass
    finally:
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join()
        metrics_folder.cleanup()
