"""Slack conversations on the support desk: asking, what the agent reaches, and what Slack is shown."""

import asyncio
import random
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Loopback
from sqlmodel import select, update

from assistant.slack.blocks import agent_posts
from assistant.slack.tables import Relay
from assistant.support.tables import Handoff
from memory.key_info.editing import remember_said
from memory.store import leases
from memory.store.tables import now
from tests.support import eventually, sqlite_only
from tests.support.desk import Agent, replying
from tests.support.forks import ForkedServer
from tests.support.model_server import HANG, Call, Status, Stream
from tests.support.server import KEY
from tests.support.slack_server import (
    ADA,
    ADMIN,
    BOT,
    CHANNEL,
    GRACE,
    LOSE_RESPONSE,
    OTHERS_DM,
    PING,
    RetryAfter,
)
from tests.support.stored import MARKED

ASKED = "A person has been asked for. The support desk can read this conversation."
WITHDRAWN = "The request for a person has been withdrawn."
JOINED, LEFT = "Sam joined the conversation.", "Sam left the conversation."
ASK = Call("ask_for_a_person", {"reason": "A refund"})


@pytest.fixture
def start_desk(start_bot):
    @asynccontextmanager
    async def start(**settings):
        async with start_bot(handoff=True, **settings) as server:
            yield server

    return start


@pytest.fixture
async def bot(start_desk):
    async with start_desk(tool_calling=True) as server:
        yield server


async def shown(slack, count):
    """Wait until the bot has `count` messages, and return their texts."""
    await eventually(lambda: len(slack.messages) >= count)
    return slack.texts()


async def waiting(bot):
    return [(row["name"], row["state"]) for row in (await bot.get("/v1/handoffs"))["handoffs"]]


async def has_note(agent, event):
    return any(each.get("handoff") == event for each in await agent.messages())


async def sam_joins(bot):
    [row] = (await bot.get("/v1/handoffs"))["handoffs"]
    token = (await bot.post("/v1/tokens", agent="Sam"))["token"]
    sam = Agent(bot, "Sam", row["user"], row["conversation"], token)
    (await sam.take()).raise_for_status()
    return sam


async def taken_direct_chat(bot, slack):
    await slack.command("person")
    sam = await sam_joins(bot)
    assert await shown(slack, 2) == [ASKED, JOINED]
    return sam


@sqlite_only
async def test_a_thread_goes_to_an_agent_and_back(start_desk, slack, model):
    hooks = []

    async def on_hook(request):
        hooks.append(await request.json())
        return web.Response()

    (receiver := web.Application()).router.add_post("/", on_hook)
    model.script = replying(ASK, "Someone will come.", "It is 90.")
    async with (
        Loopback(receiver) as hook,
        start_desk(tool_calling=True, handoff_webhook=str(hook.make_url("/"))) as bot,
    ):
        thread = (await slack.say(f"<@{BOT}> get me a human", CHANNEL))["ts"]
        await eventually(lambda: hooks and ASKED in slack.texts())
        assert await waiting(bot) == [("Ada in #help (Slack)", "waiting")]
        assert (hooks[0]["user"], hooks[0]["conversation"]) == ("slack:T1:C1", thread)
        assert hooks[0]["name"] == "Ada in #help (Slack)"

        sam = await sam_joins(bot)
        typed = "2*15*3 _euros_ <!channel> <@U1> @here & &amp; :x:\nhttps://shop.example/a_b?c=1&d."
        await sam.write(typed)
        await shown(slack, 4)
        async with bot.socket(sam.owner, key=sam.token) as desk:
            await desk.send("subscribe", conversation=thread, after=(await sam.messages())[-2]["seq"])
            await desk.until("message")
            await slack.say("So how much?", CHANNEL, GRACE, thread_ts=thread)
            heard = (await desk.until("message"))[-1]["message"]
        assert (heard["name"], heard["text"]) == ("Grace (UGRACE)", "So how much?")
        await slack.say(f"<@{ADA}> did you see?", CHANNEL, GRACE, thread_ts=thread)
        await bot.settle()
        assert len(slack.messages) == 4

        await sam.hand_back()
        await eventually(lambda: "It is 90." in slack.texts())
        await bot.settle()
        assert slack.texts() == ["Someone will come.", ASKED, JOINED, f"Sam\n{typed}", LEFT, "It is 90."]
        assert {(each.channel, each.thread_ts) for each in slack.messages} == {(CHANNEL, thread)}
        log = await bot.service.log.page(sam.owner, thread)
        assert log[-1].reply_to == heard["id"]
        assert not await bot.service.database.read(lambda session: session.exec(select(Relay)).all())


