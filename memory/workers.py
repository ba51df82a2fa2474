"""Running long computations on text in other processes.

A thread is not enough: while it runs Python, every other thread waits for the interpreter's lock at each
of its many small steps, and a turn of 20 ms takes seconds.

`python -m memory.workers` is a worker. It answers pickled calls until its input ends.
"""

import asyncio
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

from memory.errors import ThreadkeepError

P = ParamSpec("P")
T = TypeVar("T")

SHORT_CHARS = 20_000
"""This much text is read in some milliseconds, which is not worth another process."""
LONG_CHARS = 250_000
IDLE_SECONDS = 60.0

# Each thread waits on one worker. With two queues, a chapter never stands behind a book.
_MEDIUM_JOBS = ThreadPoolExecutor(2, "worker-medium")
_LONG_JOBS = ThreadPoolExecutor(min(max(os.cpu_count() or 0, 2), 4), "worker-long")


async def compute(chars: int, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call `function` on `chars` characters of text: in a thread if that is short, or else in a worker.

    The function, its arguments and its result must be picklable. Cancelling ends the worker.
    """
    if chars <= SHORT_CHARS:
        return await asyncio.to_thread(function, *args, **kwargs)
    job = _Computation((function, args, kwargs))
    try:
        result: T = await asyncio.wrap_future(job.start(chars))
    except asyncio.CancelledError:
        job.abandon()
        raise
    return result


def compute_blocking(chars: int, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Do what `compute` does, for code that runs in a thread already. It cannot be cancelled."""
    if chars <= SHORT_CHARS:
        return function(*args, **kwargs)
    result: T = _Computation((function, args, kwargs)).start(chars).result()
    return result


def child_environment() -> dict[str, str]:
    """Return the environment for a Python child that imports what this process does, but gets no keys."""
    needed = {name: os.environ[name] for name in ("SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ}
    return needed | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


class _Worker:
    def __init__(self) -> None:
        # -P keeps the working folder off its import path. In its own group, Ctrl-C does not reach it.
        self.process = subprocess.Popen(
            (sys.executable, "-P", "-m", __name__),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=child_environment() | {"OPENBLAS_NUM_THREADS": "1"},
            process_group=0,
        )

    def call(self, request: object) -> tuple[Any, Exception | None]:
        assert self.process.stdin and self.process.stdout
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        result, error = pickle.load(self.process.stdout)
        return result, error

    def end(self) -> None:
        with suppress(BrokenPipeError), self.process:
            self.process.kill()


class _IdleWorkers:
    """The workers between jobs. Unused ones are ended, except the last: a start takes half a second."""

    def __init__(self) -> None:
        self._timers: dict[_Worker, threading.Timer] = {}
        self._lock = threading.Lock()

    def take(self) -> _Worker:
        with self._lock:
            if self._timers:
                worker, timer = self._timers.popitem()
                timer.cancel()
                return worker
        return _Worker()

    def add(self, worker: _Worker) -> None:
        timer = threading.Timer(IDLE_SECONDS, self._retire, [worker])
        timer.daemon = True
        with self._lock:
            self._timers[worker] = timer
            timer.start()

    def _retire(self, worker: _Worker) -> None:
        with self._lock:
            if worker not in self._timers or len(self._timers) == 1:
                return
            del self._timers[worker]
        worker.end()


_IDLE = _IdleWorkers()


class _Computation:
    """One call to be run in a worker."""

    def __init__(self, request: object) -> None:
        self._request = request
        self._worker: _Worker | None = None
        self._is_abandoned = False

    def start(self, chars: int) -> Future[Any]:
        return (_LONG_JOBS if chars > LONG_CHARS else _MEDIUM_JOBS).submit(self._run)

    def abandon(self) -> None:
        self._is_abandoned = True
        if worker := self._worker:
            worker.process.kill()

    def _run(self) -> Any:
        """Run the call in an idle worker, or in a new one if that has died: it may have been killed."""
        for find_worker in (_IDLE.take, _Worker):
            if self._is_abandoned:
                break
            self._worker = worker = find_worker()
            try:
                result, error = worker.call(self._request)
            except (OSError, EOFError, pickle.UnpicklingError):
                worker.end()
                continue
            self._worker = None
            _IDLE.add(worker)
            if error:
                raise error
            return result
        raise ThreadkeepError("A worker process ended while it was reading a long text.")


def _answer(function: Callable[..., object], args: Any, kwargs: Any) -> bytes:
    try:
        return pickle.dumps((function(*args, **kwargs), None))
    except Exception as error:  # noqa: BLE001 - the caller raises it
        return pickle.dumps((None, error))


def _serve() -> None:
    if sys.platform != "win32":
        os.nice(5)  # Replies go first.
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # The server has ended.
        while True:
            answers.write(_answer(*pickle.load(sys.stdin.buffer)))
            answers.flush()


if __name__ == "__main__":
    _serve()
