import pytest

from tests.support.files import PdfPage, pdf_text


def line(operators):
    return PdfPage().draw(f"BT /Helvetica 10 Tf 72 600 Td {operators} ET")


def shifted(text, rise):
    return f"/Helvetica 7 Tf {rise} Ts ({text}) Tj /Helvetica 10 Tf 0 Ts"


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        (
            f"(It is $250) Tj {shifted('1', 4)} ( for 10) Tj {shifted('-6', 4)} ( g.) Tj",
            "It is $250¹ for 10⁻⁶ g.",
        ),
        (f"(H) Tj {shifted('2', -2)} (O at V) Tj {shifted('max', -2)}", "H₂O at V_(max)"),
        (f"(the 21) Tj {shifted('st', 4)} ( of May) Tj", "the 21st of May"),
        (f"{shifted('3', 4)} ( Without tax.) Tj", "³ Without tax."),
        ("(50 ) Tj /Symbol 10 Tf (m) Tj /Helvetica 10 Tf (g ) Tj /Symbol 10 Tf (\\243) Tj", "50 µg ≤"),
        ("(10) Tj 4 Ts (6) Tj", "10⁶"),
        ("(Paid ) Tj /ZapfDingbats 10 Tf (3) Tj", "Paid ✓"),
    ],
)
def test_signs_and_shifted_text_are_written_as_they_show(operators, expected):
    assert pdf_text(line(operators)) == expected


def test_ligatures_become_their_letters():
    assert pdf_text(PdfPage().put_as_seen("the \ufb01rst o\ufb03ce", 72, 200)) == "the first office"


def test_a_fraction_is_written_on_its_line():
    page = PdfPage().put("Take", 72, 200).put("1", 100, 195, 7).draw("0.4 w 99 595 m 105 595 l S")
    page.put("3", 100, 204, 7).put("of it.", 109, 200)
    assert pdf_text(page) == "Take 1/3 of it."


@pytest.mark.parametrize(
    ("drawing", "expected"),
    [
        ("92 595 m 107 595 l S", "Pay ~~900~~ 750 now"),
        ("92 594.7 15 0.6 re f", "Pay ~~900~~ 750 now"),
        ("92 591 m 107 600 l S", "Pay ~~900~~ 750 now"),
        ("92 595 m 97 595 l S", "Pay ~~9~~00 750 now"),
        ("92 590 m 107 590 l S", "Pay 900 750 now"),
        ("20 595 m 590 595 l S", "Pay 900 750 now"),
    ],
    ids=["line", "thin bar", "slanted", "part of a word", "underline", "line across the page"],
)
def test_only_a_line_through_the_text_strikes_it_out(drawing, expected):
    assert pdf_text(PdfPage().put_as_seen("Pay 900 750 now", 72, 200).draw("0.5 w", drawing)) == expected


def test_a_reviewer_can_strike_text_out():
    page = PdfPage().put_as_seen("It is not due", 72, 200).annotate("/Subtype/StrikeOut", 102, 202, 15, 10)
    assert pdf_text(page) == "It is ~~not~~ due"


def test_a_strike_that_touches_the_walls_of_its_cell_starts_no_row():
    page = PdfPage().grid([70, 90, 140], [100, 120, 140]).draw("0.5 w 71 661 m 89 661 l S")
    page.put("No", 72, 114).put("Sum", 95, 114).put("Mat", 72, 134).put("15", 95, 134)
    assert pdf_text(page) == "No | Sum\n~~Mat~~ | 15"


def test_a_raised_digit_that_is_drawn_last_finds_its_word():
    page = PdfPage().put_as_seen("Up to 10", 72, 200).put("a month.", 119, 200).put("Then it ends.", 72, 240)
    assert pdf_text(page.put("6", 112.3, 196, 7)) == "Up to 10⁶ a month.\n\nThen it ends."


def test_the_line_of_a_sum_makes_no_fraction():
    page = PdfPage().put("100", 200, 186).put("250", 200, 200).draw("0.5 w 199 589 m 218 589 l S")
    assert pdf_text(page.put("350", 200, 214)).split() == ["100", "250", "350"]
