"""Replacing a file in order to take something out of it."""

import pytest

from tests.support import sqlite_only
from tests.support.stored import places_of, upload

KEPT = "The rent is 900 euros a month."
REMOVED = "The guarantor is zqremovedx of Lisbon."


async def replace_after_a_citation(server, reply):
    await upload(server, "lease", f"# Rent\n\n{KEPT}\n\n# Guarantor\n\n{REMOVED}\n")
    server.model.script = lambda body: reply if body.get("stream") else None
    done = await server.say("Who is the guarantor, and what is the rent?")
    await upload(server, "lease", f"# Rent\n\n{KEPT}\n")
    return done["message"]["id"]


async def prompt(server):
    return str(await server.post("/v1/conversations/c/context", text="What did you say?"))


async def test_erasing_the_earlier_version_reaches_its_quotes_and_the_replies(server):
    reply = await replace_after_a_citation(server, REMOVED)
    assert "zqremovedx" in await prompt(server)
    (await server.http.delete("/v1/documents/lease/earlier")).raise_for_status()
    assert "zqremovedx" not in await prompt(server)
    assert "zqremovedx" not in str((await server.messages())[-1]["sources"])
    await server.http.delete(f"/v1/conversations/c/messages/{reply}")
    assert await places_of(server, "zqremovedx") == set()


@sqlite_only
async def test_a_reply_that_quotes_what_still_stands_is_spared(server):
    await replace_after_a_citation(server, f"{KEPT} So it says.")
    await server.http.delete("/v1/documents/lease/earlier")
    assert "So it says." in await prompt(server)


@sqlite_only
@pytest.mark.parametrize("move", [{"conversation": "other"}, {}])
async def test_the_earlier_version_does_not_follow_its_document_to_other_conversations(server, move):
    for text in (REMOVED, KEPT):
        await upload(server, "lease", text, conversation="private")
    assert (await upload(server, "lease", KEPT, **move))["earlier_version"] is None
    await server.http.delete("/v1/conversations/private")
    assert await places_of(server, "zqremovedx") == set()
