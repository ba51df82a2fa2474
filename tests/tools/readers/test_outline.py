import random
from itertools import pairwise

import pytest

from memory.errors import InvalidInput
from tests.support.files import PROSE, outline_of
from tools.readers.formats import read
from tools.readers.plain import outlined

HAN_PROSE = "经营者应当在七日内完成退款，不得收取费用。"


def text_of(*paragraphs):
    return "\n\n".join(paragraphs) + "\n"


@pytest.mark.parametrize(
    "expected",
    [
        [(1, "1. Scope"), (2, "1.1 Terms"), (3, "1.1.1 Goods"), (1, "2. Payment"), (1, "Appendix A. Forms")],
        [(1, "Chapter I Basics"), (2, "Article 1"), (1, "Chapter II"), (2, "Section 1"), (3, "Article 2")],
        [(1, "ARTICLE I"), (2, "Section 1.01 Terms"), (2, "Section 1.02 Goods"), (1, "ARTICLE II")],
        [(1, "I. Background"), (2, "A. Parties"), (2, "B. Facts"), (1, "II. Argument")],
        [(1, "第一章 总则"), (2, "第一节 范围"), (3, "第十一条"), (1, "第二章 退款"), (2, "第十二条")],
        [(1, "一、概况"), (2, "（一）收入"), (3, "1、国内"), (2, "（二）支出"), (1, "二、展望")],
        [(1, "壹、前言"), (1, "貳、目標"), (2, "一、短期"), (2, "二、長期"), (1, "參、經費")],
        [(1, "第一編 總則"), (2, "第壹章 法例"), (3, "第 5 條"), (3, "第 5-1 條"), (1, "附錄一 清單")],
        [(1, "ARTICLE I."), (2, "Section 1.1 Terms"), (1, "ARTICLE II."), (2, "Section 2.1 Goods")],
        [
            (1, "1. Sale"),
            (1, "2. Price"),
            (1, "Schedule 1"),
            (2, "Part 1 Goods"),
            (3, "1. Nuts"),
            (3, "2. Bolts"),
        ],
        [
            (1, "EXHIBIT 10.1"),
            (1, "ARTICLE I"),
            (1, "ARTICLE II"),
            (1, "EXHIBIT B-1"),
            (1, "Attachment 2: Fees"),
        ],
        [(1, "Chapter 1"), (1, "Appendix A"), (1, "Chapter 2"), (2, "Section 1")],
        [(1, "ORDERS"), (1, "RETURNS AND REFUNDS")],
    ],
    ids=lambda expected: expected[0][1],
)
@pytest.mark.parametrize("gap", ["\n\n", "\n"])
def test_numbering_gives_a_nested_outline(expected, gap):
    text = "\n\n".join(f"{title}{gap}{PROSE}" for _, title in expected)
    assert outline_of(outlined(text)) == expected


@pytest.mark.parametrize(
    "contents",
    [
        "1. Scope ........ 3\n2. Payment ...... 4\n3. Returns ...... 5",
        "1. Scope    3\n2. Payment    4\n3. Returns    5",
        "1. Scope\n2. Payment\n3. Returns",
    ],
)
@pytest.mark.parametrize(
    "distraction",
    [
        "Follow these steps:\n\n1. Pick\n2. Pay\n3. Wait",
        f"Follow these steps:\n\n1. Pick\n\n{PROSE}\n\n2. Pay\n\n{PROSE}\n\n3. Wait\n\n{PROSE}",
        "The rules for late payment of an invoice are set out in full in\nSection 4.1.",
        "```\n3. Code\n\n# comment\n\n# another\n\n```",
        "250 Main Street",
        "3.5 million people paid late last year.",
    ],
)
def test_contents_lists_references_and_code_are_not_headings(contents, distraction):
    body = text_of("1. Scope", PROSE, "2. Payment", PROSE, distraction, PROSE, "3. Returns", PROSE)
    content = outlined(f"{contents}\n\n{body}")
    assert outline_of(content) == [(1, "1. Scope"), (1, "2. Payment"), (1, "3. Returns")]
    assert content.outline[0].start == len(contents) + 2


def test_a_statute_with_a_table_of_contents_and_no_blank_lines():
    lines = [
        "第一章　总则",
        "第二章　退款",
        "第一章　总则",
        f"第一条　{HAN_PROSE}",
        "（一）商品破损；",
        "（二）逾期",
    ]
    text = "\n".join([*lines, "第二章　退款", f"第二条　{HAN_PROSE}", "第一条规定的期限可以延长。"])
    assert outline_of(outlined(text)) == [
        (1, "第一章 总则"),
        (2, "第一条"),
        (1, "第二章 退款"),
        (2, "第二条"),
    ]


