"""Finding the rows of a table that are no records: totals, which would be counted twice, and notes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import accumulate

from tools.tables.dates import read_date
from tools.tables.headers import SAMPLE_ROWS, has_figures
from tools.tables.numbers import Amount, read_amount

_TOTAL = (
    r"(?:grand |sub-? ?|sous-|zwischen|gesamt)?(?:totals?|totale|totaal|totalt|totaux|sum|summe|suma|somme|"
    r"gesamt|insgesamt|razem|toplam|итого|всего)|[合总總小][计計]|합계"
)
_IS_TOTAL = re.compile(rf"(?i)(?:{_TOTAL})\W*")
_HAS_TOTAL = re.compile(rf"(?i)\b(?:{_TOTAL})\b|[合总總小][计計]")
_DIGITS = re.compile(r"\d+")
_FOOT_ROWS = 5
_MEAN_ROWS = 3
_ROUNDING = Decimal("0.01")
_NO_COINCIDENCE_ROWS = 5

_Rows = Sequence[Sequence[str]]


def other_than_records(rows: _Rows) -> set[int]:
    """Return the places of the totals and notes among a table's rows, which all have one length.

    Arithmetic finds a total in any language. Its label settles only what arithmetic cannot: a total that
    was rounded, and one that could be a coincidence.
    """
    if len(rows) < 2:
        return set()
    sample = list(zip(*rows[:SAMPLE_ROWS], strict=True))
    filled = [at for at, cells in enumerate(sample) if sum(map(bool, cells)) * 2 > len(cells)]
    numeric = [
        at for at in filled if sum(bool(read_amount(cell)) for cell in sample[at]) * 2 >= len(sample[at])
    ]
    is_key = _key_test(sample[0])
    notes = {at for at in _notes(rows, filled) if not is_key(rows[at][0])}
    totals = _Totals(rows, filled, numeric, is_key).find(notes) if numeric else set()
    foot = range(max(len(rows) - _FOOT_ROWS, max(totals, default=len(rows)) - _FOOT_ROWS, 0), len(rows))
    first = min((at for at in foot if at in totals), default=len(rows))
    # Below a total stand such lines as a tax or a mean, which lack what every record has.
    always = [at for at in filled if all(row[at] for row in rows[: min(first, SAMPLE_ROWS)])]
    return notes | totals | {at for at in foot if at > first and not all(rows[at][each] for each in always)}


def _key_test(first_cells: Sequence[str]) -> Callable[[str], bool]:
    """Return a test of whether a cell is one more of the codes that start most rows, as `A-9` of `A-1`."""
    shape, uses = Counter(_DIGITS.sub("0", cell) for cell in first_cells).most_common(1)[0]
    has_keys = "0" in shape and 2 * uses > len(first_cells)
    return lambda cell: has_keys and _DIGITS.sub("0", cell) == shape


def _notes(rows: _Rows, filled: Sequence[int]) -> set[int]:
    """Return the rows with words in the first cell alone, if every other row has figures further right."""
    lone = {at for at, row in enumerate(rows) if not any(row[1:]) and not has_figures(row)}
    if not lone or len(filled) < 3:
        return set()
    others = [row for at, row in enumerate(rows[:SAMPLE_ROWS]) if at not in lone]
    return lone if all(has_figures(row) for row in others) else set()


class _Totals:
    def __init__(
        self, rows: _Rows, filled: Sequence[int], numeric: Sequence[int], is_key: Callable[[str], bool]
    ) -> None:
        self._rows, self._filled, self._numeric, self._is_key = rows, filled, numeric, is_key
        self._keys = [(column, comma) for column in numeric for comma in (False, True)]
        self._worded = [column for column in filled if column not in numeric]
        self._labels_are_figures = has_figures(rows[0][:1]) and has_figures(rows[1][:1])
        self._running: dict[tuple[int, bool], list[Decimal]] = {}
        self._found: list[int] = []
        self._in_totals: dict[tuple[int, bool], Decimal] = {}

    def find(self, notes: set[int]) -> set[int]:
        last = max((at for at in range(len(self._rows)) if at not in notes), default=0)
        for at in range(1, last + 1):
            if at not in notes and (self._is_total(at, last) or self._is_called_a_total(at, last)):
                self._found.append(at)
                for key in self._keys:
                    self._in_totals[key] = self._in_totals.get(key, 0) + _value(self._rows[at], *key)
        if not self._found and self._heads_the_rest(last):
            return {0}
        return {*self._found, *([last] if self._is_mean(last) else [])}

    def _heads_the_rest(self, last: int) -> bool:
        """Return whether the first row is called a total, and is the sum of the rows below it."""
        first = self._rows[0]
        return any(map(_HAS_TOTAL.search, first)) and any(
            _is_near(_value(first, *key), self._sums(key)[last + 1] - self._sums(key)[1])
            for key in self._keys
        )

    def _is_mean(self, at: int) -> bool:
        """Return whether a row lacks what all the rows above it have, and holds their mean."""
        row, above = self._rows[at], self._rows[: min(at, SAMPLE_ROWS)]
        if self._found or at < _MEAN_ROWS or has_figures(row[:1]) or any(map(str.isdigit, row[0])):
            return False
        if not any(not row[column] and all(each[column] for each in above) for column in self._filled):
            return False
        return any(_rounds_to(self._sums(key)[at] / at, _value(row, *key)) for key in self._keys)

    def _is_total(self, at: int, last: int) -> bool:
        row = self._rows[at]
        label = next(filter(None, row), "")
        has_gaps = not all(row[column] for column in self._filled)
        is_labelled = bool(_HAS_TOTAL.search(label))
        if not (is_labelled or has_gaps or at == last) or read_amount(row[0]) or read_date(row[0]):
            return False
        if not is_labelled and self._is_key(row[0]):
            return False
        stands_out = has_gaps or self._labels_are_figures
        has_only_a_label = len(self._filled) - len(self._numeric) <= 1
        if is_labelled and stands_out and (at > last - _FOOT_ROWS or _IS_TOTAL.fullmatch(label)):
            return True
        if at == last and has_only_a_label and _IS_TOTAL.fullmatch(label):
            return True
        sums = [self._adds_up(at, column) for column in self._numeric if read_amount(row[column])]
        if is_labelled or not any(sums):
            return any(sums)
        if at == last and at >= _NO_COINCIDENCE_ROWS:
            return sum(sums) * 2 >= len(sums) and (stands_out or has_only_a_label)
        is_unnamed = not row[0] or self._labels_are_figures
        return all(sums) and at >= 2 and stands_out and (at == last or is_unnamed)

    def _is_called_a_total(self, at: int, last: int) -> bool:
        """Return whether a cell in any column says so, and half of the row's figures bear that out."""
        if at < 2 or not any(_IS_TOTAL.fullmatch(self._rows[at][column]) for column in self._worded):
            return False
        agreeing = sum(self._adds_up(at, column, roughly=at == last) for column in self._numeric)
        return agreeing * 2 >= len(self._numeric)

    def _adds_up(self, at: int, column: int, *, roughly: bool = False) -> bool:
        """Return whether a cell is the sum of all the records above it, or of those since the last total."""
        since = self._found[-1] + 1 if self._found else 0
        for key in ((column, False), (column, True)):
            running, value = self._sums(key), _value(self._rows[at], *key)
            sums = (running[at] - self._in_totals.get(key, 0), running[at] - running[since])
            if value and (value in sums or (roughly and any(_is_near(value, each) for each in sums))):
                return True
        return False

    def _sums(self, key: tuple[int, bool]) -> list[Decimal]:
        """Return the sum of a column above each row, and below the last, under one decimal mark."""
        if key not in self._running:
            column = key[0]
            amounts = {cell: read_amount(cell) for cell in {row[column] for row in self._rows}}
            for comma in (False, True):
                values = (_worth(amounts[row[column]], comma) for row in self._rows)
                self._running[column, comma] = list(accumulate(values, initial=Decimal()))
        return self._running[key]


def _rounds_to(exact: Decimal, written: Decimal) -> bool:
    """Return whether a figure is `exact`, rounded. With under two decimals, it may be so by chance."""
    exponent = int(written.as_tuple().exponent)
    return (
        exponent <= -2
        and written != written.to_integral()
        and 2 * abs(exact - written) <= Decimal(1).scaleb(exponent)
    )


def _is_near(total: Decimal, exact: Decimal) -> bool:
    return bool(total) and abs(total - exact) <= abs(total) * _ROUNDING


def _value(row: Sequence[str], column: int, decimal_comma: bool) -> Decimal:
    return _worth(read_amount(row[column]), decimal_comma)


def _worth(amount: Amount | None, decimal_comma: bool) -> Decimal:
    return (amount and amount.value(decimal_comma=decimal_comma)) or Decimal()
