"""Past a limit comes a clear refusal, and one client's excess is nobody else's trouble."""

import asyncio
import json
import random
import socket as sockets
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
from websockets.exceptions import ConnectionClosed

from assistant import limits
from assistant.access import spending
from assistant.delivery.events import Posted
from assistant.server.json_shape import check_shape
from memory.errors import InvalidInput, TooLarge
from tests.support import eventually, sqlite_only
from tests.support.model_server import HANG, Stream, request_tokens
from tests.support.stored import filler, parrot, rows_of, upload
from tools.tool import Tool

postgresql_only = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
MAP_REDUCE = {"question": "List the keepers.", "strategy": "map_reduce"}


@pytest.fixture(autouse=True)
def stopped_clocks(monkeypatch):
    """Or a quota would refill on a slow machine, and an allowance at midnight."""
    today = spending.today()
    monkeypatch.setattr(spending, "today", lambda: today)
    monkeypatch.setattr("assistant.access.token_bucket.time", SimpleNamespace(monotonic=lambda: 0))


def code_of(response):
    return response.status_code, response.json()["error"]["code"]


async def failure_of(server, id="refused", owner="ada"):
    async with server.socket(owner) as socket:
        await socket.send("send", conversation="c", id=id, text="Hi")
        return (await socket.until("error", "done"))[-1]


@sqlite_only
async def test_requests_and_frames_share_one_owners_quota(start_server):
    async with start_server(owner_requests=3) as server, server.socket() as socket:
        statuses = [(await server.http.get("/v1/conversations")).status_code for _ in range(3)]
        assert statuses == [200, 200, 429]
        assert 0 < int((await server.http.get("/v1/conversations")).headers["Retry-After"]) <= 20
        await socket.send("send", conversation="c", id="m", text="Hi")
        refusal = await socket.receive()
        assert (refusal["code"], refusal["reply_to"]) == ("rate_limited", "m")
        await server.say("Hi", owner="grace")


@sqlite_only
async def test_a_completion_counts_for_its_owner_however_it_names_them(start_server):
    namings = [({"X-User-Id": "ada"}, None), ({"X-OpenWebUI-User-Id": "bob"}, None), ({}, "eve")]
    async with start_server(owner_requests=2, owner_daily_tokens=1) as server:
        for headers, user in namings:
            chat = {"messages": [{"role": "user", "content": "Hi"}], "user": user, "stream": True}
            first, *later = [
                await server.http.post("/v1/chat/completions", json=chat, headers={"X-User-Id": ""} | headers)
                for _ in range(3)
            ]
            assert first.is_success
            assert [*map(code_of, later)] == [(429, "spend_limit"), (429, "rate_limited")]


@sqlite_only
async def test_a_token_has_tighter_quotas_and_cannot_use_up_anothers(server, monkeypatch):
    monkeypatch.setattr(limits, "TOKEN_SOCKETS", 2)
    monkeypatch.setattr(limits, "TOKEN_REQUESTS_A_MINUTE", 8)
    ada, eve = [(await server.post("/v1/tokens", user=user))["token"] for user in ("ada", "eve")]
    as_ada = [
        await server.http.get("/v1/conversations", headers=server.headers("ada", eve)) for _ in range(9)
    ]
    assert [response.status_code for response in as_ada] == [403] * 8 + [429]
    async with AsyncExitStack() as held:
        for key in (ada, ada, *[server.service.keys.current] * 3):
            await (await held.enter_async_context(server.socket(key=key))).say("Hi")
        async with server.socket(key=ada) as third:
            assert (await third.receive())["code"] == "too_many_sockets"
    await eventually(lambda: not server.service.hub._followers)
    async with server.socket(key=ada) as socket:
        await socket.say("Room again")


