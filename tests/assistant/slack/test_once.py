"""Each event takes effect once: under retries, with two nodes, and across a crash."""

import asyncio

import pytest

from assistant.slack import inbox
from memory.errors import StorageError
from memory.store import leases
from tests.support import eventually, sqlite_only
from tests.support.forks import ForkedServer
from tests.support.model_server import DEFAULT_REPLY, HANG, Stream
from tests.support.slack_server import BOT, CHANNEL, DM, LOSE_RESPONSE

postgresql_only = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


@sqlite_only
@pytest.mark.parametrize("order", [("message", "app_mention"), ("app_mention", "message")])
async def test_retries_and_double_delivery_get_one_answer(bot, slack, model, order):
    message = slack.message(f"<@{BOT}> hello", CHANNEL)
    acks = [
        await slack.send_event(message | {"type": type}, retry=retry) for retry in (0, 1) for type in order
    ]
    await slack.acknowledged(asyncio.gather(*acks))
    await bot.settle()
    await slack.deliver(message, retry=2)
    await bot.settle()
    assert (slack.texts(), len(model.requests)) == ([DEFAULT_REPLY], 1)


@sqlite_only
async def test_an_event_that_cannot_be_stored_is_not_acknowledged(bot, slack, monkeypatch, caplog):
    def full_disk(*_):
        raise StorageError("The disk is full.")

    message = slack.message("Hello")
    with monkeypatch.context() as patch:
        patch.setattr(inbox, "_add", full_disk)
        first = await slack.send_event(message)
        await eventually(lambda: "was not stored" in caplog.text)
    await slack.deliver(message, retry=1)
    await bot.settle()
    assert not first.done()
    assert slack.texts() == [DEFAULT_REPLY]


@sqlite_only
@pytest.mark.parametrize(("fault", "channel"), [(LOSE_RESPONSE, CHANNEL), (LOSE_RESPONSE, DM), (500, DM)])
async def test_a_post_of_unknown_outcome_is_neither_lost_nor_doubled(
    bot, slack, model, monkeypatch, fault, channel
):
    monkeypatch.setattr("assistant.upkeep._FIRST_PAUSE_SECONDS", 0)
    model.script = lambda body: f"Reply-{len(model.requests)}"
    hold = slack.holds["chat.postMessage"] = asyncio.Event()
    first = await slack.say(f"<@{BOT}> one", channel)
    await eventually(lambda: slack.messages)
    slack.faults["chat.postMessage"].append(fault)
    await slack.say("two", channel, thread_ts=slack.messages[0].thread_ts)
    hold.set()
    await bot.settle()
    await bot.settle()
    assert slack.texts() == ["Reply-1", "Reply-2"]
    assert slack.messages[1].thread_ts == (first["ts"] if channel == CHANNEL else None)


@sqlite_only
async def test_a_shutdown_lets_a_reply_reach_slack(start_bot, slack, model, monkeypatch):
    monkeypatch.setattr("assistant.slack.app.OUTBOX_DRAIN_SECONDS", 60)
    model.script = lambda body: Stream("One ", 0.3, "two.")
    async with start_bot() as bot:
        await slack.say(f"<@{BOT}> hello", CHANNEL)
        await eventually(lambda: slack.messages)
        await bot.service.queues.drain(30)
    assert [(each.text, each.is_streaming) for each in slack.messages] == [("One two.", False)]


@postgresql_only
async def test_two_nodes_answer_each_message_once_and_in_order(start_bot, slack, model):
    model.script = lambda body: "Re: " + body["messages"][-1]["content"].split("#")[-1].split()[0]
    async with start_bot() as one, start_bot() as other:
        await eventually(lambda: len(slack.sockets) == 2)
        for number in range(12):
            message = slack.message(f"<@{BOT}> #{number}", (DM, CHANNEL)[number % 2])
            acks = [await slack.send_event(message, node=node) for node in (0, 1)]
            await slack.acknowledged(asyncio.gather(*acks))
        await eventually(lambda: len(slack.messages) >= 12)
        await asyncio.gather(one.settle(), other.settle())
    assert slack.texts(DM) == [f"Re: {number}" for number in range(0, 12, 2)]
    assert sorted(slack.texts(CHANNEL)) == sorted(f"Re: {number}" for number in range(1, 12, 2))
    assert len(model.requests) == 12


@postgresql_only
async def test_a_stalled_node_that_lost_its_lease_adds_nothing(start_bot, slack, model):
    stall = slack.holds["users.info"] = asyncio.Event()
    async with start_bot() as stalled:
        await slack.say(f"<@{BOT}> hello", CHANNEL)
        await eventually(lambda: slack.called("users.info"))
        slack.holds = {}
        async with start_bot() as other:
            while len(slack.called("users.info")) < 2:  # The stalled node may renew its lease in between.
                await other.service.database.write(leases.expire_all)
                await other.settle()
            stall.set()
            await asyncio.gather(stalled.settle(), other.settle())
    assert (slack.texts(), len(model.requests)) == ([DEFAULT_REPLY], 1)


async def test_after_kill_9_every_acknowledged_message_has_one_whole_reply(
    start_bot, slack, model, tmp_path, database_url, database
):
    """The process dies with a message at each stage, and another takes them up."""
    model.script = lambda body: Stream("Half a ", HANG)
    first = ForkedServer(tmp_path / "first", model, database_url=database_url)
    first.environment |= slack.environment
    async with first:
        messages = [await slack.say(f"<@{BOT}> in mid-stream", CHANNEL)]
        await eventually(lambda: slack.called("chat.startStream"))

        model.script = lambda body: "Whole."
        slack.holds = {"chat.postMessage": asyncio.Event(), "users.info": asyncio.Event()}
        messages.append(await slack.say("posted, but Slack has not said so"))
        await eventually(lambda: len(slack.messages) == 2)
        messages.append(await slack.say("in the log, awaiting its turn"))
        messages.append(await slack.say(f"<@{BOT}> only acknowledged", CHANNEL, "UGRACE"))
        first.kill()
    await eventually(lambda: not slack.sockets)
    slack.holds = {}
    await database.write(leases.expire_all)  # Spares the test their twelve seconds.

    async with start_bot() as bot:
        for message in messages:
            await slack.deliver(message, retry=1)
        await eventually(lambda: slack.texts() == ["Whole."] * 4)
        await bot.settle()
        assert [(each.text, each.is_streaming) for each in slack.messages] == [("Whole.", False)] * 4
        assert len(await bot.remembered()) == 4
