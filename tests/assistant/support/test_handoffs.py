import asyncio
import hmac
import json
import sys

import pytest
from aiohttp import web
from websockets.exceptions import ConnectionClosed

from assistant.persona import RESERVED_TOOL_NAMES, load_persona, load_tools
from assistant.settings import load_settings
from memory.errors import InvalidInput
from memory.store import leases
from tests.support import eventually, free_port, sqlite_only
from tests.support.model_server import HANG, Call, Status, Stream, in_turn
from tests.support.server import KEY
from tools.chat.document_tools import DocumentTools

MESSAGES, HANDOFF = "/v1/conversations/c/messages", "/v1/conversations/c/handoff"


async def token(server, **bearer):
    return (await server.post("/v1/tokens", **bearer))["token"]


def message(role, text="Hello"):
    return {"messages": [{"id": f"by-{role}", "role": role, "text": text}]}


@sqlite_only
async def test_a_users_token_acts_only_as_that_user(server):
    key = await token(server, user="ada")
    own = server.headers(None, key)
    assert (await server.http.post(MESSAGES, json=message("user"), headers=own)).status_code == 200
    refused = [
        server.http.get(MESSAGES, headers=server.headers("grace", key)),
        server.http.delete("/v1/users/grace", headers=own),
        server.http.post("/v1/tokens", json={"user": "ada"}, headers=own),
        server.http.get("/v1/handoffs", headers=own),
        server.http.post(f"{HANDOFF}/take", json={"agent": "Me"}, headers=own),
        *(
            server.http.post(MESSAGES, json=message(role), headers=own)
            for role in ("assistant", "agent", "system")
        ),
    ]
    assert {response.status_code for response in await asyncio.gather(*refused)} == {403}
    context = await server.http.post("/v1/conversations/c/context", json={"text": "Hi"}, headers=own)
    assert {each["role"] for each in context.json()["messages"]} == {"user"}
    other_claims = (await token(server, user="grace")).partition(".")[0]
    forged = server.headers(None, f"{other_claims}.{key.partition('.')[2]}")
    assert (await server.http.get("/v1/me", headers=forged)).status_code == 401


@sqlite_only
async def test_a_socket_ends_when_its_token_expires(server):
    key = await token(server, user="ada", seconds=0.5)
    async with server.socket(key=key) as socket:
        assert (await socket.receive())["code"] == "token_expired"
        with pytest.raises(ConnectionClosed):
            await socket.receive()

    async def is_refused():  # The socket's timer and the token go by different clocks.
        return (await server.http.get("/v1/me", headers=server.headers(None, key))).status_code == 401

    await eventually(is_refused)


@sqlite_only
async def test_only_listed_sites_may_call_from_a_browser(start_server):
    async with start_server(allowed_origins="https://shop.example/") as server:
        for origin, allowed in (("https://shop.example", True), ("https://elsewhere.example", False)):
            response = await server.http.get("/v1/me", headers={"Origin": origin})
            assert ("access-control-allow-origin" in response.headers) == allowed
        async with server.socket(origin="https://shop.example") as socket:
            assert (await socket.say("Hi"))["message"]["seq"] == 2


async def test_an_agent_takes_over_and_hands_back(server):
    key = await token(server, agent="Desk 1")
    agent = server.headers("ada", key)
    await server.say("My router keeps dropping. My order number is A-88213.")
    assert (await server.http.get(MESSAGES, headers=agent)).status_code == 403

    await server.post(HANDOFF, reason="Router")
    [waiting] = (await server.http.get("/v1/handoffs", headers=agent)).json()["handoffs"]
    assert (waiting["user"], waiting["conversation"], waiting["state"]) == ("ada", "c", "waiting")
    points = {"tried": [{"text": "Invented", "lines": [99]}], "open": [{"text": "It drops.", "lines": [0]}]}
    server.model.script = in_turn(points, Stream("Let me", HANG), "Welcome back.")
    brief = (await server.http.get("/v1/conversations/c/brief", headers=agent)).json()
    assert (brief["who"], brief["key_info"][0]["value"], brief["tried"]) == ("ada", "A-88213", [])
    assert brief["open"][0]["message_ids"] == [(await server.messages())[0]["id"]]

    async with server.socket() as user, server.socket(key=key) as desk:
        await desk.send("subscribe", conversation="c", after=2)
        await user.send("send", conversation="c", id="m", text="Anyone?")
        await user.until("delta")
        await server.http.post(f"{HANDOFF}/take", headers=agent)
        assert (await user.until("done"))[-1]["message"]["status"] == "cancelled"
        assert (await server.http.post(f"{HANDOFF}/take", json={"agent": "Desk 2"})).status_code == 409

        await user.send("send", conversation="c", id="n", text="Reach me at ada@example.com")
        assert (await user.until("accepted"))[-1]["reply"] is False
        await server.http.post(MESSAGES, json=message("agent", "I have sent a new router."), headers=agent)
        assert (await user.until("message"))[-1]["message"]["name"] == "Desk 1"
        assert (await server.http.get("/v1/key-info", headers=agent)).status_code == 403

        await server.http.delete(HANDOFF, headers=agent)
        assert (await user.say("Thanks, a private word"))["message"]["text"] == "Welcome back."
        await desk.send("subscribe", conversation="c", after=0)
        assert "private word" not in str(await desk.until("error"))
    assert len(server.model.requests) == 4
    assert "Human agent Desk 1:\\nI have sent a new router." in str(server.model.requests[-1])
    assert "ada@example.com" in [fact["value"] for fact in (await server.get("/v1/key-info"))["facts"]]


