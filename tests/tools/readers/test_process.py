import asyncio
import sys

import psutil
import pytest

from memory.errors import InvalidInput, ThreadkeepError, TooLarge
from tests.support import eventually
from tests.support.exits import has_ended
from tools.readers import limits
from tools.readers.process import _SpareReaders, read_in_process

SLOW = b"* a\n" * 2_000_000


def fork_server():
    [found] = [child for child in psutil.Process().children() if "tools.readers" in command_of(child)]
    return found


def command_of(process):
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []


async def start_slow_reader():
    """Return the task that waits for a slow file, and its process."""
    await read_in_process("a.txt", b"Warm.")
    await eventually(lambda: not fork_server().children())
    task = asyncio.create_task(read_in_process("a.rst", SLOW))
    [process] = await eventually(fork_server().children)
    return task, process


async def test_a_reader_is_killed_when_it_takes_too_long_or_is_cancelled(monkeypatch):
    task, process = await start_slow_reader()
    task.cancel()
    await eventually(lambda: not process.is_running())
    monkeypatch.setattr(limits, "SECONDS", 0.05)
    with pytest.raises(TooLarge, match="seconds"):
        await read_in_process("a.rst", SLOW)
    await eventually(lambda: not fork_server().children())


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit.")
async def test_a_reader_has_bounded_memory(monkeypatch):
    monkeypatch.setattr(limits, "MEMORY_BYTES", 80 * 2**20)
    with pytest.raises(TooLarge, match="80 MB"):
        await read_in_process("a.txt", b"a" * 60 * 2**20)


async def test_a_slow_or_crashed_reader_disturbs_no_other():
    task, process = await start_slow_reader()
    assert (await read_in_process("b.txt", b"Meanwhile.")).text == "Meanwhile."
    process.kill()
    with pytest.raises(InvalidInput, match="failed on this file"):
        await task


async def test_a_file_is_not_blamed_for_a_stop_from_outside():
    task, process = await start_slow_reader()
    for stopped in (server := fork_server(), process):
        stopped.terminate()
    with pytest.raises(ThreadkeepError, match="stopped from outside"):
        await task
    await eventually(lambda: has_ended(server))
    assert (await read_in_process("b.txt", b"Afterwards.")).text == "Afterwards."


async def test_a_spare_process_ends_with_its_event_loop(monkeypatch):
    monkeypatch.setattr("tools.readers.process._SPARE_SECONDS", 600)
    await asyncio.to_thread(asyncio.run, read_in_process("a.txt", b"Small.", owner="eve"))
    await eventually(lambda: not fork_server().children())


async def test_only_one_owners_small_files_share_a_process(monkeypatch):
    monkeypatch.setattr("tools.readers.process._SPARE_SECONDS", 600)
    monkeypatch.setattr("tools.readers.process._SPARES", spares := _SpareReaders())
    for owner in ("ada", "ada", "bob", "ada"):
        assert (await read_in_process("a.txt", owner.encode(), owner=owner)).text == owner
    taken = [spares.take(owner) for owner in ("ada", "bob", "ada", "bob")]
    assert [each is not None for each in taken] == [True, True, False, False]
    for process in taken[:2]:
        process.end()
