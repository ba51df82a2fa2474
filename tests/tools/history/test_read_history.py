import asyncio
import random
import re

from memory.llm.tokens import count_tokens
from tests.support import eventually, sqlite_only
from tests.support.stored import filler, places_of

COUNT = "How many times did I contact you about the kettle?"


async def long_history(server, days=5):
    """Import a conversation a day, too long to be returned whole. Every other one is about the kettle."""
    ids = []
    for day in range(1, days + 1):
        opening = f"My kettle has fault zqfault{day}." if day % 2 else "Hello."
        ids += (await server.talk(f"c{day}", f"2026-03-{day:02}", opening, *filler(15, seed=day)))[:1]
    return ids


@sqlite_only
async def test_a_count_is_of_occasions_and_not_of_mentions_or_echoes(server, reader):
    first = await server.talk(
        "a", "2026-03-01", "My kettle leaks.", "Your kettle leaks?", "That kettle is new."
    )
    await server.talk("a", "2026-03-02", "The kettle still leaks.", "Your kettle will be replaced.")
    await server.talk("b", "2026-03-02", "Any kettle news?")
    await server.talk("c", "2026-04-01", "Hello.", "Is your kettle working?")
    await server.talk("a", "2026-03-05", "My kettle too.", owner="eve")

    result = await server.read(COUNT)
    assert (result["kind"], result["count"], result["coverage"], result["complete"]) == ("count", 3, 1, True)
    assert result["text"].startswith("Count: 3 (separate days or conversations, by the user).")
    assert "Messages that mention it: 4." in result["text"]
    place = {"conversation": "a", "message_id": first[0], "start": 0, "end": len("My kettle leaks")}
    assert result["sources"][0] == {"kind": "message"} | place
    assert (await server.read(COUNT, kind="count", conversation="a"))["count"] == 2
    assert (await server.read(COUNT, kind="count", period="2026-03-01"))["count"] == 2  # Messages.
    assert (await server.read(COUNT, kind="count", period="2020"))["count"] == 0


@sqlite_only
async def test_a_question_about_the_assistant_counts_what_the_assistant_said(server, reader):
    await server.talk("a", "2026-03-01", "Is a copper kettle good?", "Get a steel kettle.")
    await server.talk("b", "2026-03-02", "Any other?", "Get a glass kettle.")
    await server.talk("c", "2026-03-03", "And cheaper?", "Get a tin kettle.")
    reader.on["write"] = lambda _: {"wants": "times", "speaker": "assistant", "subject": "a kettle"}
    result = await server.read("How often did you recommend a kettle?")
    assert result["text"].startswith("Count: 3 (separate days or conversations, by the assistant")
    assert "copper" not in result["text"]


@sqlite_only
async def test_an_invented_quote_is_not_counted(server, reader):
    await server.talk("a", "2026-03-01", "My kettle leaks.")
    reader.on["map"] = lambda _: {"findings": [{"quote": "kettle leaks"}, {"quote": "kettle exploded"}]}
    result = await server.read(COUNT, kind="count")
    assert (result["count"], result["complete"]) == (1, False)
    assert "at least 1" in result["text"]
    assert "exploded" not in result["text"]


@sqlite_only
async def test_a_list_merges_repeats_and_a_short_history_is_returned_as_it_is(server, reader):
    await server.talk("a", "2026-03-01", "I tried descaling.", "You tried descaling, good.")
    await server.talk("b", "2026-03-09", "I tried vinegar. Then I tried descaling again.")
    short = await server.read("List all I have tried.", kind="list")
    assert "I tried vinegar. Then I tried descaling again." in short["text"]
    assert (len(short["sources"]), short["usage"]["calls"], reader.seen) == (3, 0, [])

    reader.pattern = re.compile(r"tried (\w+)")
    reader.on["write"] = lambda _: {"wants": "number", "speaker": "user", "subject": "remedies"}
    assert (await server.read("How many remedies have I tried?"))["text"].startswith(
        "Count: 2 (different items"
    )

    await long_history(server, days=3)
    result = await server.read("List all I have tried.", kind="list")
    assert result["count"] == 2
    assert result["text"].splitlines()[2:-1] == [
        "[2026-03-01] User: tried descaling",
        "[2026-03-09] User: tried vinegar",
    ]


