import asyncio
import json
import random
import re
import time

import pytest
from typer.testing import CliRunner

from assistant.cli import app
from assistant.transfer.moving_in.importer import Importer
from memory.errors import StorageError
from memory.llm.model import message_tokens
from memory.messages.log import NewMessage
from tests.support import sqlite_only
from tests.support.exports import chatgpt, claude, memory, zipped
from tests.support.prose import prose

TRIP = ("My booking number is K-44812. My password is hunter2-xyz9", "Noted.")


@pytest.fixture
def run(database_url, tmp_path):
    """Runs `threadkeep import` on a zip of some records, and returns what it says."""

    async def run(records, *options, **settings):
        (path := tmp_path / "export.zip").write_bytes(zipped({"conversations.json": records}))
        command = ["import", str(path), "--user", "ada", "--database-url", database_url, *options]
        environment = {f"THREADKEEP_{name.upper()}": str(value) for name, value in settings.items()}
        result = await asyncio.to_thread(CliRunner().invoke, app, command, env=environment)
        return result.stderr + str(result.exception or "")

    return run


async def texts(server, conversation):
    return [each["text"] for each in await server.messages(conversation)]


async def titles(server):
    return {each["id"]: each["title"] for each in (await server.get("/v1/conversations"))["conversations"]}


async def test_a_running_server_remembers_what_is_imported(run, server):
    lease = {"text": "Read this", "attachments": [{"extracted_content": "The lease ends in October."}]}
    said = await run([claude("b", lease), chatgpt("a", *TRIP, title="Trip to\nLisbon")])
    assert said.endswith("Imported conversations: 2, messages: 4.\n")
    assert list((await titles(server)).items()) == [("claude-b", "A talk"), ("chatgpt-a", "Trip to Lisbon")]
    assert (await server.messages("chatgpt-a"))[1]["created_at"].startswith("2024-03-01T09:01:00")
    assert [fact["value"] for fact in (await server.get("/v1/key-info"))["facts"]] == ["K-44812"]
    await server.service.upkeep.finish()
    found = await server.post("/v1/recall", query="booking password lease", max_tokens=500)
    recalled = " ".join(passage["text"] for passage in found["passages"])
    assert ("K-44812" in recalled, "October" in recalled, "hunter2" in recalled) == (True, True, False)
    await server.say("When does it end?", "claude-b")
    assert "October" in json.dumps(server.model.requests[-1]["messages"])


async def test_a_later_import_adds_only_what_is_new_and_not_deleted(run, server):
    first = [chatgpt("a", *TRIP), chatgpt("b", "A secret", title="Secrets"), chatgpt("c", "Another")]
    await run(first)
    assert await run(first) == "Imported stored already: 4.\n"
    await server.http.patch("/v1/conversations/chatgpt-a", json={"title": "Mine"})
    for path in ("chatgpt-a/messages/n1", "chatgpt-b", "chatgpt-c"):
        await server.http.delete(f"/v1/conversations/{path}")
    newer = [chatgpt("a", *TRIP, "Thanks"), chatgpt("b", "A secret", "Go on", title="Secrets"), first[2]]
    assert "messages: 2, stored already: 1, left out as deleted: 3." in await run(newer)
    assert await titles(server) == {"chatgpt-a": "Mine", "chatgpt-b": ""}
    assert await texts(server, "chatgpt-a") == [TRIP[0], "Thanks"]
    await run(first, "--undelete")
    assert await texts(server, "chatgpt-c") == ["Another"]


@sqlite_only
async def test_a_reworded_memory_is_added_unless_it_was_erased(run, server):
    first = [memory("a", "Lives in Porto"), memory("b", "Has a dog"), memory("c", "Order number is A-88213")]
    await run(first)
    await server.http.delete("/v1/conversations/mem0/messages/b")
    [fact] = (await server.get("/v1/key-info"))["facts"]
    await server.http.delete(f"/v1/key-info/{fact['id']}")
    newer = [each | {"memory": f"{each['memory']} now", "updated_at": "2024-06-01T00:00Z"} for each in first]
    for export in (newer, newer, first):
        await run(export)
    stored = await texts(server, "mem0")
    assert (len(stored), stored[0], stored[2]) == (3, "Lives in Porto", "Lives in Porto now")


async def test_a_memory_follows_its_rewordings_until_one_is_deleted(run, server):
    def lives_in(town, day):
        return [memory("a", f"Lives in {town}", day=day)]

    for town, day in (("Porto", 1), ("Faro", 2), ("Porto", 3), ("Faro", 2), ("Porto", 4)):
        await run(lives_in(town, day))
    stored = await server.messages("mem0")
    assert [each["text"] for each in stored] == ["Lives in Porto", "Lives in Faro", "Lives in Porto"]
    await server.http.delete(f"/v1/conversations/mem0/messages/{stored[1]['id']}")
    assert await run(lives_in("Faro again", 5)) == "Imported left out as deleted: 1.\n"
    await run(lives_in("Faro again", 5), "--undelete")
    await run(lives_in("Braga", 6))
    assert (await texts(server, "mem0"))[2:] == ["Lives in Faro again", "Lives in Braga"]


