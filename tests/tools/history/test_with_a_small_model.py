import pytest

from memory.store.tables import Summary, now
from tests.support import sqlite_only
from tests.support.stored import filler


@pytest.fixture
def wants(server, reader):
    """Make the model a small one that says yes to a kettle. `wants("list")` sets how it reads a question."""
    object.__setattr__(server.service.models.cheap.info, "is_small", True)

    def script(wanted):
        task = {"wants": wanted, "speaker": "user", "subject": "kettle"}
        reader.on["write"] = lambda asked: task if asked.schema else "Yes" if "kettle" in asked.text else "No"

    return script


@sqlite_only
async def test_a_count_judges_few_messages_and_says_that_it_is_rough(server, wants):
    await server.talk("a", "2026-03-01", "My kettle leaks.", "A kettle?", *filler(100, words=5))
    await server.talk("b", "2026-03-02", "The kettle again.")
    wants("times")
    result = await server.read("¿Cuántas veces?")
    assert result["text"].startswith("Count: about 2 ")
    assert not result["complete"]
    assert result["usage"]["calls"] <= 41
    assert (await server.read("¿Cuántas veces?", conversation="a", period="2026-03-01"))["count"] == 1


@sqlite_only
async def test_a_list_is_given_all_that_its_speaker_said_if_that_fits(server, wants):
    await server.talk("a", "2026-03-01", "I descaled it.", *filler(1, words=300), "I swapped the plug.")
    wants("list")
    result = await server.read("What have I tried?", max_tokens=200)
    assert result["text"].splitlines()[2:-1] == [
        "[2026-03-01] User: I descaled it.",
        "[2026-03-01] User: I swapped the plug.",
    ]


@sqlite_only
async def test_a_summary_reads_only_what_upkeep_has_not(server, wants, reader):
    [said, *_] = await server.talk("a", "2026-03-01", "My kettle leaks.", *filler(20))
    days = {"started_at": now().replace(2026, 3, 1), "ended_at": now().replace(2026, 3, 1)}
    root = Summary(conversation_pk=1, first_turn=1, last_turn=21, text="A kettle leaks.", **days)
    await server.service.database.write(lambda session: session.add(root))
    wants("summary")
    result = await server.read("Recap", max_tokens=300)
    assert (result["coverage"], result["sources"][0]["message_id"]) == (1, said)

    await server.talk("b", "2026-03-09", "It is mended.")
    lines = (await server.read("Recap", max_tokens=300))["text"].splitlines()
    assert lines[0].endswith("All of 22 messages (2026-03-01 to 2026-03-09) were read.")
    assert lines[2] == "[2026-03-01] A kettle leaks."
    assert lines[3].endswith("It is mended.")
    assert not reader.calls("summary")
