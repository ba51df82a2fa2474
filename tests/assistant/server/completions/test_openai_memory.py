"""What is kept when a client sends its own history with each message."""

import asyncio
import random

import pytest

from memory.errors import StorageError
from tests.support import eventually, sqlite_only
from tests.support.model_server import HANG, Status, Stream, in_turn
from tests.support.openai_app import App


@pytest.fixture
def app(server):
    return App(server)


@sqlite_only
async def test_any_window_of_history_stores_each_message_once(app, model):
    """Even when user and model both repeat themselves."""
    chance = random.Random(3)
    model.script = lambda body: chance.choice(["re OK", "re Sure."]) if body.get("stream") else None
    for window in (0, 1, 2, 5, 1000):
        app.conversation, history = f"window-{window}", []
        for _ in range(8):
            text = chance.choice(["yes", "yes", "no"])
            history += [text, await app.send(*history[max(len(history) - window, 0) :], text)]
        assert await app.log() == history


@sqlite_only
async def test_the_log_follows_any_mix_of_messages_edits_regenerations_and_returns(app):
    chance = random.Random(5)
    history = await app.chat("first")
    branches = [history]
    for step in range(30):
        turn = chance.randrange(1, max(len(history) // 2, 2)) * 2
        asked = chance.choice(
            [
                [*history, f"new {step}"],
                [*history, f"new {step}"],
                [*history[:turn], f"edit {step}"],
                history[: turn + 1] if len(history) > 2 else [*history, "second"],
                [*chance.choice(branches), f"back {step}"],
            ]
        )
        history = [*asked, await app.send(*asked)]
        branches.append(history)
        assert await app.log() == history, step


async def test_history_from_before_or_elsewhere_is_stored_once(app):
    earlier = [text for at in range(60) for text in (f"old {at}", f"reply {at}")]
    await app.send(*earlier, "now")
    await app.send(*earlier, "now", "re1", "elsewhere", "re elsewhere", "back")
    assert await app.log() == [*earlier, "now", "re1", "elsewhere", "re elsewhere", "back", "re2"]

    await app.send(*earlier[:6], "from far back")
    assert (await app.log())[len(earlier) + 6 :] == ["from far back", "re3"]


async def test_an_edit_takes_the_old_turn_out_of_the_prompt_and_key_info(app, server):
    history = await app.chat("Hello", "My order number is A-11111")
    await app.send(*history[:2], "My order number is B-22222")

    assert await app.log() == ["Hello", "re1", "My order number is B-22222", "re3"]
    assert "A-11111" not in app.prompt
    assert [fact["value"] for fact in (await server.get("/v1/key-info"))["facts"]] == ["B-22222"]


@sqlite_only
async def test_an_edit_leaves_other_clients_turns(app, server):
    history = await app.chat("one", "two")
    await server.say("by socket")
    await app.send(*history[:2], "deux")
    assert await app.log() == ["one", "re1", "by socket", "re3", "deux", "re4"]


@sqlite_only
async def test_repeated_turns_around_another_clients_are_no_edit(app, server, model):
    model.script = lambda body: "re OK"
    history = await app.chat("yes", "yes")
    await server.say("by socket")
    for text in ("yes", "no"):
        history += [text, await app.send(*history, text)]
    assert (await app.log())[::2] == ["yes", "yes", "by socket", "yes", "no"]


@sqlite_only
async def test_what_only_looks_like_an_edit_removes_nothing(app):
    for text in ("one", "two", "three"):
        await app.send("An example?", "re: an example.", text)
    assert await app.log() == ["An example?", "re: an example.", "one", "re1", "two", "re2", "three", "re3"]

    app.conversation = "questions-only"
    for texts in (["a"], ["a", "b"], ["a", "b", "c"]):
        await app.send(*texts)
    assert await app.log() == ["a", "re4", "b", "re5", "c", "re6"]

    app.conversation = "stale-tab"
    history = await app.chat(*map(str, range(12)))
    reply = await app.send(*history[:2], "late")
    assert await app.log() == [*history, "late", reply]


@sqlite_only
async def test_a_reply_that_the_client_cut_or_added_to_is_the_same_reply(app, model):
    model.script = in_turn("reply in full", "re2", "re3")
    await app.send("one")
    await app.send("one", "reply in", "two")
    await app.send("one", "reply in", "two", "re2\n\n(Sent by our bot)", "three")
    assert await app.log() == ["one", "reply in full", "two", "re2", "three", "re3"]


@sqlite_only
async def test_a_retry_is_not_a_second_turn(app, model):
    retry, keyed = {"X-Stainless-Retry-Count": "1"}, {"Idempotency-Key": "k"}
    assert await app.send("one") == await app.send("one", headers=retry) == "re1"
    assert await app.send("one", "re1", "two") == await app.send("one", "re1", "two", headers=retry) == "re2"
    assert await app.send("two", headers=keyed) == await app.send("two", headers=keyed) == "re3"
    assert (await app.post("other", headers=keyed)).json()["error"]["code"] == "id_in_use"

    model.script = in_turn(Status(400), "re4")
    assert (await app.post("three")).status_code == 502
    await app.send("three")
    assert await app.log() == ["one", "re1", "two", "re2", "two", "re3", "three", "re4"]


async def test_the_same_request_twice_at_once_gets_one_reply(app, model):
    history = await app.chat("one")
    model.script = lambda body: Stream(0.3, "re2")
    assert await asyncio.gather(*(app.send(*history, "two") for _ in range(2))) == ["re2", "re2"]
    assert await app.log() == ["one", "re1", "two", "re2"]


@sqlite_only
async def test_an_edit_stops_the_reply_that_it_replaces(app, model):
    history = await app.chat("one")
    model.script = in_turn(Stream("re", HANG), "re3")
    first = asyncio.create_task(app.post(*history, "two"))
    await model.received(2)
    await app.send(*history, "deux")

    assert ((await first).status_code, (await first).headers["x-should-retry"]) == (409, "false")
    assert await app.log() == ["one", "re1", "deux", "re3"]


async def test_deleted_messages_and_replies_do_not_come_back(app):
    history = await app.chat("one", "secret")
    await app.delete("secret", "re2")
    for headers in ({}, {"Idempotency-Key": "fresh"}):
        assert (await app.post(*history[:3], headers=headers)).json()["error"]["code"] == "deleted"
    await app.send(*history, "three")
    await app.send(*history, "three")

    assert await app.log() == ["one", "re1", "three", "re4"]
    assert "secret" not in app.prompt


@pytest.mark.parametrize("path", ["/v1/conversations/c", "/v1/users/ada"])
@sqlite_only
async def test_a_deleted_conversation_or_owner_does_not_come_back(app, server, path):
    await server.say("secret by socket")
    history = ["secret by socket", "re1", "secret from before", "re: secret"]
    history += ["secret", await app.send(*history, "secret")]
    await server.http.delete(path)

    for repeated in (history[:3], history[:5]):
        assert (await app.post(*repeated)).status_code == 409
    await app.send(*history, "afresh")
    assert await app.log() == ["afresh", "re3"]


async def test_a_forgotten_fact_does_not_come_back(app, server):
    history = await app.chat("Hello", "My order number is A-88213")
    [fact] = (await server.get("/v1/key-info"))["facts"]
    await server.http.delete(f"/v1/key-info/{fact['id']}")

    regenerated = history[:3]
    quoted = [*history[:3], "re: so it is A-88213", "Right"]
    edited = [*history[:2], "Never mind"]
    for asked in (regenerated, quoted, edited, [*history, "And now?"]):
        await app.send(*asked)
        assert "A-88213" not in app.prompt
        assert (await server.get("/v1/key-info"))["facts"] == []


@sqlite_only
async def test_messages_for_a_person_are_stored_and_never_replaced(app, server):
    history = await app.chat("one")
    await server.post("/v1/conversations/c/handoff/take", agent="Desk")
    for text in ("Anyone?", "Hello?"):
        assert (await app.post(*history, text)).json()["error"]["code"] == "handed_off"
    await server.http.delete("/v1/conversations/c/handoff")
    await app.send(*history, "Back")

    assert await app.log() == ["one", "re1", "Anyone?", "Hello?", "re2", "Back", "re3"]


async def test_a_regeneration_that_is_cut_short_still_gets_its_reply(app, monkeypatch):
    async def fail(*_, **__):
        raise StorageError("The database is not available.")

    history, replies = await app.chat("first", "second"), app.server.service.replies
    monkeypatch.setattr(replies, "accept", fail)
    assert (await app.post(*history[:3])).status_code == 503
    await app.server.service.queues.sweep()

    async def is_answered_again():
        return await app.log() == [*history[:3], "re3"]

    await eventually(is_answered_again)
