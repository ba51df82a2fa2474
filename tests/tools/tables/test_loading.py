"""Finding tables in a text, and typing their columns."""

import random
from datetime import date, timedelta
from decimal import Decimal

import pytest

from tools.documents.excerpts import Excerpt

CLEAN = {"item": ["Nut", "Bolt", "Pin"], "sold": ["3", "40", "12"], "price": ["1.50", "2.25", "9.00"]}
HEADER, BODY = "item,sold,price\n", "Nut,3,1.50\nBolt,40,2.25\nPin,12,9.00\n"


def column(sheet, *cells, **stated):
    text = "key;value\n" + "".join(f"k{at};{cell}\n" for at, cell in enumerate(cells))
    return sheet(text, **stated).tables["t"].columns[1]


@pytest.mark.parametrize(
    "text",
    [
        f"Stock, March\n\n{HEADER}{BODY}",
        f"Report,,\nExported,2024-03-01,\n,,\n{HEADER}{BODY}",
        f"Goods,Figures,\n{HEADER},pieces,$\n{BODY}",
        f"{HEADER}{BODY}Total,55,12.75\n",
        f"{HEADER}{BODY}\nYhteensä,55,\nSource: our shop\n",
        f"{HEADER}{BODY},55,12.75\nMean,,4.25\n",
        f"{HEADER}Nut,3,1.50\nBolt,40,2.25\nSubtotal,43,3.75\nPin,12,9.00\nGrand total,55,12.75\n",
        f"{HEADER}Nut,3,1.50\n\n{HEADER}Bolt,40,2.25\n\nPin,12,9.00\n",
        f"{HEADER}Nut,3,1.50\nBolt,40,2.25\n\nSmall parts,,\nPin,12,9.00\n",
        f"{HEADER}All in total,55,12.75\n{BODY}",
        f"{HEADER}{BODY}Keskiarvo,,4.25\n",
        f"{HEADER}~~Cog~~,~~7~~,~~1.00~~\n{BODY}Total,55,12.75\n",
        "item,sold¹,price\nNut,~~2~~3,1.50¹\n~~Cog~~ Bolt,40*,~~3.00~~ 2.25\nPin,12[a],9.00^(b)\n",
    ],
)
def test_what_surrounds_the_records_changes_nothing(sheet, text):
    assert sheet(text).values() == CLEAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,10\nb,20\nc,5\n", {"column_1": ["a", "b", "c"], "column_2": ["10", "20", "5"]}),
        (",2023,2024\nEast,5,6\n", {"column_1": ["East"], "2023": ["5"], "2024": ["6"]}),
        ("Margin,Margin %,Margin\n1,2,3\n", {"margin": ["1"], "margin_pct": ["2"], "margin_2": ["3"]}),
        ("name\nAda\nBo | Cy\n", {"name": ["Ada", "Bo | Cy"]}),
        ("Betrag\n1,5\n2,25\n", {"betrag": ["1.5", "2.25"]}),
        ("amount\n5\n7\n12\n", {"amount": ["5", "7", "12"]}),
        ("area,n\nEast,1\nWest,2\nNorth,3\n", {"area": ["East", "West", "North"], "n": ["1", "2", "3"]}),
        (
            "firm,land,n\nBP,UK,4\nTotal,FR,9\n",
            {"firm": ["BP", "Total"], "land": ["UK", "FR"], "n": ["4", "9"]},
        ),
    ],
)
def test_headers_and_records_that_only_look_like_totals(sheet, text, expected):
    assert sheet(text).values() == expected


@pytest.mark.parametrize("last", ["A-10,,", "A-10,,3"])
def test_a_record_with_empty_cells_is_known_by_its_code(sheet, last):
    assert sheet(f"order,buyer,n\nA-8,Ann,1\nA-9,Bo,2\n{last}\n").values()["order"] == ["A-8", "A-9", "A-10"]


def test_a_subtotal_may_be_labelled_in_any_column(sheet):
    text = "area,item,n\nN,a,10\nN,b,20\nN,Total,30\nS,a,5\nS,b,7\nS,Total,12\n"
    assert sheet(text).values()["n"] == ["10", "20", "5", "7"]


def test_a_diagram_is_no_table(sheet):
    text = "Flow\n\n| User |--(A)---->| Shop |\n| a | b +------+\n| c | d |------| e\n| f | g | h\n"
    assert not sheet(text, "t.txt").tables


def test_tables_in_prose_are_named_by_their_number_and_a_stray_bar_is_none(sheet):
    text = (
        "# Fees\n\nRun `a | b` first.\n\n"
        "| Plan | Fee |\n|:--|--:|\n| A \\| B | **1,200** |\n| C | 3,400 |\n\n"
        "# Staff\n\nName | Age\n--- | ---\nAda | 36\n"
    )
    found = sheet(text, "Price list.md")
    assert found.values("price_list_1") == {"plan": ["A | B", "C"], "fee": ["1200", "3400"]}
    assert found.values("price_list_2") == {"name": ["Ada"], "age": ["36"]} and len(found.tables) == 2


