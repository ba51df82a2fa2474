"""One file in several conversations, and undoing an upload."""

import asyncio
from datetime import timedelta

import pytest
from sqlmodel import update

from assistant.ops.retention import Retention
from memory.store.tables import now
from tests.support import sqlite_only
from tests.support.stored import places_of, upload
from tools.document import Content
from tools.documents.tables import DocumentRow

LEASE = "Policy number: PX-1001\n\nThe vault opens to zqfirstx."


@pytest.fixture
async def server(start_server, tmp_path):
    (persona := tmp_path / "assistant.toml").write_text('key_phrases = ["policy number", "seat"]\n')
    async with start_server(assistant_file=persona) as server:
        yield server


async def prompt(server, conversation):
    return str(await server.post(f"/v1/conversations/{conversation}/context", text="Who opens the vault?"))


async def attach(server, conversation, document="lease", method="POST"):
    response = await server.http.request(method, f"/v1/conversations/{conversation}/documents/{document}")
    return response.status_code


async def facts(server):
    return {fact["value"]: fact["id"] for fact in (await server.get("/v1/key-info"))["facts"]}


async def undo(server, key="k"):
    return (await server.http.delete(f"/v1/documents/lease/uploads/{key}")).json()["undone"]


async def conversations(server):
    return {each["id"] for each in (await server.get("/v1/conversations"))["conversations"]}


async def everything_about_the_lease(server):
    parts = ("", "/text", "/file", "/earlier", "/earlier/text")
    texts = [(await server.http.get(f"/v1/documents/lease{part}")).text for part in parts]
    return texts, await facts(server), await conversations(server)


async def test_a_file_lasts_while_any_of_its_conversations_does(server):
    await upload(server, "lease", LEASE, conversation="a")
    await server.import_texts(["Hello"], "other")
    assert [await attach(server, name) for name in "bbca"] == [204] * 4
    assert (await server.get("/v1/documents/lease"))["also_in"] == ["b", "c"]
    assert "zqfirstx" in await prompt(server, "b")
    assert "zqfirstx" not in await prompt(server, "other")

    await upload(server, "lease", LEASE.replace("first", "second"), conversation="b")
    for name in "abc":
        assert "zqsecondx" in await prompt(server, name)

    await server.http.delete("/v1/conversations/a")
    assert "zqsecondx" in await prompt(server, "b")
    assert "PX-1001" in await facts(server)
    assert await attach(server, "b", method="DELETE") == 204
    assert "zqsecondx" not in await prompt(server, "b")
    assert await attach(server, "c", method="DELETE") == 409
    await server.http.delete("/v1/conversations/c")
    assert not await places_of(server, "zqsecondx")


@sqlite_only
async def test_deleting_a_file_reaches_every_conversation(server):
    await upload(server, "lease", LEASE, conversation="a")
    assert (await attach(server, "b"), await attach(server, "b", "unknown")) == (204, 404)
    server.model.script = lambda body: "The vault opens to zqfirstx. [1]"
    assert (await server.say("Who opens the vault?", "b"))["sources"][0]["document"] == "lease"
    await server.http.delete("/v1/documents/lease")
    assert "zqfirstx" not in await prompt(server, "a") + await prompt(server, "b")


@pytest.mark.parametrize("stage", ["not arrived", "being read", "failed", "read"])
@pytest.mark.parametrize("is_replacement", [False, True])
async def test_an_undone_upload_leaves_everything_as_it_was(server, monkeypatch, stage, is_replacement):
    if is_replacement:
        for text in ("A draft.", LEASE):
            await upload(server, "lease", text, conversation="a")
        await attach(server, "b")
    before = await everything_about_the_lease(server)
    is_reading, go = asyncio.Event(), asyncio.Event()

    async def read(filename, data, on_progress, owner):
        is_reading.set()
        await go.wait()
        return Content(data.decode())

    async def put():
        query = {"filename": "a.md", "conversation": "a", "undo_key": "k", "wait": True}
        query |= {"size": 2**40} if stage == "failed" else {}
        return await server.http.put("/v1/documents/lease", params=query, content="Seat: 14C\n\nzqundonex")

    monkeypatch.setattr("tools.documents.reading.read_in_process", read)
    if stage == "not arrived":
        assert not await undo(server)
        assert (await put()).status_code == 409
    elif stage == "being read":
        putting = asyncio.create_task(put())
        await is_reading.wait()
        assert await undo(server)
        go.set()
        await putting
    else:
        go.set()
        assert (await put()).status_code == (200 if stage == "read" else 413)
        assert not await undo(server, "another")
        assert await undo(server)
    await server.service.upkeep.finish()
    assert await everything_about_the_lease(server) == before
    assert not await places_of(server, "zqundonex")


