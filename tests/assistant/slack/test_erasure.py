"""Edits, deletions and /threadkeep, and that nothing brings erased text back."""

import asyncio
import json
import re

import pytest
from sqlalchemy import MetaData, select

from assistant.slack.tables import Post
from tests.support import eventually, sqlite_only
from tests.support.model_server import DEFAULT_REPLY, Stream
from tests.support.slack_server import ADA, ADMIN, BOT, CHANNEL, GRACE

SECRET = "zebrafish@example.com"
OWNER = "slack:T1:UADA"


@pytest.fixture
def stored(tmp_path):
    """Every row of every table and, on SQLite, every byte of its files."""

    def dump(session):
        tables = MetaData()
        tables.reflect(session.connection())
        return repr([session.exec(table.select()).all() for table in tables.sorted_tables])

    async def read(bot):
        files = b"".join(path.read_bytes() for path in tmp_path.glob("threadkeep.db*"))
        return await bot.service.database.read(dump) + files.decode("latin-1")

    return read


async def hold_intake(slack):
    """Events of the direct chat now stay stored but unhandled, until the returned event is set."""
    hold = slack.holds["users.info"] = asyncio.Event()
    await slack.say("Ask <@UGRACE>")
    await eventually(lambda: slack.called("users.info"))
    return hold


async def test_an_edit_replaces_the_text_whatever_order_the_events_come_in(bot, slack, stored):
    message = await slack.say(f"My e-mail is {SECRET}")
    await bot.settle()
    assert SECRET in await stored(bot)
    first = slack.edit_of(message, f"Or rather, my e-mail is {SECRET}")
    second = slack.edit_of(message, "My e-mail is ada@example.com")
    for event in (second, first, message, second):
        await slack.deliver(event, retry=1)
    await bot.settle()
    assert await bot.remembered() == ["My e-mail is ada@example.com", DEFAULT_REPLY]
    assert [fact.current.value for fact in await bot.service.key_info.facts(OWNER)] == ["ada@example.com"]
    assert slack.texts() == [DEFAULT_REPLY]
    assert "zebrafish" not in await stored(bot)


@sqlite_only
async def test_an_edit_or_a_deletion_can_overtake_its_message(bot, slack, stored):
    edited, deleted = slack.message(SECRET), slack.message(SECRET)
    for event in (slack.edit_of(edited, "Better"), slack.deletion_of(deleted), edited, deleted):
        await slack.deliver(event)
    await bot.settle()
    assert await bot.remembered() == ["Better", DEFAULT_REPLY]
    assert "zebrafish" not in await stored(bot)


@sqlite_only
async def test_a_link_preview_is_no_edit(bot, slack):
    message = slack.message(f"<@{BOT}> said before the bot came", CHANNEL)
    await slack.deliver(slack.edit_of(message, message["text"], attachments=[{"title": "A page"}]))
    await bot.settle()
    assert slack.messages == []


@pytest.mark.parametrize(
    ("way", "is_handled"),
    [("deleted in Slack", True), ("deleted in Slack", False), ("command", True), ("operator", False)],
)
async def test_a_retry_cannot_bring_erased_text_back(bot, slack, stored, way, is_handled):
    hold = await hold_intake(slack)
    message = await slack.say(f"My e-mail is {SECRET}")
    if is_handled:
        hold.set()
        await bot.settle()
    assert SECRET in await stored(bot)
    edit = slack.edit_of(message, f"It is {SECRET}")
    if way == "deleted in Slack":
        await slack.deliver(slack.deletion_of(message))
    elif way == "command":
        await slack.command("forget everything confirm")
    else:
        (await bot.http.delete(f"/v1/users/{OWNER}")).raise_for_status()
    hold.set()
    await bot.settle()
    for event in (message, edit):
        await slack.deliver(event, retry=1)
    await bot.settle()
    assert "zebrafish" not in await stored(bot)
    await slack.say("Hello again")
    await bot.settle()
    assert (await bot.remembered())[-2:] == ["Hello again", DEFAULT_REPLY]


@sqlite_only
async def test_a_late_edit_of_an_erased_message_is_not_even_stored(bot, slack, stored):
    message = await slack.say(SECRET)
    await bot.settle()
    (await bot.http.delete(f"/v1/users/{OWNER}")).raise_for_status()
    await slack.say("Hello again")
    await slack.deliver(slack.edit_of(message, f"It is {SECRET}"), retry=1)
    await bot.settle()
    assert "zebrafish" not in await stored(bot)


@sqlite_only
async def test_a_message_that_first_arrives_after_an_erasure_stays_out(bot, slack):
    delayed = slack.message(SECRET)
    await slack.command("forget me confirm")
    await slack.deliver(delayed, retry=2)
    await bot.settle()
    assert await slack.command("memory") == "I remember nothing here."


