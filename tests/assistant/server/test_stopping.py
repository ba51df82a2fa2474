"""Kills, SIGTERM, workers and a full disk."""

import asyncio
import json
import os
import re
import signal
import time
from socket import socket as plain_socket

import pytest
from websockets.exceptions import ConnectionClosed

from benchmarks.crashes import Load, crash
from memory.store import leases
from tests.support import eventually, sqlite_only
from tests.support.forks import ForkedServer
from tests.support.model_server import DEFAULT_REPLY, Stream
from tests.support.server import KEY, ServerProcess
from tests.support.stored import rows_of


async def test_kills_under_load_lose_and_double_nothing(tmp_path):
    faults, done = await crash(tmp_path, kills=4, seed=1)
    assert faults == dict.fromkeys(faults, 0)
    assert done["messages accepted"] >= 4
    assert done["uploads accepted"]


async def test_the_load_ends_with_a_server_that_is_killed_before_any_upload(tmp_path, model):
    async with ForkedServer(tmp_path / "data", model) as server:
        server.kill()
        await (load := Load(server, seed=1)).run()
    assert not (load.accepted or load.uploaded)


async def test_sigterm_lets_a_reply_finish_and_leaves_the_queue_to_the_next_start(tmp_path, model):
    gate = asyncio.Event()
    model.script = lambda body: Stream("One ", gate, "two.")
    async with ForkedServer(tmp_path / "data", model) as server, server.socket() as socket:
        await socket.send("send", conversation="c", id="first", text="Count")
        await socket.until("delta")
        await socket.send("send", conversation="c", id="queued", text="Again")
        await socket.until("accepted")
        server.signal(signal.SIGTERM)
        await eventually(lambda: not is_listening(server))
        gate.set()
        assert (await socket.until("done"))[-1]["message"]["text"] == "One two."
        with pytest.raises(ConnectionClosed, match="1012"):
            await socket.receive()
        await asyncio.to_thread(server.process.wait)
        assert (server.process.poll(), len(model.requests)) == (0, 1)
        await server.start()
        await model.received(2)
        assert (await server.say("Again", id="queued"))["message"]["seq"] == 4

        second = ForkedServer(tmp_path / "data", model)
        second.spawn()
        await asyncio.to_thread(second.process.wait)
        assert "Another server is using" in second.log.read_text()
    assert not any(word in server.log.read_text() for word in (KEY, "token=", "traceback"))


def is_listening(server):
    with plain_socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) == 0


async def test_workers_share_a_port_and_metrics_and_one_that_is_killed_is_replaced(tmp_path, model, postgres):
    async def workers(count):
        def ready():
            return [int(pid) for pid in re.findall(r"The worker (\d+) is ready", server.log.read_text())]

        await eventually(lambda: len(ready()) == count, seconds=300)
        return ready()

    async def replies_counted():
        metrics = await server.http.get("/v1/metrics", headers={"Connection": "close"})
        return re.search(r'model_calls_total\{outcome="complete",purpose="reply"\} (\S+)', metrics.text)[1]

    settings = {"database_url": postgres.create_database(), "workers": 2}
    async with ServerProcess(tmp_path / "data", model, **settings) as server:
        first, second = await workers(2)
        # While one is stopped, the other has to answer.
        for stopped in (first, second):
            os.kill(stopped, signal.SIGSTOP)
            try:
                await server.say("Hello", f"without {stopped}", owner=f"user {stopped}")
            finally:
                os.kill(stopped, signal.SIGCONT)
        assert await replies_counted() == "2.0"
        os.kill(first, signal.SIGKILL)
        started = await workers(3)
        assert await replies_counted() == "2.0"
        server.process.terminate()
        assert await asyncio.to_thread(server.process.wait) == 0
    for worker in started:
        with pytest.raises(ProcessLookupError):
            os.kill(worker, 0)
    [entry] = [json.loads(line) for line in server.log.read_text().splitlines() if "killed" in line]
    assert entry["level"] == "error"


@sqlite_only
async def test_a_lease_that_outlived_its_work_is_cleared_away(server):
    database = server.service.database
    await database.write(leases.claim, "read:1")
    await database.write(leases.expire_all)
    await database.write(leases.claim, "read:2")
    await server.service.upkeep.delete_stale_leases()
    assert [row["key"] for row in (await rows_of(database))["claim"]] == ["read:2"]


def limit_pages(session, pages):
    """SQLite then fails exactly as it does on a full disk."""
    session.connection().exec_driver_sql(f"PRAGMA max_page_count={pages}")


@sqlite_only
async def test_a_full_disk_accepts_nothing_and_says_so(server, caplog):
    await server.say("Before")
    await server.service.upkeep.finish()
    await server.service.database.write(limit_pages, 1)
    text = "words " * 2000
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text=text)
        error = await socket.receive()
        assert (error["type"], error["code"], error["reply_to"]) == ("error", "disk_full", "m")
        for response in (
            await server.http.post(
                "/v1/conversations/c/messages", json={"messages": [{"id": "i", "role": "user", "text": text}]}
            ),
            await server.http.put("/v1/documents/a.txt", content=text),
        ):
            assert (response.status_code, response.json()["error"]["code"]) == (503, "disk_full")
        assert "The disk is full" in caplog.text
        assert [message["text"] for message in await server.messages()] == ["Before", DEFAULT_REPLY]
        await server.service.database.write(limit_pages, 10**6)
        assert (await socket.say(text, id="m"))["message"]["seq"] == 4


@sqlite_only
async def test_a_reply_that_finds_no_room_is_tried_ever_more_seldom_and_then_stored(server):
    database, gate, pauses = server.service.database, asyncio.Event(), []
    server.model.script = lambda body: Stream(gate, "words " * 5000)

    async def pause():
        [claim] = [row for row in (await rows_of(database))["claim"] if row["key"].startswith("reply")]
        return claim["failures"] > len(pauses) and claim["expires_at"] - time.time()

    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Hi")
        await socket.until("accepted")
        await database.write(limit_pages, 1)
        gate.set()
        for pages in (1, 10**6):
            assert (await socket.until("error"))[-1]["code"] == "disk_full"
            pauses.append(await eventually(pause))
            await database.write(limit_pages, pages)
            await database.write(leases.expire_all)
            await server.service.queues.sweep()
        await socket.until("done")
    assert pauses[0] <= leases.LEASE_SECONDS < pauses[1]
