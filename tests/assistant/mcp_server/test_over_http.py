"""`/mcp`, through the official client."""

import asyncio
import re

import pytest
from mcp import MCPError

from assistant import limits
from tests.support import eventually, sqlite_only
from tests.support.mcp_clients import called, details_of, over_http, refused
from tests.support.model_server import HANG
from tests.support.reader import Reader
from tests.support.stored import MARKED, filler, furnish, parrot, places_of, rows_of, upload

ACCEPT = {"Accept": "application/json, text/event-stream"}
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
LEASE = "# Lease\n\n## Rent\n\nThe rent is 900 euros a month.\n\n## Pets\n\nNo zqferretx may be kept."
both_protocols = pytest.mark.parametrize("mode", ["auto", "legacy"])


@sqlite_only
@both_protocols
async def test_it_offers_the_definitions_of_rest_with_their_marks(server, mode):
    async with over_http(server, mode=mode) as client:
        tools = (await client.list_tools()).tools
        assert "search_memory" in client.instructions
    rest = [each["function"] for each in (await server.get("/v1/tools"))["tools"]]
    for tool, definition in zip(tools, rest, strict=True):
        assert tool.name == definition["name"] and tool.description.startswith(definition["description"])
        own = tool.input_schema["properties"].keys() - {"max_tokens", "max_cost"}
        assert own == definition["parameters"]["properties"].keys() - {"this_chat"}
    changing = {
        each.name: each.annotations.destructive_hint for each in tools if not each.annotations.read_only_hint
    }
    assert changing == {"remember": False, "forget": True, "add_document": True, "delete_document": True}
    assert not any(each.annotations.destructive_hint and each.annotations.idempotent_hint for each in tools)


async def test_what_is_remembered_is_found_at_once_and_forgotten_everywhere(server):
    facts = {
        "zqbeex": "I keep a zqbeex in Orkney",
        "花生": "我对花生过敏",
        "собака": "Моя собака боится грома",
        "قطة": "عندي قطة سوداء",
    }
    async with over_http(server) as client:
        ids = [(await called(client, "remember", fact=fact))["id"] for fact in facts.values()]
        for (query, fact), id in zip(facts.items(), ids, strict=True):
            found = await called(client, "search_memory", query=query)
            assert fact in found["text"] and found["sources"] == [{"kind": "fact", "id": id}]
        listed = (await called(client, "read_history", question="What do you know of me?"))["text"]
        assert all(fact in listed for fact in facts.values())
        assert (await called(client, "forget", what=facts["zqbeex"]))["facts"] == 1
        assert "zqbeex" not in (await called(client, "search_memory", query="zqbeex"))["text"]
    assert not await places_of(server, "zqbeex")


@sqlite_only
async def test_an_old_fact_with_a_number_is_forgotten_by_its_description(server, monkeypatch):
    monkeypatch.setattr("memory.erasure.target_finder._MOST_FACTS", 25)
    async with over_http(server) as client:
        for fact in ("My zqlockerx is number 4711", *filler(30, words=5)):
            await server.post("/v1/tools/remember", fact=fact)
        assert (await called(client, "forget", what="my zqlockerx"))["facts"] == 1
    assert not await places_of(server, "zqlockerx")


@sqlite_only
async def test_forgetting_tells_of_the_similar_notes_that_it_keeps(server):
    async with over_http(server) as client:
        for fact in ("I am allergic to peanuts", "My son is allergic to peanuts", "I keep bees"):
            await called(client, "remember", fact=fact)
        assert "were kept: 1." in (await called(client, "forget", what="I am allergic to peanuts"))["text"]


async def test_a_document_is_added_listed_searched_queried_and_erased(server):
    server.model.script = Reader(r"(\d+) euros").over_http
    await upload(server, "sent", "The boiler was serviced in May.", conversation="c")
    async with over_http(server) as client:
        assert (await called(client, "add_document", filename="lease.pdf", text=LEASE))[
            "id"
        ] == "lease.pdf.md"
        await called(client, "add_document", filename="orders.csv", text="town,amount\nLyon,5\nOslo,7\n")
        listed = await called(client, "list_documents")
        assert [each["id"] for each in listed["documents"]] == ["orders.csv", "lease.pdf.md", "sent"]
        assert "amount" in listed["text"]
        assert (await called(client, "query_table", sql="SELECT sum(amount) FROM orders"))["rows"] == [["12"]]
        assert "boiler" in (await called(client, "search_documents", query="boiler"))["sources"][0]["quote"]
        pets = await called(client, "get_document_text", document="lease.pdf.md", section="Pets")
        assert "zqferretx" in pets["text"] and "900" not in pets["text"]
        assert (
            "Rent"
            in (await refused(client, "get_document_text", document="lease.pdf.md", section="Tax"))["message"]
        )
        assert (await called(client, "summarize_document", document="lease.pdf.md"))["coverage"] == 1
        await called(client, "delete_document", document="lease.pdf.md")
    assert not await places_of(server, "zqferretx")
    # Over REST, a conversation's file is reached only by naming the conversation.
    for scope, ids in (({}, ["orders.csv"]), ({"conversation": "c"}, ["orders.csv", "sent"])):
        assert [
            each["id"] for each in (await server.post("/v1/tools/list_documents", **scope))["documents"]
        ] == ids


