"""Giving a column its type, from all of its cells together. What they cannot settle is never guessed."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from typing import TypeVar

from memory.text import CELL_BREAK, ellipsise
from tools.tables.dates import WrittenDate, read_date, read_time
from tools.tables.marks import unstruck, without_note_mark
from tools.tables.numbers import Amount, in_ascii, is_currency, is_placeholder, read_amount
from tools.tables.problems import Problem

T = TypeVar("T")

TEXT = "TEXT"
_FEW_VALUES = 12
_LABELS = 200
_PROBED_VALUES = 200
_QUOTED_CHARS = 40
_MAX_WHOLE_DIGITS = 18
_MAX_DECIMALS = 12
_PROSE_CHARS = 30
_CODE_CHARS = 3
_IDENTIFIER = re.compile(r"0\d[\d ]*|\+\d[\d ]{7,}|\d{19,}")
_DOTTED_DATE = re.compile(r"\d+\. ?\d+\.")
_SERIAL_DAYS = range(20_000, 70_000)
_SERIAL_EPOCH = date(1899, 12, 30)


@dataclass(frozen=True, slots=True)
class Conventions:
    """How a table writes what one cell leaves open. None means that it is not known."""

    decimal_comma: bool | None = None
    day_first: bool | None = None


@dataclass(frozen=True, slots=True)
class Column:
    """A typed column. One with a `problem` holds its cells as text."""

    name: str
    type: str
    cells: str
    """The values as SQL casts them, one a line. An empty line is NULL."""
    title: str = ""
    """Its header, as the file has it."""
    blanks: int = 0
    """How many of its cells have nothing in them."""
    unit: str = ""
    labels: Sequence[str] = ()
    """All of its values, if it is text and has few."""
    currencies: Sequence[str] = ()
    """Some of its values, if it says of each row which of several currencies it is in."""
    is_prose: bool = False
    ignores_case: bool = False
    problem: Problem | None = None
    """Why a query may not use it, with a value that shows this and the fix."""
    is_usable_as_text: bool = False
    """Whether, in spite of its problem, it may be matched, grouped and counted."""
    assumed: Sequence[tuple[str, str]] = ()
    """A cell and its reading, for each way of reading that is only very likely. The answer must say so."""
    missing: tuple[str, int] | None = None
    """A cell such as `n/a` that is taken for no value, and how many such cells there are."""


class ColumnReader:
    """Reads a column's cells, and then types it under the conventions of its whole table."""

    def __init__(self, name: str, cells: Sequence[str]) -> None:
        self._name, self._cells, self._uses = name, cells, Counter(cells)
        self._struck = next((cell for cell in self._uses if unstruck(cell) != cell), None)
        if self._struck:
            self._cells = list(map(unstruck, cells))
            self._uses = Counter(self._cells)
        self._values = [cell for cell in self._uses if not is_placeholder(cell)]
        self._dates = self._read(read_date)
        is_numeric = not self._dates and not any(map(_IDENTIFIER.fullmatch, self._values))
        self._amounts = self._read(read_amount) if is_numeric else {}

    @property
    def decimal_commas(self) -> dict[bool, str]:
        """For each answer to whether the decimal mark is a comma, a cell that allows only that answer."""
        amounts = reversed(self._amounts.items())
        return {each.with_point is None: cell for cell, each in amounts if None in each[:2]}

    @property
    def days_first(self) -> dict[bool, str]:
        """For each answer to whether the day comes first, a cell that allows only that answer."""
        dates = reversed(self._dates.items())
        return {each.month_first is None: cell for cell, each in dates if None in each[:2]}

    def typed(self, conventions: Conventions, *, commas_likely_group: bool) -> Column:
        """Return the column, with what an answer must say of how its cells were read."""
        column = self._typed(conventions, commas_likely_group)
        readings = [(self._struck, f"“{unstruck(self._struck)}”")] if self._struck else []
        missing = None
        if column.type != TEXT:
            noted = next((cell for cell in self._values if without_note_mark(cell) != cell), None)
            readings += [(noted, without_note_mark(noted))] if noted else []
            if len(self._values) < len(self._uses) - ("" in self._uses):
                blanks = [cell for cell in self._uses if cell and is_placeholder(cell)]
                missing = (ellipsise(blanks[0], _QUOTED_CHARS), sum(map(self._uses.__getitem__, blanks)))
        short = [(ellipsise(cell, _QUOTED_CHARS), ellipsise(read, _QUOTED_CHARS)) for cell, read in readings]
        return replace(column, assumed=[*column.assumed, *short], missing=missing, blanks=self._uses[""])

    def _typed(self, conventions: Conventions, commas_likely_group: bool) -> Column:
        if not (read := self._dates or self._amounts):
            return self._times() or self._text()
        if odd := next((cell for cell in self._values if cell not in read), None):
            kind = "dates" if self._dates else "numbers"
            problem = _problem("odd_cell", kind=kind, cell=odd)
            return replace(self._text(), problem=problem, is_usable_as_text=True)
        if self._dates:
            return self._as_dates(self._dates, conventions.day_first)
        return self._as_numbers(self._amounts, conventions.decimal_comma, commas_likely_group)

    def _read(self, read: Callable[[str], T | None]) -> dict[str, T]:
        """Return the cells that `read` can read, if they are at least half of those that have a value."""
        probed = self._values[:: len(self._values) // _PROBED_VALUES + 1]
        if not any(map(read, probed)):
            return {}
        found = {cell: value for cell in self._values if (value := read(cell))}
        is_most = 2 * sum(map(self._uses.__getitem__, found)) >= sum(
            map(self._uses.__getitem__, self._values)
        )
        return found if is_most else {}

    def _column(self, type: str, values: Mapping[str, str]) -> Column:
        return Column(self._name, type, "\n".join([values.get(cell, "") for cell in self._cells]))

    def _unusable(self, problem: Problem) -> Column:
        return replace(self._text(), problem=problem)

    def _times(self) -> Column | None:
        """Read a column of times of day, which as text would put 9:15 after 14:00."""
        if not self._values or any(read_time(cell) is None for cell in self._values):
            return None
        return self._column("TIME", {cell: str(read_time(cell)) for cell in self._values})

    def _text(self) -> Column:
        """Return the column as text. A label that is written in several ways gets its usual spelling."""
        cells = [cell for cell, _ in self._uses.most_common() if cell]
        spellings = {cell: cell for cell in cells}
        has_labels = len(cells) <= _LABELS and len(cells) < len(self._cells) - self._uses[""]
        if has_labels:
            usual: dict[str, str] = {}
            spellings = {cell: usual.setdefault(_label_key(cell), cell) for cell in cells}
        values = list(dict.fromkeys(spellings.values()))
        is_prose = _is_prose(values)
        return replace(
            self._column(TEXT, spellings),
            labels=values if has_labels and len(values) <= _FEW_VALUES and not is_prose else (),
            currencies=values[:_FEW_VALUES] if len(values) > 1 and all(map(is_currency, values)) else (),
            is_prose=is_prose,
            ignores_case=2 * len(values) < len(self._cells) or not _case_tells_codes_apart(values),
        )

    def _as_dates(self, dates: Mapping[str, WrittenDate], day_first: bool | None) -> Column:
        if len(shown := self.days_first) > 1:
            return self._unusable(_problem("mixed_dates", one=shown[True], other=shown[False]))
        day_first, assumed = next(iter(shown), day_first), []
        unclear = next((cell for cell, each in dates.items() if each.day_first != each.month_first), None)
        if unclear and day_first is None:
            one, other = dates[unclear][:2]
            if not _DOTTED_DATE.match(unclear):
                return self._unusable(_problem("ambiguous_date", cell=unclear, one=one, other=other))
            day_first, assumed = True, [(unclear, str(one))]
        values = {
            cell: f"{each.day(day_first=bool(day_first))} {each.time or ''}".strip()
            for cell, each in dates.items()
        }
        has_times = any(each.time and each.time != each.time.min for each in dates.values())
        return replace(self._column("TIMESTAMP" if has_times else "DATE", values), assumed=assumed)

    def _as_numbers(
        self, amounts: dict[str, Amount], decimal_comma: bool | None, commas_likely_group: bool
    ) -> Column:
        if len(units := _units(amounts)) > 1:
            one, other, *_ = units.values()
            problem = _problem("mixed_units", one=one, other=other)
            return replace(self._unusable(problem), is_usable_as_text=not any(map(is_currency, units)))
        if len(shown := self.decimal_commas) > 1:
            one, other = shown.values()
            return self._unusable(_problem("mixed_decimals", one=one, other=other))
        unit, decimal_comma, assumed = next(iter(units), ""), next(iter(shown), decimal_comma), []
        unclear = next((cell for cell, each in amounts.items() if each.with_point != each.with_comma), None)
        if unclear and decimal_comma is None:
            small, large = sorted((each for each in amounts[unclear][:2] if each is not None), key=abs)
            is_likely = "," in unclear and (commas_likely_group or unit in ("$", "£", "¥"))
            if not (is_likely or _must_be_thousands(amounts)):
                return self._unusable(_problem("ambiguous_number", cell=unclear, large=large, small=small))
            decimal_comma, assumed = "," not in unclear, [(unclear, str(large))]
        numbers = {
            cell: each.value(decimal_comma=bool(decimal_comma)) or Decimal() for cell, each in amounts.items()
        }
        return self._serial_dates(numbers) or replace(self._numbers(numbers), unit=unit, assumed=assumed)

    def _numbers(self, numbers: Mapping[str, Decimal]) -> Column:
        values = {cell: f"{number:f}" for cell, number in numbers.items()}
        decimals = max(len(value.partition(".")[2]) for value in values.values())
        if decimals > _MAX_DECIMALS or max(map(abs, numbers.values())) >= 10**_MAX_WHOLE_DIGITS:
            return self._column("DOUBLE", values)
        if all(number == int(number) for number in numbers.values()) and decimals < 2:
            return self._column("BIGINT", values)
        return self._column(f"DECIMAL(38,{decimals})", values)

    def _serial_dates(self, numbers: Mapping[str, Decimal]) -> Column | None:
        """Read a column that is called a date, and holds a spreadsheet's counts of days, as dates."""
        if "date" not in self._name.split("_") or any(
            int(each) not in _SERIAL_DAYS for each in numbers.values()
        ):
            return None
        days = {cell: str(_SERIAL_EPOCH + timedelta(int(number))) for cell, number in numbers.items()}
        return replace(self._column("DATE", days), assumed=[next(iter(days.items()))])


def has_free_text(line: str) -> bool:
    """Return whether any cell of a row reads like a sentence."""
    return any(_is_prose([cell]) for cell in line.split(CELL_BREAK))


def _is_prose(cells: Sequence[str]) -> bool:
    # In UTF-8, a word takes about as much room in every script.
    is_long = sum(len(each.encode()) for each in cells) > _PROSE_CHARS * len(cells)
    return is_long and any(" " in each or not each.isascii() for each in cells)


def _case_tells_codes_apart(values: Sequence[str]) -> bool:
    """Return whether some values differ only in case, and are not ordinary words, as `aB3` and `Ab3`."""

    def is_word(value: str) -> bool:
        is_plain = value in (value.lower(), value.upper(), value.title(), value.capitalize())
        return is_plain and len(value) >= _CODE_CHARS and value.replace(" ", "").isalpha()

    spellings = Counter(map(str.lower, values))
    return any(spellings[value.lower()] > 1 and not is_word(value) for value in values)


def _label_key(cell: str) -> str:
    """Return what the spellings of one label share. In a short one, such as A*, a mark has meaning."""
    plain = without_note_mark(cell)
    return in_ascii(plain if len(plain) > _CODE_CHARS else cell).lower().rstrip(".")


def _units(amounts: dict[str, Amount]) -> dict[str, str]:
    """Return a cell for each unit. A currency is often written only once, and a zero needs no unit."""
    units = {each.unit: cell for cell, each in reversed(amounts.items()) if each.unit or any(each[:2])}
    if any(map(is_currency, units)):
        units.pop("", None)
    return units


def _must_be_thousands(amounts: Mapping[str, Amount]) -> bool:
    """Return whether marks before three digits can hardly be decimal, as among 950, 1.200 and 12.500."""
    readings = [sorted(abs(value or Decimal()) for value in each[:2]) for each in amounts.values()]
    plain = [large for small, large in readings if small == large]
    marked = [large for small, large in readings if small != large]
    if not any(plain) or max(plain) >= 1000:
        return False
    return max(plain) >= 100 or any(value % 10 == 0 for value in marked)


def _problem(name: str, **examples: object) -> Problem:
    return Problem(name, {key: ellipsise(str(value), _QUOTED_CHARS) for key, value in examples.items()})
