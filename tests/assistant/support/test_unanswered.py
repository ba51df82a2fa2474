"""No customer is left unanswered: lapses, takeovers from colleagues, and what a hand-back leaves open."""

import asyncio
import json
from datetime import timedelta

import pytest
from aiohttp import web

from assistant.support.transition import ASIDE
from memory.messages.log import NewMessage
from memory.store.tables import now
from tests.support import eventually, free_port, sqlite_only
from tests.support.desk import ROUTE, Agent, replying, transcript, write_unanswered
from tests.support.model_server import HANG, Stream
from tests.support.stored import upload


@pytest.fixture
def pass_minutes(monkeypatch):
    """Look for lapses as if it were so many minutes later."""

    async def look(*nodes, minutes):
        with monkeypatch.context() as patch:
            patch.setattr("assistant.support.handoffs.now", lambda: now() + timedelta(minutes=minutes))
            await asyncio.gather(*(node.service.handoffs.lapse_unanswered() for node in nodes * 2))

    return look


async def replies(server, count):
    async def has_all():
        return sum(each["role"] == "assistant" for each in await server.messages()) >= count

    await eventually(has_all)


async def test_an_unanswered_customer_waits_again_in_the_same_place(start_server, pass_minutes):
    calls, port = [], free_port()

    async def hook(request):
        calls.append(json.loads(await request.read()))
        return web.Response(status=204)

    runner = web.ServerRunner(web.Server(hook))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    settings = {"handoff_webhook": f"http://127.0.0.1:{port}/hook"}
    async with start_server(**settings) as server:
        asked = await server.post(f"{ROUTE}/handoff")
        await server.service.upkeep.finish()
        grace = Agent(server, "Grace")
        await grace.take()
        await grace.write("How can I help?")
        await pass_minutes(server, minutes=60)
        await write_unanswered(server, "Where is my refund?", "Hello?")
        await pass_minutes(server, minutes=4)
        assert (await grace.row())["state"] == "agent"
    async with start_server(**settings) as server:
        await pass_minutes(server, minutes=6)
        row = await Agent(server, "Alan").row()
        assert (row["state"], row["lapsed"], row["since"]) == ("waiting", True, asked["since"])
        await replies(server, 1)
        await server.service.upkeep.finish()
        assert (await Agent(server, "Alan").take()).status_code == 200
        assert await transcript(server) == [
            *("joined Grace", "How can I help?", "Where is my refund?", "Hello?"),
            *("lapsed Grace", "Noted, thank you.", "joined Alan"),
        ]
        await pass_minutes(server, minutes=6)  # Alan never says a word.
        await server.service.upkeep.finish()
        assert (await transcript(server))[-1] == "lapsed Alan"
    await runner.cleanup()
    assert [call["lapsed"] for call in calls] == [False, True, True]


@sqlite_only
async def test_the_time_that_a_client_gives_its_message_cannot_put_off_a_lapse(server, pass_minutes):
    await server.post(f"{ROUTE}/handoff")
    await (grace := Agent(server, "Grace")).write("Hello")
    late = {"id": "m", "role": "user", "text": "Hi", "created_at": "2999-01-01T00:00:00Z"}
    await server.post(f"{ROUTE}/messages", messages=[late])
    await pass_minutes(server, minutes=6)
    assert (await grace.row())["state"] == "waiting"


@sqlite_only
async def test_what_members_of_a_group_write_to_each_other_causes_no_lapse(server, pass_minutes):
    await server.post(f"{ROUTE}/handoff")
    await (grace := Agent(server, "Grace")).write("Hello")
    await server.service.import_messages(
        "ada", "c", [NewMessage("m", "user", "Lunch?", details={ASIDE: True})]
    )
    await pass_minutes(server, minutes=6)
    assert (await grace.row())["state"] == "agent"


async def test_only_the_agent_who_has_a_conversation_writes_in_it_or_ends_it(server):
    await server.post(f"{ROUTE}/handoff")
    agents = [Agent(server, "Grace"), Agent(server, "Alan")]
    racing = await asyncio.gather(*(agent.write(f"I am {agent.name}") for agent in agents))
    assert sorted(each.status_code for each in racing) == [200, 409]
    first, second = agents if racing[0].is_success else agents[::-1]
    for refused in (second.take(), second.take(replacing="Someone else"), second.hand_back()):
        assert (await refused).json()["error"]["code"] == "already_taken"

    assert (await second.take(replacing=first.name)).json()["agent"] == second.name
    assert [(await each).status_code for each in (first.write("Still here"), first.hand_back())] == [409, 409]
    await server.post(f"{ROUTE}/messages", messages=[{"id": "k", "role": "agent", "text": "By the key"}])
    await second.hand_back()
    assert await transcript(server) == [
        *(f"joined {first.name}", f"I am {first.name}", f"left {first.name}"),
        *(f"joined {second.name}", "By the key", f"left {second.name}"),
    ]
    assert not server.model.requests


