import pytest

from memory.errors import ThreadkeepError
from tests.support.files import PROSE, PdfPage, outline_of, pdf
from tools.readers import limits
from tools.readers.formats import read


def test_bookmarks_point_at_their_headings_and_not_at_the_page_top():
    first = PdfPage().add(PROSE).add("1 Orders").add(PROSE).add("1.1 Refunds").add(PROSE)
    second = PdfPage().add(PROSE).add("2 Returns").add(PROSE)
    marks = [("Orders", 0, [("Refunds", 0, [])]), ("Returns", 1, [])]
    content = read("pdf", pdf(first, second, bookmarks=marks))
    assert [
        (each.level, content.text[each.start :].split("\n")[0], each.page) for each in content.outline
    ] == [
        (1, "1 Orders", 1),
        (2, "1.1 Refunds", 1),
        (1, "2 Returns", 2),
    ]
    assert outline_of(content) == [(1, "1 Orders"), (2, "1.1 Refunds"), (1, "2 Returns")]


def test_without_bookmarks_type_size_gives_the_outline():
    page = PdfPage().add("Handbook", size=22).add("Orders", size=16).add(PROSE)
    page.add("Late orders", size=13).add(PROSE).add("1. Call us", "2. Wait").add("Returns", size=16).add(
        PROSE
    )
    expected = [(1, "Handbook"), (2, "Orders"), (3, "Late orders"), (2, "Returns")]
    assert outline_of(read("pdf", pdf(page))) == expected


def test_running_lines_go_and_headings_at_the_page_top_stay():
    pages = [
        PdfPage(y=70)
        .put("Acme handbook", 72, 40)
        .add(f"Chapter {number}", size=14)
        .add(f"{PROSE} {number * 7}.")
        .put(f"Page {number} of 6", 280, 760)
        for number in range(1, 7)
    ]
    content = read("pdf", pdf(*pages))
    assert content.text == "\n\n".join(f"Chapter {n}\n\n{PROSE} {n * 7}." for n in range(1, 7))
    assert [section.page for section in content.outline] == [1, 2, 3, 4, 5, 6]


def test_a_cover_with_other_margins_loses_its_header_and_keeps_its_title():
    cover = PdfPage().put("Acme handbook", 72, 28).put("Acme handbook", 72, 100, size=22)
    pages = [PdfPage(y=200).put("Acme handbook", 72, 44).add(PROSE) for _ in range(4)]
    assert read("pdf", pdf(cover, *pages)).text == "\n\n".join(["Acme handbook", *[PROSE] * 4])


def test_a_header_that_names_the_section_is_known_by_its_page_number():
    pages = [
        PdfPage(y=200).put(str(number), 72, 40, bold=True).put(name, 450, 40, bold=True).add(PROSE)
        for number, name in enumerate(["ORDERS", "REFUNDS", "RETURNS", "PRIVACY"], 11)
    ]
    assert read("pdf", pdf(*pages)).text == "\n\n".join([PROSE] * 4)


@pytest.mark.parametrize("order", ["by column", "by row", "right first"])
@pytest.mark.parametrize("is_turned", [False, True])
def test_columns_are_read_one_at_a_time(order, is_turned):
    places = [(column, row) for column in range(2) for row in range(8)]
    keys = {"by column": None, "by row": lambda place: place[::-1], "right first": lambda place: -place[0]}
    page = PdfPage(is_turned=is_turned).put("A title that runs across both columns of the page", 150, 90, 16)
    for column, row in sorted(places, key=keys[order]):
        page.put(f"words of column {column} in row {row} go on and on", 72 + 240 * column, 130 + 12 * row)
    words = " ".join(read("pdf", pdf(page)).text.split())
    assert words.endswith(
        "page " + " ".join(f"words of column {c} in row {r} go on and on" for c, r in places)
    )


def test_a_ruled_table_keeps_wrapped_and_empty_cells():
    page = PdfPage().grid([70, 200, 300, 400], [100, 120, 150])
    page.put("Item", 75, 114).put("2023", 205, 114).put("2024", 305, 114)
    page.put("Sales of spare", 75, 132).put("parts", 75, 144).put("17", 305, 138)
    assert read("pdf", pdf(page)).text == "Item | 2023 | 2024\nSales of spare parts |  | 17"


@pytest.mark.parametrize("is_right_aligned", [False, True])
def test_a_table_without_rules_keeps_its_rows_and_empty_cells(is_right_aligned):
    page = PdfPage()
    rows = [
        ("", "2022", "2023", "2024"),
        ("Spare parts", "5", "1200", "34"),
        ("Repairs", "", "17", "410"),
        ("Fees", "800", "", "9"),
        ("Rent", "61", "", ""),
    ]
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            shift = 5.56 * len(cell) if is_right_aligned and column else 0
            page.put(cell, 72 + 120 * column - shift, 200 + 14 * row)
    assert read("pdf", pdf(page)).text == "\n".join(" | ".join(cells) for cells in rows)


def test_the_entries_of_an_index_stay_on_their_own_lines():
    entries = ["Address, 4", "Bills, 12", "Cancelling an order by phone, 7", "Cards, 3", "Delays, 9"]
    entries += ["Fees, 2", "Gift vouchers, 15", "Hours, 1"]
    assert read("pdf", pdf(PdfPage().add(*entries))).text == "\n".join(entries)


def test_an_indented_line_that_ends_a_sentence_goes_on_only_if_the_next_one_is_full():
    first = "Orders that are placed before noon leave on day 1."
    full = "Orders that are placed before noon leave on day 100."
    for second, gap in ((full, " "), ("Note: not on Sundays.", "\n")):
        page = PdfPage().put(first, 72 + 2 * 5.56, 200).put(second, 72, 212)
        assert read("pdf", pdf(page)).text == first + gap + second


def test_lines_are_joined_across_hyphens_and_pages():
    first = PdfPage().add(
        "Our well-known policy covers every order that is placed in the ware-",
        "house, and it has been in force for so long that it is by now well-",
        "known to all of the people who have ever bought anything from the",
    )
    content = read("pdf", pdf(first, PdfPage().add("shop in the High Street.")))
    assert "in the warehouse, and" in content.text
    assert "by now well-known to all" in content.text
    assert content.page_at(content.text.index("from the shop")) == 1
    assert content.page_at(content.text.index("shop")) == 2


def test_a_scanned_page_among_others_is_marked():
    content = read("pdf", pdf(PdfPage().add(PROSE), PdfPage().picture(), PdfPage(), PdfPage().add("End.")))
    assert content.text == f"{PROSE}\n\n[This page is an image without text.]\n\nEnd."
    assert content.page_at(content.text.index("End.")) == 4


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (pdf(PdfPage().picture()), "scanned_document"),
        (pdf(*(PdfPage().picture().put("Scanned by phone", 72, 770) for _ in range(3))), "scanned_document"),
        (pdf(PdfPage()), "empty_document"),
        (pdf(PdfPage().add(PROSE), locked=True), "encrypted_document"),
        (pdf(PdfPage().add(PROSE))[:150], "damaged_document"),
        (pdf(*[PdfPage()] * (limits.PAGES + 1)), "too_large"),
    ],
    ids=["scan", "stamped scan", "blank", "encrypted", "cut off", "too many pages"],
)
def test_an_unreadable_file_names_the_cause(data, code):
    with pytest.raises(ThreadkeepError) as refusal:
        read("pdf", data)
    assert refusal.value.code == code
