"""Erased text is in no table, no file, no cache and no later prompt."""

import asyncio
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from sqlmodel import update

from assistant.ops.retention import Retention
from assistant.support.tables import Handoff
from memory.key_info.tables import StatementRow
from memory.messages.log import NewMessage
from memory.store import scrubbing
from memory.store.tables import Conversation, Message, now
from tests.support import eventually, sqlite_only
from tests.support.model_server import schema_in
from tests.support.stored import filler, furnish, parrot, places_of, rows_of, upload
from tools.documents.tables import DocumentRow


@pytest.fixture
async def server(start_server, model):
    model.script = parrot
    async with start_server(tool_calling=True) as server:
        yield server


async def erase(server, path):
    assert (await server.http.delete(f"/v1/{path}")).status_code == 204


async def served(server, word, owner="ada"):
    """Whether the word comes back through a prompt, recall or key info, all of which have caches."""
    views = [
        await server.post(
            "/v1/conversations/c/context", owner, text="What is in the document about the vault?"
        ),
        await server.post("/v1/recall", owner, query="My cat, and the vault", max_tokens=500),
        await server.get("/v1/key-info", owner),
    ]
    return word in str(views)


async def test_each_kind_of_thing_is_erased_with_all_that_came_from_it(server):
    words, theirs = await furnish(server, "ada"), await furnish(server, "grace", "zqg")
    before = {word: await places_of(server, word) for word in (*words.values(), *theirs.values())}
    assert {"message", "summary", "fact_statement"} <= before[words["message"]]
    assert {"document", "map_result", "message"} <= before[words["document"]]
    facts = (await server.get("/v1/key-info"))["facts"]
    [nickname] = [fact["id"] for fact in facts if fact["value"] == words["fact"]]

    for path, kinds in {
        "conversations/c/messages/said": ["message"],
        f"key-info/{nickname}": ["fact"],
        "documents/manual": ["document"],
        "conversations/c": ["attached", "reason"],
    }.items():
        assert await served(server, words[kinds[0]]), path
        await erase(server, path)
        server.model.requests.clear()
        for word in map(words.get, kinds):
            assert await places_of(server, word) == set(), path
            await server.service.upkeep.finish()
            assert not await served(server, word), path
            assert word not in str(server.model.requests), path

    for word in theirs.values():
        assert await places_of(server, word) >= before[word] - {"threadkeep.db-wal"}
    assert await served(server, theirs["message"], "grace")
    await erase(server, "users/grace")
    await erase(server, "users/ada")
    for word in theirs.values():
        assert await places_of(server, word) == set()
    left = {table for table, rows in (await rows_of(server.service.database)).items() if rows}
    assert left <= {"alembic_version", "tombstone", "spending", "erased_owner"}
    assert await places_of(server, "grace") == set()


@sqlite_only
async def test_an_erasure_that_a_long_read_holds_up_says_so_and_finishes_later(start_server, monkeypatch):
    monkeypatch.setattr(scrubbing, "_MAX_WAIT_SECONDS", 0)
    async with start_server() as server:
        await server.say("My cat is called zqcatx.")
        with closing(sqlite3.connect(server.service.database.url.database)) as backup:
            backup.executescript("BEGIN; SELECT * FROM message;")
            for _ in ("the deletion", "its repeat, which finds nothing to delete"):
                assert (await server.http.delete("/v1/users/ada")).status_code == 503
            await server.say("Others can still write.", owner="grace")
        await erase(server, "users/ada")
        assert await places_of(server, "zqcatx") == set()


@sqlite_only
async def test_an_edit_does_not_bring_a_forgotten_fact_back(server):
    [id] = await server.import_texts(["My order number is A-88213, wich is late. Hi."])
    [fact] = (await server.get("/v1/key-info"))["facts"]
    await erase(server, f"key-info/{fact['id']}")
    [edit] = await server.service.log.prepare(
        [NewMessage(id, "user", "My order number is a-88213, which is late. Hello.")]
    )
    await server.service.eraser.edit_message("ada", "c", edit)
    assert await served(server, "Hello.")
    assert not await served(server, "88213")


async def test_a_deleted_article_leaves_no_quote_with_anyone(server):
    await upload(server, "bank", "# Bank\n\nThe vault is kept by zqkeeperx.", collection="library")
    await server.say("Who keeps the vault? Look it up.")
    assert "message" in await places_of(server, "zqkeeperx")
    await erase(server, "library/bank")
    assert await places_of(server, "zqkeeperx") == set()


