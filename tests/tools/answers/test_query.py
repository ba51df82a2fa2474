"""The `query` strategy, and rows that are read instead."""

import pytest

from memory.errors import InvalidInput
from tests.support import sqlite_only
from tests.support.model_server import in_turn
from tests.support.reader import Reader
from tools.answers.estimates import ConfirmationRequired

pytestmark = sqlite_only
HEADER = "id | status | amount | day | comment"
ORDERS = "id,status,amount,day,comment\n" + "".join(
    f"O-{at},{'refunded' if at % 4 == 0 else 'paid'},{at}.10,01/02/2024,"
    f"{'The parcel took three weeks to come' if at % 50 == 7 else 'All was as it should be and I am glad'}\n"
    for at in range(200)
)
REFUNDED = "SELECT count(*) FROM orders WHERE status = 'refunded'"
COMPLAINTS = "How many orders complain about delivery?"


async def upload(bench, text=ORDERS):
    await bench.documents.put("ada", "orders", "orders.csv", text.encode())
    return await bench.documents.wait("ada", "orders")


async def test_a_failed_query_is_repaired_and_code_writes_the_answer(bench):
    bench.use(in_turn(REFUNDED.replace("status", "state"), REFUNDED))
    answer = await bench.ask("how many orders were refunded?", await upload(bench))
    assert (answer.strategy, answer.count, answer.complete, answer.coverage) == ("query", 50, True, 1)
    assert answer.answer.startswith(f"50\n\n```sql\n{REFUNDED}\n```\n\nMatching rows: 50. [1] [2]")
    assert all("| refunded |" in each["quote"] for each in answer.citations)
    assert '"state" not found' in bench.main.requests[1].messages[-1]["content"]
    assert answer.usage.calls == 2 and answer.usage.input_tokens < 1000


async def test_an_ambiguous_column_is_reported_and_not_repaired(bench):
    bench.use(lambda request: "SELECT count(*) FROM orders WHERE month(day) = 2")
    answer = await bench.ask("how many orders were there in February?", await upload(bench))
    assert (answer.answered, answer.count, answer.usage.calls) == (False, None, 1)
    assert "The column day of orders is ambiguous: “01/02/2024”" in answer.answer


async def test_an_ambiguous_column_is_reported_in_the_language_of_the_question(bench):
    bench.use(lambda request: "SELECT count(*) FROM orders WHERE month(day) = 2")
    answer = await bench.ask("¿cuántos pedidos hubo en febrero?", await upload(bench), strategy="query")
    assert "Columna day de orders: «01/02/2024» puede ser 2024-02-01 o 2024-01-02." in answer.answer


async def test_the_answer_says_how_doubtful_cells_were_read(bench):
    bench.use(lambda request: "SELECT sum(fee) FROM orders")
    text = "id,fee,paid in\na,~~900~~750,EUR\nb,250¹,USD\nc,#REF!,EUR\n"
    answer = await bench.ask("What do the fees add up to?", await upload(bench, text), strategy="query")
    value, _, notes = answer.answer.split("\n\n")
    assert value == "1000"
    assert all(each in notes for each in ("“250¹” is read as 250", "“750”", "1, such as “#REF!”", "EUR, USD"))


async def test_the_answer_names_a_like_table_that_the_query_left_out(bench):
    bench.use(lambda request: "SELECT sum(fee) FROM d_1")
    table = "| id | fee |\n|---|---|\n| a | 5 |\n| b | 6 |\n\n"
    document = await bench.upload(f"{table}Continued\n\n{table}Staff\n\n{table.replace('fee', 'age')}")
    answer = await bench.ask("What do the fees add up to?", document, strategy="query")
    assert answer.answer.startswith("11\n") and "leaves out: d_2. " in answer.answer


async def test_what_the_model_declines_is_read_with_column_names_and_under_the_ceiling(bench):
    document = await upload(bench)
    reader = bench.use(Reader(r"(O-\d+) .*three weeks"), budget=1000, max_cost=0.002)
    reader.on["write"] = lambda asked: "READ"
    with pytest.raises(ConfirmationRequired):
        await bench.ask(COMPLAINTS, document)
    answer = await bench.ask(COMPLAINTS, document, max_cost=10)
    assert (answer.strategy, answer.count) == ("map_reduce", 4)
    assert len(reader.calls("map")) > 5 and all(each.text.startswith(HEADER) for each in reader.calls("map"))


@pytest.mark.parametrize("is_small", [False, True])
@pytest.mark.parametrize("strategy", ["find", "map_rerank", "map_reduce", "refine", "summarize"])
async def test_no_row_reaches_a_model_without_its_column_names(bench, strategy, is_small):
    reader = bench.use(Reader(r"(O-157) .*"), budget=1000, is_small=is_small)
    reader.on["write"] = lambda asked: "It is 157.10 [1]."
    reader.on["summary"] = reader.on["refine"] = lambda asked: "One amount is 157.10."
    await bench.ask("What is the amount of O-157?", await upload(bench), strategy=strategy, verify=True)
    prompts = [request.messages[-1]["content"] for request in bench.main.requests + bench.cheap.requests]
    with_rows = [part for each in prompts for part in each.split("\n[") if "| paid |" in part]
    assert with_rows and all(HEADER in part.partition("| paid |")[0] for part in with_rows)


async def test_a_small_models_pattern_over_free_text_is_no_answer(bench):
    bench.use(lambda request: "SELECT count(*) FROM orders WHERE comment LIKE '%late%'", is_small=True)
    answer = await bench.ask(COMPLAINTS, await upload(bench), strategy="query")
    assert (answer.answered, answer.count) == (False, None)


async def test_the_strategy_needs_a_table(bench):
    with pytest.raises(InvalidInput, match="needs a table"):
        await bench.ask("How many?", await bench.upload("Only prose."), strategy="query")
