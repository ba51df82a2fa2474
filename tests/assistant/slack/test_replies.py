"""How a reply reaches Slack."""

import asyncio

import pytest

from assistant import limits
from assistant.slack import api
from tests.support import eventually, sqlite_only
from tests.support.model_server import CUT, DEFAULT_REPLY, HANG, Call, Status, Stream, in_turn
from tests.support.slack_server import BOT, CHANNEL, DM, RetryAfter

pytestmark = sqlite_only
ASKING = f"<@{BOT}> go on"
SLOW_TOOL = '''
import asyncio
from pathlib import Path
from tools.tool import ToolContext

async def look_up(context: ToolContext) -> str:
    """Look it up."""
    while not Path(__file__).with_name("finish").exists():
        await asyncio.sleep(0.02)
    return "It is here."
'''


async def shown(slack, *texts):
    await eventually(lambda: slack.texts() == list(texts))


@pytest.mark.parametrize(("channel", "grows_by"), [(CHANNEL, "chat.appendStream"), (DM, "chat.update")])
async def test_a_reply_is_shown_as_it_is_written(bot, slack, model, channel, grows_by):
    second, third = asyncio.Event(), asyncio.Event()
    model.script = lambda body: Stream("**One** <", second, "!channel> two @he", third, "re three.")
    await slack.say(ASKING, channel)
    await shown(slack, "**One** ")
    second.set()
    await shown(slack, "**One** &lt;!channel> two ")
    third.set()
    await bot.settle()
    assert slack.texts() == ["**One** &lt;!channel> two @\u2060here three."]
    assert slack.called(grows_by)
    assert not slack.messages[0].is_streaming


@pytest.mark.parametrize("rest", [("two ", 0.2, "three."), ("two three.",)])
async def test_an_expired_stream_is_finished_by_updating_it(bot, slack, model, rest):
    expired = asyncio.Event()
    model.script = lambda body: Stream("One ", expired, *rest)
    await slack.say(ASKING, CHANNEL)
    await shown(slack, "One ")
    slack.messages[0].is_streaming = False
    expired.set()
    await bot.settle()
    assert slack.texts() == ["One two three."]


async def test_a_workspace_without_streams_gets_plain_posts(bot, slack, model):
    slack.faults["chat.startStream"].append("not_allowed")
    model.script = lambda body: Stream("One ", 0.2, "two.")
    await slack.say(ASKING, CHANNEL)
    await bot.settle()
    assert slack.texts() == ["One two."]


async def test_calls_that_are_rate_limited_are_made_again(bot, slack, model):
    methods = ("users.info", "chat.startStream", "chat.appendStream", "chat.stopStream")
    for method in methods:
        slack.faults[method] += [RetryAfter(0.05)] * 2
    second, third = asyncio.Event(), asyncio.Event()
    model.script = lambda body: Stream("One ", second, "two ", third, "three.")
    await slack.say(ASKING, CHANNEL)
    await shown(slack, "One ")
    second.set()
    await shown(slack, "One two ")
    third.set()
    await bot.settle()
    assert slack.texts() == ["One two three."]
    assert [len(slack.called(method)) for method in methods] == [3] * 4


async def test_many_replies_share_one_allowance_and_all_arrive(bot, slack, model, monkeypatch):
    monkeypatch.setitem(api.LIMITS, "chat.startStream", (7, 6))
    begin, finish = asyncio.Event(), asyncio.Event()
    model.script = lambda body: Stream(begin, "One ", finish, "two.")
    for _ in range(12):
        await slack.say(ASKING, CHANNEL)
    await model.received(12)
    begin.set()
    await shown(slack, *["One "] * 12)
    finish.set()
    await bot.settle()
    assert slack.texts() == ["One two."] * 12
    assert 1 <= len(slack.called("chat.startStream")) <= 6


@pytest.mark.parametrize("channel", [CHANNEL, DM])
async def test_a_long_reply_goes_on_in_further_messages(bot, slack, model, channel):
    paragraphs = [f"Paragraph {number}. {'word ' * 150}\n\n" for number in range(20)]
    model.script = lambda body: Stream(*paragraphs, pace=0.02)
    await slack.say(ASKING, channel)
    await bot.settle()
    assert "".join(slack.texts()) == "".join(paragraphs)
    assert [message.is_streaming for message in slack.messages] == [False] * 4


async def test_a_reply_that_starts_afresh_replaces_its_draft(bot, slack, model, monkeypatch):
    monkeypatch.setattr("assistant.models.reliable.FIRST_DELAY", 0)
    cut = asyncio.Event()
    model.script = in_turn(Stream("wrong " * 1000, cut, CUT), "Right.")
    await slack.say(ASKING, CHANNEL)
    await eventually(lambda: len(slack.messages) == 2)
    surplus = slack.messages[1]
    cut.set()
    await bot.settle()
    assert slack.texts() == ["Right."]
    await slack.deliver(slack.deletion_of(surplus))
    await bot.settle()
    assert await bot.remembered(CHANNEL, surplus.thread_ts) == ["go on", "Right."]


async def test_a_slow_tool_shows_that_it_is_at_work(start_bot, slack, model, tmp_path):
    (tools := tmp_path / "desk_tools.py").write_text(SLOW_TOOL)
    model.script = in_turn(Call("look_up"), "Found it.")
    async with start_bot(tools_file=tools, tool_calling=True) as bot:
        await slack.say(ASKING, CHANNEL)
        await shown(slack, "_Working…_")
        (tmp_path / "finish").touch()
        await bot.settle()
    [message] = slack.messages
    assert (message.versions[0], message.text, message.is_streaming) == ("_Working…_", "Found it.", False)


async def test_a_failing_model_is_owned_up_to(bot, slack, model):
    model.script = lambda body: Status(400)
    await slack.say("First")
    await bot.settle()
    model.script = lambda body: None
    await slack.say("Second")
    await bot.settle()
    assert slack.texts()[0].startswith("I could not answer. ")
    assert slack.texts()[1:] == [DEFAULT_REPLY]


async def test_a_question_from_before_masking_was_on_holds_up_no_other(start_bot, slack, model, monkeypatch):
    monkeypatch.setattr("assistant.slack.app.OUTBOX_DRAIN_SECONDS", 0)
    model.script = lambda body: HANG
    async with start_bot():
        await slack.say("Use 4111 1111 1111 1111")
        await model.received()
    model.script = lambda body: "Fine."
    async with start_bot(mask_cards=True):
        await slack.say("Next")
        await shown(slack, "I could not answer. Please send the message again.", "Fine.")


async def test_a_reply_that_slack_refuses_holds_up_no_other(bot, slack, model):
    model.script = lambda body: "Fine."
    slack.faults["chat.postMessage"].append("is_archived")
    await slack.say("First")
    await slack.say("Second")
    await bot.settle()
    assert slack.texts() == ["Fine."]


async def test_past_the_queue_limit_a_message_is_kept_and_its_sender_told(bot, slack, model, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_TURNS", 2)
    finish = asyncio.Event()
    model.script = lambda body: Stream(finish, "Fine.")
    for text in ("One", "Two", "Three"):
        await slack.say(text)
    await eventually(lambda: slack.notices)
    finish.set()
    await bot.settle()
    assert slack.notices == ["2 messages already await a reply here."]
    assert await bot.remembered() == ["One", "Two", "Three", "Fine.", "Fine."]