@sqlite_only
async def test_an_article_with_the_same_id_keeps_its_quotes_and_shields_no_others(server):
    await upload(server, "bank", "# Bank\n\nThe vault is kept by zqpublicx.", collection="library")
    await upload(server, "bank", "# Bank\n\nThe vault is kept by zqprivatex.")
    await server.say("Who keeps the vault? Look it up.")
    await upload(server, "bank", "# Bank\n\nThe vault has a new keeper.", collection="library")
    await erase(server, "documents/bank")
    assert await places_of(server, "zqprivatex") == set()
    assert "message" in await places_of(server, "zqpublicx")


@pytest.mark.parametrize(
    ("database_url", "path"),
    [("sqlite", "conversations/c/messages/said"), ("sqlite", "users/ada"), ("postgresql", "conversations/c")],
    indirect=["database_url"],
)
async def test_a_summary_and_a_reply_in_flight_do_not_bring_text_back(server, path):
    gate, held = asyncio.Event(), set()

    async def slow(body):
        if "zqcatx" not in str(body):
            return parrot(body)
        held.add(bool(body.get("stream")))
        await gate.wait()
        return "Your cat is zqcatx." if body.get("stream") else parrot(body)

    server.model.script = slow
    said = {"id": "said", "role": "user", "text": "My cat is called zqcatx."}
    await server.post("/v1/conversations/c/messages", messages=[said])
    await server.import_texts(filler(60))
    async with server.socket() as socket:
        await socket.send("send", conversation="other", id="m", text="What is my cat called?")
        await eventually(lambda: held == {True, False})
        await erase(server, path)
        gate.set()
        await socket.until("done", "error")
    await server.service.upkeep.finish()
    resent = await server.post("/v1/conversations/c/messages", messages=[said])
    assert (resent["deleted"], await places_of(server, "zqcatx")) == (["said"], set())


@pytest.mark.parametrize(
    ("database_url", "path"),
    [("sqlite", "users/ada"), ("postgresql", "documents/manual")],
    indirect=["database_url"],
)
async def test_a_map_step_in_flight_does_not_bring_text_back(server, path):
    await upload(server, "manual", "The vault is kept by zqkeeperx.")
    gate = asyncio.Event()

    async def slow(body):
        await gate.wait()
        return parrot(body)

    server.model.script = slow
    question = {"question": "List the keepers.", "strategy": "map_reduce"}
    asking = asyncio.create_task(server.http.post("/v1/documents/manual/ask", json=question))
    assert schema_in(await server.model.received())
    await erase(server, path)
    gate.set()
    assert ((await asking).status_code, await places_of(server, "zqkeeperx")) == (409, set())


@sqlite_only
async def test_others_write_between_the_steps_of_a_large_erasure(server, monkeypatch):
    service, left = server.service, []
    monkeypatch.setattr(service.upkeep, "trigger", lambda *_: None)
    await service.log.import_messages(
        "ada", "c", [NewMessage(str(n), "assistant", "Hi") for n in range(1000)]
    )

    def count(session):
        return session.connection().exec_driver_sql("SELECT count(*) FROM message").scalar()

    erasing = asyncio.create_task(service.eraser.delete_owner("ada"))
    while not erasing.done():
        left.append(await service.database.write(count))
    assert {800, 600, 400, 200, 0} <= set(left)


async def test_retention_erases_what_is_old_and_nothing_else(server):
    service, long_ago = server.service, now() - timedelta(days=31)
    old = await furnish(server, "ada")
    await upload(server, "article", "Refunds take zqarticlex days.", collection="library")
    await server.say("Hello", "silent")
    await server.say("Hello", "silent, with a new file")

    def age(session):
        for column in (
            Message.created_at,
            DocumentRow.created_at,
            StatementRow.said_at,
            Conversation.updated_at,
        ):
            session.exec(update(column.class_).values({column: long_ago}))
        session.exec(update(Handoff).values(since=long_ago))

    await service.database.write(age)
    await upload(server, "new", "This is zqnewx.", conversation="silent, with a new file")
    await server.say("My dog is called zqdogx.", "recent")
    await Retention(service.database, service.eraser, timedelta(days=30)).apply()
    for word in old.values():
        assert await places_of(server, word) == set()
    for word, table in {"zqnewx": "document", "zqarticlex": "document", "zqdogx": "message"}.items():
        assert table in await places_of(server, word)
    kept = (await server.get("/v1/conversations"))["conversations"]
    assert [each["id"] for each in kept] == ["recent", "silent, with a new file"]


@sqlite_only
async def test_retention_is_off_until_it_is_set_and_then_runs_at_the_start(start_server):
    old = {"id": "m", "role": "user", "text": "zqoldx", "created_at": "2001-01-01T00:00:00Z"}
    async with start_server() as server:
        await server.post("/v1/conversations/c/messages", messages=[old])
    async with start_server() as server:
        assert len(await server.messages()) == 1
    async with start_server(retention_days=365) as server:

        async def is_gone():
            return not await places_of(server, "zqoldx")

        await eventually(is_gone)
