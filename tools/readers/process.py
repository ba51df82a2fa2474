"""Reading a file in a process of its own, where it can neither stall, exhaust nor crash the server."""

import asyncio
import atexit
import base64
import signal
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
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
_SMALL_BYTES = 2**16
_SPARE_SECONDS = 1.0
_MOST_SPARES = 4


async def read_in_process(
    filename: str, data: bytes, on_progress: OnPagesRead | None = None, owner: str | None = None
) -> Content:
    """Read a file in a child process, within the limits on time and memory.

    Small files that one `owner` sends in a row share a process. Raises `InvalidInput` or `TooLarge` when the
    file is at fault. Any other error is worth a retry.
    """
    kind = format_of(filename, data)
    reuse_for = owner if len(data) <= _SMALL_BYTES else None
    process = _SPARES.take(reuse_for) or _ReaderProcess(module_of(kind))
    result = await process.run({"format": kind, "seconds": limits.SECONDS}, data, on_progress)
    _SPARES.keep_or_end(process, reuse_for)
    return Content(**result | {"outline": [Section(**entry) for entry in result["outline"]]})


async def draw_in_process(kind: str, data: bytes, page: int) -> bytes:
    """Return a file's page as a PNG. It is drawn in a child process, and fails as `read_in_process` does."""
    process = _ReaderProcess(tasks.PAGE_PICTURES)
    picture = await process.run({"format": kind, "page": page, "seconds": PICTURE_SECONDS}, data)
    process.end()
    return base64.b64decode(picture)


class _ReaderProcess:
    """A new process that has `module` loaded."""

    def __init__(self, module: str) -> None:
        self._channel, self._lifeline = _FORK_SERVER.start_reader(module)
        self._received = bytearray()

    async def run(self, task: dict[str, Any], data: bytes, on_progress: OnPagesRead | None = None) -> Any:
        """Return the result of a task on a file. Any failure ends the process."""
        try:
            answer = await self._exchange(task, data, on_progress)
            if "error" in answer:
                raise limits.refusal(answer["error"], answer["code"])
        except BaseException:
            self.end()
            raise
        return answer["result"]

    def end(self) -> None:
        self._channel.close()
        self._lifeline.close()

    async def _exchange(self, task: dict[str, Any], data: bytes, on_progress: OnPagesRead | None) -> Any:
        """Send the task and the file, and return the process's last message about them."""
        loop, seconds = asyncio.get_running_loop(), task["seconds"]
        header = task | {"size": len(data), "memory_bytes": limits.MEMORY_BYTES}
        last_moment = loop.time() + TOTAL_SECONDS
        try:
            async with asyncio.timeout(seconds) as timeout:
                await loop.sock_sendall(self._channel, orjson.dumps(header) + b"\n")
                await loop.sock_sendall(self._channel, data)
                while "progress" in (message := await self._next_message()):
                    timeout.reschedule(min(loop.time() + seconds, last_moment))
                    if on_progress:
                        await on_progress(*message["progress"])
        except TimeoutError:
            allowed = TOTAL_SECONDS if loop.time() >= last_moment else seconds
            raise TooLarge(f"The file could not be read in {allowed:,} seconds. Split it.") from None
        except ConnectionError:
            raise await self._cause_of_death() from None
        return message

    async def _next_message(self) -> Any:
        searched = 0
        while (end := self._received.find(b"\n", searched)) < 0:
            if (searched := len(self._received)) > _ANSWER_BYTES:
                raise TooLarge("The file holds too much text. Split it.")
            if not (part := await asyncio.get_running_loop().sock_recv(self._channel, 2**16)):
                raise ConnectionError
            self._received += part
        line, self._received = self._received[:end], self._received[end + 1 :]
        return orjson.loads(line)

    async def _cause_of_death(self) -> ThreadkeepError:
        """Return the error for a process that ended without an answer."""
        exit_code = None
        with suppress(OSError, ValueError):  # The fork server has gone too.
            self._lifeline.shutdown(socket.SHUT_WR)
            exit_code = int(await asyncio.get_running_loop().sock_recv(self._lifeline, 16))
        if exit_code in (None, -signal.SIGTERM):
            return ThreadkeepError("The reader was stopped from outside. Try again.")
        if exit_code == -signal.SIGXCPU:
            return TooLarge("The file takes too long to read. Split it.")
        message = "The reader failed on this file. It is damaged, or needs too much memory."
        return InvalidInput(message, code="damaged_document")


class _SpareReaders:
    """The processes that have just read a small file, each kept for a moment for its owner's next one."""

    def __init__(self) -> None:
        self._waiting: dict[_ReaderProcess, tuple[str, asyncio.Task[None]]] = {}

    def take(self, owner: str | None) -> _ReaderProcess | None:
        process = next((each for each, (name, _) in self._waiting.items() if name == owner), None)
        if process:
            self._waiting.pop(process)[1].cancel()
        return process

    def keep_or_end(self, process: _ReaderProcess, owner: str | None) -> None:
        if owner is None:
            process.end()
            return
        if len(self._waiting) >= _MOST_SPARES:
            self._end(next(iter(self._waiting)))
        # A task and no timer, since a loop that closes cancels its tasks but forgets its timers.
        wait = asyncio.create_task(asyncio.sleep(_SPARE_SECONDS))
        wait.add_done_callback(partial(self._end_if_unclaimed, process))
        self._waiting[process] = (owner, wait)

    def _end_if_unclaimed(self, process: _ReaderProcess, wait: asyncio.Task[None]) -> None:
        if process in self._waiting and self._waiting[process][1] is wait:
            self._end(process)

    def _end(self, process: _ReaderProcess) -> None:
        self._waiting.pop(process)[1].cancel()
        process.end()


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
        channel.setblocking(False)
        lifeline.setblocking(False)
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
_SPARES = _SpareReaders()
