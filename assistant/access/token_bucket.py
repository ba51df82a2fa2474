"""The rate limiter behind an owner's request quota and the pace of calls to Slack."""

import asyncio
import time


class TokenBucket:
    """Holds up to `capacity` tokens, starts full, and gains `refill_a_minute` of them at an even rate."""

    def __init__(self, capacity: int, refill_a_minute: int) -> None:
        self.capacity = capacity
        self._refill_a_second = refill_a_minute / 60
        self._tokens = float(capacity)
        """As of `_counted_at`. It is negative while callers wait for tokens that they have reserved."""
        self._counted_at = self._paused_until = time.monotonic()

    def seconds_until(self, tokens: float = 1) -> float:
        """Return how long it is until this many tokens can be taken: 0 if they can be now."""
        now = time.monotonic()
        return max(0, (tokens - self._tokens_at(now)) / self._refill_a_second, self._paused_until - now)

    def reserve(self) -> float:
        """Take the next token, even if it is not there yet, and return the seconds until it may be used."""
        wait = self.seconds_until()
        # Counted from the end of a pause, or all who reserved during it could go at once.
        moment = max(time.monotonic(), self._paused_until)
        self._tokens, self._counted_at = self._tokens_at(moment) - 1, moment
        return wait

    async def take(self) -> None:
        """Wait for a token and take it."""
        while wait := self.reserve():
            await asyncio.sleep(wait)
            # A pause that began meanwhile cancels the reservation.
            if self._paused_until <= time.monotonic():
                return

    def pause(self, seconds: float) -> None:
        """Give out no token for this long."""
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def _tokens_at(self, moment: float) -> float:
        return min(self.capacity, self._tokens + (moment - self._counted_at) * self._refill_a_second)
