"""Turns that an edit or another answer supersedes are kept, unseen by models, until their branch returns."""

import asyncio
import io
import json
import random
import re

import pytest

from assistant.settings import Settings
from assistant.transfer.files import export_to, import_from
from memory.errors import InvalidInput
from tests.support import sqlite_only
from tests.support.model_server import Call, Status, Stream, in_turn, schema_in
from tests.support.openai_app import WEBUI, App
from tests.support.stored import places_of
from tools.tool import Tool

MARK = re.compile(r"zq[a-z]\d+x")
PADDING = " and so on" * 50


@pytest.fixture
def app(server):
    return App(server)


def with_summaries(reply):
    """Summaries repeat every marked word that they were shown."""

    def script(body):
        if body.get("stream"):
            return reply(body)
        summary = " ".join(["Talk.", *dict.fromkeys(MARK.findall(body["messages"][-1]["content"]))])
        return {"summary": summary, "facts": []} if schema_in(body) else summary

    return script


async def stored(server):
    return {each["id"]: each["text"] for each in await server.messages()}


async def superseded(server):
    return [each["text"] for each in await server.messages() if each["superseded"]]


async def values(server):
    return sorted(fact["value"] for fact in (await server.get("/v1/key-info"))["facts"])


async def recalled(server, query):
    return str(await server.post("/v1/recall", query=query, max_tokens=500))


async def compact(server):
    await server.service.upkeep.finish(server.service.conversations.compactor.job_kind)


async def go_on(app, history, text, **options):
    return [*history, text, await app.send(*history, text, **options)]


@pytest.mark.parametrize(
    ("caller", "database_url"), [("service", "postgresql"), ("user", "sqlite")], indirect=["database_url"]
)
async def test_a_second_tab_loses_nothing_and_the_first_comes_back_as_the_same_rows(app, server, caller):
    if caller == "user":
        token = (await server.post("/v1/tokens", user="ada"))["token"]
        server.http.headers["Authorization"] = f"Bearer {token}"
    tab_a = await app.chat("Hello", "My order number is A-11111", "My parrot is Pistachio", "Thanks a lot")
    before, facts = await stored(server), (await server.get("/v1/key-info"))["facts"]

    tab_b = await go_on(app, tab_a[:2], "What is my parrot called? My invoice number is B-22222")
    assert await superseded(server) == tab_a[2:]
    assert "Pistachio" not in app.prompt + await recalled(server, "parrot") and "A-11111" not in app.prompt
    assert await values(server) == ["B-22222"]

    tab_a = await go_on(app, tab_a, "And now?")
    assert (await app.log(), await superseded(server)) == (tab_a, tab_b[2:])
    assert (await stored(server)).items() > before.items() and len(await stored(server)) == 12
    assert (await server.get("/v1/key-info"))["facts"] == facts
    assert "Pistachio" in app.prompt and "Pistachio" in await recalled(server, "parrot")
    assert "B-22222" not in app.prompt


@pytest.mark.parametrize(("seed", "window", "replies"), [(2, 4, "differ"), (3, 1000, "agree")])
@sqlite_only
async def test_tabs_in_any_order_each_see_all_of_their_branch_and_none_of_another(
    start_server, model, seed, window, replies
):
    chance = random.Random(seed)
    async with start_server(context_tokens=2000) as server:
        app = App(server)
        model.script = with_summaries(model.script if replies == "differ" else lambda body: "re OK")
        tabs = [await app.chat("first", "second")] * 3
        for step in range(20):
            tab = chance.randrange(3)
            history = tabs[tab][:-2] if chance.random() < 0.2 and len(tabs[tab]) > 4 else tabs[tab]
            if step < 3:
                tab, history = step, tabs[step]
            text = f"zqm{step}x{PADDING}"
            tabs[tab] = [*history, text, await app.send(*history[-window:], text)]
            own = set(MARK.findall(str(tabs[tab])))
            assert await app.log() == tabs[tab], step
            assert set(MARK.findall(app.prompt)) <= own, step
            await compact(server)
            context = await server.post("/v1/conversations/c/context", text="Hello")
            assert set(MARK.findall(str(context))) == own, step
        assert len(await stored(server)) == 2 * 22
        assert any(not body.get("stream") for body in model.requests)