@sqlite_only
async def test_what_was_edited_out_of_a_memory_without_a_time_stays_out(run, server):
    first, second = ([{"conversations_memory": text}] for text in ("Keeps bees", "Keeps bees. Has gout."))
    for export in (first, second, first):
        await run(export)
    _, last = await server.messages("claude-memories")
    await server.service.eraser.edit_message("ada", "claude-memories", NewMessage(last["id"], "user", "Bees"))
    assert await run(second) == "Imported left out as deleted: 1.\n"
    assert await texts(server, "claude-memories") == ["Keeps bees", "Bees"]


@sqlite_only
async def test_a_memory_of_another_speaker_is_not_the_users_key_info(run, server):
    own = memory("a", "My order number is A-88213", actor_id="ada")
    await run([own, memory("b", "My order number is B-10457", actor_id="bob")])
    facts = (await server.get("/v1/key-info"))["facts"]
    assert {fact["subject"]: fact["value"] for fact in facts} == {"user": "A-88213", "bob": "B-10457"}


@sqlite_only
async def test_an_attachment_is_deleted_with_its_message(run, server):
    chat = claude("a", {"text": "Read this", "attachments": [{"extracted_content": "Rent is 900."}]}, "Done")
    await run([chat])
    await server.http.delete("/v1/conversations/claude-a/messages/m0")
    assert await run([chat]) == "Imported stored already: 1, left out as deleted: 2.\n"
    assert await texts(server, "claude-a") == ["Done"]


@sqlite_only
async def test_an_interrupted_import_is_finished_by_running_it_again(run, start_server, monkeypatch):
    chat, store = chatgpt("a", *(f"Message {number}" for number in range(250))), Importer.store

    async def store_once(importer, *batch):
        await store(importer, *batch)
        raise StorageError("The disk is full.")

    with monkeypatch.context() as patched:
        patched.setattr(Importer, "store", store_once)
        assert "Run the command again" in await run([chat])
    assert re.search(r"Imported messages: \d+, stored already: \d+", await run([chat]))
    async with start_server() as server:
        assert await texts(server, "chatgpt-a") == [f"Message {number}" for number in range(250)]


@sqlite_only
async def test_the_settings_for_cards_and_retention_hold(run, server):
    card = "Card 4111 1111 1111 1111"
    chats = [chatgpt("old", "Hello"), chatgpt("new", card, title=card, start=time.time())]
    assert "older than retention allows: 1." in await run(chats, mask_cards=True, retention_days=30)
    assert list(listed := await titles(server)) == ["chatgpt-new"]
    assert "4111 1111" not in json.dumps([listed, await texts(server, "chatgpt-new")])


@sqlite_only
async def test_a_costly_import_needs_consent(run, monkeypatch):
    chats = [chatgpt("a", *TRIP)]
    assert (await run(chats, max_cost=0)).endswith("Pass --yes to go on.\nNothing was imported.")
    with monkeypatch.context() as patched:
        patched.setattr("typer.testing._NamedTextIOWrapper.isatty", lambda _: True, raising=False)
        patched.setattr("rich.prompt.Confirm.get_input", lambda *_, **__: "n")
        assert (await run(chats, max_cost=0)).endswith(".\nNothing was imported.")
    assert "messages: 2." in await run(chats, "--yes", max_cost=0)
    assert await run(chats, max_cost=0) == "Imported stored already: 2.\n"


@sqlite_only
async def test_the_estimate_is_close_to_what_upkeep_spends(run, start_server, model):
    rng = random.Random(1)
    chats = [chatgpt(str(size), *(prose(rng, 60, "english") for _ in range(size))) for size in (2, 6, 20, 80)]
    # In these, the newest turns take a call of their own.
    chats += [chatgpt(f"long-{n}", *(prose(rng, 260, "english") for _ in range(6))) for n in range(6)]
    said = await run(chats, "--model", "openai/test", "--api-base", model.url, "--context-tokens", "4000")
    calls, tokens = (int(figure.replace(",", "")) for figure in re.findall(r"(\d[\d,]*) (?:model|tok)", said))
    assert not model.requests
    async with start_server(idle_seconds=0.01) as server:
        await server.service.upkeep.finish()
    sent = sum(message_tokens(message) for request in model.requests for message in request["messages"])
    assert calls == pytest.approx(len(model.requests), rel=0.1)
    assert sent < tokens < 1.6 * sent