@sqlite_only
async def test_asking_and_withdrawing_need_no_tools_and_no_new_scope(start_desk, slack):
    slack.channel_names = {}
    async with start_desk() as bot:
        assert "direct chat with me" in await slack.command("person", OTHERS_DM)
        assert "mention me" in await slack.command("person", CHANNEL)
        assert await slack.command("Person My Invoice") == "I have asked for a person."
        assert "already" in await slack.command("person", OTHERS_DM)
        [row] = (await bot.get("/v1/handoffs"))["handoffs"]
        assert (row["name"], row["reason"]) == ("Ada (Slack)", "My Invoice")
        await slack.command("assistant")
        assert "No person" in await slack.command("assistant")
        assert await shown(slack, 2) == [ASKED, WITHDRAWN]

        first = await slack.say(f"<@{BOT}> one", CHANNEL)
        second = await slack.say(f"<@{BOT}> two", CHANNEL)
        await bot.settle()
        await slack.command("person", CHANNEL)
        await shown(slack, 5)
        note = slack.messages[-1]
        assert (note.text, note.thread_ts) == (ASKED, second["ts"])
        assert await waiting(bot) == [("Ada in a channel (Slack)", "waiting")]
        assert "Only someone" in await slack.press_under(note, GRACE)
        assert "Only someone" in await slack.shortcut("person", first, GRACE)
        await slack.press_under(note, ADMIN)
        await slack.shortcut("person", first)
        await bot.settle()
        assert [row["conversation"] for row in (await bot.get("/v1/handoffs"))["handoffs"]] == [first["ts"]]
        assert note in slack.messages


@sqlite_only
async def test_without_a_desk_nobody_is_promised(start_bot, slack):
    async with start_bot() as bot:
        assert "No support desk" in await slack.command("person")
        assert "person" not in await slack.command("help")
        assert await waiting(bot) == []


