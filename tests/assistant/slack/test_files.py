import asyncio
import json

from aiohttp import web
from sqlmodel import select

from memory.store.owners import find_owner
from memory.store.tables import Conversation
from tests.support import eventually, sqlite_only
from tests.support.slack_server import BOT, BOT_TOKEN, CHANNEL, SlackServer
from tools.document import Content

POLICY = (
    b"# Policy\n\n## Refunds\n\nA refund takes fourteen days.\n\n## Shipping\n\nParcels leave on Mondays.\n"
)
OWNER = "slack:T1:UADA"


def redirect(to):
    return lambda: web.Response(status=302, headers={"Location": to})


@sqlite_only
async def test_a_shared_file_is_cited_in_any_thread_of_its_channel(bot, slack, model):
    model.script = lambda body: "A refund takes fourteen days."
    file = slack.upload("policy.md", POLICY)
    thread = (await slack.say(f"<@{BOT}> read this", CHANNEL, subtype="file_share", files=[file]))["ts"]
    await bot.settle()
    await slack.say(f"<@{BOT}> how long does a refund take?", CHANNEL)
    await bot.settle()
    assert slack.downloads == [f"Bearer {BOT_TOKEN}"]
    assert (await bot.remembered(CHANNEL, thread))[0] == "read this\n(Shared policy.md)"
    assert "A refund takes fourteen days." in json.dumps(model.requests[-1]["messages"][-1])
    reply, sources = slack.texts()[-1].split("\n\n**Sources**\n")
    assert reply == "A refund takes fourteen days."
    assert "policy.md, Refunds: “" in sources
    assert "fourteen days.”" in sources


@sqlite_only
async def test_the_sender_is_told_why_a_file_was_not_read(bot, slack):
    reasons = {
        "not supported": {"name": "<!channel>.bin", "data": b"\x7fELF\x02\x01\x01" + bytes(60)},
        "damaged": {"name": "broken.pdf", "data": b"%PDF-1.7 nothing"},
        "at most": {"size": 2**30},
        "only a link": {"is_external": True},
        "sign-in page": {"served": lambda: web.Response(text="<html>Sign in", content_type="text/html")},
        "404": {"served": lambda: web.Response(status=404)},
        "too often": {"served": redirect("?again")},
    }
    files = [slack.upload(**{"name": "a.md", "data": POLICY} | about) for about in reasons.values()]
    await slack.say("", subtype="file_share", files=files)
    await bot.settle()
    for reason, notice in zip(reasons, slack.notices, strict=True):
        assert reason in notice
    assert slack.messages == []
    assert [entry.status for entry in await bot.service.documents.list(OWNER)] == ["failed"] * len(reasons)


@sqlite_only
async def test_a_refused_file_belongs_to_its_thread_and_goes_with_its_message(bot, slack):
    files = [slack.upload("broken.pdf", b"%PDF-1.7 nothing"), slack.upload("big.md", POLICY, size=2**30)]
    message = await slack.say(f"<@{BOT}> read these", CHANNEL, subtype="file_share", files=files)
    await bot.settle()
    owner = await bot.service.database.read(find_owner, f"slack:T1:{CHANNEL}")
    [thread] = await bot.service.database.read(lambda session: session.exec(select(Conversation)).all())

    async def refused_in(conversation_pk):
        _, uploads = await bot.service.documents.visible_with_uploads(owner, conversation_pk)
        return [(each.filename, each.error.code) for each in uploads]

    assert await refused_in(thread.pk) == [("broken.pdf", "damaged_document"), ("big.md", "too_large")]
    assert await refused_in(None) == []
    assert "(Shared big.md, which could not be read)" in (await bot.remembered(CHANNEL, message["ts"]))[0]
    await slack.deliver(slack.deletion_of(message))
    await bot.settle()
    assert await refused_in(thread.pk) == []


@sqlite_only
async def test_the_sender_hears_of_progress_and_of_unread_pages(bot, slack, monkeypatch):
    async def read_slowly(filename, data, on_progress, owner):
        await on_progress(1, 4)
        await eventually(lambda: slack.notices)
        return Content("Cover", page_starts=[0, 5, 5, 5], unread_pages=[2, 3, 4])

    monkeypatch.setattr("tools.documents.reading.read_in_process", read_slowly)
    monkeypatch.setattr("tools.documents.store._WATCH_SECONDS", 0.01)
    await slack.say("Read this", files=[slack.upload("scan.pdf", b"%PDF-1.7")])
    await bot.settle()
    assert slack.notices[0] == "I am reading scan.pdf: 1 of 4 pages so far."
    assert slack.notices[1].startswith(
        "I could read only a part of scan.pdf. Pages 2-4 (3 of 4) are pictures"
    )
    assert "scan.pdf Pages 2-4" in await slack.command("memory")


