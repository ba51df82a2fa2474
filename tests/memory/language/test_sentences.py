"""Where text is cut into sentences and passages."""

import random
from itertools import pairwise

import pytest

from memory.language.sentences import MAX_SENTENCE_TOKENS, PASSAGE_CHARS, passages, sentences
from memory.llm.tokens import count_tokens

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
