import asyncio
from functools import partial

import pytest
from sqlmodel import select

from memory.derived.hiding import hide_spans
from memory.errors import NotFound, TooLarge
from memory.key_info.cache import KeyInfoCache
from memory.messages.log import MessageLog, NewMessage
from memory.store.owners import find_owner, lock_owner
from tests.support import eventually, sqlite_only
from tests.support.files import PROSE, PdfPage, pdf
from tools.document import Content
from tools.documents import reading, versions
from tools.documents.store import Documents
from tools.documents.tables import LIBRARY, Upload
from tools.readers import limits
from tools.readers.process import read_in_process

GUIDE = "# Orders\n\nThe quokka ships on Monday.\n\n# Refunds\n\nA refund takes five days.\n"


def put(server, data, id="d", **params):
    params = {"filename": "guide.md", "wait": True} | params
    return server.http.put(f"/v1/documents/{id}", content=data, params=params)


@pytest.fixture
def documents(database):
    return Documents(database, KeyInfoCache(database))


@pytest.fixture
def held_reader(monkeypatch):
    """A reader that sets the first event when it starts, and waits for the second."""
    started, go = asyncio.Event(), asyncio.Event()

    async def read(*arguments):
        started.set()
        await go.wait()
        return await read_in_process(*arguments)

    monkeypatch.setattr(reading, "read_in_process", read)
    return started, go


