"""Anonymous visitors: who gets a token, what it reaches, what they may spend and store, and for how long."""

import asyncio
from functools import partial

import pytest

from assistant import limits
from assistant.access import days, spending, visitors
from assistant.ops.visitor_expiry import expire_visitors
from assistant.server.visitor_routes import VISITOR_ROUTES
from memory.llm.model import Usage
from tests.support import eventually, sqlite_only
from tests.support.desk import Agent
from tests.support.judging import judge_now, judged_message, open_shop
from tests.support.model_server import Call, Stream, in_turn, schema_in
from tests.support.stored import filler, places_of, rows_of, upload

SHOP = "https://shop.example"
TOOLS = '''
from tools.tool import ToolContext

async def refund(context: ToolContext) -> str:
    """Refunds the last order."""

async def opening_hours(context: ToolContext) -> str:
    """When the shop is open."""
'''


@pytest.fixture
def start(start_server, monkeypatch):
    today = days.today()
    for module in (spending, visitors):  # Midnight would reset the limits in mid-test.
        monkeypatch.setattr(module, "today", lambda: today)
    return partial(start_server, visitors=True, allowed_origins=[SHOP], handoff=True)


async def mint(server, origin=SHOP):
    request = server.http.build_request("POST", "/v1/visitors", headers={"Origin": origin} if origin else {})
    del request.headers["Authorization"]
    return await server.http.send(request)


async def new_visitor(server):
    return (await mint(server)).raise_for_status().json()


async def call(server, visitor, method, path, **options):
    headers = server.headers(visitor["user"], visitor["token"])
    return await server.http.request(method, path, headers=headers, **options)


async def outcome(server, visitor, text="Hello", id="m"):
    """Send a message, and return "done" or the error's message."""
    async with server.socket(visitor["user"], visitor["token"]) as socket:
        await socket.send("send", conversation="c", id=id, text=text)
        frame = (await socket.until("done", "error"))[-1]
    return frame.get("message") if frame["type"] == "error" else "done"


def code_of(response):
    return response.json()["error"]["code"]


@sqlite_only
async def test_a_token_is_made_only_when_on_and_for_an_allowed_site(start, start_server, monkeypatch):
    async with start() as server:
        visitor = await new_visitor(server)
        for origin in (None, "null", "https://other.example"):
            assert code_of(await mint(server, origin)) == "origin_not_allowed"
        renewed = (await call(server, visitor, "POST", "/v1/visitors/renew")).json()
        assert (renewed["user"], renewed["token"] == visitor["token"]) == (visitor["user"], False)
        assert (await new_visitor(server))["user"] != visitor["user"]

    monkeypatch.setattr(limits, "NEW_VISITORS_A_MINUTE", 0.001)
    async with start() as server:
        assert code_of(await mint(server)) == "rate_limited"
    async with start_server(allowed_origins=[SHOP]) as server:
        assert code_of(await mint(server)) == "visitors_off"
        assert (await call(server, renewed, "GET", "/v1/me")).status_code == 401


@sqlite_only
async def test_a_visitor_reaches_only_the_chat_and_the_tools_that_are_listed(start, tmp_path):
    (tmp_path / "shop.py").write_text(TOOLS)
    async with start(
        tools_file=tmp_path / "shop.py", visitor_tools="opening_hours", tool_calling=True
    ) as server:
        visitor = await new_visitor(server)
        paths = server.app.openapi()["paths"]
        served = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
        assert served >= set(VISITOR_ROUTES)
        for route in served - {*VISITOR_ROUTES, "GET /healthz", "POST /v1/visitors"} | {"POST /mcp"}:
            assert "can only chat" in (await call(server, visitor, *route.split())).text, route
        large = {"reason": "x" * limits.VISITOR_BODY_BYTES}
        assert (
            await call(server, visitor, "POST", "/v1/conversations/c/handoff", json=large)
        ).status_code == 413
        assert "Please shorten it" in await outcome(server, visitor, "x" * (limits.VISITOR_MESSAGE_CHARS + 1))

        await outcome(server, visitor)
        await server.say("Hello")
        to_visitor, to_user = (
            {tool["function"]["name"] for tool in body["tools"]} for body in server.model.requests
        )
        assert to_user - to_visitor == {"refund"}


