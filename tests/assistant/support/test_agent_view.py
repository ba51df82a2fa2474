"""All that an agent's token can read, searched for the marked words of what is private to the customer."""

import asyncio
import random

import pytest

from assistant.support.agent_view import message_for_agent
from tests.support import eventually, sqlite_only
from tests.support.key_info import Speaker
from tests.support.model_server import Call, Status, schema_in
from tests.support.stored import MARKED, filler, parrot, upload

ROUTE = "/v1/conversations/c"
QUESTION = "Who keeps the vault? Look it up."


def is_for_a_brief(body):
    return "tried" in (schema_in(body) or {}).get("properties", ())


def gossip(body):
    """`parrot`, which also repeats in a brief every marked word that it is shown."""
    if is_for_a_brief(body):
        return {"tried": [], "open": [{"text": " ".join(MARKED.findall(str(body))), "lines": [0]}]}
    return parrot(body)


@pytest.fixture
async def server(start_server, model, tmp_path):
    (persona := tmp_path / "assistant.toml").write_text('key_phrases = ["frame size"]')
    model.script = gossip
    async with start_server(tool_calling=True, assistant_file=persona) as server:
        server.key = (await server.post("/v1/tokens", agent="Sam"))["token"]
        server.agent = server.headers("ada", server.key)
        await server.post(f"{ROUTE}/handoff")
        yield server


async def as_agent(server, path):
    return (await server.http.get(path, headers=server.agent)).raise_for_status().json()


def marked(seen):
    return set(MARKED.findall(str(seen)))


@sqlite_only
async def test_an_agent_reads_the_conversation_and_the_library_but_nothing_else(server):
    await upload(server, "zqfilex", "# zqtitlex\n\nThe vault is kept by zqdocumentx.\n\nFrame size: zqfactx")
    await server.http.delete(f"{ROUTE}/handoff")
    await upload(server, "attached", "# Safe\n\nThe vault opens to zqattachedx.", conversation="c")
    await server.post(f"{ROUTE}/handoff")
    await upload(server, "help", "# Help\n\nThe vault is kept by zqarticlex.", collection="library")
    await server.import_texts(["My sister keeps the vault. Write to zqelsewherex@example.com"], "zqotherx")
    await server.import_texts(["My cat is called zqsaidx.", *filler(19)])
    private = {"zqfilex", "zqtitlex", "zqdocumentx", "zqattachedx", "zqotherx"}

    async with server.socket(key=server.key) as desk:
        await desk.send("subscribe", conversation="c", after=19)
        await desk.until("message")
        await server.say(QUESTION)
        live = await desk.until("done")
        assert {frame["type"] for frame in live} == {"message", "tool", "delta", "done"}
        server.model.script = lambda body: Status(400)
        async with server.socket() as user:
            await user.send("send", conversation="c", id="refused", text="And then?")
            cause = (await user.until("error"))[-1]
        live += await desk.until("error")
        assert live[-1] == cause | {"message": "The assistant could not answer.", "details": {}}
        server.model.script = gossip
        await desk.send("subscribe", conversation="c", after=20)
        replayed = [await desk.receive() for _ in range(4)]

    own = await server.messages()
    listed = (await as_agent(server, f"{ROUTE}/messages?after=20"))["messages"]
    singly = [await as_agent(server, f"{ROUTE}/messages/{each['id']}") for each in listed]
    assert private <= marked(own)
    assert [each["role"] for each in listed] == ["user", "tool", "assistant", "user"]
    assert [marked(seen) for seen in (live, replayed, listed, singly)] == [{"zqarticlex"}] * 4

    assert marked(await as_agent(server, f"{ROUTE}/brief")) == {"zqsaidx"}
    await server.import_texts(filler(120, seed=1))
    await server.service.upkeep.finish()
    operators, agents = await server.get(f"{ROUTE}/brief"), await as_agent(server, f"{ROUTE}/brief")
    assert "zqdocumentx" in marked(operators["earlier"])
    assert {"zqfactx", "zqelsewherex"} <= marked(operators["key_info"])
    assert (marked(agents), bool(agents["earlier"])) == ({"zqsaidx"}, True)


