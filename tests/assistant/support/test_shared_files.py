"""An agent reads the files that were attached during a handoff, and no others."""

import pytest

from tests.support import sqlite_only
from tests.support.desk import ROUTE, Agent, transcript

BROKEN_PDF = b"%PDF-1.4 broken"


@pytest.fixture
def attach(server):
    async def put(id, content, filename="a.txt", **options):
        query = {"filename": filename, "wait": True} | options
        return await server.http.put(f"/v1/documents/{id}", params=query, content=content)

    return put


async def test_an_agent_reads_only_what_is_attached_during_the_handoff(server, attach):
    async def readable():
        found = set()
        for id in ("before", "again", "replaced", "elsewhere", "everywhere", "during"):
            parts = [await grace.call("GET", f"/v1/documents/{id}{part}") for part in ("", "/text", "/file")]
            assert {each.status_code for each in parts} in ({200}, {403}), id
            found |= {id} if parts[0].is_success else set()
        return found

    grace = Agent(server, "Grace")
    for id in ("before", "again", "replaced"):
        await attach(id, f"The file {id}.", conversation="c")
    await server.post(f"{ROUTE}/handoff")
    await attach("elsewhere", "Private.", conversation="other")
    await attach("everywhere", "Private too.")
    await attach("again", "The file again.", conversation="c")
    assert (await attach("replaced", BROKEN_PDF, "a.pdf", conversation="c")).is_error
    await grace.take()
    await attach("during", "The invoice.", "invoice.txt", conversation="c")

    assert await readable() == {"again", "during"}
    files = (await grace.call("GET", f"{ROUTE}/handoff/files")).json()["files"]
    assert files[1:] == [{"id": "during", "filename": "invoice.txt", "size": 12}]
    assert (await grace.row())["unread"] == 1
    assert (await grace.call("GET", "/v1/documents/during/file")).content == b"The invoice."
    for method, path in (("DELETE", "/during"), ("GET", "/during/earlier/text"), ("GET", "")):
        assert (await grace.call(method, f"/v1/documents{path}")).status_code == 403

    await grace.hand_back()
    assert not await readable()
    await server.post(f"{ROUTE}/handoff")
    assert not await readable()


async def test_both_sides_are_told_of_a_file_that_cannot_be_read(server, attach):
    await attach("early", b"PK\3\4", "a.zip", conversation="c")
    await server.post(f"{ROUTE}/handoff")
    await (grace := Agent(server, "Grace")).write("Send it over")
    await attach("elsewhere", b"PK\3\4", "a.zip", conversation="other")
    await attach("zip", b"PK\3\4", "a.zip", conversation="c")
    assert (await grace.row())["unread"] == 1
    assert (await attach("pdf", BROKEN_PDF, "a.pdf", conversation="c", wait=False)).is_success
    await server.service.upkeep.finish()
    assert (await transcript(server))[2:] == ["unreadable None", "file None", "unreadable None"]


@sqlite_only
async def test_an_agent_learns_nothing_of_a_shared_files_other_versions(server, attach):
    await attach("d", "Private before.", conversation="other")
    await attach("d", "For the desk.", conversation="other")
    await server.post(f"{ROUTE}/handoff")
    (await server.http.post(f"{ROUTE}/documents/d")).raise_for_status()
    grace = Agent(server, "Grace")
    await attach("d", BROKEN_PDF, "diagnosis.pdf", conversation="other")
    own, shown = await server.get("/v1/documents/d"), (await grace.call("GET", "/v1/documents/d")).json()
    private = ("conversation", "also_in", "earlier_version", "upload", "error", "warning")
    assert [name for name in private if own[name] and not shown[name]] == list(private)
    assert (shown.keys(), shown["version"], shown["status"]) == (own.keys(), own["version"], "ready")


@sqlite_only
async def test_a_file_that_is_replaced_while_an_agent_fetches_it_stays_private(server, attach, monkeypatch):
    await server.post(f"{ROUTE}/handoff")
    await attach("d", "For the desk.", conversation="c")
    fetch = server.service.documents.file

    async def replace_and_fetch(*place):
        await attach("d", "Private.", conversation="other")
        return await fetch(*place)

    monkeypatch.setattr(server.service.documents, "file", replace_and_fetch)
    assert (await Agent(server, "Grace").call("GET", "/v1/documents/d/file")).status_code == 403


@sqlite_only
async def test_the_desk_follows_a_file_that_is_replaced_undone_and_deleted(server, attach):
    async def text():
        response = await Agent(server, "Grace").call("GET", "/v1/documents/d/file")
        return response.text if response.is_success else None

    await attach("d", "Private.", conversation="c")
    await server.post(f"{ROUTE}/handoff")
    await attach("d", "First.", conversation="c", undo_key="1")
    assert await text() == "First."
    await server.http.delete("/v1/documents/d/uploads/1")
    assert await text() is None

    await attach("d", "Second.", conversation="c")
    await attach("d", "Third.", conversation="c", undo_key="3")
    assert await text() == "Third."
    await server.http.delete("/v1/documents/d/uploads/3")
    assert await text() == "Second."
    await attach("d", BROKEN_PDF, "a.pdf", conversation="c")
    assert await text() == "Second."
    await server.http.delete("/v1/documents/d")
    assert (await server.get(f"{ROUTE}/handoff/files"))["files"] == []
