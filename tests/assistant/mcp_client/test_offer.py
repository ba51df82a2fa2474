import json
import random
import re
from types import SimpleNamespace

import pytest
from mcp import types

from assistant.mcp_client import connection
from assistant.mcp_client.server_list import load_servers
from assistant.mcp_client.server_tool import server_tool, unused_name
from assistant.persona import BUILT_IN_TOOL_NAMES
from memory.errors import InvalidInput
from tests.support import eventually
from tests.support.model_server import Call, Stream, in_turn
from tests.support.server import KEY


def wordy(name, words):
    return {"name": name, "description": "word " * words}


def operators_tool(desk, name, words=1):
    (path := desk.folder / "mine.py").write_text(
        "from tools.tool import ToolContext\n"
        f"async def {name}(context: ToolContext):\n    '{'word ' * words}'\n    return 'Mine.'\n"
    )
    return {"tools_file": path}


@pytest.mark.parametrize(
    ("keys", "offered", "warning"),
    [
        ({}, ["delete_file", "read_file", "read_folder"], ""),
        ({"allowedTools": ["read_*"]}, ["read_file", "read_folder"], ""),
        ({"allowedTools": []}, [], ""),
        ({"allowedTools": ["raed_file"]}, [], "has no tool raed_file"),
        ({"tools": ["*"], "disabledTools": ["*_file"]}, ["read_folder"], ""),
        ({"disabledTools": ["delete_fiel"]}, [], "delete_fiel, which disabledTools names, so it offers none"),
    ],
)
async def test_only_the_allowed_tools_are_offered_or_run(desk, caplog, keys, offered, warning):
    uncallable = {"name": "read_all", "execution": {"taskSupport": "required"}}
    async with desk.start(
        files=desk.plain("files", "read_folder", "delete_file", "read_file", uncallable, **keys)
    ) as server:
        assert desk.names(server) == offered
        assert (await desk.call(server, "delete_file") == "There is no such tool.") == bool(keys)
    assert warning in caplog.text


async def test_names_that_collide_or_are_refused_lead_to_the_right_tool(desk):
    servers = {
        "my shop": desk.plain("a", "forget", "search", "mine", "stock.level", "x" * 90),
        "wiki": desk.plain("b", "search", "page"),
    }
    async with desk.start(operators_tool(desk, "mine"), **servers) as server:
        called = {name: json.loads(await desk.call(server, name))[:2] for name in desk.names(server)}
        assert await desk.call(server, "mine") == "Mine."
        ours = [
            *server.service.memory_tools,
            *server.service.turn_documents.tools.all,
            server.service.handoffs.tool,
        ]
    [long_name] = [name for name in called if len(name) == 64]
    assert called == {
        "my_shop__forget": ["a", "forget"],
        "my_shop__mine": ["a", "mine"],
        "my_shop__search": ["a", "search"],
        "stock_level": ["a", "stock.level"],
        long_name: ["a", "x" * 90],
        "page": ["b", "page"],
        "wiki__search": ["b", "search"],
    }
    assert {"forget", "remember"} <= {each["function"]["name"] for each in desk.model.requests[0]["tools"]}
    assert {tool.name for tool in ours} <= set(BUILT_IN_TOOL_NAMES)


def test_a_name_is_always_acceptable_and_unused():
    pieces = ["a", "_", "-", ".", "查", "1", "_2", "\n", "y" * 40]
    for seed in range(100):
        pick, taken = random.Random(seed), set()
        for _ in range(20):
            name = unused_name("".join(pick.choices(pieces, k=pick.randrange(4))), taken)
            assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) and name not in taken, seed
            taken.add(name)


async def test_a_schema_is_shown_as_providers_take_it_and_arguments_keep_their_own_names(desk):
    properties = {
        "$top": {"type": "integer", "title": "Top"},
        "_top": {"type": "array"},
        "title": {"type": "string", "default": "open-sesame"},
    }
    schema = {"$schema": "x", "type": "object", "properties": properties, "required": ["$top"]}
    entry = desk.plain("mail", {"name": "find", "inputSchema": schema}, env={"MAIL_KEY": "open-sesame"})
    async with desk.start(mail=entry) as server:
        assert json.loads(await desk.call(server, "find", _top_2=3, _top=[]))[2] == {"$top": 3, "_top": []}
    assert desk.model.requests[0]["tools"][0]["function"]["parameters"] == {
        "type": "object",
        "properties": {
            "_top_2": {"type": "integer"},
            "_top": {"type": "array", "items": {}},
            "title": {"type": "string", "default": "[hidden]"},
        },
        "required": ["_top_2"],
    }


