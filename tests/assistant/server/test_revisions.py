"""Edits, other answers, earlier versions and named cancels, over the websocket."""

import asyncio
import random

import pytest

from assistant import limits
from assistant.client import Client
from memory.store import leases
from tests.support import eventually, sqlite_only
from tests.support.forks import ForkedServer
from tests.support.model_server import HANG, Status, Stream, in_turn
from tests.support.pictures import BLUE, picture
from tests.support.server import KEY


async def live(server):
    return [each["text"] for each in await server.messages() if not each["superseded"]]


async def again(socket, question, id):
    await socket.send("regenerate", conversation="c", id=id, reply_to=question)
    return (await socket.until("done", "error"))[-1]


async def restore(server, id):
    return await server.post(f"/v1/conversations/c/messages/{id}/restore")


async def test_an_edit_takes_the_place_of_its_turn_once_and_memory_follows(server):
    async def facts():
        return [fact["value"] for fact in (await server.get("/v1/key-info"))["facts"]]

    await server.http.put("/v1/conversations/c/pictures/p", content=picture(BLUE))
    replies = in_turn("Noted.", "Zebras.", "Changed.")
    # Upkeep may read a message that states a fact at any moment. Only turns are offered tools.
    server.model.script = lambda body: replies(body) if "tools" in body else None
    await server.say("My email is old@example.com", id="first", pictures=["p"])
    await server.say("Name an animal")

    edit = {"text": "My email is new@example.com", "id": "edit", "replaces": "first"}
    done = await server.say(**edit)
    assert await server.say(**edit) == done
    assert await live(server) == [edit["text"], "Changed."]
    assert (await server.messages())[4]["pictures"] == ["p"]
    *_, prompt = (str(body) for body in server.model.requests if "tools" in body)
    assert [word in prompt for word in ("new@", "old@", "Zebras")] == [True, False, False]
    assert await facts() == ["new@example.com"]
    assert "Zebras" not in str(await server.post("/v1/recall", query="Zebras", max_tokens=200))

    change = await restore(server, "first")
    assert change["superseded"] == ["edit", done["message"]["id"]]
    assert await server.say(**edit) == done | {"message": done["message"] | {"superseded": True}}
    assert await live(server) == ["My email is old@example.com", "Noted.", "Name an animal", "Zebras."]
    assert await facts() == ["old@example.com"]


async def test_another_answer_is_written_once_for_an_id_and_retried_if_it_failed(server):
    server.model.script = in_turn("One", Status(400), "Two")
    await server.say("Pick", id="q")
    async with server.socket() as socket:
        assert (await again(socket, "q", "a"))["reply_to"] == "q"
        done = await again(socket, "q", "a")
    async with server.socket() as socket:
        assert await again(socket, "q", "a") == done
    assert [(each["text"], each["superseded"]) for each in await server.messages()] == [
        ("Pick", False),
        ("One", True),
        ("Two", False),
    ]


async def test_an_edit_stops_the_replies_that_it_replaces(server):
    server.model.script = in_turn(Stream("Half", HANG), "For the edit")
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="running", text="one")
        await socket.until("delta")
        await socket.send("send", conversation="c", id="queued", text="two")
        await socket.send("send", conversation="c", id="edit", text="uno", replaces="running")
        ends = [(await socket.until("done"))[-1]["message"] for _ in range(3)]
    assert [(each["text"], each["status"], each["superseded"]) for each in ends] == [
        ("Half", "cancelled", True),
        ("", "cancelled", True),
        ("For the edit", "complete", False),
    ]


async def test_a_version_that_was_edited_while_queued_returns_after_the_reply_before_it(server):
    rest = asyncio.Event()
    server.model.script = in_turn(Stream("First", rest), "For the edit")
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="running", text="one")
        await socket.until("delta")
        await socket.send("send", conversation="c", id="queued", text="two")
        await socket.send("send", conversation="c", id="edit", text="dos", replaces="queued")
        await socket.until("branch")
        rest.set()
        for _ in range(3):
            await socket.until("done")
    await restore(server, "queued")
    assert await live(server) == ["one", "two", "First", ""]


async def test_a_cancel_stops_only_the_turn_that_it_names(server):
    rest = asyncio.Event()
    server.model.script = in_turn("Early", Stream("Going", rest, " on"), "After all")
    await server.say("zero", id="finished")
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="running", text="one")
        await socket.until("delta")
        await socket.send("send", conversation="c", id="queued", text="two")
        for question in ("finished", "unknown", "queued"):
            await socket.send("cancel", conversation="c", reply_to=question)
        await socket.send("ping")
        await socket.until("pong")
        rest.set()
        ends = [(await socket.until("done"))[-1]["message"] for _ in range(2)]
        assert [(each["text"], each["status"]) for each in ends] == [
            ("Going on", "complete"),
            ("", "cancelled"),
        ]
        assert (await again(socket, "queued", "a"))["message"]["text"] == "After all"


