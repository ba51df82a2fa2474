"""Two real processes on one PostgreSQL database."""

import asyncio
import signal
from contextlib import closing
from types import SimpleNamespace

import pytest

from memory.store import leases
from memory.store.database import Database
from tests.support import eventually
from tests.support.forks import ForkedServer
from tests.support.model_server import HANG, ModelServer, Stream, in_turn
from tests.support.postgres import Cluster
from tests.support.stored import filler, parrot, rows_of, upload


@pytest.fixture(scope="module")
async def pair(tmp_path_factory):
    """Both start at the same moment on an empty database, in a cluster that a test may restart."""
    folder = tmp_path_factory.mktemp("nodes")
    with Cluster() as cluster, closing(Database(url := cluster.create_database())) as database:
        async with ModelServer(window=4000) as model:
            a, b = (ForkedServer(folder / name, model, database_url=url) for name in "ab")
            try:
                await asyncio.gather(a.start(), b.start())
                yield SimpleNamespace(a=a, b=b, model=model, cluster=cluster, database=database)
            finally:
                await asyncio.gather(a.__aexit__(), b.__aexit__())
    assert "traceback" not in a.log.read_text() + b.log.read_text()


@pytest.fixture
async def nodes(pair):
    pair.model.requests.clear()
    pair.model.hung_up.clear()
    pair.model.script = parrot
    yield pair
    await pair.a.http.delete("/v1/users/ada")
    await pair.database.write(lambda session: session.connection().exec_driver_sql("DELETE FROM tombstone"))
    await asyncio.sleep(0.1)  # The deletion's event is still on its way to the other node.


async def texts(node):
    return [message["text"] for message in await node.messages()]


async def test_starting_together_migrates_once(nodes):
    assert len((await rows_of(nodes.database))["alembic_version"]) == 1
    assert ["is ready" in node.log.read_text() for node in (nodes.a, nodes.b)] == [True, True]


async def test_a_reply_on_one_node_is_followed_and_cancelled_on_the_other(nodes):
    gate, long = asyncio.Event(), "你好😀" * 3000  # Several notifications' worth.
    nodes.model.script = lambda body: Stream("One ", gate, long, HANG)
    async with nodes.a.socket() as sender, nodes.b.socket() as follower:
        await sender.send("send", conversation="c", id="m", text="Count")
        await sender.until("delta")
        await follower.send("subscribe", conversation="c", after=0)
        shown = (await follower.until("delta"))[-1]["text"]
        gate.set()
        while shown != f"One {long}":
            delta = (await follower.until("delta"))[-1]
            shown = shown[: delta["offset"]] + delta["text"]
        await follower.send("cancel", conversation="c")
        here, there = [(await socket.until("done"))[-1] for socket in (sender, follower)]
    assert here == there
    assert (here["message"]["text"], here["message"]["status"]) == (shown, "cancelled")
    await eventually(nodes.model.hung_up.is_set)


async def test_a_queued_turn_is_cancelled_and_a_running_one_edited_from_the_other_node(nodes):
    gate = asyncio.Event()
    nodes.model.script = in_turn(Stream("First", gate), Stream("Third", HANG), "For the edit")
    async with nodes.a.socket() as sender, nodes.b.socket() as other:
        for id in ("one", "two", "three"):
            await sender.send("send", conversation="c", id=id, text=id)
            await sender.until("accepted")
        await other.send("cancel", conversation="c", reply_to="two")
        await other.send("ping")
        await other.until("pong")
        gate.set()
        while (await sender.until("delta"))[-1]["reply_to"] != "three":
            pass
        await other.send("send", conversation="c", id="edit", text="tres", replaces="three")
        while (await other.until("done"))[-1]["reply_to"] != "edit":
            pass
    live = [message["text"] for message in await nodes.a.messages() if not message["superseded"]]
    assert live == ["one", "two", "First", "", "tres", "For the edit"]


async def test_simultaneous_sends_get_one_order_and_one_reply_each(nodes):
    nodes.model.script = lambda body: "Re: " + body["messages"][-1]["content"].rpartition("\n")[2]

    async def talk(node, ids):
        async with node.socket() as socket:
            for id in ids:
                await socket.send("send", conversation="c", id=id, text=id)
            replies = {}
            while not replies.keys() >= set(ids):
                done = (await socket.until("done"))[-1]
                replies[done["reply_to"]] = done["message"]["id"]
            return replies

    here, there = await asyncio.gather(
        *(
            talk(node, ["both", *(f"{name}{n}" for n in range(8))])
            for name, node in (("a", nodes.a), ("b", nodes.b))
        )
    )
    log = await nodes.a.messages()
    asked = [message["id"] for message in log if message["role"] == "user"]
    assert log == await nodes.b.messages()
    assert [message["seq"] for message in log] == list(range(1, 35))
    assert [message["text"] for message in log if message["role"] == "assistant"] == [
        f"Re: {id}" for id in asked
    ]
    assert (here["both"], len(nodes.model.requests)) == (there["both"], 17)


async def test_upkeep_that_both_nodes_trigger_is_done_once(nodes):
    notes = filler(120)
    await asyncio.gather(nodes.a.import_texts(notes[:60]), nodes.b.import_texts(notes[60:]))

    async def has_settled():
        rows = await rows_of(nodes.database)
        return not rows["claim"] and rows["conversation"][0]["verbatim_tokens"] < 2500 and rows

    rows = await eventually(has_settled)
    read, through = str(nodes.model.requests), rows["conversation"][0]["summarised_through"]
    assert {read.count(text) for text in (await texts(nodes.a))[:through]} == {1}
    leaves = [row for row in rows["summary"] if row["level"] == 0]
    assert [turn for row in leaves for turn in range(row["first_turn"], row["last_turn"] + 1)] == [
        *range(1, through + 1)
    ]