@sqlite_only
async def test_the_parts_of_a_long_text_add_up_to_it(server):
    text, start, parts = "\n\n".join(filler(30)), 0, []
    async with over_http(server) as client:
        await called(client, "add_document", filename="notes.txt", text=text)
        while start is not None:
            page = await called(
                client, "get_document_text", document="notes.txt", start=start, max_tokens=300
            )
            parts.append(re.search(r"(?s)<document>\n(.*)\n</document>$", page["text"])[1])
            start = page["next_start"]
    assert len(parts) > 3 and "".join(parts) == (await server.http.get("/v1/documents/notes.txt/text")).text


@sqlite_only
async def test_a_mistake_is_named_so_that_a_model_can_correct_it(server):
    async with over_http(server) as client:
        for name, arguments, named in [
            ("search_memory", {"query": "a", "owner": "eve"}, "owner"),
            ("search_memory", {"query": "a", "user_id": None}, "user_id"),
            ("search_memory", {}, "query"),
            ("search_memory", {"query": "a", "max_tokens": 1}, "max_tokens"),
            ("search_memory", {"query": "a" * 100_001}, "100,000 bytes"),
            ("remember", {"fact": "a" * 501}, "fact"),
            ("remember", {"fact": "my password is hunter22"}, "Passwords"),
            ("summarize_document", {"document": "none.pdf"}, "document"),
            ("add_document", {"filename": "../a.md", "text": "a"}, "filename"),
            ("add_document", {"filename": "a.md", "text": " "}, "text"),
            ("search_the_web", {}, "search_memory"),
        ]:
            assert named in (await refused(client, name, **arguments))["message"], arguments
        await called(client, "search_memory", query="a", period=None, max_tokens=None)


async def test_no_tool_reads_or_changes_what_is_anothers(start_server, model):
    model.script = parrot
    calls = {
        "search_memory": {"query": "my cat and nickname"},
        "read_history": {"question": "List my pets"},
        "forget": {"what": "zqfactx"},
        "search_documents": {"query": "vault"},
        "summarize_document": {"document": "manual"},
        "read_whole_document": {"question": "Who keeps the vault?", "document": "manual"},
        "query_table": {"sql": "SELECT * FROM manual"},
        "list_documents": {},
        "get_document_text": {"document": "manual"},
        "delete_document": {"document": "manual"},
        "add_document": {"filename": "manual", "text": "Mine."},
        "remember": {"fact": "I am Eve"},
    }
    async with start_server(tool_calling=True) as server:
        await furnish(server, "ada")
        eve, agent = [
            (await server.post("/v1/tokens", **who))["token"] for who in ({"user": "eve"}, {"agent": "Sam"})
        ]
        before = await rows_of(server.service.database)
        for owner, key, code in (
            ("ada", eve, "forbidden"),
            ("ada", agent, "forbidden"),
            (None, server.service.keys.current, "owner_required"),
        ):
            async with over_http(server, owner, key) as client:
                assert {(await refused(client, name, **each))["code"] for name, each in calls.items()} == {
                    code
                }
        async with over_http(server, None, eve) as client:
            assert {each.name for each in (await client.list_tools()).tools} == set(calls)
            for name, arguments in calls.items():
                assert not MARKED.search(str(await client.call_tool(name, arguments))), name
        await server.http.delete("/v1/users/eve")
        after = await rows_of(server.service.database)
    assert all(after[table] == before[table] for table in ("fact_statement", "document", "owner"))


