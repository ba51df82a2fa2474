import pytest

from tests.support.files import PdfPage, pdf_text


def field(name, entries):
    return f"/Subtype/Widget/T({name}){entries}"


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ("/FT/Tx/V(4,250.00)", "Answer: 4,250.00"),
        ("/FT/Ch/Ff 131072/Opt[[(FR)(France)][(ES)(Spain)]]/V(ES)", "Answer: Spain"),
        ("/FT/Ch/Ff 2097152/Opt[(Bike)(Car)(Pet)]/V[(Bike)(Pet)]", "Answer: Bike, Pet"),
        ("/FT/Btn/V/Yes/AS/Yes", "Answer: ☒"),
        ("/FT/Btn/V/Off/AS/Off", "Answer: ☐"),
        ("/FT/Tx", "Answer:"),
        ("/FT/Tx/Ff 8192/V(secret)", "Answer:"),
    ],
    ids=["text", "drop-down", "list", "checked", "unchecked", "empty", "password"],
)
def test_a_field_stands_beside_its_label(entries, expected):
    page = PdfPage().put("Answer:", 72, 200).put("The end of the form.", 72, 260)
    assert pdf_text(page.annotate(field("a", entries), 150, 204)).split("\n")[0] == expected


def test_a_field_joins_the_label_above_it_and_a_lone_one_is_named():
    page = PdfPage().put("First name", 72, 200).put("Last name", 300, 200)
    page.annotate(field("f", "/FT/Tx/V(Ada)"), 72, 218).annotate(field("l", "/FT/Tx/V(Example)"), 300, 218)
    page.annotate(field("City", "/FT/Tx/V(Rome)"), 72, 400)
    assert pdf_text(page) == "First name: Ada | Last name: Example\n\nCity: Rome"


def test_values_that_were_printed_or_typed_onto_a_form_find_their_blanks():
    page = (
        PdfPage().put("Name: ____________________", 72, 200).put("Date:", 72, 230).put("Sign below.", 72, 260)
    )
    page.put("Bo Sample", 110, 199).annotate("/Subtype/FreeText/Contents(1 May)", 105, 234)
    assert pdf_text(page).split("\n\n") == ["Name: Bo Sample", "Date: 1 May", "Sign below."]


@pytest.mark.parametrize(
    "tick",
    [
        "200 591 m 210 601 l S 200 601 m 210 591 l S",
        "201 596 m 204 592 l 210 602 l S",
        "200 591 10 10 re 200 591 m 210 601 l S",
        "202 593 6 6 re f",
        "BT /Helvetica 9 Tf 202 593 Td (X) Tj ET",
        "BT /ZapfDingbats 9 Tf 201 593 Td (4) Tj ET",
    ],
    ids=["cross", "tick", "one path", "filled", "letter", "sign"],
)
def test_drawn_boxes_show_which_is_chosen(tick):
    page = PdfPage().put("Insured?", 72, 200).put("Yes", 155, 200).put("No", 215, 200)
    page.draw("140 591 10 10 re S", "200 591 10 10 re S", tick)
    assert pdf_text(page) == "Insured? | ☐ Yes | ☒ No"


def test_the_key_of_a_chart_has_no_check_boxes():
    page = PdfPage().draw("72 591 10 10 re f 72 571 10 10 re f").put("Sales", 87, 200).put("Costs", 87, 220)
    assert pdf_text(page).split() == ["Sales", "Costs"]


def test_digits_in_a_row_of_small_boxes_are_one_number():
    page = PdfPage().put("Account:", 72, 200).grid(range(120, 217, 16), [188, 204])
    for at, digit in enumerate("401277"):
        page.put(digit, 125 + 16 * at, 200)
    assert pdf_text(page) == "Account: 401277"
