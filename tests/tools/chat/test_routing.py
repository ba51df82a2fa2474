"""Everyday requests about a file, through a real server with the default encoder."""

import pytest

from assistant.settings import DEFAULT_ENCODER
from tests.support import sqlite_only
from tests.support.encoders import default_encoder
from tests.support.reader import Reader

pytestmark = sqlite_only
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


async def test_everyday_requests_in_a_chat(server):
    async def reply(text):
        return (await server.say(text))["message"]["text"]

    for aside in ("hey, how's your day going", "How many cousins do I have?", "sum up our chat so far"):
        assert await reply(aside) == "Noted."
    assert await reply("whats this all about") != "Noted."
    assert (await reply("how many orders in it were refunded?")).startswith("I count 3")
    assert (await reply("and pending?")).startswith("I count 2")
    summary, count = (await reply("sum up the file and count the refunded orders")).split("I count ")
    assert ("T-101" in summary, count[0]) == (True, "3")


async def test_an_estimate_names_the_kind_without_a_model(server):
    kinds = {"tl;dr": "summary", "Про що тут?": "summary", "any catch?": "review", "who pays?": "look_up"}
    for question, kind in kinds.items():
        response = await server.http.post("/v1/documents/log/estimate", json={"question": question})
        assert response.json()["intent"] == kind
    assert not server.model.requests