async def test_an_edit_and_a_cancel_hold_for_the_node_that_takes_over(start_server, model):
    model.script = in_turn("Old", "New")
    async with start_server() as server:
        await server.say("one", id="first")
        await server.service.queues.drain(0)
        async with server.socket() as socket:
            await socket.send("send", conversation="c", id="edit", text="uno", replaces="first")
            await socket.send("send", conversation="c", id="unwanted", text="two")
            await socket.send("cancel", conversation="c", reply_to="unwanted")
            await socket.send("ping")
            await socket.until("pong")
    async with start_server() as server:

        async def is_answered():
            return await live(server) == ["uno", "two", "New", ""]

        await eventually(is_answered)


@sqlite_only
async def test_an_edit_and_another_answer_outlast_a_killed_server(tmp_path, model, database, database_url):
    model.script = in_turn("Old", Stream("Cut", HANG), "Edited", Stream("Cut", HANG), "Another")
    edit = {"type": "send", "id": "edit", "text": "uno", "replaces": "first"}
    another = {"type": "regenerate", "id": "again", "reply_to": "edit"}
    async with ForkedServer(tmp_path / "node", model, database_url=database_url) as server:
        await server.say("one", id="first")
        for frame, answer in ((edit, "Edited"), (another, "Another")):
            async with server.socket() as socket:
                await socket.send(conversation="c", **frame)
                await socket.until("delta")
                server.kill()
            await database.write(leases.expire_all)
            await server.start()
            async with server.socket() as socket:
                await socket.send(conversation="c", **frame)  # As a client does that saw no end.
                await socket.until("done")
            assert await live(server) == ["uno", answer]
        stored = [each["text"] for each in await server.messages()]
        assert stored == ["one", "Old", "uno", "Edited", "Another"]


async def test_what_makes_no_sense_is_refused_and_changes_nothing(start_server, monkeypatch):
    async with start_server(handoff=True) as server, server.socket() as socket:

        async def codes(question, socket=socket):
            await socket.send("send", conversation="c", id="edit", text="new", replaces=question)
            errors = [(await socket.until("error"))[-1], await again(socket, question, "again")]
            assert [each["reply_to"] for each in errors] == ["edit", "again"]
            return {each["code"] for each in errors}

        question, reply = await server.import_texts(["Help", "With what?"])
        assert await codes("unknown") == {"not_found"}
        assert await codes(reply) == {"invalid_input"}
        with monkeypatch.context() as patch:
            patch.setattr(limits, "REPLACED_MESSAGES", 0)
            assert await codes(question) == {"too_far_back"}

        await server.post("/v1/conversations/c/handoff")
        await server.post("/v1/conversations/c/handoff/take", agent="Sam")
        assert await codes(question) == {"handed_off"}
        async with server.socket(key=(await server.post("/v1/tokens", agent="Sam"))["token"]) as agent:
            assert await codes(question, agent) == {"forbidden"}
        await server.post(
            "/v1/conversations/c/messages", messages=[{"id": "s", "role": "agent", "text": "Hi"}]
        )
        await server.http.delete("/v1/conversations/c/handoff")
        assert await codes(question) == {"answered_by_person"}
        assert not any(each["superseded"] or each["id"] == "edit" for each in await server.messages())


@pytest.mark.parametrize("seed", [1, 2])
async def test_any_run_of_revisions_leaves_one_path_through_the_tree_of_versions(server, seed):
    choose, parents, questions, path = random.Random(seed).choice, {}, [], []

    def path_to(id):
        return [*path_to(parents[id]), id] if id else []

    async with Client(server.url, KEY, "ada") as client:
        for step in range(25):
            action, id = choose(["send", "edit", "again", "restore"]) if path else "send", f"q{step}"
            if action == "restore":
                if (wanted := choose(list(parents))) not in path:
                    await client.restore("c", wanted)
                    now = [each.id async for each in client.messages("c") if not each.superseded]
                    assert wanted in now
                    assert now[-1] not in parents.values()
                    path = path_to(now[-1])
            else:
                if action == "again":
                    reply = await client.regenerate("c", id := choose(questions))
                else:
                    replaced = choose(questions) if action == "edit" else None
                    parents[id] = parents[replaced] if replaced else (path or [None])[-1]
                    questions.append(id)
                    reply = await client.ask("c", id, id=id, replaces=replaced)
                parents[reply.id] = id
                path = path_to(reply.id)
            assert [each.id async for each in client.messages("c") if not each.superseded] == path