@sqlite_only
async def test_an_agent_reaches_one_thread_and_the_files_shared_with_them(bot, slack):
    secret = slack.upload("secret.txt", b"zqfilex")
    text = f"<@{BOT}> zqpinnedx is my locker. My email is zqotherx@example.com"
    other = await slack.say(text, CHANNEL, GRACE, files=[secret])
    await bot.settle()
    said, _ = await bot.service.log.page("slack:T1:C1", other["ts"])
    await remember_said(bot.service.database, "slack:T1:C1", said, (0, 22))
    facts = await bot.service.key_info.facts("slack:T1:C1")
    assert set(MARKED.findall(str([fact.current.value for fact in facts]))) == {"zqpinnedx", "zqotherx"}
    thread = (await slack.say(f"<@{BOT}> My email is zqherex@example.com", CHANNEL))["ts"]
    await bot.settle()
    await slack.command("person", CHANNEL)
    sam = await sam_joins(bot)
    invoice = slack.upload("invoice.txt", b"zqsharedx")
    await slack.say("", CHANNEL, thread_ts=thread, files=[invoice], subtype="file_share")
    await bot.settle()

    seen = [
        (await sam.call("GET", f"{sam.route}/{path}")).json()
        for path in ("brief", "messages", "handoff/files")
    ]
    shared, private = [
        await bot.http.get(f"/v1/documents/{file['id']}/text", headers=sam.headers)
        for file in (invoice, secret)
    ]
    assert (shared.text.strip(), private.status_code) == ("zqsharedx", 403)
    assert set(MARKED.findall(str(seen))) == {"zqherex"}
    assert [each["filename"] for each in seen[-1]["files"]] == ["invoice.txt"]

    user = (await bot.post("/v1/tokens", user="ada"))["token"]
    elsewhere = [
        f"/v1/conversations/{other['ts']}/messages",
        "/v1/conversations",
        "/v1/key-info",
        "/v1/documents",
    ]
    refused = [
        bot.http.get(path, headers=bot.headers(sam.owner, key))
        for path in elsewhere
        for key in (sam.token, KEY)
    ]
    refused += [
        bot.http.get(f"{sam.route}/messages", headers=bot.headers(sam.owner, user)),
        bot.http.post("/v1/tokens", json={"user": sam.owner}),
    ]
    assert {each.status_code for each in await asyncio.gather(*refused)} == {403}
    async with bot.socket(sam.owner, key=sam.token) as desk:
        await desk.send("subscribe", conversation=other["ts"], after=0)
        assert (await desk.receive())["code"] == "forbidden"

    await sam.write("Hello, Ada")
    await eventually(lambda: "Sam\nHello, Ada" in slack.texts())
    await slack.command("forget me confirm", CHANNEL)
    assert "Ada" not in str(await bot.remembered(CHANNEL, thread))
    assert (await bot.http.get(f"{sam.route}/messages", headers=sam.headers)).status_code == 403


@sqlite_only
async def test_a_takeover_ends_the_stream_and_a_lapse_brings_the_answer(bot, slack, model):
    await slack.command("person")
    await shown(slack, 1)
    model.script = lambda body: Stream("Half a ", HANG)
    thread = slack.messages[0].ts
    await slack.say("Where is it?", thread_ts=thread)
    await shown(slack, 2)
    await sam_joins(bot)
    await shown(slack, 3)
    assert not any(each.is_streaming for each in slack.messages)

    model.script = lambda body: "Whole."
    await bot.service.database.write(
        lambda session: session.exec(update(Handoff).values(taken_at=now() - timedelta(days=1)))
    )
    await bot.service.handoffs.lapse_unanswered()
    await eventually(lambda: "Whole." in slack.texts())
    await bot.settle()
    _, half, joined, lapsed, whole = slack.texts()
    assert (half.strip(), joined, whole) == ("Half a", JOINED, "Whole.")
    assert lapsed.startswith("Sam did not answer in time.")
    assert {each.thread_ts for each in slack.messages[1:]} == {thread}


@sqlite_only
async def test_a_takeover_removes_a_placeholder_and_a_refused_message_is_no_answer(bot, slack, model):
    model.script = replying(ASK, HANG)
    await slack.say("A person, please")
    assert await shown(slack, 1) == ["_Working…_"]
    await eventually(lambda: any(each["messages"][-1]["role"] == "tool" for each in model.requests))
    sam = await sam_joins(bot)
    await eventually(lambda: slack.texts() == [ASKED, JOINED])

    slack.faults["chat.postMessage"].append("restricted_action")
    await sam.write("Your refund is granted")
    await eventually(lambda: has_note(sam, "undelivered"))
    model.script = lambda body: "Whole."
    await slack.press_under(slack.messages[-1])
    await eventually(lambda: slack.texts() == [ASKED, JOINED, LEFT, "Whole."])
    await slack.say("Is my refund granted?")
    await shown(slack, 5)
    assert "refund is granted" not in str(model.requests)


@sqlite_only
async def test_both_sides_hear_of_a_file_that_cannot_be_read(bot, slack):
    sam = await taken_direct_chat(bot, slack)
    await slack.say("The logs", files=[slack.upload("logs.zip", b"PK\3\4")])
    assert (await shown(slack, 3))[2] == "A file could not be read, so the support desk did not get it."
    await bot.settle()
    assert [each.get("handoff") for each in await sam.messages()] == ["asked", "joined", "unreadable", None]


