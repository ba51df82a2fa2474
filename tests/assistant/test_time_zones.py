"""Days are the user's days, whichever way a message comes in."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from assistant.client import Client
from assistant.settings import load_settings
from memory.errors import InvalidInput
from tests.support import sqlite_only
from tests.support.server import KEY

# At any moment, one of these is on another day than UTC, and they are never on the same one.
EAST, WEST = "+14:00", "-12:00"
MESSAGES = "/v1/conversations/c/messages"


def today_is(hours):
    return f"Today is {datetime.now(UTC) + timedelta(hours=hours):%A, %Y-%m-%d}"


def said(id, created_at, role="user", text="Hello"):
    return {"id": id, "role": role, "text": text, "created_at": created_at}


async def offsets(server, conversation="c", owner="ada"):
    return [message["utc_offset"] for message in await server.messages(conversation, owner)]


async def preview(server, owner="ada", text="Hi", **fields):
    return json.dumps(await server.post("/v1/conversations/new/context", owner, text=text, **fields))


async def test_a_message_without_a_zone_takes_the_users_last_one_or_else_the_setting(start_server):
    async with start_server(time_zone="Asia/Tokyo") as server:
        messages = [
            said("1", "2026-01-10T10:00:00Z"),
            said("2", "2026-01-10T18:30:00-08:00"),
            said("3", "2026-01-11T02:31:00Z", "assistant"),
            said("4", "2026-01-11T08:02:00+05:30", "agent"),
            said("5", None, "agent"),
            said("6", "2026-01-12T09:00:00+00:00"),
            said("7", 1768300000),
        ]
        await server.post(MESSAGES, messages=messages)
        assert await offsets(server) == [540, -480, -480, 330, -480, 0, 0]
        assert (await server.messages())[1]["created_at"] == "2026-01-11T02:30:00+00:00"
        await server.say("Hello", owner="grace")
        assert await offsets(server, owner="grace") == [540, 540]


@sqlite_only
async def test_a_named_zone_follows_its_clocks_and_older_history_does_not_replace_it(server):
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Hello", time_zone="America/Los_Angeles")
        await socket.until("done")
    now, reply = await offsets(server)
    assert now == reply in (-480, -420)
    history = [
        [said("1", "2020-01-01T12:00:00+01:00"), said("2", "2020-01-01T11:01:00Z", "assistant")],
        [said("3", "2021-01-01T12:00:00Z"), said("4", "2021-07-01T12:00:00Z")],
    ]
    for messages in history:
        await server.post("/v1/conversations/old/messages", messages=messages)
    assert await offsets(server, "old") == [60, 60, -480, -420]


@sqlite_only
async def test_today_is_the_users_today_in_every_interface(server, model):
    await server.post(MESSAGES, messages=[said("1", f"2026-01-10T18:30:00{WEST}")])
    assert today_is(-12) in await preview(server)
    assert today_is(14) in await preview(server, time_zone=EAST)
    assert today_is(0) in await preview(server, "grace")
    await server.say("What day is it?", "another")
    assert today_is(-12) in json.dumps(model.requests[-1])

    chat = {"model": "any", "messages": [{"role": "user", "content": "And now?"}]}
    headers = {"X-Conversation-Id": "openai", "X-Time-Zone": EAST}
    (await server.http.post("/v1/chat/completions", json=chat, headers=headers)).raise_for_status()
    assert today_is(14) in json.dumps(model.requests[-1])

    async with Client(server.url, KEY, "ada", time_zone=WEST) as client:
        await client.ask("python", "And now?")
        await client.import_messages("python", [said("1", None)])
    assert await offsets(server, "python") == [-720] * 3


@sqlite_only
async def test_a_bad_zone_is_refused_with_its_field(server):
    async with server.socket() as socket:
        for zone in ("Mars/Olympus", "America", "../etc/passwd", "+24:00", "zone.tab", "a/" * 500, "\0", "é"):
            await socket.send("send", conversation="c", id="m", text="Hello", time_zone=zone)
            error = await socket.receive()
            assert (error["code"], error["reply_to"]) == ("invalid_input", "m")
            assert error["message"].startswith("time_zone: ") and "Europe/Berlin" in error["message"]
    refused = await server.http.post(MESSAGES, json={"messages": []}, headers={"X-Time-Zone": "Pacific"})
    assert refused.status_code == 400 and refused.json()["error"]["message"].startswith("X-Time-Zone: ")
    with pytest.raises(InvalidInput, match="time_zone"):
        load_settings(time_zone="Pacific")


@sqlite_only
async def test_an_evening_in_california_keeps_its_day_in_a_later_prompt(server):
    promise = said("2", "2026-01-11T02:31:00Z", "assistant", "Le llamo mañana a las 9.")
    await server.post(MESSAGES, messages=[said("1", "2026-01-10T18:30:00-08:00"), promise])
    prompt = json.dumps(await server.post("/v1/conversations/c/context", text="¿Y la llamada?"))
    assert "[Sat 2026-01-10]" in prompt and "manana = 2026-01-11" in prompt
    assert "2026-01-12" not in prompt


@sqlite_only
async def test_recall_looks_for_the_users_day(server):
    # In UTC, it is the earlier one that was sent on the 10th.
    for id, created_at in (
        ("evening", "2026-01-10T18:30:00-08:00"),
        ("earlier", "2026-01-09T18:30:00-08:00"),
    ):
        message = said(id, created_at, text=f"I ordered a lamp, {id}.")
        await server.post(f"/v1/conversations/{id}/messages?wait=true", messages=[message])
    query = {"query": "Was habe ich am 10. Januar 2026 bestellt? lamp"}
    for headers, best in (({}, "evening"), ({"X-Time-Zone": "UTC"}, "earlier")):
        found = await server.http.post("/v1/recall", json=query, headers=headers)
        assert found.json()["passages"][0]["message_id"] == best
