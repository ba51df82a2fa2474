"""What a turn spends: failed attempts count, one ceiling covers it all, and a stopped run shows its bill."""

import pytest

from assistant.models import reliable
from tests.support import eventually, sqlite_only
from tests.support.model_server import (
    CUT,
    GARBAGE,
    HANG,
    Call,
    Status,
    Stream,
    in_turn,
    request_tokens,
    schema_in,
)

pytestmark = sqlite_only
LONG_TEXT = "\n\n".join(f"Parcel {number} was left at the wrong door. " * 30 for number in range(60))
HOW_MANY = "How many parcels does this document mention?"


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(reliable, "FIRST_DELAY", 0)


async def ending(socket):
    while (frame := await socket.receive())["type"] not in ("done", "error"):
        pass
    return frame


async def outcome(server, text, id):
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id=id, text=text)
        return await ending(socket)


async def upload(server):
    (await server.http.put("/v1/documents/d?filename=d.txt&wait=true", content=LONG_TEXT)).raise_for_status()


@pytest.mark.parametrize("name", ["openai/test", "deepinfra/test"], ids=["direct", "litellm"])
@pytest.mark.parametrize(
    "failure", [Stream(), CUT, GARBAGE, Stream("Half", CUT)], ids=["empty", "cut", "garbage", "half"]
)
async def test_failed_attempts_use_up_the_allowance(start_server, model, name, failure):
    model.script = lambda body: failure
    async with start_server(model=name, owner_daily_tokens=3000) as server:
        codes = [(await outcome(server, "word " * 700, f"m{number}"))["code"] for number in range(3)]

    assert codes[-1] == "spend_limit"
    assert sum(map(request_tokens, model.requests[:-1])) < 3000


async def test_what_has_been_shared_with_other_nodes_still_counts_at_once(start_server, model):
    model.script = lambda body: Stream()
    async with start_server(owner_daily_tokens=4000) as server:
        await outcome(server, "word " * 1000, "m")
        await server.service.allowance.share()
        assert (await outcome(server, "word " * 1000, "m"))["code"] == "spend_limit"

    assert sum(map(request_tokens, model.requests[:-1])) < 4000


async def test_a_completion_without_a_conversation_shows_its_failed_attempts(server):
    server.model.script = in_turn(Stream(), "Whole.")

    answer = await server.post("/v1/chat/completions", messages=[{"role": "user", "content": "Hello"}])

    assert answer["usage"]["prompt_tokens"] == sum(map(request_tokens, server.model.requests))


async def test_a_reply_shows_its_failed_attempts_but_not_requests_that_were_turned_away(server):
    server.model.script = in_turn(Status(429), Stream("Half", CUT), "Whole.")
    assert (await server.say("Hello"))["usage"]["calls"] == 2

    server.model.script = lambda body: Stream()
    assert (await outcome(server, "Hello", "failing"))["details"]["usage"]["calls"] == 3


async def test_the_ceiling_holds_for_all_of_a_turns_tool_calls(start_server, model):
    def script(body):
        if "tools" not in body:
            return None
        calls = [
            Call("read_whole_document", {"question": f"{HOW_MANY} ({len(model.requests)}, {n})"})
            for n in range(3)
        ]
        return Stream(*calls)

    model.script = script
    async with start_server(max_cost=0.05) as server:
        await upload(server)
        one_run = (await server.post("/v1/documents/d/estimate", question=HOW_MANY))["estimate"]
        usage = (await server.say("Hello there."))["usage"]

    assert 0.05 / 2 < one_run["cost"] < 0.05
    assert sum(bool(schema_in(body)) for body in model.requests) == one_run["calls"]
    assert usage["calls"] == len(model.requests)


async def test_a_cancelled_run_shows_what_it_spent(server):
    await upload(server)
    server.model.script = lambda body: HANG if len(server.model.requests) > 3 else None
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text=HOW_MANY)
        await eventually(lambda: len(server.model.requests) >= 7)
        await socket.send("cancel", conversation="c")
        done = await ending(socket)

    assert done["message"]["status"] == "cancelled"
    assert done["usage"]["calls"] >= len(server.model.requests)
    assert done["usage"]["input_tokens"] >= sum(map(request_tokens, server.model.requests))


async def test_failed_attempts_take_a_run_to_its_ceiling_and_it_shows_them(server):
    await upload(server)
    server.model.script = lambda body: GARBAGE

    response = await server.http.post("/v1/documents/d/ask", json={"question": HOW_MANY, "max_cost": 0.04})

    error = response.json()["error"]
    assert (error["code"], error["estimate"]["cost"] < 0.08) == ("confirmation_required", True)
    assert error["usage"]["calls"] >= len(server.model.requests) > 0
