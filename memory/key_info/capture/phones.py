"""Recognising a phone number by its form alone, with the phonenumbers library.

Nobody tells us the speaker's country, and almost any run of digits is a valid number somewhere. So a number
with no country code must be valid in one of a few regions, and be grouped as people there group it.
"""

import re
from collections.abc import Iterator

from phonenumbers import Leniency, PhoneNumberMatch, PhoneNumberMatcher, PhoneNumberType, number_type

from memory.key_info.capture.hints import HintedText
from memory.key_info.values import comparable
from memory.text import Span

_REGIONS = ("US", "GB", "CN", "TW")
"""For the two languages that capture reads. "US" also covers Canada."""

_FEWEST_DIGITS, _MOST_DIGITS = 7, 15
_MAX_INTERNATIONAL, _MAX_NATIONAL = 200, 50
"""Candidates to check in one message. The library is slow, and capture runs while other writers wait."""

# Nine or more digits in groups, which are not a part of a code, a decimal number or a time of day.
_CANDIDATE = re.compile(
    r"(?=[+(\d])(?<![\w+-])(?<!\d[.:])(?!\+\d{1,3}\.\d{1,8}(?![\d.])|\d+(?![\d ().-]))"
    r"\(?\+?\d(?:[ ().-]{0,2}\d){8,20}(?![\w-]|[.:]\d)",
    re.ASCII,
)


def find_phone_numbers(hinted: HintedText) -> Iterator[Span]:
    """Yield the numbers that need no label: those with a country code, or in a region's own groups."""
    checks_left = {True: _MAX_INTERNATIONAL, False: _MAX_NATIONAL}
    for candidate in hinted.matches(_CANDIDATE):
        has_code = _has_country_code(candidate[0])
        if not checks_left[has_code]:
            continue
        checks_left[has_code] -= 1
        # The last group may belong to the sentence, as in "... 0958 2 times".
        for match in _numbers_in(candidate[0]) or _numbers_in(candidate[0].rpartition(" ")[0]):
            if not match.raw_string.isdigit():
                yield candidate.start() + match.start, candidate.start() + match.end


def is_phone_number(code: str) -> bool:
    """Return whether a code that is known to be some identifier is a phone number.

    Digits with no groups could be an order number, so they count only in a range kept for mobiles.
    """
    return could_be_phone(code) and any(
        match.raw_string == code
        and (not code.isdigit() or number_type(match.number) == PhoneNumberType.MOBILE)
        for match in _numbers_in(code)
    )


def could_be_phone(code: str) -> bool:
    """Return whether a code has as many digits as a phone number, which is enough once it is called one."""
    digits = comparable(code)
    return digits.isdigit() and _FEWEST_DIGITS <= len(digits) <= _MOST_DIGITS


def _has_country_code(text: str) -> bool:
    return text.lstrip("(").startswith("+")


def _numbers_in(text: str) -> list[PhoneNumberMatch]:
    """Return the phone numbers in a run of digit groups, as the first region that finds any reads them."""
    if _has_country_code(text):
        # The plus sign already says that it is a phone, so the right length for its country will do.
        return list(PhoneNumberMatcher(text, None, Leniency.POSSIBLE))
    # A leading zero is a sign of a phone too, so groups may then be run together, as in "010-65123456".
    leniency = Leniency.STRICT_GROUPING if text.lstrip("(").startswith("0") else Leniency.EXACT_GROUPING
    by_region = (list(PhoneNumberMatcher(text, region, leniency)) for region in _REGIONS)
    return next(filter(None, by_region), [])
