"""Anonymous visitors: who gets a token, what it reaches, what they may spend and store, and for how long."""

import asyncio
from functools import partial

import pytest

from assistant import limits
from assistant.access import days, spending, visitors
from assistant.ops.visitor_expiry import expire_visitors
from assistant.server.visitor_routes import VISITOR_ROUTES
from tests.support import eventually, sqlite_only
from tests.support.model_server import Stream
from tests.support.stored import places_of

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
        await eventually(lambda: len(model.requests) >= 2 and len(server.service.replies._active) == 5)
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
