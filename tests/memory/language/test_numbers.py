import re
from datetime import UTC, datetime

import pytest

from memory.language import numbers
from memory.language.dates import spell_out
from memory.language.numbers import chinese_numeral, numeral_value, roman_numeral


def test_every_numeral_that_is_written_is_matched_and_read_back():
    for number in range(1, 400):
        roman, chinese = roman_numeral(number), chinese_numeral(number)
        formal = [
            chinese.translate(to) for to in (numbers.TO_FORMAL_SIMPLIFIED, numbers.TO_FORMAL_TRADITIONAL)
        ]
        assert {numeral_value(each) for each in (roman, roman.lower(), chinese, *formal)} == {number}
        assert re.fullmatch(numbers.ROMAN_NUMERAL, roman)
        assert re.fullmatch(numbers.CHINESE_NUMERAL, chinese)
        assert bool(re.fullmatch(numbers.SMALL_CHINESE_NUMERAL, chinese)) == (number < 100)


@pytest.mark.parametrize(
    ("numeral", "value"),
    [("Seventeen", 17), ("forty-two", 42), ("XLIV", 44), ("一百零二", 102), ("兩萬", 20_000), ("１２", 12)],
)
def test_a_numeral_has_its_value(numeral, value):
    assert numeral_value(numeral) == value


@pytest.mark.parametrize("word", ["B", "often", "章"])
def test_other_words_have_none(word):
    with pytest.raises(ValueError, match="not a numeral"):
        numeral_value(word)


@pytest.mark.parametrize(
    ("words", "meaning"),
    [
        ("twenty-one days ago", "twenty-one days ago = 2025-06-09"),
        ("二十一天前", "二十一天前 = 2025-06-09"),
        ("三四天前", "四天前 = 2025-06-26"),
        ("兩個禮拜前", "兩個禮拜前 = 2025-06-16 to 2025-06-22"),
    ],
)
def test_a_relative_date_reads_the_whole_numeral(words, meaning):
    assert spell_out(words, datetime(2025, 6, 30, tzinfo=UTC)) == [meaning]