@sqlite_only
async def test_without_a_kind_the_cheap_model_reads_the_question(server, reader):
    await long_history(server)
    reader.on["write"] = lambda _: {"wants": "summary", "speaker": "user", "subject": ""}
    result = await server.read("Fasse meinen Fall zusammen", max_tokens=1000)
    assert (result["kind"], result["coverage"]) == ("summary", 1)
    assert all(f"zqfault{day}" in result["text"] for day in (1, 3, 5))
    assert {source["conversation"] for source in result["sources"]} == {"c1", "c3", "c5"}
    assert count_tokens(result["text"]) <= 1000
    assert (await server.read("Fasse meinen Fall zusammen", max_tokens=1000))["usage"]["calls"] == 0

    await server.talk("now", "2026-04-01", "It is the kettle once more.")
    reader.on["write"] = lambda _: {"wants": "times", "speaker": "user", "subject": "?"}
    await server.read("¿Cuántas veces os he escrito por esto?")
    assert "It is the kettle once more." in reader.calls("map")[-1].question


@sqlite_only
async def test_asking_again_reads_only_what_is_new(server, reader):
    rng = random.Random(1)
    await server.talk("c0", "2026-03-01", "My kettle leaks.", *filler(120))
    whole = (await server.read(COUNT, kind="count"))["usage"]["calls"]
    assert whole >= 5
    assert (await server.read(COUNT, kind="count"))["usage"]["calls"] == 0
    for day in range(2, 7):
        new = filler(rng.randint(0, 6), seed=day)
        await server.talk(f"c{rng.randint(0, 2)}", f"2026-03-{day:02}", "My kettle leaks again.", *new)
        result = await server.read(COUNT, kind="count")
        assert result["count"] == day
        assert result["usage"]["calls"] <= 2


@sqlite_only
async def test_a_run_above_the_ceiling_is_refused_with_an_estimate_that_suffices(server, reader, monkeypatch):
    await long_history(server)
    for kind in ({}, {"kind": "summary"}):
        reader.seen.clear()
        body = {"question": COUNT, "max_cost": 0} | kind
        response = await server.http.post("/v1/tools/read_history", json=body)
        error = response.json()["error"]
        assert (response.status_code, error["code"], reader.seen) == (409, "confirmation_required", [])
        body["max_cost"] = error["estimate"]["cost"]
        result = (await server.http.post("/v1/tools/read_history", json=body)).json()
        assert result.get("coverage") == 1, (result, error)
    assert (await server.read(COUNT, max_cost=0))["count"] == 3  # It is all stored.

    monkeypatch.setattr("tools.history.reader.MAX_READ_TOKENS", 1000)
    response = await server.http.post("/v1/tools/read_history", json={"question": COUNT})
    assert response.status_code == 413


async def test_deleting_a_message_reaches_the_stored_results_and_spares_the_others(server, reader):
    ids = await long_history(server)
    whole = (await server.read(COUNT, kind="count"))["usage"]["calls"]
    await server.read("Summarise.", kind="summary", max_tokens=300)
    assert "history_result" in await places_of(server, "zqfault5")

    await server.http.delete(f"/v1/conversations/c5/messages/{ids[4]}")
    assert not await places_of(server, "zqfault5")
    result = await server.read(COUNT, kind="count")
    assert result["count"] == 2
    assert 0 < result["usage"]["calls"] < whole


@sqlite_only
async def test_an_erasure_voids_a_run_in_flight(server, reader, model):
    ids = await long_history(server, days=1)
    release = asyncio.Event()

    async def held(body):
        reply = reader.over_http(body)
        if reader.calls("map"):
            await release.wait()
        return reply

    model.script = held
    body = {"question": COUNT, "kind": "count"}
    reading = asyncio.ensure_future(server.http.post("/v1/tools/read_history", json=body))
    await eventually(lambda: reader.calls("map"))
    await server.http.delete(f"/v1/conversations/c1/messages/{ids[0]}")
    release.set()
    assert (await reading).json()["error"]["code"] == "stale_work"
    assert not await places_of(server, "zqfault1")
