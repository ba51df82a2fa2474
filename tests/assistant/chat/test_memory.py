"""What a conversation remembers, and what it sends to the model."""

import asyncio
import itertools
import random

import pytest

from memory.llm.tokens import count_tokens
from memory.store import leases
from tests.support import sqlite_only
from tests.support.model_server import HANG, Call, Status, Stream, minimal_instance, request_tokens, schema_in
from tests.support.prose import prose
from tools.tool import Tool


def is_reply(body):
    return bool(body.get("stream"))


def summarising(text):
    """Upkeep gets `text` as its summary."""

    def script(body):
        if is_reply(body):
            return None
        return minimal_instance(schema) | {"summary": text} if (schema := schema_in(body)) else text

    return script


def chatter(count, words=30, seed=0):
    rng = random.Random(seed)
    return [f"Note {number}: {prose(rng, words, 'english')}" for number in range(count)]


async def tree(server):
    return await server.get("/v1/conversations/c/summaries")


async def prompt(server, text, conversation="c", owner="ada"):
    return str((await server.post(f"/v1/conversations/{conversation}/context", owner, text=text))["messages"])


async def compact(server):
    await server.service.upkeep.finish(server.service.conversations.compactor.job_kind)


async def retry_upkeep_now(server):
    await compact(server)
    await server.service.database.write(leases.expire_all)
    await compact(server)


def assert_no_gap_or_overlap(tree):
    ranges = [(node["first_turn"], node["last_turn"]) for node in tree["summaries"] if node["parent"] is None]
    assert [first for first, _ in ranges] == [1] + [last + 1 for _, last in ranges[:-1]]
    assert ranges[-1][1] >= tree["compacted_through"] > 0


async def test_an_order_number_outlives_compaction_and_a_restart(start_server, model):
    model.script = summarising("They talked about gardens.")
    async with start_server() as server:
        await server.say("My order number is A-88213.")
        await server.say("My parrot is called Pistachio.")
        await server.import_texts(chatter(100))
        await compact(server)
    async with start_server() as server:
        done = await server.say("What is my parrot called?")
        system, memory, *recent, question = model.requests[-1]["messages"]
        assert "They talked about gardens." in memory["content"]
        assert "A-88213" in memory["content"]
        assert "Pistachio" in question["content"]
        assert not any(word in str([system, *recent]) for word in ("A-88213", "Pistachio", "gardens"))
        assert (await server.messages())[2]["id"] in [source["message_id"] for source in done["sources"]]
        assert "A-88213" in await prompt(server, "Hello", "another conversation")
        assert "A-88213" not in await prompt(server, "What is my order number?", owner="grace")


@sqlite_only
async def test_upkeep_reads_every_message_about_once(start_server, model):
    model.window, model.script = 8000, summarising("A summary that is as long as it may be. " * 18)
    texts = chatter(640)
    async with start_server(context_tokens=8000) as server:
        for start in range(0, len(texts), 8):
            await server.import_texts(texts[start : start + 8])
            await compact(server)
        compacted = await tree(server)
    own = sum(map(count_tokens, texts))
    assert own > 20_000
    assert sum(map(request_tokens, model.requests)) <= 1.5 * own
    read = str(model.requests)
    assert {read.count(text) for text in texts[: compacted["compacted_through"]]} == {1}
    assert max(node["level"] for node in compacted["summaries"]) > 0
    assert_no_gap_or_overlap(compacted)


@sqlite_only
async def test_the_prefix_changes_only_at_a_compaction(server):
    server.model.script = summarising("Small talk.")
    changes, cuts, previous = 0, set(), []
    async with server.socket() as socket:
        for text in chatter(40, words=100):
            await socket.say(text)
            *prefix, _question = [body for body in server.model.requests if is_reply(body)][-1]["messages"]
            changes += prefix[: len(previous)] != previous
            previous = prefix
            cuts.add((await tree(server))["compacted_through"])
            await compact(server)
    assert 0 < changes <= len(cuts - {0})


@sqlite_only
@pytest.mark.parametrize("fault", [HANG, Status(400), "not JSON", "loop"])
async def test_a_failing_summariser_costs_neither_a_turn_nor_history(server, fault):
    looping = summarising("again and again " * 3000)
    server.model.script = lambda body: None if is_reply(body) else looping(body) if fault == "loop" else fault
    texts = ["My parrot is called Pistachio.", *chatter(200)]
    await server.import_texts(texts)
    await server.model.received()
    await server.say("What is my parrot called?")
    assert "Pistachio" in str([body for body in server.model.requests if is_reply(body)])
    assert [message["text"] for message in await server.messages()][:-2] == texts
    assert (await tree(server))["summaries"] == []
    if fault is not HANG:
        server.model.script = summarising("Back again.")
        await retry_upkeep_now(server)
        assert_no_gap_or_overlap(await tree(server))
    assert server.model.rejected == []


@sqlite_only
async def test_upkeep_that_failed_waits_before_it_spends_again(server):
    server.model.script = lambda body: "not JSON"
    await server.import_texts(chatter(100))
    await compact(server)
    spent = len(server.model.requests)
    for seed in range(3):
        await server.import_texts(chatter(2, seed=seed))
        await compact(server)
    assert len(server.model.requests) == spent > 0


