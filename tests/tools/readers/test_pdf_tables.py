import random
from itertools import accumulate, product

import pytest

from tests.support.files import PROSE, PdfPage, pdf, pdf_text
from tools.readers.formats import read
from tools.tables.grids import find_grids


def with_rows(page, rows, xs, y=200, step=16):
    for at, cells in enumerate(rows):
        for cell, x in zip(cells, xs, strict=True):
            if cell:
                page.put(cell, x, y + step * at)
    return page


def written(rows):
    return "\n".join(map(" | ".join, rows))


def test_figures_that_are_parted_only_by_letter_spacing_stay_apart():
    rows = [("Depot", "Vans", "Bikes"), ("North", "12", "17"), ("East", "19", "25"), ("South", "", "")]
    page = with_rows(PdfPage(), rows, (72, 150, 200)).draw("BT 44.44 Tc 150 544 Td (30) Tj ET")
    assert pdf_text(page) == written([*rows[:3], ("South", "3", "0")])


def test_a_figure_set_right_stays_apart_from_the_text_set_left_beside_it():
    rows = [
        ("Name", "Qty", "Code"),
        ("Ann Lee", "3", "7 B"),
        ("Bo Sample", "12", "00501"),
        ("Cy Test", "", "9"),
    ]
    page = PdfPage()
    for at, (name, count, code) in enumerate(rows):
        y = 200 + 14 * at
        page.put(name, 72, y).put(count, 198 - 5.56 * len(count) if at else 155, y).put(code, 201, y)
    assert pdf_text(page) == written(rows)


def test_sparse_cells_stay_under_their_headings():
    rows = [
        ("Item", "Ordered", "Returned", "Lost"),
        ("Bolts", "450", "", ""),
        ("Nuts", "", "23", ""),
        ("Pins", "", "", "9"),
    ]
    assert pdf_text(with_rows(PdfPage(), rows, (72, 130, 172, 260))) == written(rows)


def test_lists_in_boxes_side_by_side_keep_their_lines():
    page = PdfPage().grid([70, 270, 470], [180, 260])
    mayor, measure = (
        [("Ada Example", "247"), ("Bo Sample", "69"), ("Cy Test", "12")],
        [("MEASURE 1", ""), ("YES", "104"), ("NO", "214")],
    )
    with_rows(with_rows(page, mayor, (75, 240)), measure, (275, 440))
    assert pdf_text(page).replace("\n\n", "\n") == written([*mayor, ("MEASURE 1",), *measure[1:]])


def test_rules_around_groups_of_columns_do_not_cut_rows_apart():
    rows = [("Region", "Men", "Women", "Boys", "Girls")]
    rows += [
        (name, *(str(10 * at + column) for column in range(4)))
        for at, name in enumerate(["North", "South", "East"], 1)
    ]
    page = PdfPage().grid([70, 170, 290, 410], [188, 204, 256])
    assert pdf_text(with_rows(page, rows, (75, 175, 235, 295, 355))) == written(rows)


@pytest.mark.parametrize("is_ruled", [False, True])
def test_two_header_rows_become_one(is_ruled):
    rows = [("Region", "Q1", "Q2", "Q1", "Q2"), ("North", "1", "2", "3", "4"), ("South", "5", "6", "7", "8")]
    page = with_rows(PdfPage().put("2025", 196, 184).put("2026", 316, 184), rows, (75, 170, 230, 290, 350))
    if is_ruled:
        page.grid([70, 150, 270, 390], [172, 188]).grid([70, 150, 210, 270, 330, 390], [188, 204, 220, 236])
    assert pdf_text(page) == written([("Region", "2025 Q1", "2025 Q2", "2026 Q1", "2026 Q2"), *rows[1:]])


def test_a_name_that_spans_rows_is_repeated_and_an_amount_is_not():
    page = PdfPage().grid([70, 150, 230, 310], [188, 204, 236]).draw("150 572 m 230 572 l S")
    with_rows(page, [("Shop", "Item", "Fee"), ("North", "Tent", "50"), ("", "Mat", "")], (75, 155, 235))
    assert pdf_text(page) == "Shop | Item | Fee\nNorth | Tent | 50\nNorth | Mat | ↑"


def test_a_row_that_is_ruled_only_at_its_ends_keeps_its_cells():
    rows = [("Name", "Note", "Sum"), ("Ann", "late", "12"), ("Bo", "", "7"), ("Cy", "paid", "3")]
    page = PdfPage().grid([70, 150, 230, 310], [188, 204, 220]).grid([70, 310], [220, 236])
    page.grid([70, 150, 230, 310], [236, 252])
    assert pdf_text(with_rows(page, rows, (75, 155, 235))) == written(rows)


