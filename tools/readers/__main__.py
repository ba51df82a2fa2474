"""The fork server, which makes a reader process in a millisecond, where a new interpreter takes hundreds.

Its standard input is a socket. Each request on it names a module to import, and carries two more sockets:

- The channel, on which the new process gets its file and answers. The fork server never reads it, so no
  process inherits anything of an earlier file.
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
from typing import NoReturn

from tools.readers import formats, tasks

_WARM_UP = "---\ntitle: A\n---\n# A *café*\n\nReading this loads the tables that detect an encoding.\n"
_DESCRIPTORS = 1024
"""More than are ever open: the server asks for only a few processes at a time."""


def main() -> None:
    os.nice(5)  # Replies go first.
    sys.setrecursionlimit(10_000)  # Old web pages nest deeply by never closing their tags.
    formats.read("markdown", _WARM_UP.encode())
    gc.freeze()
    requests, selector = socket.socket(fileno=0), selectors.PollSelector()
    selector.register(requests, selectors.EVENT_READ)
    while selector.get_map():
        for key, _ in selector.select():
            if key.fileobj is not requests:
                selector.unregister(key.fd)
                _end(key.data, key.fd)
                continue
            module, sockets, _, _ = socket.recv_fds(requests, tasks.REQUEST_BYTES, 2)
            if sockets:
                channel, lifeline = sockets
                selector.register(lifeline, selectors.EVENT_READ, _fork(module.decode().strip(), channel))
            else:
                selector.unregister(requests)


def _fork(module: str, channel: int) -> int:
    """Start a reader process that has `module` loaded, and return its id."""
    if module not in sys.modules:
        import_module(module)
        gc.freeze()  # Or each process would copy every page that its collector visits.
    if not (pid := os.fork()):
        _run(channel)
    os.close(channel)
    return pid


def _run(channel: int) -> NoReturn:
    """Do one task in the new process, which keeps no socket but its own channel."""
    try:
        os.dup2(channel, 0)
        os.closerange(3, _DESCRIPTORS)
        tasks.serve(socket.socket(fileno=0))
        os._exit(0)
    finally:
        os._exit(1)


def _end(pid: int, lifeline: int) -> None:
    os.kill(pid, signal.SIGKILL)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(OSError):  # The server has ended.
        os.write(lifeline, b"%d" % exit_code)
    os.close(lifeline)


if __name__ == "__main__":
    main()