async def test_a_node_sees_the_others_writes_and_deletions_through_its_caches(nodes):
    async def known_to(node):
        prompt = await node.post("/v1/conversations/new/context", text="What is my cat? Who keeps the vault?")
        recalled = await node.post("/v1/recall", query="cat", max_tokens=100)
        return ["zqcatx" in str(recalled), *(word in str(prompt) for word in ("88213", "zqkeeperx"))]

    await nodes.b.import_texts(["Hello"])
    assert await known_to(nodes.b) == [False] * 3
    ids = await nodes.a.import_texts(["My cat is called zqcatx.", "Nice.", "My order number is 88213."])
    await upload(nodes.a, "bank", "The vault is kept by zqkeeperx.")
    assert await known_to(nodes.b) == [True] * 3
    for path in (*(f"conversations/c/messages/{id}" for id in ids), "documents/bank"):
        await nodes.a.http.delete(f"/v1/{path}")
    assert await known_to(nodes.b) == [False] * 3


async def test_a_node_that_lost_its_lease_cannot_write(nodes):
    gate = asyncio.Event()
    nodes.model.script = in_turn(Stream("Stale", gate, " reply."), "Fresh reply.")
    async with nodes.a.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Hi")
        await socket.until("delta")
        await freeze(nodes, nodes.a)
        try:
            await nodes.database.write(leases.expire_all)
            await nodes.b.say("Hi", id="m")
            gate.set()
        finally:
            nodes.a.signal(signal.SIGCONT)
        assert (await socket.until("done"))[-1]["message"]["text"] == "Fresh reply."
        await socket.say("Again")
    assert await texts(nodes.a) == ["Hi", "Fresh reply.", "Again", "Fresh reply."]


async def freeze(nodes, node):
    """Stop a process at a moment when it holds no lock."""

    def stop(session):
        session.connection().exec_driver_sql("LOCK claim, owner")
        node.signal(signal.SIGSTOP)

    await nodes.database.write(stop)


async def test_a_node_that_freezes_in_a_write_holds_up_one_owner_and_only_for_a_while(nodes):
    def sql(statement):
        return nodes.database.write(lambda session: session.connection().exec_driver_sql(statement).rowcount)

    await nodes.a.import_texts(["Before"])
    await sql(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN PERFORM pg_sleep(0.5); RETURN NEW; END';"
        "CREATE TRIGGER dawdle BEFORE INSERT ON message"
        " FOR EACH ROW WHEN (NEW.id = 'm') EXECUTE FUNCTION dawdle()"
    )
    async with nodes.a.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Frozen")
        await eventually(lambda: sql("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        nodes.a.signal(signal.SIGSTOP)
        try:
            queued = [asyncio.create_task(nodes.b.import_texts(["Queued"])) for _ in range(20)]
            await nodes.b.say("Hello", owner="grace")
            assert await nodes.b.get("/healthz") == {"status": "ok"}
            assert not any(write.done() for write in queued)
            await asyncio.gather(*queued)
        finally:
            nodes.a.signal(signal.SIGCONT)
        reply = (await socket.until("done"))[-1]["message"]["text"]
    await sql("DROP FUNCTION dawdle CASCADE")
    await nodes.b.http.delete("/v1/users/grace", headers=nodes.b.headers("grace"))
    assert await texts(nodes.a) == ["Before", *["Queued"] * 20, "Frozen", reply]


async def test_the_other_node_finishes_the_reply_of_one_that_is_killed(nodes):
    nodes.model.script = in_turn(Stream("Lost", HANG), "Found.")
    async with nodes.a.socket() as sender, nodes.b.socket() as follower:
        await follower.send("subscribe", conversation="c", after=0)
        await sender.send("send", conversation="c", id="m", text="Hi")
        await follower.until("delta")
        nodes.a.kill()
        await nodes.database.write(leases.expire_all)  # Instead of waiting for it.
        *_, delta, done = await follower.until("done")
    await nodes.a.start()
    assert (delta["offset"], done["message"]["text"]) == (0, "Found.")
    assert await texts(nodes.a) == ["Hi", "Found."]


async def test_a_database_restart_loses_nothing_and_needs_no_reconnection(nodes):
    gate = asyncio.Event()
    nodes.model.script = in_turn(Stream("Before", gate), "After.")
    async with nodes.a.socket() as sender, nodes.b.socket() as follower:
        await follower.send("subscribe", conversation="c", after=0)
        await sender.send("send", conversation="c", id="m", text="Hi")
        await follower.until("delta")
        await asyncio.to_thread(nodes.cluster.stop)
        try:
            gate.set()
            assert (await sender.until("error"))[-1]["code"] == "storage_unavailable"
            await sender.send("send", conversation="c", id="refused", text="Anyone?")
            refusal = await sender.receive()
            assert (refusal["code"], refusal["reply_to"]) == ("storage_unavailable", "refused")
            assert (await nodes.b.http.get("/healthz")).status_code == 503
        finally:
            await asyncio.to_thread(nodes.cluster.start)
        await nodes.database.write(leases.expire_all)
        await sender.until("done")
        await sender.say("And now?")
        seen = []
        while 4 not in seen:
            seen += [
                frame["message"]["seq"]
                for frame in await follower.until("done", "message", "error")
                if frame["type"] in ("done", "message")
            ]
    assert sorted(seen) == [2, 3, 4]
    assert await texts(nodes.b) == ["Hi", "After.", "And now?", "After."]
