import random
from types import SimpleNamespace

import pytest

from assistant.slack.api import LIMITS
from assistant.slack.pacing import bucket_within, has_spare_call


@pytest.mark.parametrize(("limit", "burst"), LIMITS.values())
def test_no_minute_holds_more_calls_than_the_limit(limit, burst, monkeypatch):
    chance, now, calls = random.Random(3), 1000.0, []
    monkeypatch.setattr("assistant.access.token_bucket.time", SimpleNamespace(monotonic=lambda: now))
    bucket = bucket_within(limit, burst)
    for _ in range(1000):
        now += chance.choices([0, 0.2, 100], [80, 19, 1])[0]
        calls.append(now + bucket.reserve())
    assert min(later - earlier for earlier, later in zip(calls, calls[limit:], strict=False)) >= 60


def test_drafts_leave_room_for_finished_replies(monkeypatch):
    monkeypatch.setattr("assistant.access.token_bucket.time", SimpleNamespace(monotonic=lambda: 1000.0))
    bucket = bucket_within(50, 10)
    while has_spare_call(bucket):
        bucket.reserve()
    assert [bucket.reserve() for _ in range(5)] == [0] * 5
    assert bucket.reserve() > 0
