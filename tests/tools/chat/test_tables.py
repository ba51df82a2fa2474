"""Tables in a chat and over REST, through a real server."""

import json

import pytest

from tests.support import sqlite_only
from tests.support.model_server import Call, in_turn

pytestmark = sqlite_only
STATUSES = ("shipped", "refunded", "pending")
ORDERS = "Order ID,Customer,Status,Amount\n" + "".join(
    f"O-{at},C{at % 2},{STATUSES[at % 3]},{at}.10\n" for at in range(900)
)
CUSTOMERS = "customer;town\nC0;Zq17burg\nC1;Lyon\n"
REFUNDED = "SELECT count(*) FROM orders WHERE status = 'refunded'"
OPERATORS_TOOLS = """
from tools.tool import ToolContext

async def query_table(context: ToolContext, seats: int):
    "Look up a free table."
"""


async def upload(server, filename, text, owner="ada"):
    url = f"/v1/documents/{filename.partition('.')[0]}?filename={filename}&wait=true"
    (await server.http.put(url, content=text, headers=server.headers(owner))).raise_for_status()


def offered(body):
    return [tool["function"]["name"] for tool in body.get("tools", ())]


async def test_a_program_joins_its_owners_files_and_reaches_no_others(server):
    await upload(server, "orders.csv", ORDERS)
    await upload(server, "customers.csv", CUSTOMERS)
    await upload(server, "pay.csv", "name,pay\nBo,7\nCy,8\n", owner="bob")
    sql = 'SELECT town, sum("Amount") FROM orders JOIN customers USING (customer) GROUP BY 1 ORDER BY 1'

    result = await server.post("/v1/tools/query_table", sql=sql)
    assert result["rows"] == [["Lyon", "202545.00"], ["Zq17burg", "202095.00"]]
    assert (result["matching_rows"], result["complete"]) == (900, True)
    assert {each["document"] for each in result["sources"]} == {"orders", "customers"}

    cut = await server.post("/v1/tools/query_table", sql="SELECT * FROM orders", max_tokens=200)
    assert not cut["complete"] and "of 900 lines" in cut["text"]

    refused = await server.http.post("/v1/tools/query_table", json={"sql": "SELECT * FROM pay"})
    assert (refused.status_code, refused.json()["error"]["code"]) == (400, "invalid_query")


async def test_a_found_row_comes_with_its_column_names(server):
    await upload(server, "orders.csv", ORDERS)
    best, *_ = (await server.post("/v1/documents/orders/find", query="O-777", max_tokens=50))["passages"]
    assert "O-777 | C1" in best["text"] and best["column_names"] == "Order ID | Customer | Status | Amount\n"


async def test_a_model_corrects_its_call_and_the_reply_shows_the_query_until_the_file_goes(server, model):
    bodies = []
    script = in_turn(
        "Hello.",
        Call("query_table", {"sql": "SELECT count(*) FROM orders WHERE state = 'refunded'"}),
        Call("query_table", {"sql": REFUNDED}),
        "There are 300.",
    )
    model.script = lambda body: bodies.append(body) or script(body)
    await upload(server, "notes.md", "No table here.")
    await server.say("hi", conversation="before")
    assert "query_table" not in offered(bodies[0])

    await upload(server, "orders.csv", ORDERS)
    done = await server.say("how many orders were refunded?")
    assert "query_table" in offered(bodies[1])
    assert "'shipped', 'refunded', 'pending'" in json.dumps(bodies[1])
    assert bodies[1]["messages"][-1]["content"].count("O-") < 20
    assert '"state" not found' in bodies[2]["messages"][-1]["content"]
    assert done["message"]["text"] == f"There are 300.\n\n```sql\n{REFUNDED}\n```"
    assert done["sources"] and all("| refunded |" in each["quote"] for each in done["sources"])

    await server.http.delete("/v1/documents/orders")
    assert "pending'" not in json.dumps(await server.messages())
    assert not server.service.answerer.tables._cache.size


async def test_a_turn_that_calls_the_tool_pays_for_no_row_or_tool_that_cannot_help(server, model):
    def script(body):
        return Call("query_table", {"sql": REFUNDED}) if body["messages"][-1]["role"] == "user" else "300"

    model.script = script
    firms = "".join(
        f"O-9{at:02},{name} GmbH,shipped,1.10\n" for at, name in enumerate(["Müller", *range(20)])
    )
    await upload(server, "orders.csv", ORDERS + firms)
    usage = (await server.say("how many orders were refunded?"))["usage"]
    assert usage["calls"] == 2 and usage["input_tokens"] + usage["output_tokens"] < 2000
    assert "search_documents" not in offered(model.requests[-1])

    await upload(server, "notes.md", "No table here.")
    await server.say("how many orders are from muller?", "second")
    assert "search_documents" in offered(model.requests[-1])
    assert "O-900 | Müller GmbH" in json.dumps(model.requests[-1], ensure_ascii=False)


async def test_a_model_without_tools_writes_one_query(start_server, model):
    model.script = lambda body: REFUNDED if "<tables>" in body["messages"][-1]["content"] else None
    async with start_server(tool_calling=False) as server:
        await upload(server, "orders.csv", ORDERS)
        done = await server.say("how many orders were refunded?")
    assert done["message"]["text"].startswith(f"300\n\n```sql\n{REFUNDED}\n```")
    assert done["usage"]["calls"] == 1 and len(done["sources"]) == 10


@pytest.mark.parametrize("tool_calling", [False, True])
async def test_a_count_reaches_a_table_that_is_not_the_latest_file(start_server, model, tool_calling):
    def script(body):
        last = body["messages"][-1]
        if "<tables>" in last["content"]:
            return REFUNDED
        return Call("query_table", {"sql": REFUNDED}) if offered(body) and last["role"] == "user" else "300"

    model.script = script
    async with start_server(tool_calling=tool_calling) as server:
        await upload(server, "orders.csv", ORDERS)
        await upload(server, "lease.txt", "The rent is 750 a month. Pets are not allowed.")
        for conversation, question in enumerate(
            ["how many orders were refunded?", "How many entries are refunded?"]
        ):
            done = await server.say(question, f"c{conversation}")
            assert done["message"]["text"].startswith(f"300\n\n```sql\n{REFUNDED}")


async def test_an_operators_tool_keeps_its_name_and_tables_are_still_computed(start_server, tmp_path):
    file = tmp_path / "shop_tools.py"
    file.write_text(OPERATORS_TOOLS)
    async with start_server(tool_calling=True, tools_file=file) as server:
        await upload(server, "orders.csv", ORDERS)
        await server.say("Who is customer C1?")
        server.model.script = lambda body: json.dumps({"sql": REFUNDED})
        done = await server.say("How many orders were refunded?")

    definitions = [each["function"] for body in server.model.requests for each in body.get("tools", ())]
    assert {each["description"] for each in definitions if each["name"] == "query_table"} == {
        "Look up a free table."
    }
    assert done["message"]["text"].startswith("300")


async def test_a_follow_up_is_asked_after_the_query_that_it_varies(start_server):
    async with start_server(tool_calling=False) as server:
        await upload(server, "orders.csv", ORDERS)
        server.model.script = in_turn(REFUNDED, REFUNDED.replace("refunded", "pending"))
        await server.say("How many orders were refunded?")
        done = await server.say("and pending?")

    _, asked, query, follow_up = [each["content"] for each in server.model.requests[-1]["messages"]]
    assert "How many orders were refunded?" in asked and query == REFUNDED
    assert follow_up == "<question>\nand pending?\n</question>"
    assert done["message"]["text"].startswith("300")
