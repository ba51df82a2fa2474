"""Reading a file in a process of its own, where it can neither stall, exhaust nor crash the server."""

import asyncio
import atexit
import base64
import signal
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import Any

import orjson

from memory.errors import InvalidInput, ThreadkeepError, TooLarge
from memory.workers import child_environment
from tools.document import Content, Section
from tools.readers import limits, tasks
from tools.readers.formats import format_of, module_of

OnPagesRead = Callable[[int, int], Awaitable[None]]

TOTAL_SECONDS = 4 * 3600
"""However often a reader reports progress, it gets no longer than this."""
PICTURE_SECONDS = 20
_ANSWER_BYTES = 256 * 2**20


async def read_in_process(filename: str, data: bytes, on_progress: OnPagesRead | None = None) -> Content:
    """Read a file in a child process, within the limits on time and memory.

    Raises `InvalidInput` or `TooLarge` when the file is at fault. Any other error is worth a retry.
    """
    kind = format_of(filename, data)
    result = await _run(module_of(kind), {"format": kind, "seconds": limits.SECONDS}, data, on_progress)
    return Content(**result | {"outline": [Section(**entry) for entry in result["outline"]]})


async def draw_in_process(pdf: bytes, page: int) -> bytes:
    """Return a PDF's page as a PNG. It is drawn in a child process, and fails as `read_in_process` does."""
    return base64.b64decode(await _run(tasks.PAGE_PICTURES, {"page": page, "seconds": PICTURE_SECONDS}, pdf))


async def _run(module: str, task: dict[str, Any], data: bytes, on_progress: OnPagesRead | None = None) -> Any:
    """Have a new process, with `module` loaded, do a task on a file. Returns the task's result."""
    channel, lifeline = _FORK_SERVER.start_reader(module)
    with lifeline:
        try:
            answer = await _exchange(channel, task, data, on_progress)
        finally:
            with suppress(OSError):
                lifeline.shutdown(socket.SHUT_WR)
        if answer is None:
            raise await _cause_of_death(lifeline)
    if "error" in answer:
        raise limits.refusal(answer["error"], answer["code"])
    return answer["result"]


async def _exchange(
    channel: socket.socket, task: dict[str, Any], data: bytes, on_progress: OnPagesRead | None
) -> dict[str, Any] | None:
    """Send a process its task and file, and return its last message, or None if it ends without one."""
    loop, seconds = asyncio.get_running_loop(), task["seconds"]
    header = task | {"size": len(data), "memory_bytes": limits.MEMORY_BYTES}
    last_moment = loop.time() + TOTAL_SECONDS
    reader, writer = await asyncio.open_unix_connection(sock=channel, limit=_ANSWER_BYTES)
    try:
        with closing(writer), suppress(ConnectionError, asyncio.IncompleteReadError):
            async with asyncio.timeout(seconds) as timeout:
                writer.writelines([orjson.dumps(header), b"\n", data])
                while "progress" in (message := orjson.loads(await reader.readuntil())):
                    timeout.reschedule(min(loop.time() + seconds, last_moment))
                    if on_progress:
                        await on_progress(*message["progress"])
                return dict(message)
    except TimeoutError:
        allowed = TOTAL_SECONDS if loop.time() >= last_moment else seconds
        raise TooLarge(f"The file could not be read in {allowed:,} seconds. Split it.") from None
    except asyncio.LimitOverrunError:
        raise TooLarge("The file holds too much text. Split it.") from None
    return None


async def _cause_of_death(lifeline: socket.socket) -> ThreadkeepError:
    """Return the error for a process that ended without an answer."""
    lifeline.setblocking(False)
    exit_code = None
    with suppress(ConnectionError, ValueError):  # The fork server has gone too.
        exit_code = int(await asyncio.get_running_loop().sock_recv(lifeline, 16))
    if exit_code in (None, -signal.SIGTERM):
        return ThreadkeepError("The reader was stopped from outside. Try again.")
    if exit_code == -signal.SIGXCPU:
        return TooLarge("The file takes too long to read. Split it.")
    message = "The reader failed on this file. It is damaged, or needs too much memory."
    return InvalidInput(message, code="damaged_document")


class _ForkServer:
    """The process that makes reader processes. It is started on first use, and again if it has died."""

    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        atexit.register(self._stop)

    def start_reader(self, module: str) -> tuple[socket.socket, socket.socket]:
        """Ask for a reader process, and return its channel and its lifeline."""
        if self._running is None or self._running[0].poll() is not None:
            self._stop()
            self._running = self._start()
        (channel, its_channel), (lifeline, its_lifeline) = socket.socketpair(), socket.socketpair()
        with its_channel, its_lifeline:
            request = module.encode().ljust(tasks.REQUEST_BYTES)
            socket.send_fds(self._running[1], [request], [its_channel.fileno(), its_lifeline.fileno()])
        return channel, lifeline

    def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        ours, its = socket.socketpair()
        with its:
            # -P keeps the working folder off the import path. A process that forks must have no threads.
            process = subprocess.Popen(
                (sys.executable, "-P", "-m", "tools.readers"),
                stdin=its.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # Parsers quote the file in their complaints.
                env=child_environment() | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,
            )
        return process, ours

    def _stop(self) -> None:
        if self._running:
            process, requests = self._running
            requests.close()
            process.wait()


_FORK_SERVER = _ForkServer()
