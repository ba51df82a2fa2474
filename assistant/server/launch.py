"""Starting a server: one node, or several that share a port."""

import gc
import getpass
import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from assistant.keys import Caller, Keys
from assistant.settings import Settings
from memory.errors import InvalidInput, ThreadkeepError

ADDRESS_FILE = "address"
_SIGN_IN_SECONDS = 7 * 24 * 3600
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def launch(settings: Settings) -> None:
    from assistant.server.node import reserve_port

    if settings.workers > 1 and settings.database.startswith("sqlite"):
        raise InvalidInput("More than one worker needs PostgreSQL: add --database-url postgresql://...")
    with reserve_port(settings.host, settings.port) as listener:
        if settings.workers == 1:
            _run_node(settings, listener, announce=True)
        else:
            _supervise(settings, listener)


def _run_node(settings: Settings, listener: socket.socket, *, announce: bool) -> None:
    from assistant.server.node import Node

    def on_ready() -> None:
        gc.freeze()  # What start-up loaded stays for good, and scanning it would stall every stream.
        if announce:
            _announce(settings, listener.getsockname()[1])

    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    for package in ("assistant", "tools", "memory"):
        logging.getLogger(package).setLevel(logging.INFO)
    Node(settings, on_ready).run([listener])


def _announce(settings: Settings, port: int) -> None:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    (path := settings.data_path(ADDRESS_FILE)).touch(mode=0o600)
    path.write_text(address)
    lines = [f"Threadkeep is ready at {address}, answering with {settings.model}."]
    # On a shared server the output is a log, and a link that signs in has no place there.
    if settings.host in _LOOPBACK:
        token = Keys(settings).sign(Caller("user", getpass.getuser(), time.time() + _SIGN_IN_SECONDS))
        lines += [f"  In a browser:  {address}/#token={token}", "  In a terminal: threadkeep chat"]
    print(*lines, sep="\n", flush=True)


def _run_worker(settings: Settings, listener: socket.socket, announce: bool) -> None:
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
    """Replace a worker that is killed. One that ends by itself, as on a bad setting, ends them all."""

    def start(*, announce: bool) -> BaseProcess:
        # Spawned, because litellm's runtime does not survive a fork.
        worker = multiprocessing.get_context("spawn").Process(
            target=_run_worker, args=(settings, listener, announce)
        )
        worker.start()
        return worker

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    workers = [start(announce=number == 0) for number in range(settings.workers)]
    try:
        while wait([worker.sentinel for worker in workers]):
            for number, worker in enumerate(workers):
                if worker.exitcode is not None and worker.exitcode >= 0:
                    raise SystemExit(worker.exitcode)
                if worker.exitcode is not None:
                    workers[number] = start(announce=False)
    except KeyboardInterrupt:
        pass
    finally:
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join()
