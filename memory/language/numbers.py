"""Reading and writing numbers: figures, English number words, Roman numerals and Chinese numerals."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise

from memory.language.chinese import to_simplified

NUMBER = re.compile(r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)*")
_MINUS = re.compile(r"(?<!\w)[-−]\$?$")

_ONES = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_TEENS = (
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_WORD_VALUES = {word: value for value, word in enumerate(("zero", *_ONES, "ten", *_TEENS))} | {
    word: 10 * value for value, word in enumerate(_TENS, 2)
}
ENGLISH_NUMERAL = (
    rf"(?:(?:{'|'.join(_TENS)})(?:-(?:{'|'.join(_ONES)}))?|{'|'.join((*_TEENS, 'ten', *_ONES, 'zero'))})"
)
"""A pattern for the words from "zero" to "ninety-nine"."""
_ENGLISH_NUMBER = re.compile(rf"\b{ENGLISH_NUMERAL}\b")

_ROMAN_SYMBOLS = {"C": 100, "XC": 90, "L": 50, "XL": 40, "X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1}
ROMAN_NUMERAL = "(?:C{0,3}(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})(?<=[IVXLC]))"
"""A pattern for I to CCCXCIX. It takes only well-formed numerals, so that "CIVIL" is none."""

_ONE_TO_NINE = "一二三四五六七八九"
_EVERYDAY = f"{_ONE_TO_NINE}十百千"
_FORMAL_SIMPLIFIED = "壹贰叁肆伍陆柒捌玖拾佰仟"
_FORMAL_TRADITIONAL = "壹貳參肆伍陸柒捌玖拾佰仟"
TO_FORMAL_SIMPLIFIED = str.maketrans(_EVERYDAY, _FORMAL_SIMPLIFIED)
TO_FORMAL_TRADITIONAL = str.maketrans(_EVERYDAY, _FORMAL_TRADITIONAL)
# 參 and 叄 are both written for 叁. Traditional characters are simplified before this table is applied.
_TO_EVERYDAY = str.maketrans(f"{_FORMAL_SIMPLIFIED}参叄", f"{_EVERYDAY}三三")
_CHINESE_DIGITS = {digit: value for value, digit in enumerate(f"零{_ONE_TO_NINE}")} | {"〇": 0, "两": 2}
_CHINESE_UNITS = {"十": 10, "百": 100, "千": 1000}
_FORMAL_DIGITS = f"{_FORMAL_SIMPLIFIED[:10]}{_FORMAL_TRADITIONAL[:10]}参叄"
CHINESE_NUMERAL = f"[{''.join(_CHINESE_DIGITS | _CHINESE_UNITS)}{_FORMAL_DIGITS}]{{1,8}}"
"""A pattern for a Chinese numeral below 10,000, in everyday or formal characters."""
FORMAL_CHINESE_NUMERAL = f"[{_FORMAL_DIGITS}]{{1,3}}"
"""A pattern for 壹 to 玖拾玖, with which Traditional Chinese numbers its outermost headings."""
SMALL_CHINESE_NUMERAL = f"(?:[{_ONE_TO_NINE[1:]}]?十[{_ONE_TO_NINE}]?|[{_ONE_TO_NINE}两])"
"""A pattern for 一 to 九十九. It takes only well-formed numerals, since 三四 means "three or four"."""
_CHINESE_NUMBER = re.compile(f"[零两{_EVERYDAY}万]{{1,12}}")


def first_number(text: str, *, besides: str = "") -> Decimal | None:
    """Return the first figure in `text` that is neither in `besides` nor a section number like 4.1.2."""
    given = set(NUMBER.findall(besides))
    for match in NUMBER.finditer(text):
        if match[0] not in given and match[0].count(".") <= 1:
            is_negative = _MINUS.search(text, max(match.start() - 2, 0), match.start())
            return Decimal(canonical(match[0])) * (-1 if is_negative else 1)
    return None


def numbers_in(text: str) -> Iterator[str]:
    """Yield each number in `text` in every form in which a model might repeat it.

    Models write "30" for "thirty" and "三十", and "4.1" for a part of "4.1.2".
    """
    for number in NUMBER.findall(text):
        yield canonical(number)
        if number.count(".") > 1:
            yield number.rpartition(".")[0]
    for words in _ENGLISH_NUMBER.findall(text.lower()):
        yield str(numeral_value(words))
    for numeral in _CHINESE_NUMBER.findall(_in_everyday_characters(text)):
        yield from (str(_chinese_value(each)) for each in (numeral, numeral.removesuffix("万")))


def canonical(number: str) -> str:
    """Return a figure without its commas and needless zeros, so that equal values compare equal."""
    whole, *fractions = number.replace(",", "").split(".")
    if len(fractions) == 1:
        fractions = [digits] if (digits := fractions[0].rstrip("0")) else []
    return ".".join([whole.lstrip("0") or "0", *fractions])


def numeral_value(numeral: str) -> int:
    """Return the value of digits, English words, or a Roman or Chinese numeral, in any letter case.

    Raises `ValueError` for anything else.
    """
    if numeral.isdecimal():
        return int(numeral)
    try:
        if not numeral.isascii():
            return _chinese_value(numeral)
        if _ENGLISH_NUMBER.fullmatch(numeral.lower()):
            return sum(_WORD_VALUES[word] for word in numeral.lower().split("-"))
        digits = [_ROMAN_SYMBOLS[letter] for letter in numeral.upper()]
    except KeyError:
        raise ValueError(f"{numeral!r} is not a numeral.") from None
    return sum(-each if each < after else each for each, after in pairwise([*digits, 0]))


def roman_numeral(number: int) -> str:
    """Write a number from 1 to 399 as a Roman numeral, in capitals."""
    numeral = ""
    for letters, value in _ROMAN_SYMBOLS.items():
        times, number = divmod(number, value)
        numeral += letters * times
    return numeral


def chinese_numeral(number: int) -> str:
    """Write a number from 1 to 999 in everyday Chinese characters."""
    places = zip(map(int, f"{number:03}"), ("百", "十", ""), strict=True)
    numeral = "".join(_ONE_TO_NINE[digit - 1] + unit if digit else "零" for digit, unit in places).strip("零")
    return numeral.removeprefix("一") if 10 <= number < 20 else numeral


def _in_everyday_characters(text: str) -> str:
    return to_simplified(text).translate(_TO_EVERYDAY)


def _chinese_value(numeral: str) -> int:
    total = digit = 0
    for character in _in_everyday_characters(numeral):
        if character == "万":
            total, digit = (total + digit) * 10_000, 0
        elif character in _CHINESE_UNITS:
            total, digit = total + (digit or 1) * _CHINESE_UNITS[character], 0
        else:
            digit = digit * 10 + (int(character) if character.isdecimal() else _CHINESE_DIGITS[character])
    return total + digit
