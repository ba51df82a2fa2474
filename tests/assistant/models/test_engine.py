"""The engine's process, with a stand-in for mistral.rs inside it."""

import asyncio
import os
import signal

import pytest

from assistant.models import engine as engines
from assistant.models.faults import Fault
from tests.support import eventually

STAND_IN = '''
"""Repeats a prompt word by word. At a word that is a path, it waits until that file exists."""
import os, threading, time
from pathlib import Path
from types import SimpleNamespace as ChatCompletionRequest, SimpleNamespace as Fields

Which = Fields(Plain=lambda folder, **options: Path(folder))

class Runner:
    def __init__(self, folder, **options):
        self.borrowed = threading.Lock()
        os.write(1, b"Loading the weights.\\n")
        (folder / "pid").write_text(str(os.getpid()))
        if (folder / "broken").exists():
            raise OSError("Out of memory")
        while (folder / "slow").exists():
            time.sleep(0.01)

    def max_sequence_length(self):
        return 8192

    def send_chat_completion_request(self, request):
        if not self.borrowed.acquire(blocking=False):
            raise RuntimeError("Already borrowed")
        time.sleep(0.01)
        self.borrowed.release()
        return self.repeat(request)

    def repeat(self, request):
        for word in [*request.messages[0]["content"].encode().decode().split(), None]:
            os.write(1, b"A log line without its end")
            while word and os.path.isabs(word) and not os.path.exists(word):
                time.sleep(0.01)
            choice = Fields(delta=Fields(content=word), finish_reason=None if word else "stop")
            yield Fields(choices=[choice], usage=None)
'''


@pytest.fixture
async def engine(tmp_path, monkeypatch):
    (tmp_path / "mistralrs.py").write_text(STAND_IN)
    monkeypatch.syspath_prepend(tmp_path)
    engine = engines.Engine(tmp_path)
    yield engine
    await engine.stop()


def asking(engine, text):
    return engine.generate([{"role": "user", "content": text}], max_tokens=8)


async def rest_of(reply):
    async with asyncio.timeout(90):
        return "".join([chunk["choices"][0]["delta"]["content"] async for chunk in reply])


async def test_no_text_upsets_the_pipes(engine):
    assert await rest_of(asking(engine, "字" * 100_000)) == "字" * 100_000
    with pytest.raises(Fault, check=lambda fault: fault.code == "model_rejected"):
        await rest_of(asking(engine, "\ud800"))
    assert engine._worker.idle.is_set()
    assert await rest_of(asking(engine, "Fine")) == "Fine"


async def test_replies_that_start_together_run_side_by_side(engine, tmp_path):
    gate = tmp_path / "gate"
    replies = [asking(engine, f"{number} {gate}") for number in range(4)]

    firsts = await asyncio.gather(*map(anext, replies))
    gate.touch()

    assert [chunk["choices"][0]["delta"]["content"] for chunk in firsts] == ["0", "1", "2", "3"]
    assert [await rest_of(reply) for reply in replies] == [str(gate)] * 4


async def test_a_process_that_has_kept_enough_is_replaced_once_its_replies_end(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(engines, "MAX_KEPT_TOKENS", 1)
    gate = tmp_path / "gate"
    running = asking(engine, f"One {gate}")
    await anext(running)
    first = engine._worker._process
    waiting = asyncio.create_task(rest_of(asking(engine, "Two")))
    await asyncio.sleep(0)
    gate.touch()

    assert (await rest_of(running), await waiting) == (str(gate), "Two")
    second = engine._worker._process
    assert (first.returncode is not None, second.returncode) == (True, None)
    await engine.stop()
    assert second.returncode is not None


async def test_a_death_and_a_failed_reload_are_faults_worth_another_try(engine, tmp_path):
    cut = asking(engine, f"One {tmp_path / 'never'}")
    await anext(cut)
    (tmp_path / "broken").touch()
    engine._worker._process.kill()
    for reply, cause in ((cut, "broke off its reply"), (asking(engine, "Two"), "could not be loaded again")):
        with pytest.raises(Fault) as fault:
            await rest_of(reply)
        assert (fault.value.cause, fault.value.transient) == (cause, True)
    (tmp_path / "broken").unlink()
    assert await rest_of(asking(engine, "Three")) == "Three"


async def test_ctrl_c_ends_a_load_but_no_reply(engine, tmp_path):
    (slow := tmp_path / "slow").touch()
    loading = asyncio.create_task(rest_of(asking(engine, "One")))
    pid = await eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
    assert os.getpgid(int(pid)) == os.getpgrp()  # A terminal signals the whole group.
    os.kill(int(pid), signal.SIGINT)
    with pytest.raises(Fault):
        await loading

    slow.unlink()
    await engine.start()
    engine._worker._process.send_signal(signal.SIGINT)
    before = engine._worker
    assert await rest_of(asking(engine, "Two")) == "Two"
    assert engine._worker is before


async def test_the_process_ends_with_its_server_even_in_mid_order(engine, tmp_path):
    running = asking(engine, f"One {tmp_path / 'never'}")
    await anext(running)
    process = engine._worker._process
    process.stdin.write(b'{"id": ')
    process.stdin.close()
    await asyncio.wait_for(process.wait(), 90)
    await running.aclose()