@sqlite_only
async def test_a_model_cannot_fetch_for_a_visitor_what_the_routes_deny(start, model, tmp_path):
    (tmp_path / "shop.py").write_text(TOOLS)
    async with start(tools_file=tmp_path / "shop.py", tool_calling=True, context_tokens=8000) as server:
        await open_shop(server)
        await server.import_texts(["The vault opens to zqmessagex."])
        await upload(server, "safe", "The vault opens to zqfilex.")
        calls = [
            Call("refund"),
            Call("summarize_document", {"document": "refunds.md"}),
            Call("read_whole_document", {"question": "List it all.", "document": "refunds.md"}),
            Call("search_memory", {"query": "vault"}),
            Call("search_documents", {"query": "vault refund"}),
        ]
        model.script = in_turn(Stream(*calls), "Done.")
        visitor = await new_visitor(server)
        assert await outcome(server, visitor) == "done"

        results = [each for each in await server.messages(owner=visitor["user"]) if each["role"] == "tool"]
        *refusals, passages = (each["text"] for each in results)
        assert refusals == ["There is no such tool."] * 3 + ["Nothing was found."]
        assert "five working days" in passages
        assert "zq" not in str(model.requests)


async def start_background_work(server, visitor):
    """Give summaries, a title, the judge and a brief their turn. Return the brief."""
    await server.import_texts(filler(60), owner=visitor["user"])
    await call(server, visitor, "GET", "/v1/conversations")
    await judge_now(server)
    (await call(server, visitor, "POST", "/v1/conversations/c/handoff")).raise_for_status()
    return (await Agent(server, "Sam", visitor["user"]).call("GET", "/v1/conversations/c/brief")).json()


@sqlite_only
async def test_background_calls_count_against_the_shared_cap(start, model):
    async with start(write_titles=True, idle_seconds=1800) as server:
        await open_shop(server)
        await outcome(server, visitor := await new_visitor(server), "Do you sell boats?")
        await start_background_work(server, visitor)
        asked_for = {
            name for body in model.requests for name in (schema_in(body) or {}).get("properties", ())
        }
        assert asked_for >= {"summary", "title", "tried"}
        assert any(map(judged_message, model.requests))

        async def is_all_charged():
            await server.service.allowance.share()
            total = (await server.get("/v1/operator/costs/days"))["total"]
            rows = (await rows_of(server.service.database))["spending"]
            own, shared = sorted(row["tokens"] for row in rows) or (0, 0)
            is_complete = total["calls"] == len(model.requests)
            return is_complete and 0 < own < shared == total["input_tokens"] + total["output_tokens"]

        await eventually(is_all_charged)


@sqlite_only
async def test_at_the_shared_cap_background_calls_stop_and_the_desk_still_works(start, model):
    async with start(write_titles=True, idle_seconds=1800) as server:
        await open_shop(server)
        visitor, other = await new_visitor(server), await new_visitor(server)
        await outcome(server, visitor, "Do you sell boats?")
        server.service.allowance.charge(other["user"], Usage(cost=10))

        brief = await start_background_work(server, visitor)
        assert brief["incomplete"] == "Today's allowance for anonymous visitors is used up."
        sam = Agent(server, "Sam", visitor["user"])
        await sam.take()
        assert (await sam.write("Hello")).is_success
        async with server.socket(visitor["user"], visitor["token"]) as socket:
            await socket.send("send", conversation="c", id="next", text="Thanks")
            await socket.until("accepted")
        assert (await sam.messages())[-1]["text"] == "Thanks"
        assert len(model.requests) == 1


