"""Reading a cell as a date, with or without a time of day."""

import json
import re
from collections import defaultdict
from datetime import date, time
from functools import cache
from typing import NamedTuple

import regex

from memory.language.date_words import VOCABULARY
from memory.language.terms import fold
from tools.tables.marks import without_note_mark
from tools.tables.numbers import in_ascii

_LONGEST_CHARS = 50
_LAST_YEAR_OF_THIS_CENTURY = 68
_TIME = re.compile(
    r"(?i)(?:T|,? )(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?(?:([ap])\.?m\.?)?"
    r" ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$"
)
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年년] ?(\d{1,2}) ?[-/.月월] ?(\d{1,2}) ?[日일.]?")
_YEAR_LAST = re.compile(r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d\d)")
_VERSION = re.compile(r"\d\.\d+\.\d\d|\d+\.\d\.\d\d")
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|er|\.)?"
_MONTH = r"(?P<month>[\p{L}\p{M}]{3,})\.?"
_NAMED_MONTH = regex.compile(
    rf"(?:\p{{L}}+\.?, )?(?:{_DAY}[- /](?:de )?{_MONTH}|{_MONTH}[- /]{_DAY}),?[- /](?:de )?"
    r"(?P<year>\d{4}|\d\d)(?: г\.)?"
)


class WrittenDate(NamedTuple):
    """The day that a cell names in each order. It is None in an order that the cell rules out."""

    day_first: date | None
    month_first: date | None
    time: time | None

    def day(self, *, day_first: bool) -> date | None:
        return self.day_first if day_first else self.month_first


def read_date(cell: str) -> WrittenDate | None:
    """Read a cell such as `2024-01-31T09:30Z`, `31/01/24` or `31. März 2024`. Returns None if it is no date.

    A time is kept as written, without its zone, so that a row stays on the day that the file shows.
    """
    if len(cell) > _LONGEST_CHARS:
        return None
    text = in_ascii(without_note_mark(cell))
    clock = _TIME.search(text) if ":" in text else None
    days = _days(text[: clock.start()] if clock else text)
    try:
        return WrittenDate(*days, _time(clock) if clock else None) if any(days) else None
    except ValueError:
        return None


def read_time(cell: str) -> time | None:
    """Read a cell that is only a time of day, such as `9:05` or `1:30 PM`."""
    clock = _TIME.fullmatch(f" {in_ascii(cell)}")
    try:
        # What looks like a zone is here the end of a period, as in 9:00-17:00.
        return _time(clock) if clock and "-" not in in_ascii(cell) else None
    except ValueError:
        return None


def _days(text: str) -> tuple[date | None, date | None]:
    if match := _YEAR_FIRST.fullmatch(text):
        return (day := _day(match[1], match[2], match[3])), day
    if (match := _YEAR_LAST.fullmatch(text)) and not _VERSION.fullmatch(text):
        return _day(match[3], match[2], match[1]), _day(match[3], match[1], match[2])
    if (named := _NAMED_MONTH.fullmatch(text)) and (month := _months().get(fold(named["month"]))):
        return (day := _day(named["year"], month, named["day"])), day
    return None, None


def _day(year: str, month: str, day: str) -> date | None:
    century = 0 if len(year) > 2 else 2000 if int(year) <= _LAST_YEAR_OF_THIS_CENTURY else 1900
    try:
        return date(century + int(year), int(month), int(day))
    except ValueError:
        return None


def _time(clock: re.Match[str]) -> time:
    hour, minute, second, fraction, half = clock.groups("")
    hours = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
    return time(hours, int(minute), int(second or 0), int(fraction[:6].ljust(6, "0")))


@cache
def _months() -> dict[str, str]:
    """Map the months' names, in every language that has a vocabulary, to their numbers."""
    numbers = defaultdict(set)
    for kinds in json.loads(VOCABULARY.read_bytes()).values():
        for kind in ("month", "short_month"):
            for number, names in kinds.get(kind, {}).items():
                for name in names.split("|"):
                    numbers[name].add(number)
    return {name: each.pop() for name, each in numbers.items() if len(each) == 1}