@sqlite_only
async def test_going_back_and_forth_between_long_branches_summarises_nothing_twice(start_server, model):
    async with start_server(context_tokens=2000) as server:
        app = App(server)
        model.script = with_summaries(model.script)
        tabs = [await app.chat("first")] * 2
        for step in range(20):
            tabs[step % 2] = await go_on(app, tabs[step % 2], f"zq{'ab'[step % 2]}{step}x{PADDING}")
            assert set(MARK.findall(app.prompt)) == set(MARK.findall(str(tabs[step % 2]))), step
            await compact(server)
    read = MARK.findall(str([body for body in model.requests if schema_in(body)]))
    assert len(read) == len(set(read)) > 8


@sqlite_only
async def test_an_earlier_answer_and_an_earlier_wording_return_with_their_tool_calls(start_server, model):
    async def look_up(context):
        """Look something up."""
        return "zqt1x"

    async with start_server(tool_calling=True) as server:
        server.service.assistant.tools.append(Tool(look_up))
        app = App(server)
        model.script = in_turn("re1", Call("look_up"), "re first try", Status(400), "re second try", "re")
        history = await app.chat("one", "two")
        assert (await app.post(*history[:3])).status_code == 502
        assert await app.send(*history[:3]) == "re second try"
        assert "zqt1x" not in app.prompt

        await app.send(*history, "three")
        assert await app.log() == ["one", "re1", "two", "zqt1x", "re first try", "three", "re"]
        await app.send(*history[:2], "deux")
        await app.send(*history[:3])
        assert await app.log() == ["one", "re1", "two", "re"]
        assert list((await stored(server)).values()).count("two") == 1


@sqlite_only
async def test_a_first_message_from_open_webui_comes_back_too(app, server):
    for text in ("Helo", "Hello"):
        await app.post(text, headers=WEBUI, stream=True)
    assert (await server.get("/v1/conversations"))["conversations"][0]["title"] == "Hello"
    await app.post("Helo", "re1", "Go on", headers=WEBUI, stream=True)
    assert (await app.log(), await superseded(server)) == (["Helo", "re1", "Go on", "re3"], ["Hello", "re2"])


@sqlite_only
async def test_two_tabs_that_write_at_once_are_each_answered_from_their_own_branch(app, server, model):
    tab_a = await app.chat("one", "zqa1x")
    tab_b = await go_on(app, tab_a[:2], "zqb1x")
    model.script = lambda body: Stream(0.05, "re " + " ".join(MARK.findall(str(body["messages"]))))
    for step in (2, 3, 4):
        tab_a, tab_b = await asyncio.gather(
            go_on(app, tab_a, f"zqa{step}x"), go_on(app, tab_b, f"zqb{step}x")
        )
        for name, tab in (("a", tab_a), ("b", tab_b)):
            assert set(MARK.findall(tab[-1])) == {f"zq{name}{n}x" for n in range(1, step + 1)}
    assert await app.log() in (tab_a, tab_b)
    assert len(await stored(server)) == 18


@sqlite_only
async def test_a_late_retry_gets_its_superseded_reply_and_changes_nothing(app):
    history = await app.chat("one")
    await app.send(*history, "two", headers={"Idempotency-Key": "k"})
    await app.send(*history, "deux")
    for headers in ({"Idempotency-Key": "k"}, {"X-Stainless-Retry-Count": "1"}):
        assert await app.send(*history, "two", headers=headers) == "re2"
    assert await app.log() == [*history, "deux", "re3"]


@sqlite_only
async def test_the_values_of_edited_messages_leave_key_info(app, server):
    history = await app.chat("My phone number is +44 20 7946 0001", "My new phone number is +44 20 7946 0002")
    history = await go_on(app, history[:2], "My order number is A-11111")
    assert await values(server) == ["+44 20 7946 0001", "A-11111"]
    for attempt in range(4):
        await app.send(*history, f"My order number is C-3333{attempt}")
    assert await values(server) == ["+44 20 7946 0001", "A-11111", "C-33333"]


async def test_deleting_reaches_a_superseded_branch_and_leaves_the_rest_of_it_whole(start_server, model):
    async with start_server(context_tokens=2000) as server:
        app = App(server)
        model.script = with_summaries(model.script)
        tab_a = await app.chat("first", *(f"zqa{n}x{PADDING}" for n in range(9)))
        await compact(server)
        await app.send(*tab_a[:2], "Something else")
        assert "summary" in await places_of(server, "zqa1x")
        await app.delete(*tab_a[4:6])
        assert await places_of(server, "zqa1x") == set()

        tab_a = await go_on(app, tab_a, "Back")
        assert await app.log() == tab_a[:4] + tab_a[6:]
        await compact(server)
        assert await places_of(server, "zqa1x") == set()