@sqlite_only
async def test_a_failure_after_the_hand_back_is_said_in_slack(bot, slack, model):
    sam = await taken_direct_chat(bot, slack)
    await slack.say("Hello?")
    await bot.settle()
    model.script = lambda body: Status(400)
    await sam.hand_back()
    await shown(slack, 4)
    await bot.settle()
    assert [text[:19] for text in slack.texts()[3:]] == ["I could not answer."]


@sqlite_only
async def test_each_message_is_posted_once_or_the_agent_is_told(bot, slack, monkeypatch):
    monkeypatch.setattr("assistant.upkeep._FIRST_PAUSE_SECONDS", 0)
    sam = await taken_direct_chat(bot, slack)
    slack.faults["chat.postMessage"] += [RetryAfter(0.01), LOSE_RESPONSE, 500, None, "is_archived"]
    for text in ("Same", "Same", "Refused", "Last"):
        await sam.write(text)

    async def has_last():
        await bot.settle()
        return "Sam\nLast" in slack.texts()

    await eventually(has_last)
    assert slack.texts()[2:] == ["Sam\nSame", "Sam\nSame", "Sam\nLast"]
    messages = await sam.messages()
    assert [each["text"] for each in messages if each["status"] == "failed"] == ["Refused"]
    [note] = (each for each in messages if each.get("handoff") == "undelivered")
    assert "is_archived" in note["text"]

    await slack.deliver(slack.deletion_of(slack.messages[-1]))

    async def is_erased():
        await bot.settle()
        return "Last" not in await bot.remembered()

    await eventually(is_erased)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
async def test_two_nodes_post_an_agents_messages_once_and_in_order(start_desk, slack):
    async with start_desk() as one, start_desk() as other:
        await eventually(lambda: len(slack.sockets) == 2)
        await taken_direct_chat(one, slack)
        desks = [await sam_joins(node) for node in (one, other)]
        for number in range(8):
            await desks[number % 2].write(f"{number}")
        await shown(slack, 10)
        await asyncio.gather(one.settle(), other.settle())
    assert slack.texts()[2:] == [f"Sam\n{number}" for number in range(8)]


@sqlite_only
async def test_after_kill_9_slack_gets_the_rest_of_a_handoff_that_has_ended(
    start_desk, slack, model, tmp_path, database_url, database
):
    first = ForkedServer(tmp_path / "first", model, database_url=database_url)
    first.environment |= slack.environment | {"THREADKEEP_HANDOFF": "true"}
    async with first:
        sam = await taken_direct_chat(first, slack)
        slack.holds["chat.postMessage"] = asyncio.Event()
        await sam.write("Posted, but Slack has not said so")
        await sam.write("Only stored")
        await shown(slack, 3)
        await sam.hand_back()
        first.kill()
    await eventually(lambda: not slack.sockets)
    slack.holds = {}
    await database.write(leases.expire_all)

    async with start_desk() as bot:
        await bot.settle()
        await shown(slack, 5)
    assert slack.texts()[2:] == ["Sam\nPosted, but Slack has not said so", "Sam\nOnly stored", LEFT]


def test_any_text_is_split_into_posts_that_add_up_to_it():
    chance = random.Random(15)
    pieces = [
        "*a*",
        "_",
        "```",
        "<!here>",
        "<@U1>",
        "@channel",
        "&",
        "\n",
        " ",
        "中文。",
        "https://a.example/b",
        "x" * 900,
    ]
    for _ in range(100):
        text = "a" + "".join(chance.choices(pieces, k=chance.randrange(120))) + "z"
        posts = agent_posts("<!channel>", text, "id")
        elements = [post["blocks"][0]["elements"][0]["elements"][1:] for post in posts]
        assert "".join(each["text"] for page in elements for each in page) == text
        assert not any(PING.search(post["text"]) or len(post["text"]) > 4000 for post in posts)