def test_any_json_in_a_schema_makes_a_tool(desk):
    [entry] = load_servers(desk.listing(shop=desk.shop()))
    keys = ["type", "properties", "required", "items", "title", "$top"]

    def value(pick, depth):
        kind = pick.random() if depth else 1
        if kind < 0.5:
            return {key: value(pick, depth - 1) for key in pick.sample(keys, pick.randrange(5))}
        return [value(pick, depth - 1)] if kind < 0.7 else pick.choice(["array", "title", 1, True, None])

    for seed in range(200):
        pick = random.Random(seed)
        listed = types.Tool(name="a", input_schema={key: value(pick, 3) for key in keys})
        tool = server_tool(SimpleNamespace(entry=entry), listed, "a")
        parameters = tool.definition["function"]["parameters"]
        assert set(parameters["required"]) <= parameters["properties"].keys() - {"$top"}, seed


@pytest.mark.parametrize("route", ["socket", "chat/completions", "responses"])
async def test_a_token_gets_only_what_the_operator_chose_and_an_owner_only_its_servers(desk, route):
    servers = {
        "files": desk.plain("files", "read_file"),
        "shop": desk.plain("shop", "stock", allowedTools=["stock"]),
        "staff": desk.plain("staff", "payroll", owners=["staff-*"]),
    }

    async def ask(server, owner, key, conversation):
        if route == "socket":
            async with server.socket(owner, key) as socket:
                await socket.say("Go ahead.", conversation)
            return
        said = {"input" if route == "responses" else "messages": [{"role": "user", "content": "Go ahead."}]}
        headers = server.headers(owner, key) | {"X-Conversation-Id": conversation}
        (
            await server.http.post(f"/v1/{route}", json={"model": "m"} | said, headers=headers)
        ).raise_for_status()

    async with desk.start(**servers) as server:
        for owner, by_token, expected in [
            ("ada", False, {"read_file", "stock"}),
            ("ada", True, {"stock"}),
            ("staff-1", True, {"stock", "payroll"}),
        ]:
            key = (await server.post("/v1/tokens", user=owner))["token"] if by_token else KEY
            tools = ["read_file", "stock", "payroll"]
            desk.model.script = in_turn(Stream(*map(Call, tools)), "Done.")
            await ask(server, owner, key, f"c{by_token}")
            request = desk.model.requests[-1]
            offered = {each["function"]["name"] for each in request["tools"]}.intersection(tools)
            run = {
                json.loads(each["content"])[1]
                for each in request["messages"][-3:]
                if each["content"][0] == "["
            }
            assert offered == run == expected


async def test_a_preview_counts_only_the_tools_that_its_caller_would_get(desk):
    async with desk.start(files=desk.plain("files", wordy("read_file", 500))) as server:
        token, sizes = (await server.post("/v1/tokens", user="ada"))["token"], []
        for key in (KEY, token):
            headers = server.headers(key=key)
            preview = await server.http.post(
                "/v1/conversations/c/context", json={"text": "Hi"}, headers=headers
            )
            sizes.append(preview.json()["tokens"])
    assert sizes[0] - sizes[1] > 500


async def test_too_many_definitions_with_the_operators_own_are_refused_at_the_start(desk):
    entry = desk.plain("shop", wordy("long", 1200), "short")
    mine = operators_tool(desk, "mine", words=1200)
    with pytest.raises(
        InvalidInput, match=r"shop: 2 in 1,2\d\d tokens; your own: 1 in .* of 4,000 .*allowedTools"
    ):
        async with desk.start(mine, shop=entry):
            pass
    async with desk.start(mine, shop=entry | {"allowedTools": ["short"]}) as server:
        assert desk.names(server) == ["short"]


async def test_more_tools_than_a_provider_takes_are_refused_at_the_start(desk):
    entry = desk.plain("shop", *(f"tool{at}" for at in range(130)))
    with pytest.raises(InvalidInput, match="There are 130, and at most 100"):
        async with desk.start({"context_tokens": 100_000}, shop=entry):
            pass


async def test_a_server_that_brings_too_many_later_breaks_no_turn(desk, caplog, monkeypatch):
    monkeypatch.setattr(connection, "CHECK_SECONDS", 0.1)
    async with desk.start(late=desk.plain("late"), shop=desk.plain("shop", "stock")) as server:
        desk.plain("late", wordy("long", 5000))
        desk.plain("shop", wordy("huge", 5000), "stock")
        await eventually(lambda: all(f"{name} has new tools" in caplog.text for name in ("late", "shop")))
        assert json.loads(await desk.call(server, "stock")) == ["shop", "stock", {}]
        assert desk.names(server) == ["stock"]
    assert desk.model.rejected == []


async def test_a_turn_keeps_the_tools_that_it_began_with(desk):
    async with desk.start(late=desk.plain("late"), shop=desk.plain("shop", "stock")) as server:

        async def script(body):
            if len(desk.model.requests) > 1:
                return "Done."
            desk.plain("late", "weather")
            await eventually(lambda: "weather" in desk.names(server))
            return Call("stock")

        desk.model.script = script
        await server.say("Is it in stock?")
        await server.say("Thanks.")
    first, second, third = (request["tools"] for request in desk.model.requests)
    assert first == second == third[1:]
