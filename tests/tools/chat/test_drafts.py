"""Two drafts, and two versions of a document, in a chat and over REST."""

import json
from datetime import timedelta

import pytest
from sqlmodel import update

from assistant.ops.retention import Retention
from assistant.settings import DEFAULT_ENCODER
from memory.store.tables import now
from tests.support import sqlite_only
from tests.support.encoders import default_encoder
from tests.support.model_server import Call, in_turn
from tools.documents.earlier_versions import EarlierVersion

pytestmark = sqlite_only
OLD = ["The rent is 900 euros a month.", "", "", "The tenant may keep one cat."]
NEW = ["The rent is 950 euros a month.", "", "", "The tenant may keep no cat."]
CHANGED = [OLD[0], NEW[0], OLD[3], NEW[3]]


@pytest.fixture
async def server(start_server, model):
    await default_encoder()
    model.script = lambda body: "Something changed."
    async with start_server(encoder=DEFAULT_ENCODER) as server:
        yield server


async def upload(server, id, text):
    response = await server.http.put(f"/v1/documents/{id}?filename={id}.md&wait=true", content=text)
    return response.raise_for_status().json()


async def preview(server, text):
    return json.dumps(await server.post("/v1/conversations/new/context", text=text))


async def test_the_changes_between_two_files_reach_the_model_however_they_are_asked_for(server, chapters):
    await upload(server, "lease-a", chapters(*OLD))
    await upload(server, "lease-b", chapters(*NEW))
    for question in ("what changed between these two files?", "How much is the rent in this lease?"):
        shown = await preview(server, question)
        assert [each for each in CHANGED if each not in shown] == []

    done = await server.say("what changed between these two files?")
    assert [(each["document"], each["quote"]) for each in done["sources"]] == list(
        zip(["lease-a", "lease-b"] * 2, CHANGED, strict=True)
    )
    assert all(each in done["message"]["text"] for each in CHANGED)

    arguments = {"question": "Look over both.", "document": "lease-b.md", "old_draft": "lease-a.md"}
    server.model.script = in_turn(Call("read_whole_document", arguments), "It rose.", "The rent rose.")
    await server.say("Good morning!", "tools")
    [result] = [each["text"] for each in await server.messages("tools") if each["role"] == "tool"]
    assert all(each in result for each in CHANGED)


async def test_an_earlier_version_is_shown_only_when_asked_about_and_until_it_goes(server, chapters):
    first = await upload(server, "lease", chapters(*OLD))
    assert (await upload(server, "lease", chapters(*NEW)))["earlier_version"] == first["version"]
    assert OLD[0] not in await preview(server, "How much is the rent in this lease?")

    old, new, *_ = (await server.say("what changed since the last version?"))["sources"]
    text = await server.http.get("/v1/documents/lease/earlier/text")
    assert (old["earlier"], old["version"]) == (True, text.headers["X-Document-Version"])
    assert (text.text[old["start"] : old["end"]], new["quote"]) == (OLD[0], NEW[0])
    assert (await server.get("/v1/documents/lease/earlier"))["outline"] == first["outline"]

    assert "900" in await preview(server, "What did you say about the rent?")
    await server.http.delete("/v1/documents/lease/earlier")
    assert (await server.http.get("/v1/documents/lease/earlier/text")).status_code == 404
    assert "900" not in await preview(server, "What did you say about the rent?")

    await upload(server, "lease", chapters(*OLD))
    long_ago = update(EarlierVersion).values(created_at=now() - timedelta(days=40))
    await server.service.database.write(lambda session: session.exec(long_ago))
    await Retention(server.service.database, server.service.eraser, timedelta(days=30)).apply()
    assert (await server.get("/v1/documents/lease"))["earlier_version"] is None
