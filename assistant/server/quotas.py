"""How many requests, sockets and bytes one owner may have. They protect a process, so each counts its own."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cachetools import TTLCache

from assistant import limits
from assistant.access.keys import Caller
from assistant.access.owners import is_visitor
from assistant.access.token_bucket import TokenBucket
from assistant.monitoring import metrics
from assistant.settings import Settings
from memory.errors import RateLimited

_MINUTE = 60
_MAX_ACCOUNTS = 100_000

_Account = tuple[str, str | None]
_ALL_VISITORS: _Account = ("visitors", None)
_BUSY = "This chat is busy. Please try again in a minute."


class Quotas:
    """Each owner's requests a minute, open sockets and bytes of unanswered requests.

    A token is in a stranger's hands and the service key in the operator's, so they are counted apart.
    Anyone can become a new visitor, so visitors are also counted together.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # After a minute of silence a bucket is full again, which is the same as having none.
        self._buckets: TTLCache[_Account, TokenBucket] = TTLCache(_MAX_ACCOUNTS, _MINUTE)
        self._sockets = Counter[_Account]()
        self._bytes = Counter[_Account]()

    def count_request(self, caller: Caller, owner: str | None) -> None:
        """Count a request or a frame, or raise `RateLimited`. A whole minute's worth may come at once."""
        most = _limit(
            caller,
            self._settings.owner_requests,
            limits.TOKEN_REQUESTS_A_MINUTE,
            limits.VISITOR_REQUESTS_A_MINUTE,
        )
        self._take(_account(caller, owner), most, "One user may make {most:,} requests a minute.")
        if is_visitor(caller.owner):
            self._take(_ALL_VISITORS, limits.ALL_VISITORS_REQUESTS_A_MINUTE, _BUSY)

    def count_new_visitor(self, address: str) -> None:
        """Count a request for a visitor's token, or raise `RateLimited`."""
        self._take(("address", address), limits.NEW_VISITORS_A_MINUTE, _BUSY)
        self._take(_ALL_VISITORS, limits.ALL_VISITORS_REQUESTS_A_MINUTE, _BUSY)

    @contextmanager
    def socket(self, caller: Caller, owner: str) -> Iterator[None]:
        """Count an open socket for the length of the block, or raise `RateLimited`."""
        self.count_request(caller, owner)
        most = _limit(caller, self._settings.owner_sockets, limits.TOKEN_SOCKETS, limits.VISITOR_SOCKETS)
        account = _account(caller, owner)
        if self._sockets[account] >= most:
            raise RateLimited(f"One user may hold {most:,} sockets. Close one.", code="too_many_sockets")
        accounts = [account]
        if is_visitor(caller.owner):
            if self._sockets[_ALL_VISITORS] >= limits.ALL_VISITORS_SOCKETS:
                raise RateLimited(_BUSY, code="too_many_sockets")
            accounts.append(_ALL_VISITORS)
        self._sockets.update(accounts)
        try:
            with metrics.sockets.track_inprogress():
                yield
        finally:
            for each in accounts:
                _release(self._sockets, each, 1)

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

    def _take(self, account: _Account, most: int, refusal: str) -> None:
        """Take one of the account's `most` a minute, or raise `RateLimited`. `refusal` may name `{most}`."""
        bucket = self._buckets.get(account) or TokenBucket(capacity=most, refill_a_minute=most)
        if wait := bucket.seconds_until():
            raise RateLimited(refusal.format(most=most), retry_after=math.ceil(wait))
        bucket.reserve()
        self._buckets[account] = bucket  # Storing it again restarts its minute in the cache.


def _limit(caller: Caller, for_any: int, for_tokens: int, for_visitors: int) -> int:
    if caller.kind == "service":
        return for_any
    return min(for_any, for_visitors if is_visitor(caller.owner) else for_tokens)


def _release(counts: Counter[_Account], account: _Account, count: int) -> None:
    counts[account] -= count
    if not counts[account]:
        del counts[account]


def _account(caller: Caller, owner: str | None) -> _Account:
    return caller.kind, caller.name if caller.kind == "agent" else owner
