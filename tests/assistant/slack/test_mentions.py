"""A mention with a file comes as two events, in either order, and only `message` lists the file."""

import asyncio

import pytest

from assistant.slack import mentions
from tests.support import eventually, sqlite_only
from tests.support.model_server import DEFAULT_REPLY, Stream, in_turn
from tests.support.slack_server import BOT, CHANNEL, RetryAfter

OWNER = f"slack:T1:{CHANNEL}"
POLICY = b"# Policy\n\nA refund takes fourteen days.\n"
ASKED = "how long does a refund take?"


def shared(slack, name="policy.md", data=POLICY, **fields):
    files = [slack.upload(name, data)]
    return slack.message(f"<@{BOT}> {ASKED}", CHANNEL, subtype="file_share", files=files, **fields)


async def filenames(bot):
    return [entry.filename for entry in await bot.service.documents.list(OWNER)]


async def assert_read_once_and_used(bot, slack, message):
    assert (await filenames(bot), len(slack.downloads), len(slack.messages)) == (["policy.md"], 1, 1)
    thread = message.get("thread_ts", message["ts"])
    assert (await bot.remembered(CHANNEL, thread))[0] == f"{ASKED}\n(Shared policy.md)"
    assert "fourteen days" in str(bot.model.requests[-1])
    assert slack.notices == []


@pytest.mark.parametrize(
    ("is_mention_first", "database_url"), [(True, "postgresql"), (False, "sqlite")], indirect=["database_url"]
)
async def test_a_file_is_read_before_the_reply_in_either_order(bot, slack, monkeypatch, is_mention_first):
    monkeypatch.setattr(mentions, "GIVE_UP_AFTER_SECONDS", 60)
    monkeypatch.setattr(mentions, "LOOK_UP_AFTER_SECONDS", 60)
    events = [message := shared(slack), slack.mention_of(message)]
    for retry in (0, 1):
        for event in reversed(events) if is_mention_first else events:
            await slack.deliver(event, retry=retry)
            await asyncio.sleep(0 if retry else 0.1)
        await bot.settle()
    await assert_read_once_and_used(bot, slack, message)
    assert len(bot.model.requests) == 1


@sqlite_only
@pytest.mark.parametrize("place", [{}, {"thread_ts": "1700000000.000001"}], ids=["channel", "thread"])
async def test_slack_is_asked_when_only_the_mention_comes(bot, slack, monkeypatch, place):
    monkeypatch.setattr(mentions, "GIVE_UP_AFTER_SECONDS", 60)
    monkeypatch.setattr(mentions, "LOOK_UP_AFTER_SECONDS", 0)
    message = shared(slack, **place)
    for event in (slack.mention_of(message), message):
        await slack.deliver(event)
        await bot.settle()
        await assert_read_once_and_used(bot, slack, message)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(mentions, "GIVE_UP_AFTER_SECONDS", 0.1)
    monkeypatch.setattr(mentions, "LOOK_UP_AFTER_SECONDS", 0)


@sqlite_only
@pytest.mark.parametrize("fault", ["missing_scope", RetryAfter(60)], ids=["refused", "limited"])
async def test_a_file_that_comes_after_the_reply_is_kept_and_can_be_erased(bot, slack, impatient, fault):
    slack.faults["conversations.history"].append(fault)
    message = shared(slack)
    await slack.deliver(slack.mention_of(message))
    await bot.settle()
    assert (slack.texts(), await filenames(bot)) == ([DEFAULT_REPLY], [])
    await slack.deliver(message)
    await bot.settle()
    assert (slack.texts(), await filenames(bot)) == ([DEFAULT_REPLY], ["policy.md"])
    assert "policy.md only after I had answered" in slack.notices[0]
    await slack.command("forget me confirm", CHANNEL)
    assert await filenames(bot) == []


@sqlite_only
async def test_a_file_that_comes_during_the_reply_has_it_written_again(bot, slack, model, impatient):
    slack.faults["conversations.history"].append("missing_scope")
    model.script = in_turn(Stream("Which ", gate := asyncio.Event(), "file?"), "Fourteen days.")
    message = shared(slack)
    await slack.deliver(slack.mention_of(message))
    await eventually(lambda: model.requests)
    await slack.deliver(message)

    async def is_attached():
        return "Shared" in (await bot.remembered(CHANNEL, message["ts"]))[0]

    await eventually(is_attached)
    gate.set()
    await bot.settle()
    await assert_read_once_and_used(bot, slack, message)
    assert slack.texts()[0].startswith("Fourteen days.")


@sqlite_only
async def test_the_mention_event_of_an_edit_keeps_the_file(bot, slack):
    await slack.deliver(message := shared(slack))
    await bot.settle()
    edit = slack.edit_of(message, f"<@{BOT}> how long?")
    for event in (slack.mention_of(edit["message"]), edit):
        await slack.deliver(event)
        await bot.settle()
        assert (await bot.remembered(CHANNEL, message["ts"]))[0] == "how long?\n(Shared policy.md)"
    assert (await filenames(bot), len(slack.messages)) == (["policy.md"], 1)


@sqlite_only
@pytest.mark.parametrize("thread", [None, "1700000000.000001"])
async def test_the_notice_of_an_unread_file_is_shown_once_where_its_sender_is(bot, slack, thread):
    message = shared(slack, "broken.pdf", b"%PDF-1.7 nothing", thread_ts=thread)
    for event in (slack.mention_of(message), message):
        await slack.deliver(event)
    await bot.settle()
    [notice], [call] = slack.notices, slack.called("chat.postEphemeral")
    assert notice.startswith("I could not read broken.pdf.")
    assert call.get("thread_ts") == thread
