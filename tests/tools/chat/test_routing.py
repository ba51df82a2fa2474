"""Everyday requests about a file, through a real server with the default encoder."""

from functools import partial

import pytest

from assistant.settings import DEFAULT_ENCODER
from tests.support import sqlite_only
from tests.support.encoders import default_encoder
from tests.support.reader import Reader

pytestmark = sqlite_only
LEASE = "Tenancy of 4 Elm Row. Rent is 900 euros a month. The deposit is not refundable."
STATES = ["refunded"] * 3 + ["pending"] * 2


@pytest.fixture
async def server(start_server, model, chapters):
    await default_encoder()

    def script(body):
        instructions, asked = body["messages"][0]["content"], body["messages"][-1]["content"]
        if "Name the kind" in instructions:
            return "I cannot tell."
        if not (asked.startswith("<text>") and len(body["messages"]) == 2):
            return "Noted."
        state = "pending" if "pending" in instructions + asked.partition("</text>")[2] else "refunded"
        return Reader(rf"Order (T-\d+) is {state}\.").over_http(body)

    model.script = script
    async with start_server(encoder=DEFAULT_ENCODER) as server:
        text = chapters(*(f"Order T-{at} is {state}." for at, state in enumerate(STATES, 101)))
        (
            await server.http.put("/v1/documents/log?filename=log.md&conversation=c&wait=true", content=text)
        ).raise_for_status()
        yield server


async def attach(server, filename, text):
    path = f"/v1/documents/{filename}?filename={filename}&conversation=c&wait=true"
    (await server.http.put(path, content=text)).raise_for_status()


async def reply_to(server, text):
    return (await server.say(text))["message"]["text"]


async def test_everyday_requests_in_a_chat(server):
    reply = partial(reply_to, server)
    asides = ("hey, how's your day going", "How many cousins do I have?", "sum up our chat so far", "shorter")
    for aside in asides:
        assert await reply(aside) == "Noted."
    assert await reply("whats this all about") != "Noted."
    assert (await reply("how many orders in it were refunded?")).startswith("I count 3")
    assert (await reply("and pending?")).startswith("I count 2")
    summary, count = (await reply("sum up the file and count the refunded orders")).split("I count ")
    assert ("T-101" in summary, count[0]) == (True, "3")
    assert (await reply("and pending?")).startswith("I count 2")
    assert await reply("thanks!") == "Noted."
    assert (await reply("and refunded?")).startswith("I count 3")
    for aside in ("which ones?", "and who packed them?"):
        await reply("how many orders in it were refunded?")
        assert await reply(aside) == "Noted."


async def test_a_message_means_another_file_than_the_latest(server):
    await attach(server, "lease.txt", LEASE)
    counted = await reply_to(server, "how many orders were refunded")
    assert (counted[:9], counted.splitlines()[-1]) == ("I count 3", "(log.md, lease.txt)")
    assert (await reply_to(server, "and pending?")).startswith("I count 2")
    for request in ("give me a summary of the log", "sum up the first document", "tldr of the other file"):
        await reply_to(server, "what is in lease.txt?")
        assert "T-101" in await reply_to(server, request), request
        assert (await reply_to(server, "how many orders in it are pending?")).startswith("I count 2")
    for request in ("summarise the second one", "总结第二个文件"):
        await reply_to(server, "what is in log.md?")
        assert await reply_to(server, request) == "Noted."


async def test_a_file_that_comes_alone_with_a_request_is_the_one_meant(server):
    await reply_to(server, "hello")
    await attach(server, "lease.txt", LEASE)
    counted = await reply_to(server, "how many orders were refunded")
    assert (counted[:9], counted.splitlines()[-1]) == ("I count 0", "(lease.txt)")
    await attach(server, "march.txt", "Nothing was shipped.")
    assert await reply_to(server, "summarise the log") == "Noted."


async def test_a_look_up_in_a_file_that_is_only_described_searches_the_others(server):
    await attach(server, "lease.txt", LEASE)
    await server.say("what does the shipping journal say about order T-104")
    assert "Order T-104 is pending." in server.model.requests[-1]["messages"][-1]["content"]


async def test_the_user_asks_what_they_changed_themselves(server):
    await attach(server, "lease.txt", LEASE)
    assert await reply_to(server, "what did I change?") == "Noted."
    await attach(server, "lease.txt", LEASE.replace("900", "1200"))
    for question in ("what did I change?", "was hab ich geändert"):
        assert "900 → 1200" in await reply_to(server, question)
    assert await reply_to(server, "I changed my mind") == "Noted."


async def test_an_estimate_names_the_kind_without_a_model(server):
    kinds = {"tl;dr": "summary", "Про що тут?": "summary", "any catch?": "review", "who pays?": "look_up"}
    for question, kind in kinds.items():
        response = await server.http.post("/v1/documents/log/estimate", json={"question": question})
        assert response.json()["intent"] == kind
    assert not server.model.requests
