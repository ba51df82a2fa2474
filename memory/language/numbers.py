"""Reading numbers as people write them."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise

NUMBER = re.compile(r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)*")
_MINUS = re.compile(r"(?<!\w)[-−]\$?$")
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORD_VALUES = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_NUMBER_WORDS = re.compile(rf"\b({'|'.join(_WORD_VALUES)})(?:-({'|'.join(_SMALL.split()[1:10])}))?\b")
FORMAL_DIGITS = "壹貳贰參参叁叄肆伍陸陆柒捌玖拾"
"""As contracts write amounts, and as Traditional Chinese numbers its outermost headings."""
_EVERYDAY_FORMS = str.maketrans(FORMAL_DIGITS + "佰仟兩萬", "一二二三三三三四五六六七八九十百千两万")
_CHINESE_NUMBER = re.compile("[零一二两三四五六七八九十百千万]{1,12}")
_CHINESE_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_CHINESE_UNITS = {"十": 10, "百": 100, "千": 1000}
_ROMAN_DIGITS = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100}


def first_number(text: str, *, besides: str = "") -> Decimal | None:
    """The first figure in `text` that is neither in `besides` nor a section number like 4.1.2."""
    given = set(NUMBER.findall(besides))
    for match in NUMBER.finditer(text):
        if match[0] not in given and match[0].count(".") <= 1:
            is_negative = _MINUS.search(text, max(match.start() - 2, 0), match.start())
            return Decimal(canonical(match[0])) * (-1 if is_negative else 1)
    return None


def numbers_in(text: str) -> Iterator[str]:
    """Models write "30" for "thirty" and "三十", and "4.1" for a part of "4.1.2"."""
    for number in NUMBER.findall(text):
        yield canonical(number)
        if number.count(".") > 1:
            yield number.rpartition(".")[0]
    for word, unit in _NUMBER_WORDS.findall(text.lower()):
        yield str(_WORD_VALUES[word] + _WORD_VALUES.get(unit, 0))
    for numeral in _CHINESE_NUMBER.findall(text.translate(_EVERYDAY_FORMS)):
        yield from (str(chinese_value(each)) for each in (numeral, numeral.removesuffix("万")))


def canonical(number: str) -> str:
    whole, *fractions = number.replace(",", "").split(".")
    if len(fractions) == 1:
        fractions = [digits] if (digits := fractions[0].rstrip("0")) else []
    return ".".join([whole.lstrip("0") or "0", *fractions])


def chinese_value(numeral: str) -> int:
    total = digit = 0
    for character in numeral.translate(_EVERYDAY_FORMS):
        if character == "万":
            total, digit = (total + digit) * 10_000, 0
        elif character in _CHINESE_UNITS:
            total, digit = total + (digit or 1) * _CHINESE_UNITS[character], 0
        else:
            digit = digit * 10 + (int(character) if character.isdecimal() else _CHINESE_DIGITS[character])
    return total + digit


def roman_value(numeral: str) -> int | None:
    if not set(numeral.upper()) <= _ROMAN_DIGITS.keys():
        return None
    digits = [_ROMAN_DIGITS[letter] for letter in numeral.upper()]
    return sum(-each if each < after else each for each, after in pairwise([*digits, 0]))