async def test_a_document_from_upload_to_deletion(server, tmp_path):
    assert (await put(server, GUIDE, conversation="c")).status_code == 200
    shown = await server.get("/v1/documents/d")
    assert (shown["status"], shown["conversation"]) == ("ready", "c")
    assert shown["outline"][1] == {"title": "Refunds", "level": 1, "start": 39, "end": 76, "page": None}
    assert (await server.http.get("/v1/documents/d/text")).text == GUIDE
    found = await server.post("/v1/documents/d/find", query="quokka", max_tokens=100)
    assert found["passages"][0]["section"] == "Orders"
    assert await server.get("/v1/documents", owner="bob") == {"documents": []}
    assert (await server.http.get("/v1/documents/d/text", headers=server.headers("bob"))).status_code == 404

    assert (await server.http.delete("/v1/documents/d")).status_code == 204
    assert (await server.http.get("/v1/documents/d")).status_code == 404
    assert not any(b"quokka" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


async def test_an_unreadable_upload_leaves_the_good_version(server):
    good = (await put(server, GUIDE)).json()
    refused = await put(server, pdf(PdfPage().add(PROSE), locked=True), filename="guide.pdf")
    assert (refused.status_code, refused.json()["error"]["code"]) == (400, "encrypted_document")
    shown = await server.get("/v1/documents/d")
    assert (shown["status"], shown["version"]) == ("failed", good["version"])
    assert "password" in shown["error"]["message"]
    assert (await server.http.get("/v1/documents/d/text")).text == GUIDE
    assert (await put(server, GUIDE)).json() == good


@sqlite_only
async def test_a_version_before_the_last_two_is_erased(server, tmp_path):
    for animal in ("quokka", "wombat", "numbat"):
        await put(server, GUIDE.replace("quokka", animal))
    assert not any(b"quokka" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@sqlite_only
async def test_an_upload_past_the_limit_is_refused_even_without_a_length(server, monkeypatch):
    async def parts():
        for _ in range(3):
            yield b"a" * 600

    monkeypatch.setattr(limits, "UPLOAD_BYTES", 1000)
    assert (await put(server, parts())).status_code == 413
    assert (await put(server, b"a" * 1001)).status_code == 413


async def test_an_upload_that_was_being_read_at_a_stop_is_read_after_it(start_server, held_reader):
    started, go = held_reader
    async with start_server() as server:
        assert (await put(server, GUIDE, wait=False)).status_code == 202
        await started.wait()
        assert (await server.http.get("/v1/documents/d/text")).status_code == 409
    go.set()
    async with start_server() as server:

        async def text():
            response = await server.http.get("/v1/documents/d/text")
            return response.is_success and response.text

        assert await eventually(text) == GUIDE


@sqlite_only
async def test_long_scans_hold_up_no_other_file(server, monkeypatch):
    go, owners = asyncio.Event(), ("ada", "bo", "cy", "di", "ed")

    async def read(filename, data, on_progress, owner):
        if filename == "scan.txt":
            await on_progress(0, 300)
            await go.wait()
        return Content(data.decode())

    async def have(owner, *expected):
        return tuple(each.status for each in await server.service.documents.list(owner)) == expected

    monkeypatch.setattr(reading, "read_in_process", read)
    monkeypatch.setattr(reading, "_POLL_SECONDS", 0.01)
    for owner in owners:
        for id, filename in enumerate(("scan.txt", "scan.txt", "note.txt")):
            path = f"/v1/documents/{id}?filename={filename}"
            await server.http.put(path, content=GUIDE, headers=server.headers(owner))
    for owner in owners:
        await eventually(partial(have, owner, "reading", "reading", "ready"))
    go.set()
    for owner in owners:
        await eventually(partial(have, owner, "ready", "ready", "ready"))


async def test_reading_cannot_bring_a_deleted_document_back(documents, database, held_reader):
    started, go = held_reader
    await documents.put("ada", "d", "guide.md", GUIDE.encode())
    waiting = asyncio.create_task(documents.wait("ada", "d"))
    await started.wait()
    await documents.delete("ada", "d")
    go.set()
    with pytest.raises(NotFound):
        await waiting
    assert await database.read(lambda session: session.exec(select(Upload)).all()) == []


async def test_each_node_sees_what_another_adds_moves_and_deletes(documents, database):
    other = Documents(database, KeyInfoCache(database))
    await documents.put(LIBRARY, "help", "help.txt", b"Ask us.")
    await documents.put("ada", "d", "guide.md", GUIDE.encode(), "c")
    _, first = await asyncio.gather(documents.wait(LIBRARY, "help"), documents.wait("ada", "d"))
    ada = await database.read(find_owner, "ada")

    async def seen(conversation_pk):
        return [(each.filename, each.in_library) for each in await other.visible(ada, conversation_pk)]

    assert await seen(first.conversation_pk) == [("guide.md", False), ("help.txt", True)]
    assert await seen(None) == [("help.txt", True)]
    await documents.put("ada", "d", "renamed.md", GUIDE.encode())
    assert (await documents.wait("ada", "d")).pk == first.pk
    assert await seen(None) == [("renamed.md", False), ("help.txt", True)]
    await documents.delete(LIBRARY, "help")
    assert await seen(None) == [("renamed.md", False)]


@sqlite_only
async def test_key_phrases_come_and_go_with_their_document(database):
    key_info = KeyInfoCache(database, ["policy number"])
    documents = Documents(database, key_info)
    for value in ("PX-1001", "PX-2002"):
        await documents.put("ada", "d", "a.txt", f"Policy number: {value}\n".encode())
        await documents.wait("ada", "d")
        assert [fact.current.value for fact in await key_info.facts("ada")] == [value]
    await documents.delete("ada", "d")
    assert await key_info.facts("ada") == []


async def test_what_is_forgotten_in_a_long_message_leaves_its_document(documents, database):
    log = MessageLog(database, KeyInfoCache(database))
    text = f"# Quokka\n\n{PROSE}\n\n# Refunds\n\n{PROSE}"
    [message] = (await log.import_messages("ada", "c", [NewMessage("m", "user", text)])).stored
    ada = await database.read(find_owner, "ada")
    made = await documents.from_message(ada, message)
    assert (made.content.text, len(made.content.outline)) == (text, 2)

    await database.write(
        lambda session: hide_spans(session, lock_owner(session, "ada"), {message.pk: [(2, 8)]})
    )
    again = await documents.from_message(ada, message)
    assert again.pk == made.pk
    assert "Quokka" not in repr(again)


@sqlite_only
async def test_an_owner_has_bounded_room(documents, monkeypatch):
    monkeypatch.setattr(versions, "OWNER_TOKENS", 5)
    await documents.put("ada", "d", "a.txt", PROSE.encode())
    with pytest.raises(TooLarge, match="Delete some"):
        await documents.wait("ada", "d")
