"""How many requests, sockets and bytes one owner may have. They protect a process, so each counts its own."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cachetools import TTLCache

from assistant import limits
from assistant.access.keys import Caller
from assistant.access.token_bucket import TokenBucket
from assistant.monitoring import metrics
from assistant.settings import Settings
from memory.errors import RateLimited

_MINUTE = 60
_MAX_ACCOUNTS = 100_000

_Account = tuple[str, str | None]


class Quotas:
    """Each owner's requests a minute, open sockets and bytes of unanswered requests.

    A token is in a stranger's hands and the service key in the operator's, so they are counted apart.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # After a minute of silence a bucket is full again, which is the same as having none.
        self._buckets: TTLCache[_Account, TokenBucket] = TTLCache(_MAX_ACCOUNTS, _MINUTE)
        self._sockets = Counter[_Account]()
        self._bytes = Counter[_Account]()

    def count_request(self, caller: Caller, owner: str | None) -> None:
        """Count a request or a frame, or raise `RateLimited`. A whole minute's worth may come at once."""
        most = self._limit(caller, self._settings.owner_requests, limits.TOKEN_REQUESTS_A_MINUTE)
        account = _account(caller, owner)
        bucket = self._buckets.get(account) or TokenBucket(capacity=most, refill_a_minute=most)
        if wait := bucket.seconds_until():
            raise RateLimited(f"One user may make {most:,} requests a minute.", retry_after=math.ceil(wait))
        bucket.reserve()
        self._buckets[account] = bucket  # Storing it again restarts its minute in the cache.

    @contextmanager
    def socket(self, caller: Caller, owner: str) -> Iterator[None]:
        """Count an open socket for the length of the block, or raise `RateLimited`."""
        self.count_request(caller, owner)
        most = self._limit(caller, self._settings.owner_sockets, limits.TOKEN_SOCKETS)
        account = _account(caller, owner)
        if self._sockets[account] >= most:
            raise RateLimited(f"One user may hold {most:,} sockets. Close one.", code="too_many_sockets")
        self._sockets[account] += 1
        try:
            with metrics.sockets.track_inprogress():
                yield
        finally:
            _release(self._sockets, account, 1)

    @contextmanager
    def body(self, caller: Caller, owner: str | None) -> Iterator[Callable[[int], None]]:
        """Count a request's bytes until the block ends. Yields a function to call with each piece's size."""
        account, held = _account(caller, owner), 0

        def hold(size: int) -> None:
            nonlocal held
            if self._bytes[account] + size > limits.OPEN_BODY_BYTES:
                raise RateLimited("Too much is being sent at once. Send this later.", retry_after=5)
            self._bytes[account] += size
            held += size

        try:
            yield hold
        finally:
            _release(self._bytes, account, held)

    @staticmethod
    def _limit(caller: Caller, for_any: int, for_tokens: int) -> int:
        return for_any if caller.kind == "service" else min(for_any, for_tokens)


def _release(counts: Counter[_Account], account: _Account, count: int) -> None:
    counts[account] -= count
    if not counts[account]:
        del counts[account]


def _account(caller: Caller, owner: str | None) -> _Account:
    return caller.kind, caller.name if caller.kind == "agent" else owner
