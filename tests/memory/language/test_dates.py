"""The periods that a text names."""

import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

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
        ("la semana pasada", "2025-06-09 2025-06-16"),
        ("Qu'est-ce que j'ai dit hier ?", "2025-06-17 2025-06-18"),
        ("letzten Dienstag", "2025-06-17 2025-06-18"),
        ("in der letzten Woche", "2025-06-09 2025-06-16"),
        ("im Mai letzten Jahres", "2024-05-01 2024-06-01"),
        ("el pasado viernes", "2025-06-13 2025-06-14"),
        ("в мае прошлого года", "2024-05-01 2024-06-01"),
        ("неделю назад", "2025-06-09 2025-06-16"),
        ("先週", "2025-06-09 2025-06-16"),
        ("पिछले हफ्ते", "2025-06-09 2025-06-16"),
        ("Monday of last week", "2025-06-09 2025-06-10"),
        ("the last 7 days", "2025-06-11 2025-06-19"),
        ("since May", "2025-05-01 2025-06-19"),
        ("2026-05", "2026-05-01 2026-06-01"),
        ("2026-05-01 to 2026-05-10", "2026-05-01 2026-05-11"),
        ("2026-05-01T00:00:00Z/2026-05-10T23:59:59Z", "2026-05-01 2026-05-11"),
        ("2026-01..2026-03", "2026-01-01 2026-04-01"),
        ("2020-2023", "2020-01-01 2024-01-01"),
        ("vom 3. Mai bis 10. Mai 2024", "2024-05-03 2024-05-11"),
        ("between May and July 2024", "2024-05-01 2024-08-01"),
        ("2021 and 2023", "2021-01-01 2022-01-01 2023-01-01 2024-01-01"),
        ("5/3/2024", "2024-03-05 2024-03-06 2024-05-03 2024-05-04"),
        ("what is due tomorrow?", ""),
        ("This may be 5 out of 10", ""),
        ("Was ist hier los?", ""),
        ("Non ci sono mai stato", ""),
        ("Vivo junto al mar", ""),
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
        ("Yesterday, yes, yesterday, or last Friday", ["yesterday = 2025-06-17", "last friday = 2025-06-13"]),
        ("It began last week.", ["last week = 2025-06-09 to 2025-06-15"]),
        ("two years ago, 上个月", ["two years ago = 2023", "上个月 = 2025-05"]),
        ("See you on Friday, or on 8 May.", []),
        ("Tomorrow, or next Friday", ["tomorrow = 2025-06-19", "next friday = 2025-06-20"]),
        ("We hiked last weekend.", ["last weekend = 2025-06-14 to 2025-06-15"]),
        ("It comes in 3 days, for the first time in 5 years.", ["in 3 days = 2025-06-21"]),
        ("In the last week of term, 1.5 years ago", []),
        ("Llega mañana por la mañana.", ["manana = 2025-06-19"]),
        ("Lo pedí esta mañana.", ["esta manana = 2025-06-18"]),
        ("Guten Morgen! Ich bin hier.", []),
        ("Heute Morgen nicht, aber morgen.", ["heute morgen = 2025-06-18", "morgen = 2025-06-19"]),
        ("Завтра после завтрака", ["завтра = 2025-06-19"]),
        ("कल आना", ["कल = 2025-06-17 or 2025-06-19"]),
        ("下周五", ["下周五 = 2025-06-27"]),
    ],
)
def test_relative_times_are_spelled_out(said, meanings):
    assert spell_out(fold(said), WEDNESDAY) == meanings


@pytest.mark.parametrize(
    ("query", "latest"),
    [
        ("Was habe ich im Mai gekauft?", "2025-05-01"),
        ("Что я купил в мае?", "2025-05-01"),
        ("3 марта", "2025-03-03"),
        ("May", "2025-05-01"),
        ("on Feb. 29", "2024-02-29"),
    ],
)
def test_a_date_without_a_year_is_looked_for_in_each_recent_one(query, latest):
    starts = [
        datetime.fromtimestamp(start, UTC).date().isoformat()
        for start, _ in periods_in(fold(query), WEDNESDAY)
    ]
    assert starts[-1] == latest and len(starts) >= 3
    assert {start[4:] for start in starts} == {latest[4:]}


def test_days_are_those_of_the_writers_clock():
    evening = datetime(2025, 3, 10, 18, 30, tzinfo=ZoneInfo("America/Los_Angeles"))
    assert spell_out("tomorrow at 9", evening) == ["tomorrow = 2025-03-11"]
    [(start, end)] = periods_in("yesterday", evening)
    assert datetime.fromtimestamp(start, UTC) == datetime(2025, 3, 9, 8, tzinfo=UTC)
    assert end - start == 23 * 3600  # The clocks went forward.


def test_any_jumble_of_date_words_gives_only_real_periods():
    words = (
        "last next this past since between to and of in ago may march friday week weekend years 0 3 31 999"
    )
    words += " 2024 0000 2024-02 2024-13-45 - . , / 上上 周五 月 年 前 hier mai vor tagen ٣ ² कल назад"
    chance = random.Random(1)
    for _ in range(1500):
        text = fold(chance.choice(("", " ")).join(chance.choices(words.split(), k=chance.randint(0, 7))))
        now = WEDNESDAY.replace(year=chance.choice((2, 2025, 9998)))
        assert all(start < end for start, end in periods_in(text, now)), text
        assert all(meaning.split(" = ")[0] in text for meaning in spell_out(text, now)), text