@sqlite_only
async def test_an_allowance_covers_replies_map_steps_and_upkeep_until_the_next_day(
    start_server, model, monkeypatch
):
    model.script = parrot
    async with start_server(owner_daily_tokens=10) as server:
        await upload(server, "manual", "The vault is kept by zqkeeperx.")
        await server.say("Hello")
        refusal = await failure_of(server)
        assert (refusal["code"], refusal["reply_to"]) == ("spend_limit", "refused")
        assert 0 < refusal["details"]["retry_after"] <= 86400
        chat = {"model": "any", "messages": [{"role": "user", "content": "Hi"}]}
        for response in (
            await server.http.post("/v1/documents/manual/ask", json=MAP_REDUCE),
            await server.http.post("/v1/chat/completions", json=chat, headers={"X-Conversation-Id": "other"}),
        ):
            assert code_of(response) == (429, "spend_limit")
        await server.import_texts(filler(80))
        await server.service.upkeep.finish()
        assert len(model.requests) == 1
        await server.say("Hello", owner="grace")
    async with start_server(owner_daily_tokens=10) as server:
        await server.http.delete("/v1/users/ada")
        assert (await failure_of(server, "after a restart and an erasure"))["code"] == "spend_limit"
        tomorrow = spending.today() + 1
        monkeypatch.setattr(spending, "today", lambda: tomorrow)
        await server.say("A new day")
        await server.service.allowance.share()
        assert [row["day"] for row in (await rows_of(server.service.database))["spending"]] == [tomorrow]


@sqlite_only
async def test_a_cancelled_reply_is_charged(start_server, model):
    model.script = lambda body: Stream("Free?", HANG)
    async with start_server(owner_daily_tokens=10) as server, server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Hi")
        await socket.until("delta")
        await socket.send("cancel", conversation="c")
        await socket.until("done")
        assert (await failure_of(server))["code"] == "spend_limit"


@sqlite_only
async def test_the_dollars_that_upkeep_spends_are_charged(start_server, model):
    model.script = parrot
    async with start_server(cheap_model="openai/gpt-4o", owner_daily_cost=1e-5) as server:
        await server.say("The main model has no price.")
        await server.import_texts(filler(80))
        await server.service.upkeep.finish()
        assert (await failure_of(server))["code"] == "spend_limit"


@postgresql_only
async def test_nodes_add_up_what_an_owner_spends(start_server, model):
    async with start_server() as server:
        usage = (await server.say("Hi", owner="grace"))["usage"]
    most = (usage["input_tokens"] + usage["output_tokens"]) * 3 // 2
    async with start_server(owner_daily_tokens=most) as a, start_server(owner_daily_tokens=most) as b:
        await a.say("Hi", "one")
        await b.say("Hi", "two")

        async def is_known_everywhere():
            for node in (a, b):
                await node.service.allowance.share()
            totals = [node.service.allowance._shared.values() for node in (a, b)]
            return all(any(each.input_tokens >= most for each in known) for known in totals)

        await eventually(is_known_everywhere)
        assert [(await failure_of(node, f"m{node.port}"))["code"] for node in (a, b)] == ["spend_limit"] * 2


def nested(rng, depth):
    """Its strings are full of what looks like structure."""
    decoy = "".join(rng.choices('[]{},"\\ 你', k=rng.randint(0, 90)))
    if not depth:
        return decoy
    inner = nested(rng, depth - 1)
    return rng.choice([[decoy, inner], {decoy: inner}, [inner, 1, decoy]])


@pytest.mark.parametrize("seed", range(20))
def test_json_depth_is_measured_exactly(seed):
    rng = random.Random(seed)
    check_shape(json.dumps(nested(rng, limits.JSON_DEPTH)).encode())
    with pytest.raises(InvalidInput):
        check_shape(json.dumps(nested(rng, limits.JSON_DEPTH + 1), ensure_ascii=False).encode())


def test_only_structure_counts_as_json_values():
    check_shape(json.dumps({"text": '[{",' * limits.JSON_VALUES}).encode())
    for value in ("[]", '""', "0"):
        with pytest.raises(TooLarge):
            check_shape(f"[{f'{value},' * 3 * limits.JSON_VALUES}0]".encode())


