"""Writing a stored number as its cell's format means it, without rounding and without ambiguity.

Units, currencies, per cent and leading zeros are kept. Dates are written as in ISO 8601.
"""

import math
import re
from collections.abc import Callable
from datetime import date, timedelta
from decimal import Decimal
from functools import cache, partial

BUILT_IN_FORMATS = {
    2: "0.00",
    9: "0%",
    10: "0.00%",
    22: "y-m-d h:mm",
    46: "[h]:mm:ss",
    **dict.fromkeys((3, 5, 6, 37, 38, 41, 42), "#,##0"),
    **dict.fromkeys((4, 7, 8, 39, 40, 43, 44), "#,##0.00"),
    **dict.fromkeys((*range(14, 18), *range(27, 32), 36, *range(50, 59), *range(71, 75), 81), "y-m-d"),
    **dict.fromkeys((18, 20, 32, 34), "h:mm"),
    **dict.fromkeys((19, 21, 33, 35, 45, 47), "h:mm:ss"),
}
"""The formats that a file names by number alone. Their currency is the viewer's, and so is unknown."""

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|am/pm|a/p|e[+-][0#]+|.', re.IGNORECASE | re.DOTALL)
_ELAPSED = re.compile(r"\[(?:h+|m+|s+)\]")
_LOOKS_GROUPED = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_DIGITS = ("0", "#", "?", "general", "@")
_DAY_SECONDS = 86_400
_LAST_DAY = 2_957_003
"""The end of the year 9999, when days count from 1904."""


def number_text(value: float, code: str = "", *, from_1904: bool = False) -> str:
    """Write `value` under the format `code`. `from_1904` says from which year the file counts its days."""
    return _formatter(code, from_1904)(value) if math.isfinite(value) else "#NUM!"


@cache
def is_date_format(code: str) -> bool:
    """Return whether the format shows a date, a time or a duration."""
    tokens = [token.lower() for token in _sections(code)[0]]
    has_parts = any(token in ("y", "m", "d", "h", "s") for token in tokens)
    return any(map(_ELAPSED.fullmatch, tokens)) or (has_parts and not {"#", "general"} & set(tokens))


def _sections(code: str) -> list[list[str]]:
    """Return the tokens of the format's sections, which are for positive, negative and zero values."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


@cache
def _formatter(code: str, from_1904: bool) -> Callable[[float], str]:
    tokens, *others = _sections(code)
    kinds = [token.lower() for token in tokens]
    if is_date_format(code):
        is_elapsed = any(map(_ELAPSED.fullmatch, kinds))
        has_time = is_elapsed or "h" in kinds or "s" in kinds
        has_date = "y" in kinds or "d" in kinds or not has_time
        if not has_date:
            return partial(_time, has_seconds="s" in kinds, is_elapsed=is_elapsed)
        return partial(_date, has_time=has_time, has_seconds="s" in kinds, from_1904=from_1904)

    places = [index for index, kind in enumerate(kinds) if kind in _DIGITS]
    if not places:
        return _decimal
    first, end = places[0], places[-1] + 1
    pattern = "".join(kinds[first:end])
    # A unit such as "k" belongs to the scaled number, or to one range of values.
    if kinds[end : end + 1] == [","] or any(kind[:2] in ("[<", "[>", "[=") for kind in kinds):
        return _decimal
    before, after = _literal(tokens[:first]).removesuffix("."), _literal(tokens[end:]).removeprefix(".")
    if not others and not {".", ",", "/", "%"} & set(kinds) and _literal(tokens[first:end]).strip("0#?"):
        return partial(_masked, tokens=tokens)
    whole, _, fraction = pattern.partition(".")
    return partial(
        _quantity,
        before=before.lstrip(),
        after=after.rstrip(),
        is_percent="%" in kinds,
        width=0 if "," in whole else whole.count("0"),
        decimals=fraction.count("0"),
        is_grouped="," in whole,
    )


def _literal(tokens: list[str]) -> str:
    """Return the text that these tokens show. Colours, padding and exponents show none."""
    return "".join(map(_shown, tokens))


def _shown(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in '"\\':
        return token[1:].removesuffix('"')
    return token if len(token) == 1 else ""


def _decimal(
    value: float, *, shift: int = 0, width: int = 0, decimals: int = 0, is_grouped: bool = False
) -> str:
    """Write all the digits that a spreadsheet keeps, moved left by `shift`, with at least these places."""
    # Past 15 digits a fraction holds only the noise of binary arithmetic.
    digits = f"{abs(value):.0f}" if value.is_integer() and abs(value) < 2**53 else f"{abs(value):.15g}"
    if shift or "e" in digits:
        digits = f"{Decimal(digits).scaleb(shift).normalize():f}"
    whole, _, fraction = digits.partition(".")
    fraction = fraction.ljust(decimals, "0")
    whole = f"{int(whole):,}" if is_grouped else whole.zfill(width)
    text = f"{whole}.{fraction}" if fraction else whole
    # Both 1.234 and 1,234 are a thousand to some readers, and about one to others.
    if _LOOKS_GROUPED.fullmatch(text):
        text = f"{text}0" if fraction else text.replace(",", "")
    return f"-{text}" if value < 0 else text


def _quantity(
    value: float, *, before: str, after: str, is_percent: bool, width: int, decimals: int, is_grouped: bool
) -> str:
    digits = _decimal(abs(value), shift=2 * is_percent, width=width, decimals=decimals, is_grouped=is_grouped)
    return f"-{before.removeprefix('+')}{digits}{after}" if value < 0 else f"{before}{digits}{after}"


def _masked(value: float, tokens: list[str]) -> str:
    """Fill the digits of a telephone number or the like into its mask, such as `000-0000`."""
    digits = list(_decimal(value))
    if not "".join(digits).isdigit() or len(digits) > sum(token in _DIGITS for token in tokens):
        return "".join(digits)
    shown = [
        (digits.pop() if digits else token.strip("#?")) if token in _DIGITS else _shown(token)
        for token in reversed(tokens)
    ]
    return "".join(reversed(shown))


def _date(value: float, *, has_time: bool, has_seconds: bool, from_1904: bool) -> str:
    if not 0 <= value <= _LAST_DAY:
        return _decimal(value)
    day, seconds = divmod(round(value * _DAY_SECONDS), _DAY_SECONDS)
    # Excel counts a 29 February 1900, which there was not.
    first = (1904, 1, 1) if from_1904 else (1899, 12, 31 if day < 60 else 30)
    text = (date(*first) + timedelta(day)).isoformat()
    return f"{text} {_clock(seconds, has_seconds)}" if has_time else text


def _time(value: float, *, has_seconds: bool, is_elapsed: bool) -> str:
    milliseconds = round(abs(value) * _DAY_SECONDS * 1000)
    seconds, rest = divmod(milliseconds if is_elapsed else milliseconds % (_DAY_SECONDS * 1000), 1000)
    fraction = f".{rest:03}".rstrip("0") if rest else ""
    return ("-" if value < 0 else "") + _clock(seconds, has_seconds or bool(rest)) + fraction


def _clock(seconds: int, has_seconds: bool) -> str:
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}"
    return f"{text}:{seconds % 60:02}" if has_seconds or seconds % 60 else text
