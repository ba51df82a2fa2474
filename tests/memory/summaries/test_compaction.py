"""Compaction pays for each text once, and gets past text that the model cannot do."""

import asyncio
import itertools
import re

import pytest
from sqlmodel import select

from memory.llm.tokens import count_tokens
from memory.store import leases
from memory.store.tables import LeaseRow
from memory.summaries.merging import GAP_NOTICE
from tests.assistant.chat.test_memory import assert_no_gap_or_overlap, chatter, compact, prompt, tree
from tests.support import sqlite_only
from tests.support.model_server import Status, request_tokens, schema_in
from tests.support.stored import places_of

MARK = re.compile(r"zq[a-z]\d*x")
LONG = "\n\n".join(chatter(500, seed=1)) + " zqlx"
FILTERED = Status(400, "The prompt was filtered.", code="content_filter")


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("assistant.models.reliable.FIRST_DELAY", 0)


def asked(body):
    return body["messages"][-1]["content"]


def summarise(body, words=20):
    summary = " ".join([*dict.fromkeys(MARK.findall(asked(body))), *["talk"] * words])
    return {"summary": summary, "facts": []} if schema_in(body) else summary


async def failures(server):
    query = select(LeaseRow.failures).where(LeaseRow.key.startswith("compact"))
    return await server.service.database.read(lambda session: session.exec(query).first())


async def retry(server):
    await server.service.database.write(leases.expire_all)
    await compact(server)


async def finish(server):
    await compact(server)
    for _ in range(10):
        if await failures(server):
            await retry(server)
    compacted = await tree(server)
    assert_no_gap_or_overlap(compacted)
    return [node for node in compacted["summaries"] if node["level"] == 0]


def passed_over(leaves):
    return [id for leaf in leaves for id in leaf["passed_over"] or ()]


def assert_read_about_once(requests):
    assert count_tokens(LONG) < sum(map(request_tokens, requests)) < 1.5 * count_tokens(LONG)


@sqlite_only
async def test_deletions_elsewhere_do_not_restart_a_long_message(server, model):
    others = await server.import_texts(chatter(20), conversation="other")

    async def script(body):
        await server.http.delete(f"/v1/conversations/other/messages/{others.pop() if others else 'none'}")
        return summarise(body)

    model.script = script
    await server.import_texts([LONG, "Noted.", "Thanks."])
    await server.import_texts(chatter(12))
    await compact(server)
    assert "zqlx" in (await tree(server))["summaries"][0]["text"]
    assert_read_about_once(model.requests)


@sqlite_only
async def test_a_bad_reply_now_and_then_costs_one_call_and_leaves_no_gap(server, model):
    numbers = itertools.count(1)
    model.script = lambda body: "Sorry?" if schema_in(body) and next(numbers) % 5 == 0 else summarise(body)
    await server.import_texts([LONG, *chatter(12)])
    await compact(server)
    assert "zqlx" in (await tree(server))["summaries"][0]["text"]
    assert passed_over(await finish(server)) == []
    assert_read_about_once(model.requests)


@sqlite_only
async def test_parts_outlive_an_outage_and_a_restart_and_progress_resets_the_pause(start_server, model):
    answered, allowed = [], 0

    def script(body):
        if len(answered) >= allowed:
            return Status(503)
        answered.append(body)
        return summarise(body)

    model.script = script
    async with start_server() as server:
        await server.import_texts([LONG, *chatter(12)])
        await compact(server)
        await retry(server)
        assert await failures(server) == 2
        allowed = 4
        await retry(server)
        assert (len(answered), await failures(server)) == (4, 1)
    allowed = 1000
    async with start_server() as server:
        assert passed_over(await finish(server)) == []
    assert_read_about_once(answered)


async def test_erasing_a_message_reaches_its_parts_and_spares_its_neighbours(server, model):
    model.script = summarise
    long, short, *_ = await server.import_texts([LONG, "zqsx is my word.", *chatter(12)])
    await finish(server)
    await server.http.delete(f"/v1/conversations/c/messages/{short}")
    assert await places_of(server, "zqsx") == set()
    assert "zqlx" in (await finish(server))[0]["text"]
    assert_read_about_once(model.requests)
    assert "compaction_result" in await places_of(server, "zqlx")
    await server.http.delete(f"/v1/conversations/c/messages/{long}")
    assert await places_of(server, "zqlx") == set()


@sqlite_only
async def test_a_secret_that_the_model_finds_in_a_long_message_costs_no_second_reading(server, model):
    secret = {"key": "salasana", "value": "zqs77x", "line": 1, "kind": "secret"}
    model.script = lambda body: summarise(body) | {"facts": [secret]} if schema_in(body) else summarise(body)
    await server.import_texts([f"{LONG} Salasanani on zqs77x", *chatter(12)])
    assert "zqlx" in (await finish(server))[0]["text"]
    assert {"summary", "compaction_result", "fact_statement"}.isdisjoint(await places_of(server, "zqs77x"))
    assert_read_about_once(model.requests)


