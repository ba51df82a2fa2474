"""How text and queries are read: sentences, dates, and kinds of message."""

import random
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from memory.language.dates import periods_in, spell_out
from memory.language.sentences import MAX_SENTENCE_TOKENS, PASSAGE_CHARS, passages, sentences
from memory.language.small_talk import is_small_talk
from memory.language.terms import fold
from memory.llm.tokens import count_tokens
from memory.search.query import is_follow_up, read_query

WEDNESDAY = datetime(2025, 6, 18, 15, tzinfo=UTC)
WRAPPED = "The client must not use the authorization code more than once, and the\n   Server must refuse it."


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Lee paid $3.50 to J. Smith, e.g. in cash.", "Why?", 'He said "no."', "Fine"],
        ["4.1. Governing Law.", "The laws of Ohio apply."],
        ["他住在北京。", "「真的嗎？」", "是的！"],
        [WRAPPED],
    ],
)
def test_sentences(expected):
    text = " ".join(expected)
    assert [text[start:end] for start, end in sentences(text)] == expected


def test_short_lines_and_speakers_lines_are_sentences():
    lines = [
        "Shopping list",
        "milk",
        "Ann: so we could try the other supplier if nobody here really minds",
        "Bo: ok",
        "1041 | the parcel came late and its box was torn at one corner | open",
        "1042 | the invoice names the wrong street and the wrong company | closed",
        "Total",
    ]
    text = "\n".join(lines)
    assert [text[start:end] for start, end in sentences(text)] == lines


@pytest.mark.parametrize("split", [sentences, passages])
def test_spans_hold_all_of_any_text_in_order(split):
    choose = random.Random(3)
    atoms = [
        "word ",
        "Word ",
        ". ",
        "\n",
        "\r\n\r\n",
        "。",
        "中文",
        "?!",
        " " * 400,
        "x" * 900,
        "😀",
        "1.",
        "\t",
    ]
    for _ in range(150):
        text = "".join(choose.choices(atoms, k=choose.randrange(60)))
        spans = list(split(text))
        assert all(before[1] <= after[0] for before, after in pairwise(spans))
        assert "".join("".join(text[start:end].split()) for start, end in spans) == "".join(text.split())


def test_passages_of_a_long_text_can_stand_alone():
    text = "A sentence of some ordinary length. " * 50
    assert all(PASSAGE_CHARS <= end - start < 2.2 * PASSAGE_CHARS for start, end in passages(text))


def test_text_without_any_break_is_still_cut():
    text = "lorem ipsum " * 2000
    assert max(count_tokens(text[start:end]) for start, end in sentences(text)) <= MAX_SENTENCE_TOKENS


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


def test_a_question_made_of_common_words_is_searched():
    questions = ["what did you say?", "why?", "who am I?", "what did we talk about today?"]
    assert not any(map(is_small_talk, questions))


def test_follow_ups():
    assert all(map(is_follow_up, ["and the second one?", "How much did it cost?", "那第二个呢？"]))
    assert not any(map(is_follow_up, ["What is my name?", "Is it true that Lisbon trams run past midnight?"]))


def test_who_is_asked_about():
    def asks_assistant(text):
        return read_query(text, None, WEDNESDAY).asks_assistant

    assert all(
        map(asks_assistant, ["Which book did you recommend?", "the hotel you suggested", "你上次推荐的书"])
    )
    assert not any(map(asks_assistant, ["Can you remind me what I said?", "Do you need my address?"]))
