"""The days of daily limits, which start at 00:00 UTC."""

import time

_DAY_SECONDS = 24 * 3600


def today() -> int:
    """Return the day's number, counted from 1970."""
    return int(time.time()) // _DAY_SECONDS


def seconds_until_tomorrow() -> int:
    return _DAY_SECONDS - int(time.time()) % _DAY_SECONDS
