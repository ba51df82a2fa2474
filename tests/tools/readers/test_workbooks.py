import random
import struct
from datetime import date
from decimal import Decimal

import pytest

from memory.errors import ThreadkeepError
from tests.support.files import outline_of
from tests.support.office import compound_file, xlsx_file, zip_file
from tools.readers.formats import read
from tools.readers.workbook.number_formats import number_text


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.075, "0.0%", "7.5%"),
        (0.07512, "0%", "7.5120%"),
        (1234.5, '"€"#,##0.00', "€1,234.50"),
        (-1234.5, "#,##0.00\\ [$€-407];[Red]\\(#,##0.00\\)", "-1,234.50 €"),
        (1234.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$1,234.50"),
        (501, "00000", "00501"),
        (12345678, "000-00-0000", "012-34-5678"),
        (2.5, '0.0 "days"', "2.5 days"),
        (2.5, "General\\ \\k\\g", "2.5 kg"),
        (1.234, "General", "1.2340"),
        (1234, "#,##0", "1234"),
        (0.1 + 0.2, "", "0.3"),
        (19.9951, "0.00", "19.9951"),
        (2_500_000, '0.0,,"M"', "2500000"),
        (1.5e-7, "0.00E+00", "0.00000015"),
        (0.75, "# ?/?", "0.75"),
        (45356, "dd/mm/yy", "2024-03-05"),
        (45356, '[$-804]yyyy"年"m"月"', "2024-03-05"),
        (45356.6041666667, "m/d/yy h:mm AM/PM", "2024-03-05 14:30"),
        (0.5, "h:mm:ss", "12:00:00"),
        (1.5, "[h]:mm", "36:00"),
        (-3, "d.m.yyyy", "-3"),
    ],
)
def test_a_number_keeps_its_meaning(value, code, text):
    assert number_text(float(value), code) == text


def test_no_format_rounds_a_number():
    chance = random.Random(1)
    for _ in range(2000):
        value = Decimal(chance.randint(-(10**7), 10**7)).scaleb(-chance.randint(0, 7))
        code = chance.choice(["General", "0", "0.00", "#,##0", "$#,##0.0;($#,##0.0)", "0.0E+00", "#,##0,"])
        assert Decimal(number_text(float(value), code).replace(",", "").replace("$", "")) == value


def text_of(*rows, merged=()):
    """Return what is read below the heading of a sheet with these rows."""

    def fill(book):
        sheet = book.add_worksheet("S")
        for cells in merged:
            sheet.merge_range(cells, None)
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)

    return read("xlsx", xlsx_file(fill)).text.removeprefix("S\n\n")


def test_each_sheet_is_a_section_and_a_hidden_one_says_so():
    def fill(book):
        orders, _, rates = map(book.add_worksheet, ("Orders", "Blank", "Rates"))
        orders.write_row("B2", ["Day", "Paid", "Note", "Fee"])
        orders.write("B3", date(2024, 3, 5), book.add_format({"num_format": 14}))
        orders.write("C3", True)
        orders.write_rich_string("D3", "10", book.add_format({"font_script": 1}), "6", "\nunits")
        orders.write("E3", 900, book.add_format({"font_strikeout": True}))
        orders.write_comment("E3", "Waived")
        orders.write_formula("C4", "=1/0", None, "#DIV/0!")
        orders.write_formula("D4", "=2*3", None, 6)
        orders.write_formula("E4", "=SUM(E3:E3)")
        rates.write("A1", "Margin\r\nis 12")
        rates.hide()

    content = read("xlsx", xlsx_file(fill, date_1904=True))
    assert outline_of(content) == [(1, "Orders"), (1, "Rates (hidden sheet)")]
    assert content.text.split("\n\n") == [
        "Orders",
        "Day | Paid | Note | Fee\n"
        "2024-03-05 | TRUE | 10⁶ units | ~~900~~\n"
        " | #DIV/0! | 6 | [not calculated: =SUM(E3:E3)]",
        "Comment on 2024-03-05, ~~900~~: Waived",
        "Rates (hidden sheet)",
        "Margin is 12",
    ]


def test_titles_and_notes_stand_apart_and_an_empty_row_does_not_end_a_table():
    header = ["Item", "Town", "Count", "Price"]
    rows = [
        ["Stock"],
        ["Printed:", "Monday"],
        header,
        ["Nuts", "Ulm", 3, 4],
        [],
        ["Figs", None, 5, 6],
        [],
        ["Net."],
    ]
    assert text_of(*rows).split("\n\n") == [
        "Stock\nPrinted: Monday",
        "Item | Town | Count | Price\nNuts | Ulm | 3 | 4\nFigs |  | 5 | 6",
        "Net.",
    ]


