"""Who is answered, where, and whose memory it becomes."""

import json

import pytest

from memory.errors import InvalidInput, ThreadkeepError
from memory.store.owners import find_owner
from tests.support import eventually, sqlite_only
from tests.support.model_server import DEFAULT_REPLY
from tests.support.slack_server import ADA, BOT, CHANNEL, DM, GRACE


async def test_direct_messages_are_one_conversation_of_that_person(bot, slack, model):
    model.script = lambda body: f"Reply {len(model.requests)}."
    first = await slack.say("One &amp; two, <@UGRACE>")
    await slack.say("Three", thread_ts=first["ts"])
    await bot.settle()
    assert [(each.channel, each.thread_ts, each.text) for each in slack.messages] == [
        (DM, None, "Reply 1."),
        (DM, first["ts"], "Reply 2."),
    ]
    assert sorted(await bot.remembered()) == ["One & two, @Grace", "Reply 1.", "Reply 2.", "Three"]
    assert "Three" not in json.dumps(model.requests[0])
    assert "Reply 1." in json.dumps(model.requests[1])


async def test_it_joins_a_thread_when_mentioned_and_then_follows_it(bot, slack):
    await slack.say("Lunch, anyone?", CHANNEL)
    assert await bot.service.database.read(find_owner, "slack:T1:C1") is None
    thread = (await slack.say(f"<@{BOT}> hello", CHANNEL))["ts"]
    await slack.say("And you?", CHANNEL, GRACE, thread_ts=thread)
    await slack.say(f"<@{ADA}> look at this", CHANNEL, GRACE, thread_ts=thread)
    await slack.say("Elsewhere", CHANNEL, thread_ts="1.000001")
    await bot.settle()
    assert [each.thread_ts for each in slack.messages] == [thread, thread]
    log = await bot.service.log.page("slack:T1:C1", thread)
    assert [(each.name, each.text, each.status) for each in log if each.role == "user"] == [
        ("Ada (UADA)", "hello", "complete"),
        ("Grace (UGRACE)", "And you?", "complete"),
        ("Grace (UGRACE)", "@Ada look at this", "complete"),
    ]


@sqlite_only
async def test_threads_share_a_memory_that_keeps_speakers_and_holds_nothing_private(bot, slack, model):
    await slack.say("My e-mail is private@example.com")
    await slack.say(f"<@{BOT}> my e-mail is <mailto:ada@example.com|ada@example.com>", CHANNEL)
    await slack.say(f"<@{BOT}> my e-mail is grace@example.com", CHANNEL, GRACE)
    await bot.settle()
    await slack.say(f"<@{BOT}> what is my e-mail?", CHANNEL)
    await bot.settle()
    facts = await bot.service.key_info.facts("slack:T1:C1")
    assert {fact.current.subject: fact.current.value for fact in facts} == {
        "Ada (UADA)": "ada@example.com",
        "Grace (UGRACE)": "grace@example.com",
    }
    prompt = json.dumps(model.requests[-1])
    assert "ada@example.com" in prompt
    assert "private@" not in prompt


@sqlite_only
async def test_bots_and_odd_events_are_acknowledged_and_ignored(bot, slack, model, caplog):
    mention = f"<@{BOT}> secret words"
    for event in (
        slack.message(mention, CHANNEL, bot_id="B2"),
        slack.message(mention, CHANNEL, bot_id="B2", type="app_mention"),
        slack.message(mention, user=BOT),
        slack.message(mention, user="USLACKBOT"),
        slack.message(mention, CHANNEL, subtype="channel_topic"),
        slack.message(mention, ts="yesterday"),
        slack.message([mention]),
        slack.message(" "),
        {"type": "reaction_added", "user": ADA},
    ):
        await slack.deliver(event)
    await bot.settle()
    assert (slack.messages, model.requests) == ([], [])
    assert "secret words" not in caplog.text


@sqlite_only
async def test_a_bare_mention_and_unstorable_characters_are_answered(bot, slack):
    thread = (await slack.say(f"<@{BOT}>", CHANNEL))["ts"]
    await slack.say("a\x00b\ud800", CHANNEL, "USTRANGER", thread_ts=thread)
    await bot.settle()
    assert slack.texts() == [DEFAULT_REPLY] * 2
    assert "a\ufffdb\ufffd" in await bot.remembered(CHANNEL, thread)


@sqlite_only
@pytest.mark.parametrize("ending", ["refresh", "close"])
async def test_it_reconnects(bot, slack, ending):
    [first] = await eventually(lambda: list(slack.sockets))
    await (first.send_json({"type": "disconnect"}) if ending == "refresh" else first.close())
    await eventually(lambda: slack.sockets and first not in slack.sockets)
    await slack.say("Still there?")
    await bot.settle()
    assert slack.texts() == [DEFAULT_REPLY]


@sqlite_only
@pytest.mark.parametrize("token", ["slack_bot_token", "slack_app_token"])
async def test_a_missing_or_bad_token_is_named(start_server, slack, token):
    with pytest.raises(InvalidInput, match=f"{token.upper()} is not set"):
        async with start_server(**slack.settings | {token: None}):
            pass
    with pytest.raises(ThreadkeepError, match=f"{token.upper()} does not work.*invalid_auth"):
        async with start_server(**slack.settings | {token: "wrong"}):
            pass


@sqlite_only
async def test_the_server_starts_while_slack_is_down(start_bot, slack, monkeypatch):
    monkeypatch.setattr("assistant.slack.app.RECONNECT_SECONDS", 0.01)
    slack.faults["auth.test"] += [503, "internal_error"]
    async with start_bot() as bot:
        assert (await bot.http.get("/healthz")).is_success
        await slack.say("Back again?")
        await bot.settle()
    assert slack.texts() == [DEFAULT_REPLY]


@sqlite_only
async def test_each_message_is_in_its_senders_time_zone(bot, slack):
    await slack.say("Hello")
    thread = (await slack.say(f"<@{BOT}> hello", CHANNEL, GRACE))["ts"]
    await bot.settle()
    for owner, conversation, offset in ((ADA, DM, 330), (CHANNEL, thread, -210)):
        log = await bot.service.log.page(f"slack:T1:{owner}", conversation)
        assert [each.utc_offset for each in log] == [offset, offset]
