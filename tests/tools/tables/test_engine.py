"""Running queries: their results, the rows behind them, and their limits."""

import duckdb
import pytest

from memory.errors import InvalidInput, TooLarge
from tools.tables.names import RESERVED_WORDS
from tools.tables.process import run_query

ORDERS = """Order ID;Group;Amount;Day;Size
A1;North;0,10;01/02/2024;5
A2;South;0,20;03/02/2024;6
A3;north;0,70;04/02/2024;7
A4;South;0,40;05/02/2024;XL
"""


@pytest.fixture(scope="module")
def orders(sheet):
    return sheet(ORDERS, "My Orders.csv")


@pytest.mark.parametrize(
    ("sql", "rows", "matched", "cited"),
    [
        ("SELECT sum(amount) FROM my_orders WHERE amount < 0.3;", [["0.30"]], 2, [0, 1]),
        ("SELECT avg(amount) * 3 FROM my_orders", [["1.05"]], 4, [0, 1, 2, 3]),
        ("SELECT max(amount) FROM my_orders", [["0.70"]], 4, [2]),
        ('SELECT "Order ID" FROM "My Orders" ORDER BY amount DESC LIMIT 1', [["A3"]], 4, [2]),
        ("""SELECT count(*) FROM 'My Orders.csv' WHERE "group" = 'NORTH'""", [["2"]], 2, [0, 2]),
        ("SELECT sum(CASE WHEN amount > 0.5 THEN 1 ELSE 0 END) FROM my_orders", [["1"]], 1, [2]),
        (
            'SELECT "group", sum(amount) FROM my_orders GROUP BY ALL ORDER BY 2 LIMIT 1',
            [["South", "0.60"]],
            4,
            [1, 3],
        ),
        ('SELECT DISTINCT "group" FROM my_orders WHERE amount > 0.5', [["North"]], 1, [2]),
        ("WITH big AS (FROM my_orders WHERE amount > 0.3) SELECT count(*) FROM big", [["2"]], 2, [2, 3]),
        ("SELECT day FROM my_orders WHERE size = 'XL'", [["05/02/2024"]], 1, [3]),
        ("SELECT 1 FROM my_orders WHERE amount > 9 UNION SELECT 2", [["2"]], 0, []),
    ],
)
def test_a_result_is_exact_and_names_its_rows(orders, sql, rows, matched, cited):
    result = orders.run(sql)
    assert (result.written_rows(), result.matched, [at for _, at in result.cited]) == (rows, matched, cited)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM my_orders WHERE day = '2024-02-01'",
        "SELECT day AS d FROM my_orders ORDER BY d",
        "SELECT * FROM my_orders ORDER BY 4",
        "SELECT max(COLUMNS(*)) FROM my_orders",
        "SELECT max(size) FROM (SELECT * FROM my_orders)",
    ],
)
def test_a_query_cannot_compute_with_a_doubtful_column(orders, sql):
    with pytest.raises(InvalidInput, match=r"The column (day|size) of my_orders") as caught:
        orders.run(sql)
    assert caught.value.code == "ambiguous_column"


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM my_orders",
        "SELECT 1; DROP TABLE my_orders",
        "SET enable_external_access = true",
        "COPY my_orders TO '{file}'",
        "SELECT * FROM read_csv('{file}')",
        "SELECT * FROM '{file}'",
        "SELECT * FROM pg_settings",
        "SHOW TABLES",
        "SELEC 1",
        "",
    ],
)
def test_only_one_select_over_the_tables_runs(orders, tmp_path, sql):
    (file := tmp_path / "other.csv").write_text("a\n1\n")
    with pytest.raises(InvalidInput):
        orders.run(sql.format(file=file))
    assert file.read_text() == "a\n1\n"
    assert orders.run("SELECT count(*) FROM my_orders").rows == [("4",)]


VISITS = """RowID,Status,Came,Opens,Fee ($),Fee (€),Code
7,Paid,2024-01-31 09:00,9:15,0.01,5,aB3
8,paid,2024-01-31 18:00,14:00,0.02,,Ab3
9,,2024-02-01 00:00,1:30 PM,,7,x
6,Open,2024-02-02 10:00,10:00,,7,y
"""


@pytest.fixture(scope="module")
def visits(sheet):
    return sheet(VISITS)


