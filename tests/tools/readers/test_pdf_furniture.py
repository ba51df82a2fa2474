import textwrap

import pytest

from tests.support.files import PROSE, PdfPage, pdf, pdf_text
from tools.readers.formats import read

LONG = " ".join([PROSE] * 4)
LINES = textwrap.wrap(LONG, 70)


def full_page():
    return PdfPage(y=80).add(*textwrap.wrap(" ".join([PROSE] * 48), 90))


def test_each_invoice_of_a_batch_keeps_its_due_date():
    pages = [
        PdfPage(y=200).put("Payment is due by 5 May 2027", 72, 80).add(f"{name} owes 95.") for name in "AB"
    ]
    assert pdf_text(*pages).split("\n\n")[::2] == ["Payment is due by 5 May 2027"] * 2


def test_a_running_line_that_states_something_is_kept_once_without_its_page_number():
    pages = [
        full_page().put(f"Filed 01/02/27 Page {at} of 3", 72, 30).put("No refunds after delivery", 72, 770)
        for at in (1, 2, 3)
    ]
    assert pdf_text(*pages).replace(PROSE, "").split() == [
        "Filed",
        "01/02/27",
        "No",
        "refunds",
        "after",
        "delivery",
    ]


@pytest.mark.parametrize(
    "stamp",
    [
        "BT /Helvetica 50 Tf .7 .7 -.7 .7 150 450 Tm (COPY 7731) Tj ET",
        "BT /Helvetica 50 Tf 100 630 Td (COPY 7731) Tj ET",
        "q /Faint gs /Part Do Q",
        "BT /Helvetica 8 Tf 0 1 -1 0 30 400 Tm (COPY 7731) Tj ET",
        " ".join(f"q .8 g BT /Helvetica 14 Tf 90 {y} Td (COPY 7731) Tj ET Q" for y in range(60, 760, 100)),
    ],
    ids=["slanted", "over the text", "transparent", "in the margin", "tiled"],
)
def test_a_watermark_is_given_once_and_outside_the_text(stamp):
    part = "BT /Helvetica 40 Tf 100 400 Td (COPY 7731) Tj ET"
    pages = [PdfPage(y=120, part=part).add(*LINES[:2]).draw(stamp).add(*LINES[2:]) for _ in range(2)]
    assert " ".join(pdf_text(*pages).split()) == f"{LONG} COPY 7731 {LONG}"


@pytest.mark.parametrize("x", [40, 500])
def test_line_numbers_are_dropped(x):
    page = PdfPage()
    for at, line in enumerate(LINES):
        page.put(str(at + 11), x, 200 + 20 * at).put(line, 72, 200 + 20 * at)
    assert pdf_text(page) == LONG


def test_the_numbers_of_a_list_are_kept():
    page = PdfPage()
    for at, step in enumerate(["Open the box", "Take out the lamp", "Plug it in"], 1):
        page.put(str(at), 72, 200 + 14 * at).put(step, 100, 200 + 14 * at)
    assert pdf_text(page) == "1 Open the box\n2 Take out the lamp\n3 Plug it in"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("1 0 0 1 700 0 cm", ""),
        ("1 0 0 1 0 -700 cm", ""),
        ("1 g", ""),
        ("3 Tr", ""),
        (".05 0 0 .05 100 100 cm", ""),
        ("0 0 50 50 re W n", ""),
        ("", "1 g 119 588 80 16 re f"),
    ],
    ids=["to the right", "below", "white", "invisible", "minute", "cropped", "painted over"],
)
def test_text_that_does_not_show_is_dropped(before, after):
    page = PdfPage().put("The fee is", 72, 200).draw("q", before).put("900 euros.", 120, 200).draw(after, "Q")
    assert pdf_text(page.put("750 euros.", 120, 200)) == "The fee is 750 euros."


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("119 588 80 16 re f 1 g", ""),
        ("", "/Multiply gs 1 g 119 588 80 16 re f"),
        ("", "1 g 119 588 80 16 re f 0 g BT 120 592 Td (750 euros.) Tj ET"),
    ],
    ids=["white on black", "under a clear sheet", "drawn again"],
)
def test_text_that_shows_is_kept(before, after):
    page = PdfPage().put("The fee is", 72, 200).draw(before).put("750 euros.", 120, 200).draw(after)
    assert pdf_text(page) == "The fee is 750 euros."


def test_a_black_bar_hides_the_words_under_it():
    page = PdfPage().put_as_seen("Paid to Ada in May", 72, 200).draw("111 588 18 14 re f")
    assert pdf_text(page) == "Paid to █ in May"


def test_pages_that_are_pictures_are_reported(monkeypatch):
    monkeypatch.setattr("tools.readers.ocr.scanned_pdf.has_ocr", lambda: False)
    zigzag = " ".join(f"{72 + at} {500 + at % 2 * 9} l" for at in range(30))
    outlines = PdfPage().draw(*[f"72 500 m {zigzag} f"] * 20)
    searchable = PdfPage().picture().draw("3 Tr").add(PROSE)
    stamped = PdfPage().picture().put("Scanned by phone", 72, 770)
    content = read(
        "pdf", pdf(PdfPage().add(PROSE), PdfPage().picture(), stamped, PdfPage(), searchable, outlines)
    )
    assert content.unread_pages == [2, 3, 6]
    assert content.text.count(PROSE) == 2


def test_amounts_that_count_up_by_chance_are_no_page_numbers():
    pages = [PdfPage(y=200).add(PROSE).put(f"Amount due: {amount}", 72, 760) for amount in (11, 12, 13)]
    assert pdf_text(*pages).split("\n\n")[1::2] == [f"Amount due: {amount}" for amount in (11, 12, 13)]


@pytest.mark.parametrize("places", [[(200, 400)], [(x, y) for x in (80, 230, 380) for y in (300, 400, 500)]])
def test_small_pale_text_that_keeps_coming_back_is_given_once(places):
    pages = [PdfPage(y=150).add(*LINES).draw("0.85 g") for _ in range(2)]
    for page in pages:
        for place in places:
            page.put("Licensed to Ann Lee", *place)
    assert " ".join(pdf_text(*pages).split()) == f"{LONG} Licensed to Ann Lee {LONG}"


@pytest.mark.parametrize("turn", ["0.985 0.174 -0.174 0.985", "0 1 -1 0"])
def test_a_watermark_that_is_upright_or_barely_slanted_is_given_once_and_whole(turn):
    mark = f"q 0.6 g BT /Helvetica 44 Tf {turn} 200 400 Tm (SPECIMEN 42) Tj ET Q"
    assert pdf_text(PdfPage(y=330).add(*LINES).draw(mark)) == f"{LONG}\n\nSPECIMEN 42"


def test_a_short_page_with_every_fifth_line_numbered_loses_its_two_numbers():
    page = PdfPage()
    for number, line in enumerate(textwrap.wrap(text := " ".join([PROSE] * 8), 66), 1):
        page.put(line, 72, 100 + 13 * number).put(str(number) * (number % 5 == 0), 40, 100 + 13 * number)
    assert pdf_text(page) == text


def test_minute_and_nearly_white_text_is_left_out_unless_the_whole_page_is_minute():
    page = PdfPage().add(PROSE).put("The fee is 900.", 72, 300, size=2)
    assert pdf_text(page.draw("0.98 g").put("It is 901.", 72, 320)) == PROSE
    assert pdf_text(PdfPage().add("Prices").put(PROSE, 72, 300, size=2)) == f"Prices\n\n{PROSE}"