@sqlite_only
async def test_an_undo_brings_back_nothing_that_was_erased_or_has_expired(server, monkeypatch):
    await upload(server, "lease", LEASE, conversation="a")
    await upload(server, "lease", "Policy number: PX-1001", conversation="a", undo_key="forgotten")
    await server.http.delete(f"/v1/key-info/{(await facts(server))['PX-1001']}")
    assert await undo(server, "forgotten")
    assert not await facts(server)

    await upload(server, "lease", "zqsecondx", conversation="a", undo_key="erased")
    await server.http.delete("/v1/documents/lease/earlier")
    assert not await places_of(server, "zqfirstx")
    assert not await undo(server, "erased")

    await upload(server, "lease", "Third.", conversation="a", undo_key="late")
    monkeypatch.setattr("tools.documents.undo.UNDO_PERIOD", timedelta(seconds=-1))
    assert not await undo(server, "late")
    await server.service.documents.expire_undos()
    assert "upload_undo" not in await places_of(server, "zqsecondx")


@pytest.mark.parametrize("use", ["asked", "answered again", "attached", "none"])
async def test_a_file_that_has_been_used_is_not_undone(server, use):
    await server.say("Who opens the vault?", "a", "asked")
    await upload(server, "lease", LEASE, conversation="a", undo_key="k")
    await server.say("This conversation does not see it.", "other")
    if use == "asked":
        await server.import_texts(["Here it is."], "a")
    elif use == "answered again":
        server.model.script = lambda body: "The vault opens to zqfirstx. [1]"
        async with server.socket() as socket:
            await socket.send("regenerate", conversation="a", id="again", reply_to="asked")
            await socket.until("done")
    elif use == "attached":
        await attach(server, "b")
    assert await undo(server) == (use == "none")
    assert (await server.http.get("/v1/documents/lease")).status_code == (404 if use == "none" else 200)
    assert "a" in await conversations(server)


async def test_a_conversation_goes_with_the_only_file_that_it_held(server):
    await upload(server, "lease", LEASE, conversation="a")
    await upload(server, "other", "Another file.", conversation="with another file")
    names = ("empty", "named", "with another file")
    for name in names:
        await attach(server, name)
    await server.http.patch("/v1/conversations/named", json={"title": "Mine"})
    assert [await attach(server, name, method="DELETE") for name in names] == [204] * 3
    assert await conversations(server) == {"a", "named", "with another file"}


@pytest.mark.parametrize(("left", "kept"), ["ab", "ba"])
async def test_a_new_version_that_waits_does_not_bring_a_file_back_to_where_it_left(server, left, kept):
    await upload(server, "lease", LEASE, conversation="a")
    await attach(server, "b")
    await server.service.documents.put("ada", "lease", "lease.md", b"Second.", left)
    assert await attach(server, left, method="DELETE") == 204
    await server.service.upkeep.finish()
    entry = await server.get("/v1/documents/lease")
    assert (entry["conversation"], entry["also_in"]) == (kept, [])


@pytest.mark.parametrize(
    "erased", ["documents/lease", "documents/lease/earlier", "conversations/a", "users/ada", "by age"]
)
async def test_every_erasure_reaches_the_copy_that_is_kept_for_an_undo(server, erased):
    service = server.service
    await upload(server, "lease", LEASE, conversation="a")
    long_ago = update(DocumentRow).values(created_at=now() - timedelta(days=40))
    await service.database.write(lambda session: session.exec(long_ago))
    for text in ("Second.", "Third."):
        await upload(server, "lease", text, conversation="a", undo_key=text)
    await Retention(service.database, service.eraser, timedelta(days=50)).apply()
    assert "upload_undo" in await places_of(server, "zqfirstx")
    if erased == "by age":
        await Retention(service.database, service.eraser, timedelta(days=30)).apply()
    else:
        (await server.http.delete(f"/v1/{erased}")).raise_for_status()
    assert not await places_of(server, "zqfirstx")


@sqlite_only
async def test_no_copy_of_a_pasted_message_outlives_it(server):
    await server.say("zqpastedx is here. " * 2000, "a", "pasted")
    [pasted] = (await server.get("/v1/documents"))["documents"]
    await upload(server, pasted["id"], "A file.", conversation="a", undo_key="k")
    await server.http.delete("/v1/conversations/a/messages/pasted")
    assert "upload_undo" not in await places_of(server, "zqpastedx")


async def test_the_copy_for_an_undo_takes_room_while_it_is_kept(server, monkeypatch):
    async def status():
        return (await server.http.put("/v1/documents/more.md?wait=true", content="c" * 30)).status_code

    monkeypatch.setattr("tools.documents.uploads.OWNER_BYTES", 100)
    for letter in "ab":
        await upload(server, "lease", letter * 40, conversation="a", undo_key=letter)
    assert await status() == 413
    await server.http.delete("/v1/documents/lease/earlier")
    assert await status() == 200


@sqlite_only
async def test_an_agent_reads_a_file_only_while_it_is_attached_to_the_handoff(server):
    await upload(server, "lease", LEASE, conversation="private")
    await server.post("/v1/conversations/c/handoff")
    agent = server.headers(key=(await server.post("/v1/tokens", agent="Sam"))["token"])
    assert (await server.http.get("/v1/documents/lease", headers=agent)).status_code == 403
    await attach(server, "c")
    shown = await server.http.get("/v1/documents/lease", headers=agent)
    assert (shown.status_code, "private" in shown.text) == (200, False)
    await attach(server, "c", method="DELETE")
    assert (await server.http.get("/v1/documents/lease", headers=agent)).status_code == 403
