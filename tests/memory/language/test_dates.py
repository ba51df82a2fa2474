"""The periods that a text names."""

from datetime import UTC, datetime

import pytest

from memory.language.dates import periods_in, spell_out
from memory.language.terms import fold

WEDNESDAY = datetime(2025, 6, 18, 15, tzinfo=UTC)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("what did I buy last March?", "2025-03-01 2025-04-01"),
        ("last June", "2024-06-01 2024-07-01"),
        ("on 8 May, 2023", "2023-05-08 2023-05-09"),
        ("May 8th 2023", "2023-05-08 2023-05-09"),
        ("2023-05-08", "2023-05-08 2023-05-09"),
        ("25/12/2023", "2023-12-25 2023-12-26"),
        ("in December last year", "2024-12-01 2025-01-01"),
        ("during 2022", "2022-01-01 2023-01-01"),
        ("yesterday", "2025-06-17 2025-06-18"),
        ("two weeks ago", "2025-06-02 2025-06-09"),
        ("last Friday", "2025-06-13 2025-06-14"),
        ("上周我说了什么", "2025-06-09 2025-06-16"),
        ("上個月", "2025-05-01 2025-06-01"),
        ("去年三月", "2024-03-01 2024-04-01"),
        ("２０２３年５月８日", "2023-05-08 2023-05-09"),
        ("3天前", "2025-06-15 2025-06-16"),
        ("May I march on February 30, 2023 with order A-2021?", ""),
        ("13月45日, 999 years ago or 99/99/2020", "1026-01-01 1027-01-01"),
    ],
)
def test_periods(query, expected):
    moments = [moment for period in periods_in(fold(query), WEDNESDAY) for moment in period]
    assert " ".join(datetime.fromtimestamp(moment, UTC).date().isoformat() for moment in moments) == expected


@pytest.mark.parametrize(
    ("said", "meanings"),
    [
        ("Yesterday, yes, yesterday, or last Friday", ["last friday = 2025-06-13", "yesterday = 2025-06-17"]),
        ("It began last week.", ["last week = 2025-06-09 to 2025-06-15"]),
        ("two years ago, 上个月", ["two years ago = 2023", "上个月 = 2025-05"]),
        ("See you on Friday, or on 8 May.", []),
    ],
)
def test_relative_times_are_spelled_out(said, meanings):
    assert spell_out(fold(said), WEDNESDAY) == meanings
