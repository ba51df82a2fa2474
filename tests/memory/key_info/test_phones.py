import random
import re

import pytest

from memory.key_info.capture.reader import Capture


def phones(text, question=None):
    found = Capture(()).in_message(text, question)
    return [text[each.start : each.end] for each in found if each.key == "phone"]


@pytest.mark.parametrize(
    "number",
    [
        "+44 (0)20 7946 0958",
        "(+44) 20 7946 0958",
        "+14155550134",
        "+33 1 99 00 12 34",
        "(415) 555-0134",
        "1-800-555-0134",
        "020 7946 0958",
        "010-65123456",
        "138 1234 5678",
        "0912-345-678",
    ],
)
def test_a_number_in_a_phones_form_needs_no_label(number):
    assert phones(f"I tried {number}.") == phones(f"I tried {number} 2 times") == [number]


@pytest.mark.parametrize("number", ["123-456-7890", "555 0134", "98765 43210", "+999 1234 5678"])
def test_a_number_that_is_called_a_phone_need_not_be_valid(number):
    assert phones(f"I tried {number}.") == []
    assert phones(f"My phone is {number}.") == phones(number, "What is your phone number?") == [number]


def test_an_ungrouped_reply_is_a_phone_only_in_a_mobile_range():
    assert phones("13812345678") == ["13812345678"]
    assert phones("4155550134") == phones("13812345678", "What is your order number?") == []


def test_a_label_outweighs_the_form():
    assert phones("My order number is 415-555-0134") == []


@pytest.mark.parametrize(
    "shape",
    [
        "##########",
        "2##-#######",
        "###-#######-#######",
        "+##.########",
        "1##.1##.1##.1##",
        "2025-03-03 ##:##",
    ],
)
def test_other_numbers_are_not_phones(shape):
    rng = random.Random(0)
    for _ in range(30):
        number = re.sub("#", lambda _: rng.choice("0123456789"), shape)
        assert phones(f"I am still waiting for {number} today") == []


def test_other_numbers_do_not_crowd_out_those_with_a_country_code():
    orders = [f"112-12345{number:02}-7654321" for number in range(60)]
    numbers = [f"+1 415 555 20{number:02}" for number in range(90)]
    assert phones(",\n".join(orders + numbers)) == numbers


@pytest.mark.parametrize("text", ["reference: 07911123456", "ref 0800 123 4567"])
def test_a_reference_is_no_phone_whatever_its_form(text):
    assert phones(text) == []
