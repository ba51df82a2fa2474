"""The periods that a text names, in English or Chinese, resolved against the time that it was written."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from memory.language.chinese import to_simplified
from memory.language.numbers import ENGLISH_NUMERAL, SMALL_CHINESE_NUMERAL, chinese_numeral, numeral_value

Period = tuple[date, date]
"""From the first day up to, but without, the second."""

_YEARS_BACK = 10
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_UNITS = {"天": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year"}
_NAMED = {"today": ("day", 0), "yesterday": ("day", 1), "last night": ("day", 1), "this morning": ("day", 0)}
_NAMED |= {"今天": ("day", 0), "昨天": ("day", 1), "昨晚": ("day", 1), "前天": ("day", 2)}
_NAMED |= {"今年": ("year", 0), "去年": ("year", 1), "前年": ("year", 2)}

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_CHINESE_MONTH = "|".join(map(chinese_numeral, range(12, 0, -1)))
_COUNT = rf"(?P<count>\b(?:\d{{1,3}}|a|{ENGLISH_NUMERAL})|{SMALL_CHINESE_NUMERAL})"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_UNIT = rf"(?P<unit>day|week|month|year|{'|'.join(_UNITS)})"
# The most specific come first, and what one has matched is hidden from the rest.
_CALENDAR = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"\b{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}",
        rf"\b(?P<day>\d\d?)\.(?P<month>\d\d?)\.{_YEAR}\b",
        rf"\b(?P<day>1[3-9]|[23]\d)/(?P<month>\d\d?)/{_YEAR}\b",
        rf"\b(?P<month>\d\d?)/(?P<day>\d\d?)/{_YEAR}\b",
        rf"(?:{_YEAR} ?年|(?P<back>[今去前]年))? ?(?P<month>\d\d?|{_CHINESE_MONTH}) ?月"
        r"(?: ?(?P<day>\d\d?) ?[日号])?",
        rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH}\.? {_DAY}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH},? (?:of )?(?:{_YEAR}|(?P<back>(?:last|this) year))",
        rf"\b(?:(?P<last>last)|in|of|during|this|early|late|mid|since|from)[ -]{_MONTH}",
        rf"(?<![-\w]){_YEAR}(?![-\w])",
    )
]
_RELATIVE = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"{_COUNT} ?个?{_UNIT}(?:s? ago\b|[以之]?前)",
        rf"(?P<which>\b(?:last|this|past) |上上|上|这|本)个?{_UNIT}(?:end)?(?![a-z])",
        rf"\b(?:last|on) (?P<weekday>{'|'.join(_WEEKDAYS)})",
        rf"(?P<named>{'|'.join(_NAMED)})",
    )
]


_ANY_HINT = re.compile(rf"\d|day|last|this|past|ago|{'|'.join(_MONTHS)}|[年月天周期拜晚]")


def periods_in(folded: str, now: datetime) -> list[tuple[float, float]]:
    """Return the periods that a text names, as pairs of UTC timestamps.

    A date without a year stands for that date in each recent year.
    """
    folded = to_simplified(folded)
    if not _ANY_HINT.search(folded):
        return []
    today = now.astimezone(UTC).date()
    periods: list[Period] = []
    for patterns, resolve in ((_CALENDAR, _resolve_date), (_RELATIVE, _resolve_relative)):
        for pattern in patterns:
            for match in pattern.finditer(folded):
                with suppress(ValueError):  # "February 30" names no period.
                    periods += resolve(match.groupdict(), today)
                folded = folded.replace(match[0], " ")
    return [(_timestamp(start), _timestamp(end)) for start, end in periods]


def spell_out(folded: str, written_at: datetime) -> list[str]:
    """Return what words such as "yesterday" stood for, as in `yesterday = 2024-03-01`."""
    today = written_at.astimezone(UTC).date()
    simplified = to_simplified(folded)
    # "On Friday" can as well lie ahead.
    matches = (each for pattern in _RELATIVE for each in pattern.finditer(simplified) if each[0][:3] != "on ")
    meanings: dict[str, Period] = {}
    for match in matches:
        with suppress(ValueError, OverflowError):  # "999 years ago" may lie before the calendar starts.
            [meanings[folded[match.start() : match.end()]]] = _resolve_relative(match.groupdict(), today)
    return [f"{words} = {_format_period(*period)}" for words, period in meanings.items()]


def _format_period(start: date, end: date) -> str:
    for period, form in (("day", "%Y-%m-%d"), ("month", "%Y-%m"), ("year", "%Y")):
        if _calendar_period(start, period, 0) == (start, end):
            return f"{start:{form}}"
    return f"{start} to {end - timedelta(1)}"


def _resolve_date(parts: dict[str, str], today: date) -> Iterator[Period]:
    if not (name := parts.get("month")):
        yield _calendar_period(date(int(parts["year"]), 1, 1), "year", 0)
        return
    month = _MONTHS.index(name[:3]) + 1 if name[:3] in _MONTHS else _number(name)
    if parts.get("year"):
        years = [int(parts["year"])]
    elif back := parts.get("back"):
        years = [today.year - {"last year": 1, "去年": 1, "前年": 2}.get(back, 0)]
    elif parts.get("last"):
        years = [today.year - (month >= today.month)]
    else:
        years = list(range(today.year - _YEARS_BACK, today.year + 1))
    for year in years:
        yield _calendar_period(
            date(year, month, int(parts.get("day") or 1)), "day" if parts.get("day") else "month", 0
        )


def _resolve_relative(parts: dict[str, str], today: date) -> Iterator[Period]:
    if name := parts.get("named"):
        yield _calendar_period(today, *_NAMED[name])
    elif name := parts.get("weekday"):
        yield _calendar_period(today, "day", (today.weekday() - _WEEKDAYS.index(name)) % 7 or 7)
    else:
        which = parts.get("which", "").strip()
        back = {"last": 1, "past": 1, "上": 1, "上上": 2}.get(which, 0) if which else _number(parts["count"])
        start, end = _calendar_period(today, _UNITS.get(parts["unit"], parts["unit"]), back)
        yield start, today + timedelta(1) if which == "past" else end


def _calendar_period(day: date, unit: str, back: int) -> Period:
    """Return the day, week, month or year that lies `back` of them before the one that holds `day`."""
    if unit in ("day", "week"):
        length, into = (1, 0) if unit == "day" else (7, day.weekday())
        start = day - timedelta(into + back * length)
        return start, start + timedelta(length)
    length = 1 if unit == "month" else 12
    first = ((day.year * 12 + day.month - 1) // length - back) * length
    return date(first // 12, first % 12 + 1, 1), date((first + length) // 12, (first + length) % 12 + 1, 1)


def _number(word: str) -> int:
    return 1 if word == "a" else numeral_value(word)


def _timestamp(day: date) -> float:
    return datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()