@pytest.mark.parametrize("is_ruled", [False, True])
@pytest.mark.parametrize("repeats_header", [False, True])
def test_a_table_over_three_pages_is_one_table_with_one_header(is_ruled, repeats_header):
    rng, header, pages = random.Random(0), ("Order", "Status", "Amount"), []
    records = [
        (f"A-{at}", rng.choice(["paid", "refunded", ""]), str(rng.randrange(999))) for at in range(100)
    ]
    for number, start in enumerate(range(0, 100, 40), 1):
        rows = [header] * (repeats_header or not start) + records[start : start + 40]
        page = with_rows(PdfPage().put(f"Page {number} of 3", 280, 770), rows, (75, 200, 320), y=72)
        pages.append(page.grid([70, 195, 315, 400], range(60, 61 + 16 * len(rows), 16)) if is_ruled else page)
    content = read("pdf", pdf(*pages))
    (grid,) = find_grids(content.text, (), is_spreadsheet=False)
    assert tuple(grid.names) == header
    assert [tuple(cells) for _, cells in grid.rows(content.text)] == records
    assert [content.page_at(content.text.index(f"A-{at} ")) for at in (39, 40, 80)] == [1, 2, 3]


def test_a_table_with_another_header_on_the_next_page_stays_apart():
    first, second = (
        [("Item", "Sum"), ("Tent", "5"), ("Mat", "7")],
        [("Name", "Age"), ("Ann", "30"), ("Bo", "41")],
    )
    pages = (with_rows(PdfPage(), rows, (75, 200)) for rows in (first, second))
    assert pdf_text(*pages) == f"{written(first)}\n\n{written(second)}"


def test_a_table_of_contents_is_no_table():
    entries = [f"{title} {'. ' * 60}{page}" for title, page in [("Orders", 1), ("Fees", 4), ("Returns", 12)]]
    assert pdf_text(PdfPage().add(*entries).add(PROSE)) == "\n".join(entries) + f"\n\n{PROSE}"


@pytest.mark.parametrize("seed", range(40))
def test_cells_come_back_however_a_table_is_ruled_aligned_and_drawn(seed):
    rng = random.Random(seed)
    kinds = [["Ann Lee", "Bo", "hex nuts"], ["3", "450", "(35.10)"], ["5 May 2027", ""], ["paid", "open", ""]]
    rows = [("Item", "Net total", "Due", "Status"), *(tuple(map(rng.choice, kinds)) for _ in range(6))]
    xs, step = list(accumulate([70, *(rng.choice([56, 90]) for _ in kinds)])), rng.choice([13, 22])
    ys, shares = [190 + step * at for at in range(len(rows) + 1)], [0, *rng.choices([0, 0.5, 1], k=3)]
    page, places = PdfPage(), list(product(range(len(rows)), range(len(kinds))))
    for row, at in rng.choice([places, sorted(places, key=lambda place: place[::-1])]):
        room = xs[at + 1] - xs[at] - 6 - 5 * len(rows[row][at])
        page.put_as_seen(rows[row][at], xs[at] + 3 + shares[at] * room, ys[row] + step / 2 + 3)
    rules = rng.choice([[], ys, [*ys[:2], ys[-1]]])
    page.draw(*(f"70 {792 - y} m {xs[-1]} {792 - y} l S" for y in rules))
    assert pdf_text(page.grid(xs, rules) if rules and rng.random() < 0.5 else page) == written(rows)


def test_figures_that_nearly_touch_across_a_rule_stay_in_their_cells():
    page = PdfPage().grid([70, 100, 130], [188, 204, 220]).put("A", 72, 200).put("B", 102, 200)
    assert pdf_text(page.put("12", 88, 216).put("34", 100.5, 216)) == "A | B\n12 | 34"


ORDERS = [
    ("Order", "Country", "Status", "Sum"),
    ("O-100", "Spain", "paid", "140"),
    ("O-101", "Germany", "pending", "399"),
    ("O-102", "Peru", "on hold", "58"),
    ("O-103", "Germany", "paid", "7"),
    ("O-104", "Japan", "pending", "21"),
]


@pytest.mark.parametrize("gap", [-4, 0, 2, 3, 5])
def test_cells_that_touch_or_are_a_space_apart_keep_to_their_columns(gap):
    page = PdfPage()
    for at, row in enumerate(ORDERS):
        for cell, x in zip(row, (72, 102, 137 + gap, 177 + gap), strict=True):
            page.put_as_seen(cell, x, 200 + 13 * at)
    assert pdf_text(page) == written(ORDERS)


