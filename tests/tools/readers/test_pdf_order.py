import textwrap

import pytest

from tests.support.files import PROSE, PdfPage, pdf_text


@pytest.mark.parametrize(
    "pieces",
    [
        ["مدة الضمان ", "24", " شهرا."],
        ["السعر ", "1,250.50", " لجهاز ", "iPhone 15 Pro", " فقط"],
        ["המחיר הוא ", "250", " שקלים עד ", "31.12.2027", "."],
    ],
)
def test_right_to_left_text_is_read_in_order_with_its_numbers_and_latin_words(pieces):
    seen = "".join(piece if at % 2 else piece[::-1] for at, piece in reversed(list(enumerate(pieces))))
    assert pdf_text(PdfPage().put_as_seen(seen, 200, 200)) == "".join(pieces)


def test_hebrew_inside_an_english_sentence_is_turned_alone():
    page = PdfPage().put_as_seen(f"The sign says {'שלום עולם'[::-1]} in Hebrew.", 72, 200)
    assert pdf_text(page) == "The sign says שלום עולם in Hebrew."


def test_a_right_to_left_table_starts_at_its_right():
    rows, page = (
        [("الصنف", "الكمية"), ("قلم", "12"), ("دفتر", "7")],
        PdfPage().grid([200, 300, 400], range(188, 237, 16)),
    )
    for at, cells in enumerate(rows):
        for cell, right in zip(cells, (395, 295), strict=True):
            page.put_as_seen(cell if cell.isdigit() else cell[::-1], right - 5 * len(cell), 200 + 16 * at)
    assert pdf_text(page) == "\n".join(map(" | ".join, rows))


def column(name, x, y, count=8):
    return [(f"line {at} of {name} goes on with words", x, y + 12 * at) for at in range(count)]


@pytest.mark.parametrize("by_row", [False, True])
def test_three_columns_above_two_are_read_in_order(by_row):
    lines = [line for at in range(3) for line in column(f"top {at}", 40 + 180 * at, 100)]
    lines.append(
        (
            "A heading that runs across the whole page, from the left margin all the way to the right one",
            40,
            220,
        )
    )
    lines += [
        line for at in range(2) for line in column(f"the second part's column {at}", 40 + 280 * at, 250)
    ]
    page = PdfPage()
    for line in sorted(lines, key=lambda line: line[2]) if by_row else lines:
        page.put(*line)
    assert pdf_text(page).split() == " ".join(text for text, _, _ in lines).split()


def test_a_line_that_runs_into_the_gutter_stays_in_its_column():
    left, right = column("the left", 72, 100, 12), column("the right", 260, 100, 12)
    left[5] = (f"{left[5][0]} and an address", *left[5][1:])
    lines, page = left + right[:4] + right[7:], PdfPage()
    for line in sorted(lines, key=lambda line: line[2]):
        page.put(*line)
    assert pdf_text(page).split() == " ".join(text for text, _, _ in lines).split()


def test_the_wide_gaps_of_justified_lines_part_no_cells():
    page = PdfPage().put_as_seen("The parties agree on all of the following", 72, 200)
    for y, words in (
        (212, ("extraordinary", "and", "additional")),
        (224, ("environmental", "tax", "provisions")),
    ):
        for word, x in zip(words, (72, 174.5, 227), strict=True):
            page.put_as_seen(word, x, y)
    assert pdf_text(page).endswith("following extraordinary and additional environmental tax provisions")


@pytest.mark.parametrize(
    ("head", "tail", "word"),
    [
        ("docu-", "ment", "document"),
        ("third-", "party", "third-party"),
        ("2026-", "2027", "2026-2027"),
        ("non-", "EU", "non-EU"),
        ("pre-", "and post-sale", "pre- and post-sale"),
        ("https://example.com/ab-", "out", "https://example.com/ab-out"),
    ],
)
def test_a_broken_word_keeps_only_a_hyphen_of_its_own(head, tail, word):
    start = "These are the terms that apply to every"
    assert pdf_text(PdfPage().add(f"{start} {head}", f"{tail} order.")) == f"{start} {word} order."


def test_a_word_is_made_whole_across_a_footnote():
    first = (
        PdfPage(y=640)
        .add("Every order that is placed before noon leaves the ware-")
        .add("See the terms.", size=8)
    )
    text = pdf_text(first, PdfPage().add("house on the same day."))
    assert text.split("\n\n")[0].endswith("leaves the warehouse")
    assert text.split("\n\n")[1:] == ["See the terms.", "on the same day."]


def test_cells_of_prose_side_by_side_are_not_taken_for_columns():
    cells = [column(f"cell {at}", 72 + 240 * (at % 2), 200 + 60 * (at // 2), 4) for at in range(6)]
    page = PdfPage()
    for line in (lines := [line for cell in cells for line in cell]):
        page.put(*line)
    assert pdf_text(page).split() == " ".join(text for text, _, _ in lines).split()


def test_a_column_starts_at_its_bullets_and_not_at_their_indented_lines():
    right = [
        (text, x + 9 * bool(at % 3), y) for at, (text, x, y) in enumerate(column("the right", 300, 100, 12))
    ]
    lines, page = column("the left", 72, 100, 12) + right, PdfPage()
    for line in sorted(lines, key=lambda line: line[2]):
        page.put(*line)
    assert pdf_text(page).split() == " ".join(text for text, _, _ in lines).split()


def drawn_across(columns):
    page = PdfPage()
    for at in range(max(map(len, columns))):
        for place, lines in enumerate(columns):
            for line in lines[at : at + 1]:
                page.put(line, 60 + place * 500 // len(columns), 200 + 13 * at)
    return page


@pytest.mark.parametrize(
    "columns",
    [
        [textwrap.wrap(f"{name} {PROSE.lower()}", 20) for name in ("Most", "Some", "Few")],
        [
            [f"{side} clause {at} sets the rent for the flat." for at in range(8)]
            for side in ("Left", "Right")
        ],
    ],
    ids=["narrow", "a sentence a line"],
)
def test_columns_that_look_like_a_table_are_read_one_at_a_time(columns):
    assert pdf_text(drawn_across(columns)).split() == " ".join(map(" ".join, columns)).split()


@pytest.mark.parametrize(
    "rows",
    [
        [("Fault", "Remedy"), *[("The pump does not start at all.", "Check the fuse and the cable.")] * 7],
        [("does not start up", "check the main fuse")] * 7,
    ],
)
def test_a_table_of_phrases_keeps_its_rows(rows):
    assert pdf_text(drawn_across(list(zip(*rows, strict=True)))) == "\n".join(map(" | ".join, rows))


def test_the_lines_of_a_narrow_column_are_rejoined():
    assert pdf_text(PdfPage().add(*textwrap.wrap(PROSE, 20))) == PROSE