@pytest.mark.parametrize(
    ("sql", "value"),
    [
        ("SELECT count(*) FROM t WHERE status = 'paid'", "2"),
        ("SELECT count(*) FROM t WHERE code = 'aB3'", "1"),
        ("SELECT count(*) FROM t WHERE status != 'paid'", "2"),
        ("SELECT count(*) FROM t WHERE status NOT IN ('paid', 'open')", "1"),
        ("SELECT count(*) FILTER (status NOT LIKE 'p%') FROM t", "2"),
        ("SELECT count(*) FROM t WHERE status = ''", "1"),
        ("SELECT count(status) FROM t WHERE status IS NULL OR status <> ''", "3"),
        ("SELECT count(*) FROM t WHERE came BETWEEN '2024-01-01' AND DATE '2024-01-31'", "2"),
        ("SELECT count(*) FROM t WHERE '2024-01-31' = came", "2"),
        ("SELECT count(*) FROM t WHERE came BETWEEN '2024-01-31 12:00' AND '2024-02-01'", "2"),
        ("SELECT count(*) FROM t WHERE came LIKE '2024-02%'", "2"),
        ("SELECT substr(came, 1, 7) FROM t GROUP BY substr(came, 1, 7) HAVING sum(fee_2) = 5", "2024-01"),
        ("SELECT max(opens) FROM t", "14:00"),
        ("SELECT count(*) FROM t WHERE opens > '9:30'", "3"),
        ("SELECT median(fee) FROM t", "0.015"),
        ("SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY fee) FROM t", "0.015"),
        ('SELECT sum("Fee (€)") FROM t', "19"),
        ("SELECT sum(rowid) FROM t", "30"),
    ],
)
def test_a_query_means_what_it_would_in_a_spreadsheet(visits, sql, value):
    result = visits.run(sql)
    assert result.written_rows() == [[value]]
    assert all(at < 4 for _, at in result.cited) and "CAST" not in result.columns[0]


def test_empty_cells_and_the_signs_of_headers_are_told(sheet, visits):
    assert "'paid', ''" in sheet("n,status\n1,paid\n2,\n4,paid\n").tables["t"].describe("t", "")
    described = visits.tables["t"].describe("t", "")
    assert '- fee_2 BIGINT: headed "Fee (€)"; NULL in some rows' in described
    assert visits.run("SELECT sum(fee + fee_2) FROM t").blanks == [("fee", 2), ("fee_2", 1)]


@pytest.mark.parametrize(
    ("sql", "tied"),
    [
        ("SELECT code FROM t ORDER BY fee_2 DESC LIMIT 1", 1),
        ("SELECT code FROM t ORDER BY fee_2 DESC LIMIT 2", 0),
        ("SELECT month(came), count(*) FROM t GROUP BY ALL ORDER BY 2 DESC LIMIT 1", 1),
        ("SELECT code, count(*) AS fee_2 FROM t GROUP BY code ORDER BY fee_2 LIMIT 1", 3),
        ("SELECT * FROM t ORDER BY 1 LIMIT 1", 0),
    ],
)
def test_a_ranking_says_when_its_limit_cuts_through_a_tie(visits, sql, tied):
    assert visits.run(sql).tied == tied


@pytest.mark.parametrize(
    ("sql", "matched", "cited"),
    [
        (
            "SELECT sum(n) FROM (FROM t_1 WHERE n > 1 UNION ALL FROM t_2)",
            3,
            {("t_1", 1), ("t_2", 0), ("t_2", 1)},
        ),
        ("SELECT sum(n) FROM (FROM t_1 UNION ALL FROM t_2) WHERE n > 6", None, set()),
        ("WITH every AS (FROM t_1) SELECT count(*) FROM every WHERE n = 5", None, set()),
    ],
)
def test_a_query_in_steps_claims_no_rows_that_it_did_not_match(sheet, sql, matched, cited):
    result = sheet("id,n\na,1\nb,5\n\nkey,n\nc,2\nd,9\n").run(sql)
    assert (result.matched, set(result.cited)) == (matched, cited)


def test_a_sum_over_a_header_alone_names_the_cause(sheet):
    with pytest.raises(InvalidInput, match="The table t has no rows"):
        sheet("id,amount\n").run("SELECT sum(amount) FROM t")


def test_a_result_is_bounded(orders):
    result = orders.run("SELECT repeat('x', 9000) FROM range(1500)")
    assert (result.total, len(result.rows), len(result.rows[0][0])) == (1500, 1000, 501)


async def test_a_query_is_stopped_at_its_time_limit(monkeypatch):
    monkeypatch.setattr("tools.tables.limits.SECONDS", 0)
    with pytest.raises(TooLarge, match="time limit"):
        await run_query("SELECT sum(hash(i)) FROM range(1000000000000) t(i)", {}, {})


async def test_a_query_is_stopped_at_its_memory_limit():
    with pytest.raises(TooLarge, match="memory limit"):
        await run_query("SELECT length(repeat('x', 3000000000 + i)) FROM range(1) t(i)", {}, {})


def test_the_reserved_words_are_the_engines():
    listed = (
        "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"
    )
    assert {word for (word,) in duckdb.sql(listed).fetchall()} == RESERVED_WORDS
