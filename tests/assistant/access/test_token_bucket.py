from types import SimpleNamespace

import pytest

from assistant.access.token_bucket import TokenBucket


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("assistant.access.token_bucket.time", clock)
    return clock


def test_a_bucket_starts_full_and_refills_up_to_its_capacity(clock):
    bucket = TokenBucket(capacity=3, refill_a_minute=30)
    assert [bucket.reserve() for _ in range(5)] == [0, 0, 0, 2, 4]
    clock.now += 3600
    assert [bucket.reserve() for _ in range(4)] == [0, 0, 0, 2]


def test_asking_how_long_to_wait_takes_nothing(clock):
    bucket = TokenBucket(capacity=1, refill_a_minute=30)
    bucket.reserve()
    assert [bucket.seconds_until() for _ in range(3)] == [2, 2, 2]
    clock.now += 2
    assert bucket.seconds_until() == 0


def test_only_one_burst_goes_at_the_end_of_a_pause():
    bucket = TokenBucket(capacity=2, refill_a_minute=30)
    bucket.pause(100)
    bucket.pause(1)
    assert [bucket.reserve() for _ in range(4)] == [100, 100, 102, 104]