def test_a_number_that_is_drawn_in_two_parts_stays_whole():
    page = PdfPage()
    for at, (name, count) in enumerate([("Nuts", "3"), ("Pins", "7"), ("Bolts", "12"), ("Nails", "9")]):
        page.put_as_seen(name, 72, 200 + 13 * at)
        for place, digit in enumerate(count, -len(count)):
            page.put_as_seen(digit, 160 + 5 * place, 200 + 13 * at)
    assert pdf_text(page) == "Nuts | 3\nPins | 7\nBolts | 12\nNails | 9"


def test_a_browsers_header_and_footer_are_no_rows_of_the_table_that_they_touch():
    header, records = ORDERS[0], [(f"O-{at}", "Peru", "paid", str(7 * at)) for at in range(135)]
    pages = [
        with_rows(PdfPage(), [header, *records[45 * at : 45 * at + 45]], (30, 90, 150, 210), y=39)
        .put("3/5/27", 24, 22, size=8)
        .put("Report", 300, 22, size=8)
        .put("example.com/orders", 24, 775, size=8)
        .put(f"{at + 1}/3", 570, 775, size=8)
        for at in range(3)
    ]
    assert pdf_text(*pages) == written([header, *records]) + "\n\n3/5/27 | Report"


@pytest.mark.parametrize(
    "rows",
    [
        [("Cy Test", "3", "late"), ("de Vries", "5", ""), ("Bo", "", ""), ("van Dam", "12", "paid")],
        [("Ann Lee", "3", "late"), ("Bo", "0", ""), ("eBay", "", ""), ("Cy Test", "12", "paid")],
        [("Ann Lee", "A", "late"), ("de Vries", "B", "paid"), ("Cy Test", "C", ""), ("van Dam", "D", "late")],
        [("Cy Test", "late", "paid"), ("de Vries", "", "open"), ("de Vries", "", "open")],
    ],
)
def test_a_row_that_starts_in_lower_case_is_a_row_of_its_own(rows):
    rows = [("Name", "Code", "Note"), *rows]
    assert pdf_text(with_rows(PdfPage(), rows, (72, 150, 200), step=12)) == written(rows)


def test_two_tables_close_together_keep_their_own_columns():
    scores = [("Name", "Q1", "Q2"), ("Ann", "1", "0"), ("Bo", "2", "4"), ("Cy", "10", "7")]
    page = with_rows(with_rows(PdfPage(), ORDERS, (130, 240, 350, 460)), scores, (72, 112, 136), y=308)
    assert pdf_text(page) == f"{written(ORDERS)}\n\n{written(scores)}"


def test_an_address_and_the_dates_beside_it_come_before_the_table_below():
    page = with_rows(PdfPage(), [("Mara Lind",), ("High Street",), ("Leeds",)], (72,), y=120)
    with_rows(page, [("Sent in May",), ("Due in June",)], (300,), y=120)
    text = pdf_text(with_rows(page, ORDERS, (72, 200, 300, 400)))
    assert text.endswith(f"Due in June\n\n{written(ORDERS)}")


def test_a_label_keeps_apart_from_the_next_label_on_its_line():
    assert (
        pdf_text(PdfPage().put("Bill to:", 72, 200).put("Date: 3 May", 300, 200)) == "Bill to: | Date: 3 May"
    )


def test_a_tight_table_of_two_columns_is_a_table():
    rows = [("Code", "Qty"), ("A100", "12"), ("A200", "7"), ("A300", "450")]
    assert pdf_text(with_rows(PdfPage(), rows, (72, 98.7))) == written(rows)


def test_the_justified_text_of_a_cell_stays_in_it():
    rows = [
        ("Part", "Use", "Stock"),
        ("Gasket", "", "4"),
        ("", "housing against water", ""),
        ("Valve", "spare", "0"),
    ]
    page = with_rows(PdfPage(), rows, (72, 150, 280), step=12)
    page.draw("BT 15 Tw 150 580 Td (seals the pump) Tj ET")
    assert pdf_text(page) == written(
        [rows[0], ("Gasket", "seals the pump housing against water", "4"), rows[3]]
    )


def test_columns_that_nearly_touch_in_every_row_stay_apart():
    rows = [("Name", "No.", "Due"), *((name, "4471", "2027-05-09") for name in ("Ann", "Bo", "Cy"))]
    assert pdf_text(with_rows(PdfPage(), rows, (72, 150, 174))) == written(rows)


@pytest.mark.parametrize("count", [3, 4])
def test_a_single_row_under_a_centred_header_is_a_table(count):
    page, rows = PdfPage(), [row[:count] for row in ORDERS[:2]]
    for name, x in zip(rows[0], (76, 114, 162, 200), strict=False):
        page.put(name, x, 184, bold=True)
    assert pdf_text(with_rows(page, rows[1:], (72, 108, 157, 196)[:count])) == written(rows)