def test_tables_above_and_beside_each_other_stay_apart():
    assert text_of(
        ["Item", "Count", None, "Tax", "Rate"],
        ["Nuts", 3, None, "Low", 7],
        ["Figs", 5],
        [],
        ["Staff"],
        ["Name", "Age"],
        ["Ada", 36],
    ).split("\n\n") == [
        "Item | Count\nNuts | 3\nFigs | 5",
        "Staff",
        "Name | Age\nAda | 36",
        "Tax | Rate\nLow | 7",
    ]


def test_merged_labels_reach_each_row_and_column_and_a_merged_amount_counts_once():
    rows = [["Region", 2023, None, "Budget"], [None, "Q1", "Q2"], ["North", 1, 2, 50], [None, 3, 4]]
    assert text_of(*rows, merged=["A1:A2", "B1:C1", "D1:D2", "A3:A4", "D3:D4"]).split("\n") == [
        "Region | 2023 Q1 | 2023 Q2 | Budget",
        "North | 1 | 2 | 50",
        "North | 3 | 4 | ",
    ]


def xls_file(*first_records):
    """Return an XLS file whose one hidden sheet has a label and a percentage."""

    def record(kind, layout="", *values):
        return struct.pack(f"<HH{layout}", kind, struct.calcsize(f"<{layout}"), *values)

    start = [record(0x809, "4H8x", 0x600, 5, 3515, 1997), *(record(kind, "6x") for kind in first_records)]
    start += [record(0x31, "5H4xBx5s", 200, 0, 0x7FFF, 400, raised, 5, b"Arial") for raised in (0, 1)]
    start += [record(0xE0, "3H14x", 0, code, kind) for code, kind in ((0, 0xFFF4), (10, 0))]
    head = b"".join(start)
    head += record(0x85, "IBxBx5s", len(head) + 21, 1, 5, b"Rates") + record(0xA)
    cells = record(0xD6, "4Hx2s3H", 0, 0, 1, 2, b"m2", 1, 1, 1) + record(0x203, "3Hd", 0, 1, 1, 0.075)
    stream = head + record(0x809, "4H8x", 0x600, 16, 3515, 1997) + cells + record(0xA)
    return compound_file({"Workbook": stream})


def test_an_old_workbook_is_read_alike():
    assert read("xls", xls_file()).text == "Rates (hidden sheet)\n\nm² | 7.50%"


def test_an_old_workbook_with_a_password_says_so():
    with pytest.raises(ThreadkeepError, match="encrypted"):
        read("xls", xls_file(0x2F))


def ods_file(rows):
    content = f"""<document-content xmlns="urn:office">
        <currency-style name="euro">
            <number decimal-places="2" grouping="true"/><text> €</text></currency-style>
        <style name="price" data-style-name="euro"/>
        <style name="old"><text-properties text-line-through-style="solid"/></style>
        <table name="Prices">{rows}</table></document-content>"""
    return zip_file({"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": content})


def test_an_open_document_workbook_is_read_alike():
    rows = """<table-row number-rows-repeated="2">
        <table-cell value-type="date" date-value="2024-03-05"><p>5.3.24</p></table-cell>
        <table-cell value-type="currency" value="1234.5" style-name="price"><p>1.234,50 €</p></table-cell>
        <table-cell value-type="string"><p><span style-name="old">not</span><s/>paid</p></table-cell>
        </table-row>
        <table-row number-rows-repeated="1048570"><table-cell number-columns-repeated="16384"/></table-row>"""
    assert read("ods", ods_file(rows)).text == "Prices\n\n2024-03-05 | 1,234.50 € | ~~not~~ paid"
    with pytest.raises(ThreadkeepError, match="at most"):
        read("ods", ods_file(rows.replace('"16384"/>', '"16384"><p>x</p></table-cell>')))


def test_an_open_document_workbook_keeps_masks_truth_values_signs_and_text_boxes():
    content = """<document-content><font-face name="Face2" font-family="'Symbol'"/>
        <number-style name="N1"><text>(</text><number min-integer-digits="6">
            <embedded-text position="3">) </embedded-text></number></number-style>
        <boolean-style name="N2"/>
        <style name="phone" data-style-name="N1"/><style name="truth" data-style-name="N2"/>
        <style name="sign"><text-properties font-name="Face2" text-line-through-type="single"/></style>
        <table name="A"><table-row>
        <table-cell value-type="float" value="30123" style-name="phone"/>
        <table-cell value-type="float" value="1" style-name="truth"/>
        <table-cell><p>5 <span style-name="sign">m</span>g</p><frame><p>Ask first.</p></frame></table-cell>
        </table-row></table></document-content>"""
    data = zip_file({"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": content})
    assert read("ods", data).text == "A\n\n(030) 123 | TRUE | 5 ~~µ~~g\n\nAsk first."