@sqlite_only
async def test_oversized_input_is_refused_and_nothing_is_stored(server, monkeypatch):
    monkeypatch.setattr(limits, "JSON_BODY_BYTES", 3 * 2**20)

    async def of_unstated_length():
        for _ in range(4):
            yield b" " * 2**20

    long = {"messages": [{"id": "m", "role": "user", "text": "a" * 2_000_001}]}
    for body, expected in (
        (b" " * 4 * 2**20, (413, "too_large")),
        (of_unstated_length(), (413, "too_large")),
        (json.dumps(long), (413, "too_large")),
        (b"[" + b"[]," * 500_000, (413, "too_large")),
        (b'{"messages": [], "extra": ' + b"[" * 65 + b"]" * 65 + b"}", (400, "invalid_input")),
    ):
        assert code_of(await server.http.post("/v1/conversations/c/messages", content=body)) == expected
    async with server.socket() as socket:
        with pytest.raises(ConnectionClosed):
            await socket.send("send", conversation="c", id="m", text="a" * limits.FRAME_BYTES)
            await socket.receive()
    assert (await server.get("/v1/conversations"))["conversations"] == []


@sqlite_only
async def test_one_owners_open_requests_are_bounded_together(server, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_BODY_BYTES", 1000)
    gate, text = asyncio.Event(), "word " * 120

    async def slowly():
        yield text.encode()
        await gate.wait()

    first = asyncio.create_task(server.http.put("/v1/documents/a.txt", content=slowly()))
    await eventually(lambda: server.app.state.quotas._bytes)
    assert code_of(await server.http.put("/v1/documents/b.txt", content=text)) == (429, "rate_limited")
    assert code_of(await server.http.post("/v1/recall", json={"query": text})) == (429, "rate_limited")
    await server.post("/v1/recall", "grace", query=text)
    gate.set()
    assert (await first).is_success
    await server.post("/v1/recall", query=text)


@sqlite_only
async def test_long_instructions_and_tool_schemas_count_against_the_budget(start_server, model, tmp_path):
    async def look_up(context, topic: str): ...

    look_up.__doc__ = "Look something up. " * 200
    (file := tmp_path / "assistant.toml").write_text(f'instructions = "{"Be brief. " * 400}"')
    model.script = lambda body: None if body.get("stream") else HANG
    async with start_server(assistant_file=file, tool_calling=True) as server:
        server.service.assistant.tools.append(Tool(look_up))
        await server.import_texts(filler(100))
        await server.say("What did the notes say about the garden?")
    [reply] = [body for body in model.requests if body.get("stream")]
    assert (len(reply["tools"]), model.rejected) == (5, [])
    assert 3000 < request_tokens(reply) <= 4000


@sqlite_only
async def test_summaries_that_hang_in_every_slot_delay_no_socket(server):
    server.model.script = lambda body: None if body.get("stream") else HANG
    slots = server.service.models.cheap.info.concurrency
    for number in range(slots):
        await server.import_texts(filler(8, words=400), f"c{number}")
    await server.model.received(slots)
    for owner in ("ada", "grace"):
        assert (await server.say("Hello", "c0", owner=owner))["message"]["status"] == "complete"


@sqlite_only
async def test_a_client_that_stops_reading_is_cut_off_while_others_go_on(server, monkeypatch):
    monkeypatch.setattr(limits, "UNREAD_CHARS", 2**20)
    monkeypatch.setattr("assistant.server.websocket._CLOSE_SECONDS", 0)
    hub, raw = server.service.hub, sockets.socket()
    raw.setsockopt(sockets.SOL_SOCKET, sockets.SO_RCVBUF, 4096)
    raw.connect(("127.0.0.1", server.port))
    async with server.socket(sock=raw, max_queue=16, close_timeout=0) as stalled, server.socket() as reader:
        for socket in (stalled, reader):
            await socket.send("subscribe", conversation="c", after=0)
        await eventually(lambda: len(hub._followers.get(("ada", "c"), ())) == 2)
        stalled.connection.transport.pause_reading()
        message = {"role": "user", "text": "a" * 2**17}
        for seq in range(1, 200):
            hub.publish(("ada", "c"), Posted("c", message | {"seq": seq}))
            assert (await reader.receive())["message"]["seq"] == seq
        assert len(hub._followers["ada", "c"]) == 1


@sqlite_only
async def test_a_replay_of_long_messages_is_whole(server, monkeypatch):
    monkeypatch.setattr("assistant.chat.feed._REPLAY_CHARS", 100)
    rng = random.Random(0)
    ids = await server.import_texts(["a" * rng.choice([1, 1, 1, 60, 300]) for _ in range(120)])
    async with server.socket() as socket:
        await socket.send("subscribe", conversation="c", after=0)
        assert [(await socket.receive())["message"]["id"] for _ in ids] == ids


@sqlite_only
async def test_a_long_job_keeps_neither_anothers_chat_nor_their_job_waiting(server):
    """The model holds every map step of the long job, and lets one go at a time."""
    released = asyncio.Semaphore(0)

    async def script(body):
        if "zqlongx" in str(body):
            await released.acquire()
        return parrot(body)

    server.model.script = script
    pages = [f"# Page {number}\n\nzqlongx. {text}" for number, text in enumerate(filler(500, words=150))]
    await upload(server, "long", "\n\n".join(pages))
    await upload(server, "short", "The vault is kept by zqshortx.", "grace")
    slots = server.service.models.cheap.info.concurrency
    long = asyncio.create_task(server.post("/v1/documents/long/ask", **MAP_REDUCE))
    await server.model.received(slots)
    await server.say("Hello", owner="grace")
    short = asyncio.create_task(server.post("/v1/documents/short/ask", "grace", **MAP_REDUCE))
    await eventually(lambda: len(server.service.answerer._slots._by_owner) == 2)
    released.release()
    assert "zqshortx" in str(await short)
    assert not long.done()
    long.cancel()


_ODD = [
    None,
    True,
    0,
    -1,
    2**31,
    1e400,
    "",
    " ",
    "\ud800",
    "\x00",
    "a/b",
    "é" * 201,
    [],
    {},
    [[]],
    "c",
    "m",
    3,
]


def mangled(rng):
    kind = rng.choice(["send", "cancel", "subscribe", "unsubscribe", "auth"])
    own = {"send": {"id": f"m{rng.randrange(9)}", "text": "Hi"}, "subscribe": {"after": 0}}
    frame = {"type": kind, "conversation": rng.choice("cd")} | own.get(kind, {})
    for field in rng.sample([*frame, "name", "token", "\ud800"], rng.randint(0, 3)):
        frame[field] = rng.choice(_ODD)
    text = json.dumps(frame)
    at = rng.randrange(len(text))
    return rng.choice([*[text] * 6, text[:at], text[:at] + rng.choice('"\\[{,:') + text[at:], text.encode()])


@pytest.mark.parametrize("seed", range(2))
async def test_no_sequence_of_frames_breaks_the_socket_or_the_log(server, caplog, seed):
    rng, frames = random.Random(seed), []
    async with server.socket() as socket:
        for _ in range(300):
            await socket.connection.send(mangled(rng))
        await socket.send("send", conversation="last", id="m", text="Still here?")
        while not frames or (frames[-1]["type"], frames[-1]["conversation"]) != ("done", "last"):
            frames.append(await socket.receive())
    assert {frame["code"] for frame in frames if frame["type"] == "error"} <= {"invalid_input", "id_in_use"}
    accepted = {(frame["conversation"], frame["id"]) for frame in frames if frame["type"] == "accepted"}
    assert len(accepted) > 5
    for conversation, id in accepted:
        assert [message["id"] for message in await server.messages(conversation)].count(id) == 1
    assert not [record for record in caplog.records if record.exc_info]