async def test_an_idle_conversation_is_read_once_and_stays_verbatim(start_server, model):
    model.script = summarising("They talked about gardens.")
    texts = chatter(100)
    async with start_server(idle_seconds=0.01) as server:
        await server.import_texts(texts[:10])
        await asyncio.sleep(0.02)
        await compact(server)
        assert [node["last_turn"] for node in (await tree(server))["summaries"]] == [10]
        assert "gardens" not in await prompt(server, "Hello")
        await server.import_texts(texts[10:])
        await compact(server)
        assert_no_gap_or_overlap(await tree(server))
    assert str(model.requests).count(texts[0]) == 1


async def test_a_message_larger_than_the_budget_is_kept_whole_and_read_as_a_document(server):
    notes = chatter(300)
    paste = "\n\n".join([*notes[:150], "The boiler code is written inside the hatch.", *notes[150:]])
    await server.say(paste + "\n\nPlease keep this.")
    await compact(server)
    await server.say("Where is the boiler code written?")
    assert (await server.messages())[0]["text"].startswith(paste)
    assert "inside the hatch" in str([body for body in server.model.requests if is_reply(body)][-1])
    assert len((await server.get("/v1/documents"))["documents"]) == 1
    assert server.model.rejected == []


@sqlite_only
async def test_a_provider_that_counts_more_gets_one_smaller_request(server):
    await server.import_texts(chatter(40))
    server.model.window = 1300
    await server.say("Hello")
    assert len(server.model.rejected) == 1
    server.model.window = 10
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Hello")
        assert (await socket.until("error"))[-1]["code"] == "context_overflow"
    assert len(server.model.rejected) == 3


@sqlite_only
@pytest.mark.parametrize("seed", range(4))
async def test_any_mix_of_turns_fits_the_budget_and_loses_nothing(start_server, model, seed):
    rng = random.Random(seed)
    budget = model.window = rng.choice([1200, 2000, 4000])
    sizes = [1, 5, 30, 30, 200, budget // 2, budget * 2]

    async def look_up(context, topic: str):
        """Look something up."""
        return prose(rng, rng.choice(sizes))

    def script(body):
        if not is_reply(body):
            return rng.choice([Status(400), "garbage", None, None])
        if body.get("tools") and rng.random() < 0.4:
            arguments = [{"topic": prose(rng, rng.choice(sizes[:5]))}, "{broken"]
            return Stream(*(Call("look_up", rng.choice(arguments)) for _ in range(rng.randint(1, 3))))
        return Stream(prose(rng, rng.choice(sizes[1:])) + "!")

    model.script = script
    async with start_server(context_tokens=budget, tool_calling=True) as server, server.socket() as socket:
        server.service.assistant.tools.append(Tool(look_up))
        said = []
        for _ in range(15):
            said.append("Well: " + prose(rng, rng.choice(sizes)))
            said.append((await socket.say(said[-1]))["message"]["text"])
        model.script = summarising("Fine.")
        await retry_upkeep_now(server)
        assert [message["text"] for message in await server.messages() if message["role"] != "tool"] == said
        assert_no_gap_or_overlap(await tree(server))
    assert model.rejected == []
    # A pasted text is a document, so gibberish can pass for a request to read it.
    prompts = [body["messages"] for body in filter(is_reply, model.requests)]
    turns = [each for each in prompts if not each[-1]["content"].startswith(("<text>", "<request>"))]
    assert len({each[0]["content"] for each in turns}) == 1


async def test_an_import_is_whole_or_nothing_and_may_be_repeated(server):
    path, numbers = "/v1/conversations/c/messages", itertools.count()
    batch = [
        {"id": str(next(numbers)), "role": role, "text": role, "created_at": "2024-03-01T10:00:00+02:00"}
        for role in ("assistant", "tool", "system", "user", "user")
    ]
    assert (await server.post(path, messages=batch))["stored"] == 5
    assert (await server.post(path, messages=batch))["already_stored"] == 5
    clash = [{"id": "new", "role": "user", "text": "New"}, batch[0] | {"text": "Changed"}]
    assert (await server.http.post(path, json={"messages": clash})).status_code == 409
    assert {message["created_at"] for message in await server.messages()} == {"2024-03-01T08:00:00+00:00"}
    assert [message["seq"] for message in (await server.get(path, after=2, limit=2))["messages"]] == [3, 4]
    await server.say("Hello")
    assert [message["role"] for message in server.model.requests[0]["messages"]].count("system") == 1


@sqlite_only
async def test_a_turn_reads_no_more_of_a_backlog_than_its_prompt_could_hold(server):
    server.model.script = lambda body: HANG
    await server.import_texts(chatter(60, words=2000))
    history = await server.service.conversations.preview_history("ada", "c", "Hello")
    assert len(history.recent) == 3


@sqlite_only
async def test_a_long_name_cannot_push_a_request_over_the_budget(server):
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", name="𒐫" * 200, text="word " * 3100)
        await socket.until("done")
    assert server.model.rejected == []


@sqlite_only
async def test_the_embedded_model_gets_the_message_apart_from_its_notes(start_server):
    async with start_server(model="embedded/HuggingFaceTB/SmolLM2-135M-Instruct", reply_tokens=8) as server:
        assert (await server.say("My order number is A-88213."))["message"]["text"].strip()
        context = await server.post("/v1/conversations/c/context", text="What is my order number?")

    *_, notes, acknowledgement, question = context["messages"]
    assert "order number: A-88213" in notes["content"]
    assert [notes["role"], acknowledgement["role"]] == ["user", "assistant"]
    assert question["content"] == "What is my order number?\n\n(The user's language is English.)"