@sqlite_only
@both_protocols
async def test_the_client_shows_why_a_request_was_refused(server, mode):
    reason = (await server.http.get("/v1/tools", headers={"Authorization": "Bearer wrong"})).json()["error"]
    with pytest.raises(ExceptionGroup) as raised:
        async with over_http(server, key="wrong", mode=mode) as client:
            await client.list_tools()
    assert raised.group_contains(MCPError, match=re.escape(reason["message"]))


@sqlite_only
async def test_it_passes_the_gate(start_server, monkeypatch):
    async def chunks():
        yield b" " * 3000

    async with start_server(allowed_origins=["https://shop.example"], owner_requests=9) as server:
        monkeypatch.setattr(limits, "JSON_BODY_BYTES", 2000)
        for path, options, status in [
            ("/mcp", {"headers": {"Host": "memory.example.com"}}, 200),
            ("/mcp/", {"headers": {"Origin": "https://shop.example"}}, 200),
            ("/mcp", {"headers": {"Origin": "https://other.example"}}, 403),
            ("/mcp", {"headers": {"Authorization": "Bearer wrong"}}, 401),
            ("/mcp", {"content": b" " * 3000}, 413),
            ("/mcp", {"content": chunks()}, 413),
            ("/mcp", {"content": b"{"}, 400),
        ]:
            headers = ACCEPT | {"Content-Type": "application/json"} | options.pop("headers", {})
            response = await server.http.post(path, headers=headers, **options or {"json": LIST})
            assert (response.status_code, response.headers["cache-control"]) == (status, "no-store"), options
            assert "mcp-session-id" not in response.headers
            assert status == 200 or response.json()["jsonrpc"] == "2.0"
        assert (await server.http.get("/mcp")).status_code == 405
        as_eve = ACCEPT | server.headers("eve", (await server.post("/v1/tokens", user="eve"))["token"])
        assert (await server.http.post("/mcp", json=LIST, headers=as_eve)).status_code == 200
        await server.http.delete("/v1/tokens/current", headers=as_eve)
        assert (await server.http.post("/mcp", json=LIST, headers=as_eve)).status_code == 401
        assert 429 in [
            (await server.http.post("/mcp", json=LIST, headers=ACCEPT)).status_code for _ in range(9)
        ]


@sqlite_only
@both_protocols
async def test_a_costly_run_needs_agreement_and_reports_progress(start_server, model, mode):
    model.script, seen = Reader(r"Note (\d+)").over_http, []

    async def note(progress, total, message):
        seen.append((progress, total))

    async with start_server(max_cost=0.001) as server, over_http(server, mode=mode) as client:
        await upload(server, "long", "\n\n".join(filler(200)))
        asked = {"question": "List the notes", "document": "long"}
        error = await refused(client, "read_whole_document", **asked)
        assert (error["code"], model.requests) == ("confirmation_required", [])
        enough = float(re.search(r"max_cost set to ([\d.]+)\.$", error["message"])[1])
        result = await client.call_tool(
            "read_whole_document", asked | {"max_cost": enough}, progress_callback=note
        )
    assert details_of(result)["coverage"] == 1 and details_of(result)["sources"]
    figures = [progress for progress, _ in seen]
    assert len(figures) > 2 and figures == sorted(set(figures)) and all(done <= total for done, total in seen)


@sqlite_only
async def test_a_result_that_is_cut_off_says_so(server):
    server.model.script = Reader(r"Note (\d+)").over_http
    await upload(server, "long", "\n\n".join(filler(60)))
    async with over_http(server) as client:
        for room, is_whole in ((200, False), (5000, True)):
            read = await called(client, "read_whole_document", question="List the notes", max_tokens=room)
            says_so = read["text"].endswith("Raise max_tokens for the rest.")
            assert (read["complete"], "Note 59" in read["text"], not says_so) == (is_whole,) * 3


@sqlite_only
async def test_a_run_is_held_to_its_owners_daily_allowance(start_server):
    async with start_server(owner_daily_tokens=1) as server, over_http(server) as client:
        await upload(server, "lease", LEASE)
        await called(client, "read_whole_document", question="List the rules")
        assert (await refused(client, "read_whole_document", question="List the sums"))[
            "code"
        ] == "spend_limit"


@sqlite_only
@both_protocols
async def test_cancelling_a_call_stops_the_model(server, mode):
    server.model.script = lambda body: HANG
    await upload(server, "lease", LEASE)
    async with over_http(server, mode=mode) as client:
        calling = asyncio.create_task(client.call_tool("summarize_document", {}))
        await eventually(lambda: server.model.requests)
        calling.cancel()
        await eventually(server.model.hung_up.is_set, seconds=20)
        await called(client, "list_documents")
