"""Runs of whole days on the calendar."""

from datetime import date, timedelta
from typing import NamedTuple, Self


class Period(NamedTuple):
    """The days from `start` up to, but without, `end`."""

    start: date
    end: date

    @classmethod
    def around(cls, day: date, unit: str, shift: int = 0) -> Self:
        """Return the day, week, weekend, month or year that lies `shift` of them after the one of `day`."""
        if unit == "day":
            return cls(day + timedelta(shift), day + timedelta(shift + 1))
        if unit in ("week", "weekend"):
            monday = day + timedelta(7 * shift - day.weekday())
            return cls(monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(7))
        length = 1 if unit == "month" else 12
        first = ((day.year * 12 + day.month - 1) // length + shift) * length
        return cls(*(date(month // 12, month % 12 + 1, 1) for month in (first, first + length)))

    def __str__(self) -> str:
        """Return it as `2026-05-01`, `2026-05`, `2026` or `2026-05-01 to 2026-05-10`."""
        for unit, form in (("day", "%Y-%m-%d"), ("month", "%Y-%m"), ("year", "%Y")):
            if self.around(self.start, unit) == self:
                return f"{self.start:{form}}"
        return f"{self.start} to {self.end - timedelta(1)}"
