"""Readers, search and routing share one grammar, so a question can name any heading that a reader numbers."""

import random

import pytest

from memory.language.numbers import TO_FORMAL_TRADITIONAL, chinese_numeral, roman_numeral
from memory.language.section_numbers import _NOT_IN_HEADINGS, _SCHEMES, APPENDIX
from tests.support.files import PROSE
from tools.document import Document
from tools.readers.plain import outlined
from tools.routing.meaning import MeaningReader
from tools.routing.scopes import asks_within_a_part, interpret, named_section, section_called

READER = MeaningReader(None)
SPELLED = ("One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight")
WESTERN_NUMERALS = (
    str,
    roman_numeral,
    lambda n: SPELLED[n - 1],
    lambda n: f"2.{n}",
    lambda n: f"7{'abcdefgh'[n - 1]}",
    lambda n: "ABCDEFGH"[n - 1],
    lambda n: f"B-{n}",
)
CHINESE_NUMERALS = (str, chinese_numeral, lambda n: chinese_numeral(n).translate(TO_FORMAL_TRADITIONAL))
BARE = {
    "1.": (lambda n: f"{n}.", "section {}".format),
    "1.1": (lambda n: f"3.{n}", "clause 3.{}".format),
    "A.1": (lambda n: f"A.{n}", "section a.{}".format),
    "I.": (lambda n: f"{roman_numeral(n)}.", "part {}".format),
    "A.": (lambda n: f"{'ABCDEFGH'[n - 1]}.", lambda n: f"section {'ABCDEFGH'[n - 1]}"),
    "1、": (lambda n: f"{n}、", "第{}条".format),
    "一、": (lambda n: f"{chinese_numeral(n)}、", "第{}节".format),
    "（一）": (lambda n: f"（{chinese_numeral(n)}）", lambda n: f"第{chinese_numeral(n)}條"),
    "壹、": (lambda n: f"{CHINESE_NUMERALS[2](n)}、", lambda n: f"第{chinese_numeral(n)}章"),
}


def document_of(*titles):
    return Document(
        1, 1, "d", "d.txt", "v", 1, outlined("".join(f"{each}\n\n{PROSE}\n\n" for each in titles))
    )


def assert_each_is_found(labels, references):
    document = document_of(*(f"{label} Terms" for label in labels))
    assert len(document.content.outline) == len(labels), labels
    for section, reference in zip(document.content.outline, references, strict=True):
        route, [scope] = interpret(READER, f"Summarise {reference}", [document])
        assert (route.intent, scope.start, scope.end) == ("summary", section.start, section.end), reference


def test_every_heading_with_a_word_before_its_number_can_be_asked_for():
    rng = random.Random(0)
    for word in [word for word in _SCHEMES if word not in _NOT_IN_HEADINGS] * 4:
        numbers = sorted(rng.sample(range(1, 9), 3))
        if word[0] < "一":
            numeral = rng.choice(WESTERN_NUMERALS)
            labels = [f"{rng.choice([word.title(), word.upper()])} {numeral(n)}" for n in numbers]
            in_digits = numeral in WESTERN_NUMERALS[:3] and rng.random() < 0.5
            references = [f"{word} {n if in_digits else numeral(n)}" for n in numbers]
        else:
            form = (
                f"{word}{{}}"
                if _SCHEMES[word] == APPENDIX
                else rng.choice([f"第{{}}{word}", f"第 {{}} {word}"])
            )
            labels, references = (
                [form.format(numeral(n)) for n in numbers] for numeral in rng.choices(CHINESE_NUMERALS, k=2)
            )
        assert_each_is_found(labels, references)


@pytest.mark.parametrize("scheme", BARE)
def test_every_heading_with_a_bare_number_can_be_asked_for(scheme):
    label, reference = BARE[scheme]
    assert_each_is_found([label(n) for n in range(1, 9)], [reference(n) for n in range(1, 9)])


@pytest.mark.parametrize("question", ["Can I book 2 rooms?", "Is part one of them?", "第二部电影叫什么？"])
def test_words_with_other_uses_name_only_a_heading_that_has_them(question):
    assert named_section(READER, question, document_of("1. Rooms", "2. Fees")) is None
    assert not asks_within_a_part(question, None)


def test_marks_that_start_again_in_each_part_do_not_stand_in_for_a_part():
    report = document_of("第一节 概况", "一、收入", "二、支出", "三、利润", "第二节 展望", "一、计划")
    assert section_called("2", report).text.startswith("第二节")
    assert named_section(READER, "总结第三节", report) is None


def test_any_text_can_be_a_question_or_a_heading():
    scraps = [
        "Section ",
        "part ",
        "§",
        "第",
        "條",
        "之",
        "附件",
        "页",
        "page ",
        "三",
        "參",
        "0",
        "12",
        "３",
        "٣",
    ]
    scraps += [*"ſİıaAIVX.-、) \n", "six", "ſix", "and ", "\n\n", "\n\n"]
    rng, found = random.Random(0), 0
    for _ in range(300):
        text = "".join(rng.choices(scraps, k=30))
        if named := named_section(READER, text, document_of(text)):
            assert named[0].text.strip()
            assert 0 <= named[1][0] < named[1][1] <= len(text)
            found += 1
    assert found
