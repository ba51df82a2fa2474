"""Images that are shared in Slack go to the model with their message."""

from tests.support import sqlite_only
from tests.support.pictures import BLUE, GREEN, RED, colours_sent, picture
from tests.support.slack_server import BOT, CHANNEL
from tests.support.stored import rows_of
from tools.document import Content

pytestmark = sqlite_only


async def stored_ids(bot):
    await bot.settle()
    return [row["id"] for row in (await rows_of(bot.service.database))["picture"]]


def name_the_colours(body):
    return f"I see {colours_sent(body)}" if body.get("stream") else None


async def test_shared_images_are_seen_survive_an_edit_and_go_when_they_are_deleted(bot, slack, model):
    model.script = name_the_colours
    red, green, blue = (slack.upload("image.png", picture(colour)) for colour in (RED, GREEN, BLUE))
    damaged = slack.upload("cut.bmp", picture(format="BMP")[:900])
    message = await slack.say("", subtype="file_share", files=[red, green, blue, damaged])
    assert len(await stored_ids(bot)) == 3
    assert slack.texts() == [f"I see {[RED, GREEN, BLUE]}"]
    assert slack.notices == ["I could not read cut.bmp. This picture is damaged or cut short."]

    await slack.deliver(slack.edit_of(message, "My paints"))
    await slack.say("Which is darkest?")
    await bot.settle()
    assert slack.texts()[-1] == f"I see {[RED, GREEN, BLUE]}"

    await slack.deliver(slack.edit_of(message, "Two paints", files=[green, blue]))
    await slack.deliver({"type": "file_deleted", "file_id": green["id"]})
    assert await stored_ids(bot) == [blue["id"]]
    await slack.deliver(slack.deletion_of(message | {"files": []}))
    assert await stored_ids(bot) == []


async def test_an_image_that_comes_after_its_mention_is_seen_in_the_next_turn(bot, slack, model):
    model.script = name_the_colours
    message = slack.message(f"<@{BOT}> what is this?", CHANNEL)
    await slack.deliver(slack.mention_of(message))
    await bot.settle()
    await slack.deliver(message | {"subtype": "file_share", "files": [slack.upload("a.png", picture())]})
    await bot.settle()
    await slack.say("Look again.", CHANNEL, thread_ts=message["ts"])
    await bot.settle()

    assert slack.notices == ["I got a.png only after I had answered. Ask again, and I will use it."]
    assert slack.texts() == ["I see []", f"I see {[RED]}"]


async def test_a_model_that_cannot_see_gets_the_text_that_ocr_reads(start_bot, slack, model, monkeypatch):
    async def recognise(*_):
        return Content("Total due: 84 euros.", page_starts=[0])

    monkeypatch.setattr("tools.documents.reading.read_in_process", recognise)
    for module in ("assistant.slack.intake", "tools.readers.formats"):
        monkeypatch.setattr(f"{module}.has_ocr", lambda: True)
    async with start_bot(vision=False) as bot:
        await slack.say("What is due?", files=[slack.upload("bill.png", picture())])
        assert await stored_ids(bot) == []
    assert any("84 euros" in str(body) for body in model.requests if body.get("stream"))