@sqlite_only
async def test_deleting_a_question_takes_back_its_unfinished_reply(bot, slack, model):
    model.script = lambda body: Stream("About that ", asyncio.Event())
    message = await slack.say(f"<@{BOT}> oops", CHANNEL)
    await eventually(lambda: slack.messages)
    # This is how Slack reports the deletion of a message that has replies.
    await slack.deliver(slack.edit_of(message, "This message was deleted.", subtype="tombstone"))
    await bot.settle()
    assert (slack.messages, await bot.remembered(CHANNEL, message["ts"])) == ([], [])


async def test_deleting_a_reply_in_slack_erases_it(bot, slack):
    await slack.say("Hello")
    await bot.settle()
    await slack.deliver(slack.deletion_of(slack.messages[0]))
    await bot.settle()
    assert await bot.remembered() == ["Hello"]


@sqlite_only
@pytest.mark.parametrize("is_overtaking", [False, True])
async def test_a_draft_that_is_deleted_in_slack_is_not_posted_again(bot, slack, model, is_overtaking):
    """Word of the deletion can come before the response that says which message the draft became."""
    finish = asyncio.Event()
    response = slack.holds["chat.postMessage"] = asyncio.Event()
    model.script = lambda body: Stream(f"{SECRET} ", finish, "and more.")
    await slack.say("Hello")
    await eventually(lambda: slack.messages)
    if not is_overtaking:
        response.set()
        await eventually(lambda: bot.service.database.read(lambda session: session.scalar(select(Post.ts))))
    await slack.deliver(slack.deletion_of(slack.messages.pop()))
    response.set()
    finish.set()
    await bot.settle()
    await bot.settle()  # A sweep finds the erasure.
    assert (slack.messages, await bot.remembered()) == ([], ["Hello"])


@sqlite_only
async def test_a_card_number_is_masked_before_its_event_is_stored(start_bot, slack, model, stored):
    async with start_bot(mask_cards=True) as bot:
        hold = await hold_intake(slack)
        await slack.say("Use <tel:4111111111111111|4111 1111 1111 1111>")
        waiting = await stored(bot)
        hold.set()
        await bot.settle()
        assert "Use **** **** **** 1111" in waiting
        assert not re.search("4111 ?1111", waiting + await stored(bot) + json.dumps(model.requests))
        assert len(slack.messages) == 2


@sqlite_only
async def test_a_person_can_see_a_fact_and_have_it_forgotten(bot, slack, model):
    await slack.say(f"My e-mail is {SECRET}")
    await bot.settle()
    assert await slack.command("memory", "DGRACE", GRACE) == "I remember nothing here."
    assert SECRET not in await slack.command("memory phone")
    [code] = re.findall(rf"^(\w+) .*{SECRET}$", await slack.command("memory"), re.MULTILINE)
    assert "Nothing here has that code" in await slack.command(f"forget {code}", "DGRACE", GRACE)
    assert "I have forgotten" in await slack.command(f"forget {code}")
    await slack.say("What is my e-mail?")
    await bot.settle()
    assert SECRET not in await slack.command("memory") + json.dumps(model.requests[-1])
    assert "/threadkeep memory" in await slack.command("")


async def test_in_a_channel_people_erase_their_own_words_and_admins_anything(bot, slack, model, stored):
    model.script = lambda body: f"So {SECRET} it is." if len(model.requests) == 1 else None
    file = slack.upload("notes.txt", b"A zebrafish has stripes.")
    thread = (await slack.say(f"<@{BOT}> my e-mail is {SECRET}", CHANNEL, ADA, files=[file]))["ts"]
    await slack.say("My e-mail is grace@example.com", CHANNEL, GRACE, thread_ts=thread)
    await bot.settle()
    [code] = re.findall(rf"^(\w+) .*{SECRET}", await slack.command("memory", CHANNEL, GRACE), re.MULTILINE)
    for words in (code, file["id"], "everything", "everything confirm"):
        assert "Only a workspace admin" in await slack.command(f"forget {words}", CHANNEL, GRACE)
    assert "cannot be undone" in await slack.command("forget me", CHANNEL, ADA)
    assert len(await bot.remembered(CHANNEL, thread)) == 4

    await slack.command("forget me confirm", CHANNEL, ADA)
    assert await bot.remembered(CHANNEL, thread) == ["My e-mail is grace@example.com", DEFAULT_REPLY]
    assert "zebrafish" not in await stored(bot)
    await slack.command("forget everything confirm", CHANNEL, ADMIN)
    assert "grace@" not in await stored(bot)


@sqlite_only
async def test_a_repeated_command_does_not_erase_what_was_said_since(bot, slack):
    command = slack.command_payload("forget everything confirm")
    await slack.acknowledged(await slack.send(command, "slash_commands"))
    await bot.settle()
    await slack.say("Keep this")
    await slack.acknowledged(await slack.send(command, "slash_commands"))
    await bot.settle()
    assert await bot.remembered() == ["Keep this", DEFAULT_REPLY]