def test_tables_below_each_other_in_one_file_stay_apart(sheet):
    found = sheet(f"{HEADER}{BODY}\nshop,staff,rent\nYork,2,900\n")
    assert found.values("t_1") == CLEAN and list(found.values("t_2")) == ["shop", "staff", "rent"]


@pytest.mark.parametrize(
    ("cells", "type", "values"),
    [
        (["$1,234.50", "($20.00)", "n/a", "-$3"], "DECIMAL(38,2)", "1234.50,-20.00,,-3"),
        (["1.234,5 €", "EUR 7", "12-", "1.000"], "DECIMAL(38,1)", "1234.5,7,-12,1000"),
        (["1'234.5", "12,34,567"], "DECIMAL(38,1)", "1234.5,1234567"),
        (["12.5%", "7 %", "0"], "DECIMAL(38,1)", "12.5,7,0"),
        (["950", "1.200", "12.345"], "BIGINT", "950,1200,12345"),
        (["0.125", "1.234"], "DECIMAL(38,3)", "0.125,1.234"),
        (["~~900~~750", "$250¹", "↑", "~~40~~", "$10²", "5¹"], "BIGINT", "750,250,,,10,5"),
        (["4.821E+03", "1.5 × 10⁶", "2×10⁻¹"], "DECIMAL(38,1)", "4821,1500000,0.2"),
        (["2024-01-05¹", "~~2024-01-06~~ 2024-01-07"], "DATE", "2024-01-05,2024-01-07"),
        (["paid", "paid", "paid¹", "~~open~~ paid", "A", "A*"], "TEXT", "paid,paid,paid,paid,A,A*"),
        (["00123", "45678"], "TEXT", "00123,45678"),
        (["1.2.3", "1.10.12"], "TEXT", "1.2.3,1.10.12"),
        (["01/02/2024", "13/02/24", "-"], "DATE", "2024-02-01,2024-02-13,"),
        (["3. März 2024", "Jan 5, 2024", "2024年7月1日"], "DATE", "2024-03-03,2024-01-05,2024-07-01"),
        (
            ["1/13/2024 1:05 PM", "2024-01-02T03:04:05Z"],
            "TIMESTAMP",
            "2024-01-13 13:05:00,2024-01-02 03:04:05",
        ),
    ],
)
def test_a_column_is_typed_from_all_of_its_cells(sheet, cells, type, values):
    typed = column(sheet, *cells)
    assert (typed.type, typed.cells.replace("\n", ","), typed.problem) == (type, values, None)


@pytest.mark.parametrize(
    "cells",
    [
        ("01/02/2024", "03/04/2024"),
        ("13/02/2024", "02/14/2024"),
        ("1.234", "2.500"),
        ("$5", "€6"),
        ("1,5", "2.5"),
        ("about 7", "5", "6"),
        ("10⁶", "5", "6"),
    ],
)
def test_what_a_column_cannot_settle_is_named(sheet, cells):
    assert f"“{cells[0]}”" in column(sheet, *cells).problem.error("t", "c").message


def test_another_column_or_the_caller_settles_it(sheet):
    found = sheet("paid;sent;kg;fee\n01/02/2024;20/02/2024;1.234;0,5\n03/04/2024;21/04/2024;2.500;1,5\n")
    assert (found.values()["paid"][0], found.values()["kg"][0]) == ("2024-02-01", "1234")
    assert column(sheet, "01/02/2024", day_first=False).cells == "2024-01-02"
    assert column(sheet, "1.234", decimal_comma=False).cells == "1.234"


def test_a_record_with_too_many_cells_is_named(sheet):
    assert (
        "Nut | 1 | 200 | 1.50"
        in sheet(f"{HEADER}{BODY}Nut,1,200,1.50\n").tables["t"].columns[1].problem.examples["row"]
    )


@pytest.mark.parametrize("seed", range(20))
def test_any_way_of_writing_gives_the_same_values(sheet, seed):
    rng = random.Random(seed)
    days = [date(2024, 1, 20), *(date(2024, 1, 1) + timedelta(rng.randrange(365)) for _ in range(11))]
    amounts = [Decimal(rng.randrange(-(10**8), 10**8)).scaleb(-2) for _ in days]
    marks = str.maketrans(",.", rng.choice([",.", ".,", " ,", "'."]))
    money, minus = rng.choice(["{}", "${}", "{} €", "CHF {}"]), rng.choice(["-{}", "({})", "−{}"])
    form = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y"])

    def written(amount):
        text = money.format(f"{abs(amount):,}".translate(marks))
        return minus.format(text) if amount < 0 else text

    lines = [f"{day:{form}};{written(amount)}" for day, amount in zip(days, amounts, strict=True)]
    text = "\n".join(["Ledger", "day;amount", *lines, f"Άθροισμα;{written(sum(amounts))}"])
    assert sheet(text).values() == {"day": list(map(str, days)), "amount": list(map(str, amounts))}


def test_a_span_below_the_header_gets_the_names_and_its_place_in_the_row(sheet):
    document = sheet(HEADER + BODY).document

    def names_before(start):
        return Excerpt(document, document.content.text.index(start), len(document.content.text)).column_names

    assert names_before("item") == ""
    assert names_before("Bolt") == "item | sold | price\n"
    assert names_before("2.25") == "item | sold | price\nBolt | … | …"
