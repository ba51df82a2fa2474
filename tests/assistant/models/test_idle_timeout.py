"""The limit on a model's silence, on a clock that the test turns."""

import asyncio

import pytest

from assistant.models.faults import Fault
from assistant.models.idle_timeout import IdleTimeout


class Clock(asyncio.SelectorEventLoop):
    now = 0

    def time(self):
        return self.now

    async def pass_seconds(self, seconds):
        for _ in range(seconds):
            await asyncio.sleep(0)
            self.now += 1
            await asyncio.sleep(0)


@pytest.fixture
def clock():
    clock = Clock()
    yield clock
    clock.close()


def test_only_one_long_wait_runs_it_out(clock):
    async def listen():
        with IdleTimeout(10) as timeout:
            for _ in range(5):
                await timeout.wait_for(clock.pass_seconds(8))
            await clock.pass_seconds(30)  # The reader is slow, and the model not to blame.
            await timeout.wait_for(clock.pass_seconds(8))
            with pytest.raises(Fault, match="did not answer in time"):
                await timeout.wait_for(clock.pass_seconds(100))
        return asyncio.current_task().cancelling()

    assert clock.run_until_complete(listen()) == 0
    assert clock.now - (5 * 8 + 30 + 8) in (10, 11)


@pytest.mark.parametrize("after", [1, 10])
def test_a_cancelled_reply_is_not_taken_for_silence(clock, after):
    async def listen():
        with IdleTimeout(10) as timeout:
            clock.call_later(after, asyncio.current_task().cancel)
            await timeout.wait_for(clock.pass_seconds(100))

    with pytest.raises(asyncio.CancelledError):
        clock.run_until_complete(listen())
