"""`threadkeep mcp`, through the official client."""

import asyncio
import getpass
import json
import os
import subprocess
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

from assistant.settings import DEFAULT_ENCODER
from memory.store.foreign_erasures import ForeignErasures
from tests.support import eventually, sqlite_only
from tests.support.encoders import default_encoder
from tests.support.mcp_clients import COMMAND, called, over_stdio
from tests.support.model_server import Stream
from tests.support.stored import filler, places_of, rows_of

DRAFT = "# Lease\n\n" + "\n\n".join(filler(20)) + "\n\nThe rent is {} euros a month."


async def test_it_works_alone_without_a_model(tmp_path):
    await default_encoder()
    async with over_stdio(
        "--data-dir", tmp_path / "new", "--files", tmp_path, encoder=DEFAULT_ENCODER
    ) as client:
        for fact in ("I am allergic to peanuts", "My phone number is +44 20 7946 0958", "I play the cello"):
            await called(client, "remember", fact=fact)

        async def found_by_meaning():
            found = await called(client, "search_memory", query="Welches Musikinstrument spiele ich?")
            return "cello" in found["text"] and len(found["sources"]) == 1

        await eventually(found_by_meaning, seconds=120)
        assert (await called(client, "forget", what="my lucky number"))["facts"] == 0
        assert (await called(client, "forget", what="my peanut allergy"))["facts"] == 1
        assert (await called(client, "forget", what="my phone number"))["facts"] == 1
        unsure = await called(client, "forget", what="ich spiele Cello")
        assert (await called(client, "forget", what=unsure["candidates"][0]))["facts"] == 1

        for rent in (900, 950):
            (tmp_path / "lease.md").write_text(DRAFT.format(rent))
            await called(client, "add_file", path="lease.md")
        summary = await called(client, "summarize_document", max_tokens=300)
        assert "No model" in summary["text"] and "Note 0" in summary["text"] and not summary["complete"]
        changes = await called(client, "read_whole_document", question="What changed?", old_draft="lease.md")
        assert "900" in changes["text"] and "950" in changes["text"]


async def test_it_shares_memory_with_a_server_and_leaves_its_reply_alone(server, tmp_path, database_url):
    gate, owner = asyncio.Event(), getpass.getuser()
    await server.import_texts(["My locker code word is zqlockerx.", "Noted.", *filler(60)], "old", owner)
    await server.post("/v1/key-info", owner, key="nickname", value="zqnickx")
    await server.service.upkeep.finish()
    server.model.script = lambda body: Stream("Half ", gate, "and half.") if body.get("stream") else None
    cleared = []

    async def note(owner_pk):
        cleared.append(owner_pk)

    server.service.database.caches.add(note)
    async with server.socket("bob") as socket:
        await socket.send("send", conversation="c", id="live", text="Hello")
        await socket.until("delta")
        claims = {each["key"]: each["token"] for each in (await rows_of(server.service.database))["claim"]}
        async with over_stdio(
            "--data-dir", tmp_path, "--database-url", database_url, mode="legacy"
        ) as client:
            assert "zqlockerx" in (await called(client, "search_memory", query="locker"))["text"]
            sample = await called(client, "read_history", question="my locker", max_tokens=500)
            assert (
                "only a sample" in sample["text"] and "zqlockerx" in sample["text"] and not sample["complete"]
            )
            await called(client, "remember", fact="I keep zqbeesx")
            assert "zqbeesx" in (await server.post("/v1/tools/search_memory", owner, query="zqbeesx"))["text"]

            assert (await called(client, "forget", what="zqnickx"))["facts"] == 1
            await eventually(lambda: cleared)
            assert not await places_of(server, "zqnickx")
            await server.http.delete(f"/v1/users/{owner}")
            assert "zq" not in (await called(client, "search_memory", query="locker zqbeesx"))["text"]
        held = {each["token"] for each in (await rows_of(server.service.database))["claim"]}
        assert held & set(claims.values())
        gate.set()
        assert (await socket.until("done"))[-1]["message"]["text"] == "Half and half."
    assert sum(bool(each.get("stream")) for each in server.model.requests) == 1


async def test_two_processes_share_a_new_folder(tmp_path):
    async def remember_then_find(own, others):
        async with over_stdio("--data-dir", tmp_path) as client:
            await called(client, "remember", fact=f"I keep {own}")

            async def is_found():
                return others in (await called(client, "search_memory", query=others))["text"]

            await eventually(is_found, seconds=120)

    await asyncio.gather(remember_then_find("bees", "hens"), remember_then_find("hens", "bees"))


async def test_facts_are_dated_by_the_machines_clock(tmp_path, monkeypatch):
    # The chosen zone is on another day than UTC, and at least an hour from its midnight.
    zone = "Etc/GMT+12" if datetime.now(ZoneInfo("UTC")).hour < 11 else "Etc/GMT-14"
    monkeypatch.setenv("TZ", zone)
    async with over_stdio("--data-dir", tmp_path) as client:
        await called(client, "remember", fact="I keep bees")
        found = await called(client, "search_memory", query="", period="today")
    assert f"I keep bees ({datetime.now(ZoneInfo(zone)).date()})" in found["text"]


async def test_a_model_that_is_named_is_used(tmp_path, model):
    model.script = lambda body: "It is about a lease."
    options = (
        "--data-dir",
        tmp_path,
        "--model",
        "openai/test",
        "--api-base",
        model.url,
        "--context-tokens",
        4000,
    )
    async with over_stdio(*options) as client:
        await called(client, "add_document", filename="lease.md", text=DRAFT.format(900))

        async def summarised():
            return "It is about a lease." in (await called(client, "summarize_document"))["text"]

        await eventually(summarised, seconds=120)


def test_piped_requests_are_answered_and_a_bad_start_says_why(tmp_path):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "search_memory", "arguments": {"query": "a"}}},
    ]
    piped = "".join(json.dumps({"jsonrpc": "2.0"} | each) + "\n" for each in messages)
    environment = os.environ | {
        "THREADKEEP_ENCODER": str(tmp_path / "gone"),
        "THREADKEEP_DATA_DIR": str(tmp_path),
    }

    def run(*options):
        return subprocess.run(
            [*COMMAND, *options], input=piped, text=True, capture_output=True, env=environment
        )

    done = run()
    greeting, found = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, greeting["id"]) == (0, 1) and "The encoder" in found["result"]["content"][0][
        "text"
    ]
    broken = run("--database-url", f"sqlite:///{tmp_path}")
    assert broken.returncode == 1 and "it is a folder" in broken.stderr
    reserved = run("--user", "slack:T1:U1")
    assert (reserved.returncode, reserved.stdout) == (1, "") and "--user" in reserved.stderr


def test_no_other_command_imports_the_sdk():
    check = "import sys, assistant.cli, assistant.server.node; sys.exit('mcp' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@sqlite_only
async def test_a_process_does_not_clear_its_caches_twice_for_its_own_erasure(server):
    watch, cleared = ForeignErasures(server.service.database), []
    [id] = await server.import_texts(["Hello"])
    await watch.drop_from_caches()
    await server.http.delete(f"/v1/conversations/c/messages/{id}")

    async def note(owner_pk):
        cleared.append(owner_pk)

    server.service.database.caches.add(note)
    await watch.drop_from_caches()
    assert not cleared