@sqlite_only
async def test_a_brief_has_the_facts_given_here_or_typed_in(server):
    await server.import_texts(["My email is ada@example.com. My order number is A-11111."])
    await server.import_texts(["My email is ada@example.com. My tracking number is B-22222."], "other")
    await upload(server, "form", "Frame size: 54")
    await server.post("/v1/key-info", key="nickname", value="Addie")

    async def shown():
        facts = (await as_agent(server, f"{ROUTE}/brief"))["key_info"]
        return {fact["value"]: fact["conversation"] for fact in facts}

    assert await shown() == {"ada@example.com": "c", "A-11111": "c", "Addie": None}
    for fact in (await server.get("/v1/key-info"))["facts"]:
        if fact["value"] != "ada@example.com":
            await server.http.patch(f"/v1/key-info/{fact['id']}", json={"value": f"{fact['value']}9"})
    speaker = Speaker(server.service.database)
    new = {"key": "email", "value": "lovelace@example.com", "line": 1, "change": "replace"}
    said = await speaker.say("My new email is lovelace@example.com", day=9999, conversation="other")
    await speaker.extract(said, new | {"of": ["ada@example.com"]})
    assert await shown() == {"A-111119": None, "Addie9": None}


@sqlite_only
@pytest.mark.parametrize(("deleted", "status"), [("messages/{id}", 200), ("handoff", 403)])
async def test_a_brief_that_is_being_written_does_not_outlive_an_erasure_or_the_handoff(
    server, deleted, status
):
    [id, _] = await server.import_texts(["My cat is called zqerasedx.", "Noted."])
    gate = asyncio.Event()

    async def slowly(body):
        await gate.wait()
        return gossip(body)

    server.model.script = slowly
    asking = asyncio.create_task(server.http.get(f"{ROUTE}/brief", headers=server.agent))
    await eventually(lambda: server.model.requests)
    await server.http.delete(f"{ROUTE}/{deleted.format(id=id)}")
    gate.set()
    response = await asking
    assert (response.status_code, marked(response.text)) == (status, set())


@sqlite_only
async def test_secrets_stay_out_of_the_reason_and_the_brief(server):
    await server.http.delete(f"{ROUTE}/handoff")
    said = "My password is hunter2zq9 and my card is 4111 1111 1111 1111."
    server.model.script = lambda body: (
        Call("ask_for_a_person", {"reason": said}) if body["messages"][-1]["role"] == "user" else "Soon."
    )
    server.service.assistant.tools.append(server.service.handoffs.tool)
    await server.say(said)
    server.model.script = lambda body: Status(400)
    seen = [await as_agent(server, path) for path in ("/v1/handoffs", f"{ROUTE}/brief")]
    for text in map(str, (*seen, server.model.requests[-1])):
        assert "My password is" in text
        assert "hunter2" not in text and "4111 1111" not in text


@sqlite_only
async def test_an_agents_socket_hears_nothing_after_the_hand_back(server):
    await server.import_texts(["Help"])
    async with server.socket(key=server.key) as desk:
        await desk.send("subscribe", conversation="c", after=0)
        await desk.until("message")
        await server.http.delete(f"{ROUTE}/handoff")
        assert (await desk.receive())["state"] == "bot"
        await server.post(f"{ROUTE}/handoff")
        await desk.send("cancel", conversation="c")
        assert "only follows" in (await desk.receive())["message"]


def test_a_field_that_nobody_listed_stays_private():
    rng = random.Random(0)
    for _ in range(200):
        extra = {f"field_{rng.random()}": "zqnewx"}
        source = {"kind": rng.choice(["document", "message", "table"]), "library": rng.random() < 0.5}
        source |= {"conversation": rng.choice(["c", "zqotherx"])} | extra
        role = rng.choice(["user", "assistant", "tool", "system", "critic"])
        text = "Hello" if role in ("user", "assistant") else "zqresultx"
        assert not marked(message_for_agent({"role": role, "text": text, "sources": [source]} | extra, "c"))
