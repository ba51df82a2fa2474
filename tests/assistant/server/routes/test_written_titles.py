"""Upkeep writes a title for a conversation that a list shows, and the list counts what a person would."""

import asyncio

import pytest

from assistant.settings import Settings
from tests.support import sqlite_only
from tests.support.model_server import schema_in
from tests.support.openai_app import WEBUI, App
from tests.support.stored import places_of


def asks_for_title(body):
    return "title" in (schema_in(body) or {}).get("properties", ())


def asked(server):
    return [each["messages"][-1]["content"] for each in server.model.requests if asks_for_title(each)]


def write(server, title):
    server.model.script = lambda body: {"title": title} if asks_for_title(body) else None


async def listed(server):
    return (await server.get("/v1/conversations"))["conversations"]


async def settled_title(server):
    """List the conversations as a page does, until the first has no title to come."""
    while (first := (await listed(server))[0])["title_pending"]:
        await server.service.upkeep.finish()
    return first["title"]


@pytest.fixture
async def server(start_server):
    async with start_server(write_titles=Settings.model_fields["write_titles"].default) as server:
        yield server


async def test_one_call_titles_a_conversation_once_a_list_shows_it(server):
    write(server, "“Router  **help**”.")
    await server.import_texts(["An imported question", "Its answer"], "imported")
    await server.say("My router is down. The password is hunter2xyz9")
    await server.service.upkeep.finish()
    assert not asked(server)
    assert "hunter2" not in (await listed(server))[0]["title"]

    assert await settled_title(server) == "Router help"
    await server.say("It still is.")
    assert await settled_title(server) == "Router help"
    [chat] = asked(server)
    assert "My router is down" in chat
    assert "hunter2" not in chat


@sqlite_only
async def test_an_opening_without_a_subject_is_read_again_but_not_for_ever(server):
    write(server, "")
    for _ in range(6):
        await server.say("Are you there?")
        assert await settled_title(server) == "Are you there?"
    assert len(asked(server)) == 4

    write(server, "Tides")
    await server.say("hi", "other")
    assert await settled_title(server) == "hi"
    await server.say("What makes the tides?", "other")
    assert await settled_title(server) == "Tides"


@sqlite_only
async def test_only_the_newest_conversations_are_titled(server, monkeypatch):
    monkeypatch.setattr("memory.summaries.title_writer.NEWEST_CONVERSATIONS", 2)
    for name in "abc":
        await server.say("What makes the tides?", name)
    assert [each["title_pending"] for each in await listed(server)] == [True, True, False]


@pytest.mark.parametrize("meanwhile", ["renamed", "erased"])
async def test_a_title_in_flight_gives_way(server, meanwhile):
    is_asked, go = asyncio.Event(), asyncio.Event()

    async def script(body):
        if asks_for_title(body):
            is_asked.set()
            await go.wait()
            return {"title": "zqlatex"}
        return None

    server.model.script = script
    await server.say("I have a rash", id="said")
    await listed(server)
    await is_asked.wait()
    await server.say("A turn does not wait for it")
    if meanwhile == "renamed":
        await server.http.patch("/v1/conversations/c", json={"title": "Mine"})
    else:
        await server.http.delete("/v1/conversations/c/messages/said")
    write(server, "Afresh")
    go.set()
    await server.service.upkeep.finish()
    assert await settled_title(server) == ("Mine" if meanwhile == "renamed" else "Afresh")


async def test_forgetting_reaches_a_title_in_any_words(server):
    write(server, "zqparcelx")
    await server.say("My parcel is late. My order number is A-88213")
    assert await settled_title(server) == "zqparcelx"
    [fact] = (await server.get("/v1/key-info"))["facts"]
    write(server, "An order")
    await server.http.delete(f"/v1/key-info/{fact['id']}")
    assert not await places_of(server, "zqparcelx")
    assert "88213" not in (await listed(server))[0]["title"]
    assert await settled_title(server) == "An order"
    assert "88213" not in asked(server)[-1]


async def test_forgetting_reaches_a_title_whose_messages_never_told_the_fact(server):
    await server.post("/v1/key-info", key="order number", value="A-88213")
    write(server, "Order A-88213")
    await server.say("Where is my parcel?", "written")
    assert await settled_title(server) == "Order A-88213"
    for name, title in {"given": "About A-88213", "spared": "My other order"}.items():
        await server.import_texts(["Any news?"], name)
        await server.http.patch(f"/v1/conversations/{name}", json={"title": title})
    [fact] = (await server.get("/v1/key-info"))["facts"]
    await server.http.delete(f"/v1/key-info/{fact['id']}")
    titles = [(each["title"], each["title_pending"]) for each in await listed(server)]
    assert titles == [("My other order", False), ("Any news?", False), ("Where is my parcel?", False)]


async def test_an_edit_replaces_the_title_and_the_count_leaves_out_what_is_gone(server):
    app = App(server)
    opening = await app.chat("Hello")
    for subject in ("Tides", "Comets"):
        write(server, subject)
        await app.send(*opening, f"Explain {subject}", headers=WEBUI)
        assert await settled_title(server) == subject
    notes = [{"id": role, "role": role, "text": "Text"} for role in ("system", "tool", "agent", "user")]
    await server.post("/v1/conversations/c/messages", messages=notes)
    await server.http.delete("/v1/conversations/c/messages/user")
    [row] = await listed(server)
    assert (row["message_count"], row["last_seq"]) == (5, 10)