@sqlite_only
async def test_a_long_scan_holds_up_no_other_persons_file(start_bot, slack, monkeypatch):
    scanning, go = asyncio.Event(), asyncio.Event()

    async def read(filename, *_):
        if filename == "scan.pdf":
            scanning.set()
            await go.wait()
        return Content("Text")

    monkeypatch.setattr("tools.documents.reading.read_in_process", read)
    monkeypatch.setattr("assistant.slack.intake._FILES_AT_ONCE", 1)
    async with start_bot():
        await slack.say("Read this", files=[slack.upload("scan.pdf", b"%PDF-1.7")])
        await scanning.wait()
        await slack.say(f"<@{BOT}> and this", CHANNEL, files=[slack.upload("policy.md", POLICY)])
        await eventually(slack.texts)
        go.set()


@sqlite_only
async def test_a_file_that_is_deleted_while_it_is_read_is_not_listed_again(bot, slack, monkeypatch):
    file = slack.upload("scan.pdf", b"%PDF-1.7")

    async def read(*_):
        await bot.service.documents.delete(OWNER, file["id"])
        return Content("Text")

    monkeypatch.setattr("tools.documents.reading.read_in_process", read)
    await slack.say("Read this", files=[file])
    await bot.settle()
    assert await bot.service.documents.list(OWNER) == []


@sqlite_only
async def test_a_cited_article_is_a_link(bot, slack, model):
    front = b"---\ntitle: Refunds [EU] <!here>\nurl: https://help.example.com/a_(b)/@here\n---\n"
    await bot.http.put("/v1/library/policy.md?wait=true", content=front + POLICY)
    model.script = lambda body: "A refund takes fourteen days."
    await slack.say("How long does a refund take?")
    await bot.settle()
    link = r"[Refunds \[EU\] &lt;!here>](https://help.example.com/a_%28b%29/%40here), "
    assert link in slack.texts()[-1]


@sqlite_only
async def test_a_download_that_keeps_failing_does_not_block_its_message(bot, slack, monkeypatch):
    monkeypatch.setattr("assistant.upkeep._FIRST_PAUSE_SECONDS", 0)
    await slack.say(
        "Read this", files=[slack.upload("a.md", POLICY, served=lambda: web.Response(status=503))]
    )
    for _ in range(3):
        await bot.settle()
    assert slack.notices == ["I could not read a.md. Slack answered with status 503."]
    assert (len(slack.downloads), len(slack.messages)) == (3, 1)


@sqlite_only
async def test_the_token_goes_only_to_slack(bot, slack):
    async with SlackServer() as elsewhere:
        foreign = f"{elsewhere.url}/files/{elsewhere.upload('a.md', POLICY)['id']}"
        moved = slack.upload("moved.md", POLICY)
        files = [
            slack.upload("direct.md", POLICY, url_private_download=foreign),
            slack.upload("redirected.md", POLICY, served=redirect(foreign)),
            slack.upload("within.md", POLICY, served=redirect(f"/files/{moved['id']}")),
        ]
        await slack.say("Read these", files=files)
        await bot.settle()
    assert elsewhere.downloads == []
    assert [each.filename for each in await bot.service.documents.list(OWNER) if each.version] == [
        "within.md"
    ]
    assert len(slack.notices) == 2


async def test_a_document_goes_when_its_file_or_its_message_does(bot, slack):
    files = [slack.upload(name, POLICY) for name in ("a.md", "b.md", "c.md")]
    message = await slack.say("Read these", files=files)
    await bot.settle()
    edit = slack.edit_of(message, "Read those", files=[files[0] | {"mode": "tombstone"}, *files[1:]])
    for event, left in (
        (edit, ["b.md", "c.md"]),
        ({"type": "file_deleted", "file_id": files[1]["id"]}, ["c.md"]),
        (slack.deletion_of(edit["message"]), []),
    ):
        await slack.deliver(event)
        await bot.settle()
        assert [entry.filename for entry in await bot.service.documents.list(OWNER)] == left


@sqlite_only
async def test_a_download_in_flight_does_not_outlive_an_erasure(bot, slack):
    download = slack.holds["download"] = asyncio.Event()
    await slack.say("Read this", files=[slack.upload("policy.md", POLICY)])
    await eventually(lambda: slack.downloads)
    (await bot.http.delete(f"/v1/users/{OWNER}")).raise_for_status()
    download.set()
    await bot.settle()
    assert await slack.command("memory") == "I remember nothing here."
    assert slack.messages == []


@sqlite_only
async def test_a_button_agrees_to_a_cost_once(start_bot, slack, model):
    async with start_bot(max_cost=0) as bot:
        file = slack.upload("policy.md", POLICY + b"Each parcel is weighed before it leaves.\n\n" * 2000)
        await slack.say(f"<@{BOT}> Summarise policy.md", CHANNEL, subtype="file_share", files=[file])
        await bot.settle()
        [(channel, button)] = slack.buttons
        assert slack.texts()[-1].endswith("Shall I go ahead?")

        model.script = lambda body: "Parcels are weighed."
        for _ in range(2):
            await slack.press(channel, button)
            await bot.settle()

        assert slack.texts()[-1].startswith("Parcels are weighed.")
        await eventually(lambda: len(slack.notices) == 3)
        assert slack.notices[1:] == ["✓ Yes, go ahead", "The conversation has gone on since then. Ask again."]
