"""The fork server, which makes a reader process in a millisecond, where a new interpreter takes hundreds.

Its standard input is a socket. Each request on it names a module to import, and carries two more sockets:

- The channel, on which the new process gets its files and answers. The fork server never reads it, so no
  process inherits anything of another's file.
- The lifeline. When the server shuts it, or dies, the process is killed and its exit code is sent back.
"""

import gc
import os
import selectors
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from tools.readers import formats, tasks

_WARM_UP = "---\ntitle: A\n---\n# A *café*\n\nReading this loads the tables that detect an encoding.\n"


def main() -> None:
    """Start and end reader processes until the server ends."""
    os.nice(5)  # Replies go first.
    sys.setrecursionlimit(10_000)  # Old web pages nest deeply by never closing their tags.
    formats.read("markdown", _WARM_UP.encode())
    gc.freeze()
    requests, selector = socket.socket(fileno=0), selectors.PollSelector()
    selector.register(requests, selectors.EVENT_READ)
    readers: dict[int, int] = {}
    while True:
        for key, _ in selector.select():
            if key.fd in readers:
                selector.unregister(key.fd)
                _end(key.fd, readers.pop(key.fd))
                continue
            module, sockets, _, _ = socket.recv_fds(requests, tasks.REQUEST_BYTES, 2)
            if not sockets:  # The server has ended.
                for lifeline, pid in readers.items():
                    _end(lifeline, pid)
                return
            channel, lifeline = sockets
            readers[lifeline] = _fork(module.decode().strip(), channel)
            selector.register(lifeline, selectors.EVENT_READ)


def _fork(module: str, channel: int) -> int:
    """Start a reader process that has `module` loaded, and return its id."""
    if module not in sys.modules:
        with suppress(Exception):  # The new process then fails alone, and the other readers go on.
            import_module(module)
        gc.freeze()  # Or each process would copy every page that its collector visits.
    if not (pid := os.fork()):
        _run(channel)
    os.close(channel)
    return pid


def _run(channel: int) -> NoReturn:
    """Serve tasks in the new process, which keeps no socket but its own channel."""
    try:
        os.dup2(channel, 0)
        os.closerange(3, max(int(each.name) for each in Path("/dev/fd").iterdir()) + 1)
        tasks.serve(socket.socket(fileno=0))
        os._exit(0)
    finally:
        os._exit(1)


def _end(lifeline: int, pid: int) -> None:
    os.kill(pid, signal.SIGKILL)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(OSError):  # The server need not be listening.
        os.write(lifeline, b"%d" % exit_code)
    os.close(lifeline)


if __name__ == "__main__":
    main()
