import asyncio
import os
import signal
import time
from pathlib import Path

import psutil
import pytest

from memory import workers
from memory.errors import ThreadkeepError
from memory.workers import LONG_CHARS, SHORT_CHARS, compute
from tests.support import eventually

MEDIUM, LONG = SHORT_CHARS + 1, LONG_CHARS + 1


def pause():
    time.sleep(0.3)
    return os.getpid()


def hang(note):
    Path(f"{note}.new").write_text(str(os.getpid()))
    Path(f"{note}.new").rename(note)
    time.sleep(600)


async def test_only_long_text_goes_to_a_worker_which_is_used_again():
    assert await compute(SHORT_CHARS, os.getpid) == os.getpid()
    assert await compute(MEDIUM, os.getpid) == await compute(LONG, os.getpid) != os.getpid()
    assert await compute(LONG, str.upper, "é😀" * 100_000) == "É😀" * 100_000
    with pytest.raises(ValueError, match="invalid literal"):
        await compute(LONG, int, "x")


async def test_a_killed_worker_is_replaced_by_one_without_the_servers_keys(monkeypatch):
    monkeypatch.setenv("THREADKEEP_API_KEY", "secret")
    os.kill(await compute(LONG, os.getpid), signal.SIGKILL)
    assert await compute(LONG, os.getenv, "THREADKEEP_API_KEY") is None
    with pytest.raises(ThreadkeepError, match="worker process ended"):
        await compute(LONG, os._exit, 1)


async def test_long_jobs_do_not_hold_up_shorter_ones_and_end_when_cancelled(tmp_path):
    notes = [tmp_path / str(number) for number in range(5)]
    jobs = [asyncio.create_task(compute(LONG, hang, note)) for note in notes]
    await eventually(notes[0].exists)
    assert await compute(MEDIUM, abs, -1) == 1
    for job in jobs:
        job.cancel()
    await eventually(lambda: not psutil.pid_exists(int(notes[0].read_text())))


async def test_idle_workers_end_but_for_one(monkeypatch):
    monkeypatch.setattr(workers, "IDLE_SECONDS", 0.01)
    pids = await asyncio.gather(*(compute(chars, pause) for chars in (MEDIUM, LONG)))
    assert len(set(pids)) == 2
    await eventually(lambda: sum(map(psutil.pid_exists, pids)) <= 1)
