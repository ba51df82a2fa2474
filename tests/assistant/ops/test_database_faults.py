"""A server whose database is locked by another program, lies behind a link, or has an unusual address."""

import asyncio
import sqlite3
from contextlib import closing

import psycopg
import pytest

from assistant.ops.backup import back_up, restore
from assistant.server.launch import launch
from assistant.settings import Settings
from memory.errors import Conflict, StorageError
from memory.store import scrubbing
from memory.store.database import Database
from memory.store.owners import find_owner
from tests.support import sqlite_only
from tests.support.forks import ForkedServer
from tests.support.server import running_server

NOTHING_THERE = ("conversations/c/messages/none", "conversations/none", "documents/none", "key-info/none")


def another_program(server):
    return closing(sqlite3.connect(server.service.database.file, isolation_level=None))


@sqlite_only
async def test_an_outside_writer_gets_every_write_a_503_until_it_is_done(start_server, monkeypatch):
    monkeypatch.setattr("memory.store.database.LOCK_SECONDS", 0.3)
    async with start_server() as server, server.socket() as socket:
        await server.import_texts(["Before"])
        with another_program(server) as outsider:
            outsider.execute("BEGIN IMMEDIATE")
            for number in range(20):
                await socket.send("send", conversation="c", id=f"m{number}", text="Refused")
            body = {"messages": [{"id": "i", "role": "user", "text": "Refused"}]}
            answers = await asyncio.gather(
                server.http.get("/healthz"),
                *(server.http.post("/v1/conversations/c/messages", json=body) for _ in range(20)),
            )
            assert {answer.status_code for answer in answers} == {503}
            assert {(await socket.receive())["code"] for _ in range(20)} == {"storage_unavailable"}
            assert [message["text"] for message in await server.messages()] == ["Before"]
        assert await server.get("/healthz") == {"status": "ok"}
        await socket.say("After")


@sqlite_only
async def test_a_short_outside_write_is_waited_for(server):
    with another_program(server) as outsider:
        outsider.execute("BEGIN IMMEDIATE")
        asyncio.get_running_loop().call_later(0.2, outsider.rollback)
        await server.import_texts(["Hello"])


@sqlite_only
async def test_deleting_what_does_not_exist_reads_no_page_unless_a_scrub_is_owed(start_server, monkeypatch):
    async def delete(path, owner="ada"):
        return (await server.http.delete(f"/v1/{path}", headers=server.headers(owner))).status_code

    monkeypatch.setattr(scrubbing, "_MAX_WAIT_SECONDS", 0)
    async with start_server() as server:
        [id] = await server.import_texts(["Hello"])
        # No scrub can end while this read lasts.
        with another_program(server) as outsider:
            outsider.executescript("BEGIN; SELECT * FROM message;")
            await server.import_texts(["Writes go on."])
            statuses = [await delete(path) for path in NOTHING_THERE]
            statuses += [await delete(path, "nobody") for path in ("users/nobody", *NOTHING_THERE)]
            assert set(statuses) <= {200, 204, 404}
            assert [await delete(f"conversations/c/messages/{id}") for _ in range(2)] == [503, 503]
            assert await server.get("/healthz") == {"status": "ok"}
        assert await delete(f"conversations/c/messages/{id}") < 300


@pytest.mark.parametrize("link", ["file", "folder"])
async def test_a_linked_database_is_scrubbed_locked_and_backed_up(tmp_path, model, link):
    (real := tmp_path / "real").mkdir()
    data = tmp_path / "data 100%20?"
    if link == "folder":
        data.symlink_to(real)
    else:
        data.mkdir()
        (data / "threadkeep.db").symlink_to("../real/threadkeep.db")
    async with ForkedServer(data, model) as server:
        await server.import_texts(["zqsecretx"])
        await server.import_texts(["zqkeptx"], owner="grace")
        (await server.http.delete("/v1/users/ada")).raise_for_status()
        with pytest.raises(Conflict, match="Another server"):
            launch(Settings(data_dir=real, port=0))
        with closing(Database(Settings(data_dir=data).database)) as database:
            back_up(database, tmp_path / "saved")
    for files in (real.iterdir(), [tmp_path / "saved"]):
        stored = b"".join(file.read_bytes() for file in files)
        assert (b"zqsecretx" in stored, b"zqkeptx" in stored) == (False, True)


async def test_a_url_with_escapes_serves_and_backs_up_without_hard_links(
    postgres, tmp_path, model, monkeypatch
):
    def refuse(*_, **__):
        raise PermissionError

    def new_database(name):
        with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:
            connection.execute(f'CREATE DATABASE "{name} é"')
        options = "application_name=my%20chat&options=-c%20work_mem%3D8MB"
        return f"postgresql://threadkeep@127.0.0.1:{postgres.port}/{name}%20%C3%A9?{options}"

    monkeypatch.setattr("os.link", refuse)
    async with running_server(tmp_path, model, database_url=new_database("live"), api_key=None) as server:
        async with server.socket(key=server.service.keys.current) as socket:
            await socket.say("Hello")
        await asyncio.to_thread(back_up, server.service.database, tmp_path / "saved")
    with closing(Database(new_database("copy"))) as copy:
        restore(copy, tmp_path / "saved")
        assert await copy.read(find_owner, "ada")


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
async def test_a_start_that_cannot_listen_ends_with_the_cause(start_server, database_url, monkeypatch):
    monkeypatch.setattr("assistant.delivery.relay._LISTEN", "SELECT 1 / 0")
    with pytest.raises(StorageError, match=r"Cannot listen .* division by zero") as failure:
        async with start_server(database_url=f"{database_url}?password=zqsecretx"):
            pass
    assert "zqsecretx" not in failure.value.message