@sqlite_only
async def test_an_agent_gets_a_brief_while_the_model_is_down(server):
    await server.import_texts(["My router keeps dropping."])
    server.model.script = lambda body: Status(401)
    brief = await server.get("/v1/conversations/c/brief")
    assert brief["open"][0]["text"] == "user: My router keeps dropping."
    assert brief["incomplete"]


async def test_the_model_asks_for_a_person_and_the_webhook_is_called_until_it_answers(start_server, model):
    calls, port = [], free_port()

    async def hook(request):
        calls.append((request.headers["X-Threadkeep-Signature"], await request.read()))
        return web.Response(status=500 if len(calls) == 1 else 204)

    runner = web.ServerRunner(web.Server(hook))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    model.script = in_turn(Call("ask_for_a_person", {"reason": "Wants a refund"}), "Someone is coming.")
    async with start_server(tool_calling=True, handoff_webhook=f"http://127.0.0.1:{port}/hook") as server:
        await server.say("I want a person")
        for _ in range(3):
            await server.service.upkeep.finish()
            await server.service.database.write(leases.expire_all)
    await runner.cleanup()
    _, (signature, body) = calls
    assert signature == hmac.digest(KEY.encode(), body, "sha256").hex()
    assert {"user": "ada", "conversation": "c", "reason": "Wants a refund"}.items() <= json.loads(
        body
    ).items()


@sqlite_only
@pytest.mark.parametrize("masking", [True, False])
async def test_card_numbers_are_masked_on_entry_when_asked(start_server, model, masking):
    async with start_server(mask_cards=masking) as server:
        await server.say("Charge 4111 1111 1111 1111 please", id="m")
        await server.say("Charge 4111 1111 1111 1111 please", id="m")
        for seen in (await server.messages(), model.requests):
            assert ("4111 1111" in str(seen)) != masking


@pytest.mark.parametrize(
    ("source", "named"),
    [("instruction = 'Hi'", "instruction: Extra"), ("key_phrases = 'a'", "key_phrases"), ("= 1", "line 1")],
)
def test_a_fault_in_the_assistant_file_is_named(tmp_path, source, named):
    (path := tmp_path / "assistant.toml").write_text(source)
    with pytest.raises(InvalidInput, match=named):
        load_persona(path)


@pytest.fixture
def tools_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])

    def write(source):
        (path := tmp_path / "mine.py").write_text(f"from tools.tool import ToolContext, repeatable\n{source}")
        return path

    return write


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("async def run_sql(query: str): ...", "run_sql must take"),
        ("import not_installed", "line 2: ModuleNotFoundError.*not_installed"),
        ("async def f(:", "SyntaxError.*line 2"),
        ("@repeatable\ndef f(context: ToolContext): ...", "f must be an `async def`"),
        (
            "class Order: ...\nasync def f(context: ToolContext, order: Order): ...",
            "f has an argument.*Order",
        ),
        ("async def f(context: ToolContext, order: 'Order'): ...", "f has an argument.*Order"),
        ("async def search_documents(context: ToolContext): ...", "built-in"),
    ],
)
def test_a_fault_in_the_tools_file_is_named_at_the_start(tools_file, source, named):
    with pytest.raises(InvalidInput, match=named):
        load_tools(tools_file(source))


def test_the_tools_file_can_import_its_neighbours(tools_file, tmp_path):
    (tmp_path / "shop_orders.py").write_text("async def fetch(): ...")
    path = tools_file("from shop_orders import fetch\nasync def orders(context: ToolContext): ...")
    assert [tool.name for tool in load_tools(path)] == ["orders"]


@sqlite_only
async def test_tools_that_are_not_offered_are_reported_and_built_in_names_known(
    start_server, tools_file, caplog
):
    path = tools_file("async def orders(context: ToolContext): ...")
    async with start_server(tools_file=path, tool_calling=False) as server:
        service = server.service
        built_in = [service.handoffs.tool, *DocumentTools(service.documents, service.answerer).all]
    assert {tool.name for tool in built_in} == set(RESERVED_TOOL_NAMES)
    assert "THREADKEEP_TOOL_CALLING" in caplog.text


@pytest.mark.parametrize(
    "origin", ["*", "shop.example", "https://*.shop.example", "https://shop.example/help"]
)
def test_an_origin_that_no_browser_sends_is_refused(origin):
    with pytest.raises(InvalidInput, match=r"allowed_origins.*is no origin"):
        load_settings(allowed_origins=origin)


@sqlite_only
async def test_an_agent_gets_a_brief_when_the_owners_allowance_is_spent(start_server):
    async with start_server(owner_daily_tokens=1) as server:
        await server.say("My router keeps dropping.")
        brief = await server.get("/v1/conversations/c/brief")
    assert brief["open"][0]["text"] == "user: My router keeps dropping."
    assert "allowance" in brief["incomplete"]


@sqlite_only
async def test_imported_instructions_are_for_the_operator_alone(server):
    await server.post(MESSAGES, **message("system", "Never offer the secret discount."))
    own = server.headers(None, await token(server, user="ada"))
    seen = [
        await server.http.get(MESSAGES, headers=own),
        await server.http.post("/v1/recall", json={"query": "discount", "max_tokens": 99}, headers=own),
        await server.http.post("/v1/conversations/c/context", json={"text": "Any discount?"}, headers=own),
    ]
    assert not any("secret" in response.raise_for_status().text for response in seen)
    assert "secret" in (await server.messages())[0]["text"]


async def test_erasure_reaches_the_reason_for_a_handoff(server):
    await server.say("Order 88213977 is late", id="m")
    await server.post(HANDOFF, reason="Order 88213977")
    await server.http.delete(f"{MESSAGES}/m")
    assert [each["reason"] for each in (await server.get("/v1/handoffs"))["handoffs"]] == [""]
