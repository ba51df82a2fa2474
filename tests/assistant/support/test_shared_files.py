"""An agent reads the files that were attached during a handoff, and no others."""

from tests.support.desk import ROUTE, Agent


async def test_an_agent_reads_only_what_is_attached_during_the_handoff(server):
    async def attach(id, content, filename="a.txt", **place):
        query = {"filename": filename, "wait": True} | place
        return await server.http.put(f"/v1/documents/{id}", params=query, content=content)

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
    assert (await attach("replaced", b"%PDF-1.4 broken", "a.pdf", conversation="c")).is_error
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
