"""Reading a cell as a number, in the ways that people and spreadsheets write one."""

import re
from decimal import Decimal
from typing import NamedTuple

import regex

from tools.tables.marks import RAISED_DIGITS, without_note_mark

_CURRENCY_CODES = """
    AED ARS AUD BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR JPY KRW MXN MYR NGN NOK NZD
    PHP PLN RMB RON RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR
"""
_CURRENCY = rf"[A-Z]{{0,2}}\p{{Sc}}|{'|'.join(_CURRENCY_CODES.split())}|(?:kr|Fr|Rs|Rp)\.?"
_SYMBOL_OF_CODE = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹"}
_AMOUNT = regex.compile(
    rf"(?P<sign>[-+(])? ?(?P<before>{_CURRENCY})? ?(?P<sign>[-(])? ?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]{0,40}\d)?)(?P<exponent>[eE][-+]?\d{1,3})?(?:[.,]-)?(?P<close>\))?"
    rf" ?(?P<after>{_CURRENCY}|[%‰]|°[CF]?|\p{{L}}{{1,6}}[²³]?(?:/\p{{L}}{{1,3}})?\.?)?(?P<close>[-)])?"
)
# Lakhs and crores are grouped by two.
_WITH_POINT = re.compile(r"(?:\d*|[1-9]\d{0,2}([,' ])(?:\d{2,3}\1)*\d{3})(?:\.\d+)?")
_WITH_COMMA = re.compile(r"(?:\d*|[1-9]\d{0,2}([.' ])(?:\d{3}\1)*\d{3})(?:,\d+)?")
_TIMES_TEN = re.compile(rf" ?[×x·] ?10(⁻?[{RAISED_DIGITS}]+)")
_LOWERED = str.maketrans(f"⁻{RAISED_DIGITS}", "-0123456789")
_PLAIN = re.compile(r"-?[0-9]{1,30}")
_PLACEHOLDER = re.compile(r"(?i)\W*|\\N|n[./]?[ad]\.?|k\. ?a\.|nan|null|none|nil|tb[acd]|#[\w/]+[!?]?")
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    **str.maketrans("−–’٫٬￥", "--'.,¥"),
    **{zero + digit: ord("0") + digit for zero in (0x660, 0x6F0, 0x966) for digit in range(10)},
}
_NO_GROUPS_WITH_POINT = str.maketrans("", "", ",' ")
_NO_GROUPS_WITH_COMMA = str.maketrans(",", ".", ".' ")


class Amount(NamedTuple):
    """What a cell is worth with each decimal mark. It is None with a mark that the cell rules out."""

    with_point: Decimal | None
    with_comma: Decimal | None
    unit: str = ""

    def value(self, *, decimal_comma: bool) -> Decimal | None:
        return self.with_comma if decimal_comma else self.with_point


def read_amount(cell: str) -> Amount | None:
    """Read a cell such as `1.234,50 €`, `($12)` or `7%`. Returns None if it is no number."""
    if _PLAIN.fullmatch(cell):
        return Amount(whole := Decimal(cell), whole)
    if not cell.isascii():
        cell = _TIMES_TEN.sub(lambda power: f"e{power[1].translate(_LOWERED)}", in_ascii(cell))
    if not (match := _AMOUNT.fullmatch(cell) or _AMOUNT.fullmatch(without_note_mark(cell))):
        return None
    signs = "".join(match.captures("sign") + match.captures("close"))
    if signs not in ("", "+", "-", "()"):
        return None
    digits, sign, exponent = match["digits"], "-" * (signs in ("-", "()")), match["exponent"] or ""
    with_point, with_comma = (
        Decimal(sign + digits.translate(ungrouped) + exponent) if form.fullmatch(digits) else None
        for form, ungrouped in ((_WITH_POINT, _NO_GROUPS_WITH_POINT), (_WITH_COMMA, _NO_GROUPS_WITH_COMMA))
    )
    if exponent:  # No mark groups the digits of a mantissa.
        with_point, with_comma = None if "," in digits else with_point, None if "." in digits else with_comma
    if with_point is None and with_comma is None:
        return None
    units = (_SYMBOL_OF_CODE.get(unit, unit) for unit in (match["before"], match["after"]) if unit)
    return Amount(with_point, with_comma, " ".join(dict.fromkeys(units)))


def is_currency(unit: str) -> bool:
    return bool(regex.fullmatch(_CURRENCY, unit))


def is_placeholder(cell: str) -> bool:
    """Return whether a cell is empty, or stands for a missing value, as `n/a`, `-` and `#DIV/0!` do."""
    return bool(_PLACEHOLDER.fullmatch(cell))


def in_ascii(cell: str) -> str:
    """Replace full-width characters, other scripts' digits and typographic signs. Raised digits stay."""
    return cell if cell.isascii() else cell.translate(_TO_ASCII)