@sqlite_only
async def test_a_deleted_question_or_reply_keeps_no_branch_from_returning(app):
    tab_a = await app.chat("one", "two", "three")
    tab_b = await go_on(app, tab_a[:2], "deux")
    await app.delete("three", tab_b[-1])
    tab_a = await go_on(app, tab_a, "four")
    assert await app.log() == [text for text in tab_a if text != "three"]


async def test_a_branch_returns_after_a_handoff_whose_messages_stay_in_every_branch(app, server):
    tab_a = await app.chat("one", "two")
    await app.send(*tab_a[:2], "deux")
    await server.post("/v1/conversations/c/handoff/take", agent="Sam")
    assert (await app.post("Anyone?")).status_code == 409
    await server.post("/v1/conversations/c/messages", messages=[{"id": "a", "role": "agent", "text": "Yes."}])
    await server.http.delete("/v1/conversations/c/handoff")
    reply = await app.send(*tab_a, "three")
    assert await app.log() == [*tab_a, "Anyone?", "Yes.", "three", reply]


@sqlite_only
async def test_another_clients_turn_does_not_double_a_question_that_is_asked_again(app, server):
    history = await app.chat("one", "two", "three")
    await server.say("From the page")
    await app.send(*history[:2], "deux")
    await app.send(*history[:5])
    assert await app.log() == [*history[:5], "re6", "From the page", "re4"]


@sqlite_only
async def test_what_is_forgotten_stays_forgotten_when_its_branch_returns(app, server):
    tab_a = await app.chat("Hello", "My order number is A-88213")
    await app.send(*tab_a[:2], "Well, my order number is A-88213")
    [fact] = (await server.get("/v1/key-info"))["facts"]
    await server.http.delete(f"/v1/key-info/{fact['id']}")
    tab_a = await go_on(app, tab_a, "What is my order number?")
    assert (await app.log(), await values(server)) == (tab_a, [])
    assert "88213" not in app.prompt


@sqlite_only
async def test_a_long_message_that_was_edited_away_is_not_read_as_a_document(app, server):
    history = await app.chat("Hello", "Filler words go here. " * 900 + "The boiler code is zqa1x.")
    await app.send(*history[:2], "What is the boiler code?")
    assert "zqa1x" not in app.prompt
    await app.send(*history, "What is the boiler code?")
    assert "zqa1x" in app.prompt


@sqlite_only
async def test_followers_hear_of_a_change_of_branch(app, server):
    history = await app.chat("one", "two")
    ids = list(await stored(server))
    async with server.socket() as socket:
        await socket.send("subscribe", conversation="c", after=3)
        await socket.until("message")
        await app.send(*history[:2], "deux")
        frame = (await socket.until("branch"))[-1]
        assert (frame["superseded"], frame["restored"]) == (ids[2:], [])
        await app.send(*history, "three")
        assert (await socket.until("branch"))[-1]["restored"] == ids[2:]


@sqlite_only
async def test_branches_survive_an_export_and_an_import(app, server, start_server, database_url, tmp_path):
    tab_a = await app.chat("Hello", "My order number is A-11111")
    await app.send(*tab_a[:2], "Never mind")
    await export_to(Settings(database_url=database_url), file := io.BytesIO())
    rows = [json.loads(line).get("row", {}) for line in file.getvalue().splitlines()]
    assert [row["text"] for row in rows if row.get("superseded")] == tab_a[2:]

    moved = Settings(database_url=f"sqlite:///{tmp_path}/moved.db")
    with pytest.raises(InvalidInput, match="follows"):
        await import_from(
            moved, io.BytesIO(file.getvalue().replace(b'"follows":2', b'"follows":null')), None, ""
        )
    await import_from(moved, io.BytesIO(file.getvalue()), None, "")
    async with start_server(database_url=moved.database_url) as other:
        assert await values(other) == []
        tab_a = await go_on(app := App(other), tab_a, "Back")
        assert (await app.log(), await values(other), len(await stored(other))) == (tab_a, ["A-11111"], 8)
