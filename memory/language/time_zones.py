"""Time zones, which decide on which of the user's days a message falls.

A zone is passed and stored as text: an IANA name such as `Europe/Berlin`, or an offset such as `-08:00`.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator

DEFAULT_TIME_ZONE = "UTC"

_OFFSET = re.compile(r"([+-])([01][0-9]|2[0-3])(?::?([0-5][0-9]))?")
_NAME_CHARS = 64


def parse_zone(zone: str) -> tzinfo:
    """Return the zone that a name or an offset stands for. Raises `ValueError` if it is neither."""
    if offset := _OFFSET.fullmatch(zone):
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    if len(zone) <= _NAME_CHARS:
        # A name is a path into the zone database, and so can also be that of a folder or of another file.
        with suppress(ZoneInfoNotFoundError, ValueError, OSError, TypeError):
            return ZoneInfo(zone)
    raise ValueError("this is no time zone; give a name such as Europe/Berlin, or an offset such as -08:00")


def _checked(zone: str) -> str:
    parse_zone(zone)
    return zone


TimeZone = Annotated[str, AfterValidator(_checked)]
"""The type of a field that holds a zone."""


def utc_offset(zone: str, moment: datetime) -> int:
    """Return how many minutes a zone's clocks were ahead of UTC at a moment."""
    return round((moment.astimezone(parse_zone(zone)).utcoffset() or timedelta()) / timedelta(minutes=1))


def offset_name(offset: timedelta) -> str:
    """Return an offset from UTC as a zone, such as `-08:00`."""
    hours, minutes = divmod(abs(offset) // timedelta(minutes=1), 60)
    return f"{'-' if offset < timedelta() else '+'}{hours:02}:{minutes:02}"


def adds_nothing(zone: str, known: str, moment: datetime) -> bool:
    """Return whether a zone is the known one, or only its offset. A name also says when the clocks change."""
    is_offset = _OFFSET.fullmatch(zone) is not None
    return zone == known or (is_offset and utc_offset(zone, moment) == utc_offset(known, moment))
