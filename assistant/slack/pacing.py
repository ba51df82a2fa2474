"""Staying within Slack's rate limits, which all of a workspace's conversations share."""

import asyncio
import time
from collections.abc import Callable


class Allowance:
    """At most `a_minute` calls in any minute, of which `burst` may come at once."""

    def __init__(self, a_minute: int, burst: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._spacing = 60 / (a_minute - burst)
        self._slack = self._spacing * (burst - 1)
        self._clock = clock
        self._paid_until = self._paused_until = 0.0

    @property
    def has_spare(self) -> bool:
        """Whether to make a call that can be done without. Half the burst is kept for the others."""
        return self._clock() >= max(self._paid_until - self._slack / 2, self._paused_until)

    def reserve(self) -> float:
        """Book the next free moment, and return the seconds until then."""
        now = self._clock()
        moment = max(now, self._paid_until - self._slack, self._paused_until)
        self._paid_until = max(self._paid_until, moment) + self._spacing
        return moment - now

    async def take(self) -> None:
        while wait := self.reserve():
            await asyncio.sleep(wait)
            # A pause that began meanwhile voids the booking.
            if self._paused_until <= self._clock():
                return

    def pause(self, seconds: float) -> None:
        """Slack knows best: other nodes draw on the same limit."""
        self._paused_until = max(self._paused_until, self._clock() + seconds)
