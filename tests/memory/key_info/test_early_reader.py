"""A message that may change a fact is read at once, within an allowance."""

import asyncio

from tests.support import sqlite_only
from tests.support.encoders import toy_encoder
from tests.support.key_info import number_of
from tests.support.model_server import request_tokens

ENDED = "diese Nummer gilt nicht mehr"


async def prompt(server):
    return str((await server.post("/v1/conversations/fresh/context", text="Call me"))["messages"])


async def test_a_conflict_is_flagged_then_read_and_undone_by_deleting_it(start_server, model, tmp_path):
    await toy_encoder(tmp_path / "toy", ["phone nummer", "wetter", "heute"])
    may_answer = asyncio.Event()

    async def withdraw(body):
        await may_answer.wait()
        of = [number_of("415-555-0134", body["messages"][1]["content"])]
        return {"facts": [{"key": "", "value": "gilt nicht mehr", "line": 1, "change": "withdraw", "of": of}]}

    model.script = withdraw
    async with start_server(encoder=str(tmp_path / "toy")) as server:
        fact = await server.post("/v1/key-info", key="phone", value="415-555-0134")
        _, _, id = await server.import_texts(["Wie ist das Wetter heute", "Gut.", ENDED])
        reading = asyncio.create_task(server.service.upkeep.finish())
        assert "Wetter" not in str(await model.received())
        assert f'may be out of date, as user has since said: "{ENDED}"' in await prompt(server)

        may_answer.set()
        await reading
        await server.service.upkeep.finish()
        assert "0134" not in await prompt(server) and "out of date" not in await prompt(server)
        assert (await server.get("/v1/key-info"))["facts"] == []
        [past] = (await server.get("/v1/key-info", withdrawn=True))["facts"]
        assert (past["value"], past["withdrawal"]["message_id"]) == (fact["value"], id)
        assert (await server.get(f"/v1/key-info/{fact['id']}/history"))["history"] == [past]

        await server.http.delete(f"/v1/conversations/c/messages/{id}")
        assert (await server.get("/v1/key-info"))["facts"] == [fact]


@sqlite_only
async def test_useless_replies_lose_nothing_and_the_allowance_ends_them(server):
    server.model.script = lambda _: "Sorry?"
    fact = await server.post("/v1/key-info", key="phone", value="415-555-0134")
    for number in range(9):
        await server.import_texts([f"About my phone, part {number}"])
        await server.service.upkeep.finish()
    assert 1900 < sum(map(request_tokens, server.model.requests)) < 2500
    assert (await server.get("/v1/key-info"))["facts"] == [fact]
    assert "may be out of date" in await prompt(server)


@sqlite_only
async def test_a_message_is_not_read_until_it_has_its_reply(server):
    may_answer = asyncio.Event()

    async def answer(body):
        if body.get("stream"):
            await may_answer.wait()
        return "Noted."

    server.model.script = answer
    await server.post("/v1/key-info", key="phone", value="415-555-0134")
    turn = asyncio.create_task(server.say("Forget my phone, it is now 415-555-0199"))
    await server.model.received()
    await server.service.upkeep.finish()
    assert len(server.model.requests) == 1
    may_answer.set()
    await turn
    await server.service.upkeep.finish()
    assert len(server.model.requests) == 2