@sqlite_only
async def test_a_message_erased_while_it_is_read_is_neither_stored_nor_sent_again(server, model):
    erased = asyncio.Event()

    async def script(body):
        await erased.wait()
        return summarise(body)

    model.script = script
    long, *_ = await server.import_texts([LONG.replace("Note", "zqlx"), *chatter(12)])
    await model.received()
    await server.http.delete(f"/v1/conversations/c/messages/{long}")
    erased.set()
    await compact(server)
    await retry(server)
    assert (await places_of(server, "zqlx"), str(model.requests[1:]).count("zqlx")) == (set(), 0)


@sqlite_only
@pytest.mark.parametrize(
    ("refusal", "at"),
    [(FILTERED, 11), (Status(403), 10), ("I cannot help with that.", 10), (Status(500), 11)],
)
async def test_only_the_message_that_the_model_cannot_do_is_passed_over(server, model, refusal, at):
    model.script = lambda body: refusal if "forbidden" in asked(body) else summarise(body, words=1)
    texts = chatter(100)
    texts[at - 1 : at + 2] = ["Before it: zqax.", "Something forbidden.", "After it: zqbx."]
    ids = await server.import_texts(texts)
    leaves = await finish(server)

    assert passed_over(leaves) == [ids[at]] and leaves[0]["text"].endswith(GAP_NOTICE)
    assert len(leaves) > 1 and len(model.requests) < 100
    shown = await prompt(server, "Hello")
    assert all(text in shown for text in ("zqax", "zqbx", GAP_NOTICE)) and "forbidden" not in shown
    assert [message["text"] for message in await server.messages()] == texts


@sqlite_only
@pytest.mark.parametrize("is_everywhere", [False, True])
async def test_a_long_message_is_split_around_what_is_refused_at_a_bounded_cost(server, model, is_everywhere):
    model.script = lambda body: FILTERED if "forbidden" in asked(body) else summarise(body, words=1)
    text = LONG.replace("Note" if is_everywhere else "Note 30:", "forbidden").replace("Note 50:", "zqax")
    long, *_ = await server.import_texts([text, *chatter(12)])
    leaves = await finish(server)
    assert passed_over(leaves) == [long] and ("zqax" in leaves[0]["text"]) != is_everywhere
    assert sum(map(request_tokens, model.requests)) < (4 if is_everywhere else 2) * count_tokens(text)


@sqlite_only
async def test_a_chat_that_is_refused_throughout_is_passed_over_at_a_bounded_cost(server, model):
    model.script = lambda body: "I cannot." if "forbidden" in asked(body) else summarise(body)
    ids = await server.import_texts([f"forbidden {n}" for n in range(220)])
    leaves = await finish(server)
    assert passed_over(leaves) == ids[: leaves[-1]["last_turn"]] and len(model.requests) < 80


@sqlite_only
async def test_a_model_that_takes_less_than_the_budget_gets_smaller_pieces(server, model):
    model.script = lambda body: Status(400) if request_tokens(body) > 900 else summarise(body, words=1)
    await server.import_texts([LONG[-20_000:], *chatter(12)])
    leaves = await finish(server)
    assert passed_over(leaves) == [] and "zqlx" in leaves[0]["text"]


@sqlite_only
async def test_a_refused_key_of_a_fact_costs_no_summary(server, model):
    await server.post("/v1/key-info", key="forbidden topic", value="something")
    model.script = lambda body: FILTERED if "forbidden" in asked(body) else summarise(body)
    await server.import_texts(chatter(100))
    assert passed_over(await finish(server)) == []
    assert "forbidden" in str(model.requests)


@sqlite_only
async def test_a_refused_merge_leaves_a_notice_and_the_summaries_under_it(server, model):
    def script(body):
        is_refused = not schema_in(body) and "zqfx" in asked(body)
        return FILTERED if is_refused else summarise(body, words=80)

    model.script = script
    await server.import_texts(["zqfx", *chatter(400)])
    leaves = await finish(server)
    first_root = (await tree(server))["summaries"][0]
    assert "zqfx" in leaves[0]["text"] and first_root["level"] > 0
    assert GAP_NOTICE in first_root["text"] and GAP_NOTICE in await prompt(server, "Hello")
    assert await failures(server) is None


@sqlite_only
async def test_a_fault_that_any_text_meets_passes_over_nothing(server, model):
    model.script = lambda body: FILTERED
    await server.import_texts(chatter(60))
    await compact(server)
    # The first four failures make it a stall, in which even a server error may be the text's doing.
    for fault in (FILTERED, "Nonsense.", *map(Status, (400, 503, 503, 400, 401, 429)), FILTERED, "Nonsense."):
        model.script = lambda body, fault=fault: fault
        model.requests.clear()
        await retry(server)
        assert (await tree(server))["summaries"] == [] and 0 < len(model.requests) <= 6, fault
    model.script = summarise
    assert passed_over(await finish(server)) == []