async def test_new_visitors_erasure_and_a_restart_do_not_reset_the_shared_cap(start, model):
    model.script = lambda body: "word " * 600
    settings = {"visitor_daily_tokens": 500, "all_visitors_daily_tokens": 10**6}
    async with start(**settings) as server:
        first = await new_visitor(server)
        assert await outcome(server, first) == "done"
        assert (await call(server, first, "DELETE", f"/v1/users/{first['user']}")).is_success
        assert (await outcome(server, first, id="again")).startswith("You have reached the limit")
        assert await outcome(server, await new_visitor(server)) == "done"

    async with start(**settings | {"all_visitors_daily_tokens": 1000}) as server:
        assert (await outcome(server, await new_visitor(server))).startswith(
            "This chat has reached its limit"
        )
        assert len(model.requests) == 2
        await server.say("A customer is still answered.")


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
async def test_what_visitors_spend_on_one_node_stops_new_ones_on_another(start):
    async with start(all_visitors_daily_tokens=1) as a, start(all_visitors_daily_tokens=1) as b:
        assert await outcome(a, await new_visitor(a)) == "done"
        newcomer = await new_visitor(b)

        async def is_known_to_b():
            for node in (a, b):
                await node.service.allowance.share()
            return bool(b.service.allowance._shared)

        await eventually(is_known_to_b)
        assert (await outcome(b, newcomer)).startswith("This chat has reached its limit")


@sqlite_only
async def test_a_crowd_overshoots_the_cap_only_by_the_calls_that_may_run_at_once(start, model, monkeypatch):
    monkeypatch.setattr(limits, "ALL_VISITORS_MODEL_CALLS", 2)
    gate = asyncio.Event()
    model.script = lambda body: Stream("Hello", gate)
    async with start(all_visitors_daily_tokens=1) as server:
        crowd = [await new_visitor(server) for _ in range(5)]
        outcomes = asyncio.gather(*(outcome(server, visitor) for visitor in crowd))
        await eventually(lambda: len(model.requests) >= 2 and len(server.service.queues._active) == 5)
        gate.set()
        assert (await outcomes).count("done") == len(model.requests) == 2


async def test_messages_and_requests_for_a_person_are_counted_without_a_model(start, monkeypatch):
    monkeypatch.setattr(visitors, "_MOST_A_DAY", {"messages": (1, 2), "handoffs": (1, 2)})
    async with start() as server:
        one, two, three = [await new_visitor(server) for _ in range(3)]
        for visitor, id, expected in [
            (one, "a", "done"),
            (one, "a", "done"),
            (one, "b", "You have"),
            (two, "a", "done"),
            (three, "a", "This chat"),
        ]:
            assert (await outcome(server, visitor, f"zq{id}x", id)).startswith(expected)
        assert await places_of(server, "zqbx") == set()

        asked = [(one, "c"), (one, "c"), (one, "d"), (two, "c"), (three, "c")]
        statuses = [
            (await call(server, visitor, "POST", f"/v1/conversations/{id}/handoff")).status_code
            for visitor, id in asked
        ]
        assert statuses == [200, 200, 429, 200, 429]
        agent = {"user": one["user"], "token": (await server.post("/v1/tokens", agent="Sam"))["token"]}
        assert (await call(server, agent, "POST", "/v1/conversations/c/handoff/take")).is_success


async def test_only_visitors_who_stayed_away_are_erased(start):
    async with start() as server:
        await outcome(server, await new_visitor(server), "zqvisitorx")
        await server.say("zqcustomerx", owner="Threadkeep:Visitor:1")
        expire = partial(expire_visitors, server.service.database, server.service.eraser)
        await expire(days=1)
        assert await places_of(server, "zqvisitorx")
        await expire(days=0)
        assert not await places_of(server, "zqvisitorx")
        assert await places_of(server, "zqcustomerx")
