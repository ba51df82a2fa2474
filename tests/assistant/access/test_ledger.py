"""Every model call is in the ledger once, under its owner and day, until that owner is erased."""

import asyncio
import random
import time
from collections import Counter
from datetime import date, timedelta

import pytest
from sqlmodel import update

from assistant.access.ledger import Ledger
from assistant.ops.retention import Retention
from assistant.oversight.costs import cost_by_day, cost_by_user
from memory.erasure.erased_owners import ErasedOwner, erasure_times, expire_erased_owners
from memory.errors import StorageError
from memory.llm.model import Usage
from memory.store.tables import now
from tests.support import eventually, sqlite_only
from tests.support.model_server import Stream
from tests.support.stored import furnish, parrot, rows_of

CALL = Usage(calls=1, input_tokens=10, output_tokens=2, cost=0.5)
CHAT = {"model": "any", "messages": [{"role": "user", "content": "Hello"}]}


async def calls_by_user(server):
    return {row["user"]: row["calls"] for row in (await server.get("/v1/operator/costs/users"))["users"]}


async def total(server):
    return (await server.get("/v1/operator/costs/days"))["total"]


async def test_every_kind_of_call_is_counted_once_and_stored_on_the_way_out(
    start_server, model, database, monkeypatch
):
    # Otherwise upkeep could begin a call just as the server stops.
    monkeypatch.setattr("memory.key_info.early_reader.QUIET", timedelta())
    model.script, period = parrot, (date.min, date.max)
    async with start_server(tool_calling=True, cheap_model="openai/gpt-4o", idle_seconds=10**6) as server:
        await furnish(server, "ada")
        await server.get("/v1/conversations/c/brief")
        del server.http.headers["X-User-Id"]
        for user in ("grace", "no/name", None):
            await server.post("/v1/chat/completions", None, **CHAT, user=user)
        await server.service.upkeep.finish()

    ada, grace = await database.read(cost_by_user, *period, 0, 10)
    in_all = (await database.read(cost_by_day, *period, None)).total
    assert in_all.calls == ada.calls + grace.calls + 2 == len(model.requests)
    assert in_all.unpriced_calls == sum(body["model"] == "test" for body in model.requests)
    assert ada.cost == pytest.approx(in_all.cost) != 0
    assert (grace.user, grace.cost, grace.calls, grace.output_tokens > 0) == ("grace", None, 1, True)


async def test_nodes_add_up_whenever_they_store_their_counts(server):
    chance, expected = random.Random(7), Counter()
    nodes = [Ledger(server.service.database) for _ in range(3)]
    for _ in range(8):
        for _ in range(20):
            expected[user := f"user {chance.randrange(30)}"] += 1
            chance.choice(nodes).record(user, time.time(), CALL)
        await asyncio.gather(*(node.flush() for node in chance.sample(nodes, 2)))
    await asyncio.gather(*(node.flush() for node in nodes))
    assert await calls_by_user(server) == expected
    assert (await total(server))["cost"] == expected.total() * CALL.cost


async def test_counts_in_flight_do_not_bring_an_erased_user_back(server):
    other_node, gate = Ledger(server.service.database), asyncio.Event()
    await server.say("Hello")
    assert await calls_by_user(server) == {"ada": 1}
    for user in ("ada", "grace"):
        other_node.record(user, time.time(), CALL)
    server.model.script = lambda _: Stream("Half", gate)
    slow = asyncio.create_task(server.post("/v1/chat/completions", "grace", **CHAT))
    await server.model.received(2)

    for user in ("ada", "grace"):
        (await server.http.delete(f"/v1/users/{user}")).raise_for_status()
    gate.set()
    await slow
    await server.say("I am new here.")
    await other_node.flush()
    assert await calls_by_user(server) == {"ada": 1}
    assert [row["name"] for row in (await rows_of(server.service.database))["owner"]] == ["ada"]
    assert (await total(server))["calls"] == 5


async def test_the_time_of_an_erasure_is_kept_for_a_week(server):
    database = server.service.database
    four_days_pass = update(ErasedOwner).values(erased_at=ErasedOwner.erased_at - 4 * 24 * 3600)
    for user in ("ada", "grace"):
        (await server.http.delete(f"/v1/users/{user}")).raise_for_status()
        await database.write(lambda session: session.exec(four_days_pass))
    await expire_erased_owners(database)
    assert list(await database.read(erasure_times, ["ada", "grace"])) == ["grace"]


@sqlite_only
async def test_counts_are_stored_by_the_clock_and_kept_while_they_cannot_be(start_server, monkeypatch):
    def refuse(*_):
        refusals.append(1)
        raise StorageError("The disk is full.")

    refusals = []
    monkeypatch.setattr(Ledger, "flush_seconds", 0.05)
    async with start_server() as server:
        with monkeypatch.context() as full:
            full.setattr("assistant.access.ledger._store", refuse)
            await server.say("Hello")
            await eventually(lambda: refusals)

        async def stored():
            return (await rows_of(server.service.database))["ledger_owner_day"]

        assert [row["calls"] for row in await eventually(stored)] == [1]


async def test_days_are_kept_apart_and_retention_takes_a_users_old_ones(server, monkeypatch):
    service, today = server.service, now()
    for age in (40, 29, 29, 0):
        monkeypatch.setattr("assistant.access.ledger.now", lambda age=age: today - timedelta(days=age))
        service.ledger.record("ada", time.time(), CALL)

    async def calls(since=60, **query):
        period = {"since": (today - timedelta(days=since)).date(), "until": today.date()}
        return [
            day["calls"] for day in (await server.get("/v1/operator/costs/days", **period, **query))["days"]
        ]

    assert (await calls(user="ada"), await calls(29), await calls(28)) == ([1, 2, 1], [2, 1], [1])
    await Retention(service.database, service.eraser, timedelta(days=35)).apply()
    assert (await calls(user="ada"), await calls()) == ([2, 1], [1, 2, 1])
    for period in ("since=2020-01-01", "since=2020-01-02&until=2020-01-01", "until=soon"):
        assert (await server.http.get(f"/v1/operator/costs/users?{period}")).status_code == 400