def test_a_clause_with_its_title_run_in():
    text = text_of(*(f"{title}. {PROSE} {PROSE}" for title in ("1. Grant of Licence", "2. Fees")))
    assert outline_of(outlined(text)) == [(1, "1. Grant of Licence"), (1, "2. Fees")]


@pytest.mark.parametrize(
    "titles",
    [
        ["Section 1.1 Term", "Section 1.2 Compliance with U.S. Export Laws", "Section 1.3 Use of this Site"],
        ["1.1 Definitions", "1.2 VAT", "1.3 Payment terms"],
    ],
)
@pytest.mark.parametrize("stop", ".:")
def test_a_short_clause_has_its_title_run_in_too(titles, stop):
    text = text_of(*(f"{title}{stop} It lasts a year." for title in titles))
    assert outline_of(outlined(text)) == [(1, title) for title in titles]


def test_a_doubtful_title_counts_as_the_next_clause_but_not_as_an_item_of_a_list():
    steps = ("1. Pick one. Any will do.", "2. Pay now. Cards work.", "3. Wait a day. It comes.")
    last = ("4. Entire agreement. There is no other.", "5. Notices. Write to us.")
    text = text_of("1. SALE", PROSE, "2. ORDERS", *steps, PROSE, "3. RETURNS", PROSE, *last)
    titles = ["1. SALE", "2. ORDERS", "3. RETURNS", "4. Entire agreement", "5. Notices"]
    assert outline_of(outlined(text)) == [(1, title) for title in titles]


def test_form_feeds_make_pages_whose_running_lines_go():
    pages = [
        f"RFC 1   May\n\n{n}.  Part {'ABC'[n - 1]}\n\n   {PROSE}\n\nDoe   [Page {n}]\n" for n in (1, 2, 3)
    ]
    content = read("plain", "\f\n".join(pages).encode())
    assert "RFC" not in content.text and "[Page" not in content.text
    assert [(each.title, each.page) for each in content.outline] == [
        ("1. Part A", 1),
        ("2. Part B", 2),
        ("3. Part C", 3),
    ]


SCRAPS = (
    *(
        "1. ",
        "2. ",
        "1.1 ",
        "0",
        "A.1 ",
        "IV. ",
        "A. ",
        "Article 7",
        "Appendix ",
        "Section ",
        "§ 3",
        "٣. ",
        "²",
    ),
    *(
        "第",
        "三",
        "章",
        "条 ",
        "一、",
        "（一）",
        "。",
        "Title",
        "TERMS",
        "word ",
        PROSE,
        " | ",
        "....",
        ":",
        ".",
    ),
    *(
        "\n",
        "\n",
        "\n\n",
        "\n\n",
        "\f",
        "\r",
        " ",
        "\t",
        "\u3000",
        "\u2028",
        "\x85",
        "# ",
        "```",
        "====",
        "---",
    ),
    *(
        "<h1>",
        "</h1>",
        "<table>",
        "<tr>",
        "<td colspan=3>",
        "<li>",
        "<nav>",
        "<b>",
        "<br>",
        '"',
        ",",
        "İ",
        "ſ",
    ),
)


@pytest.mark.parametrize("kind", ["plain", "markdown", "web_page", "restructured", "spreadsheet"])
def test_any_text_gives_a_well_formed_outline(kind):
    rng, headings = random.Random(kind), 0
    for _ in range(150):
        try:
            content = read(kind, "".join(rng.choices(SCRAPS, k=rng.randrange(1, 150))).encode("utf-8-sig"))
        except InvalidInput as error:
            assert error.code == "empty_document" or (kind == "spreadsheet" and "a quote" in error.message)
            continue
        outline = content.outline
        headings += len(outline)
        assert all(each.title and 0 <= each.start < each.end <= len(content.text) for each in outline)
        assert all(a.start < b.start and b.level <= a.level + 1 for a, b in pairwise(outline))
        for offset in rng.choices(range(len(content.text)), k=5):
            around = [each for each in outline if each.start <= offset < each.end]
            assert content.path_at(offset) == around
            assert [each.level for each in around] == list(range(1, len(around) + 1))
    assert headings or kind in ("spreadsheet", "restructured")
