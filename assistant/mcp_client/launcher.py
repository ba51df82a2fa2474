"""Runs a server's command, and ends it and its children when Threadkeep ends, even by `kill -9`.

This is a script: `launcher.py PARENT_PID COMMAND...`. It must lead a process group of its own.
"""

import os
import signal
import subprocess
import sys
import threading
import time

_POLL_SECONDS = 0.5
_GRACE_SECONDS = 2


def _end_after(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_POLL_SECONDS)
    os.killpg(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)


def _run(parent: int, command: list[str]) -> None:
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"The command cannot be run: {error.strerror}.")
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The server gets it too, and may take time to stop.
    threading.Thread(target=_end_after, args=(parent,), daemon=True).start()
    os.closerange(0, 2)  # The pipes must close when the server closes them.
    server.wait()
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    _run(int(sys.argv[1]), sys.argv[2:])