async def test_a_hand_back_has_the_open_messages_answered_once_even_after_a_crash(start_server, model):
    async with start_server() as server:
        await server.post(f"{ROUTE}/handoff")
        await Agent(server, "Grace").write("Hello")
        await upload(
            server, "hours", "# Hours\n\nThe shop is open on Sunday until noon.", collection="library"
        )
        await write_unanswered(server, "Is the shop open on Sunday?", "Hello??")
        await server.service.queues.drain(0)  # As if the node died just after the commit.
        for _ in range(2):
            await server.http.delete(f"{ROUTE}/handoff")
        assert not model.requests
    async with start_server() as server:
        await replies(server, 1)
        await server.say("Thanks")
        assert (await transcript(server))[3:] == [
            *("Hello??", "left Grace", "Noted, thank you.", "Thanks", "Noted, thank you.")
        ]
    first, later = (request["messages"][-1]["content"] for request in model.requests)
    for part in ("open on Sunday?", "Hello??", "until noon", "Grace has left", "Answer all"):
        assert part in first
    assert first.endswith("Hello??\nIs the shop open on Sunday?")
    assert ("Grace has left" in later, "Answer all" in later) == (True, False)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
async def test_two_nodes_agree_on_a_takeover_a_lapse_and_a_hand_back(start_server, model, pass_minutes):
    model.script = replying(Stream("We open", HANG), "At nine.", "Until six.")
    async with start_server() as one, start_server() as other, one.socket() as customer:
        await one.post(f"{ROUTE}/handoff")
        await customer.send("send", conversation="c", id="open", text="When do you open?")
        await customer.until("delta")
        await Agent(other, "Grace").take()
        assert (await customer.until("done"))[-1]["message"]["status"] == "cancelled"
        await pass_minutes(one, other, minutes=6)
        assert (await customer.until("done"))[-1]["message"]["text"] == "At nine."

        agents = [Agent(one, "Grace"), Agent(other, "Alan")]
        racing = await asyncio.gather(*(agent.take() for agent in agents))
        assert sorted(each.status_code for each in racing) == [200, 409]
        winner = agents[racing[1].is_success].name
        await write_unanswered(one, "And until when?")
        await asyncio.gather(*(node.http.delete(f"{ROUTE}/handoff") for node in (other, one)))
        assert (await customer.until("done"))[-1]["message"]["text"] == "Until six."
        assert await transcript(other) == [
            *("When do you open?", "joined Grace", "lapsed Grace", "At nine."),
            *(f"joined {winner}", "And until when?", f"left {winner}", "Until six."),
        ]


async def test_a_reply_that_the_takeover_stopped_is_written_again(server):
    server.model.script = replying(Stream("We open", HANG), "We open at nine.")
    await server.post(f"{ROUTE}/handoff")
    grace = Agent(server, "Grace")
    async with server.socket() as customer:
        await customer.send("send", conversation="c", id="m", text="When do you open?")
        await customer.until("delta")
        await grace.take()
        await customer.until("done")
        await grace.hand_back()
        assert (await customer.until("done"))[-1]["reply_to"] == "m"
    assert await transcript(server) == ["When do you open?", "joined Grace", "left Grace", "We open at nine."]


@sqlite_only
async def test_a_takeovers_signal_that_comes_late_stops_no_later_reply(server, monkeypatch):
    server.model.script = replying(Stream("At ", finish := asyncio.Event(), "nine."))
    await server.post(f"{ROUTE}/handoff")
    late, grace = [], Agent(server, "Grace")
    with monkeypatch.context() as patch:
        patch.setattr(server.service.hub, "signal", late.append)
        await grace.take()
    await write_unanswered(server, "When do you open?")
    async with server.socket() as customer:
        await customer.send("subscribe", conversation="c", after=0)
        await grace.hand_back()
        await customer.until("delta")
        for signal in late:
            server.service.hub.signal(signal)
        finish.set()
        assert (await customer.until("done"))[-1]["message"]["text"] == "At nine."


async def test_the_list_counts_what_the_agent_has_not_read_and_names_the_customer(server):
    await server.say("Hello", name="Ada L.")
    await server.post(f"{ROUTE}/handoff")
    grace, alan = Agent(server, "Grace"), Agent(server, "Alan")
    await grace.take()
    assert {"name": "Ada L.", "unread": 0}.items() <= (await grace.row()).items()
    await write_unanswered(server, "One", "Two")
    seq = (await server.messages())[-2]["seq"]
    for reader, unread in ((alan, 2), (grace, 1)):
        await reader.call("POST", f"{ROUTE}/handoff/read", json={"seq": seq})
        assert (await grace.row())["unread"] == unread
    await grace.write("Both noted.")
    assert {"unread": 0, "unanswered_since": None}.items() <= (await grace.row()).items()


@sqlite_only
async def test_a_brief_does_not_wait_for_a_model_that_hangs(server, monkeypatch):
    await server.import_texts(["My order number is A-88213."])
    server.model.script = lambda body: Stream(HANG)
    quick = await server.get(f"{ROUTE}/brief", quick=True)
    assert (quick["key_info"][0]["value"], "incomplete" in quick) == ("A-88213", False)
    monkeypatch.setattr("assistant.support.brief._WAIT_SECONDS", 0.3)
    assert await server.get(f"{ROUTE}/brief") == quick | {"incomplete": "The model did not answer in time."}
