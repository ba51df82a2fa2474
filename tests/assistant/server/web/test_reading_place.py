"""The reader's place in the messages stays where they put it."""

import asyncio

from playwright.async_api import expect

from tests.support import sqlite_only
from tests.support.browser import bodies, link, press, send, token_for
from tests.support.model_server import Stream, in_turn

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only


async def test_a_reader_who_scrolled_up_stays_there_when_the_reply_ends(chat, server):
    end = asyncio.Event()
    server.model.script = in_turn(Stream("\n\n".join(f"Line {n}." for n in range(120)), end))
    await send(chat, "Go on")
    await expect(chat.get_by_text("Line 119.")).to_be_in_viewport()
    line = chat.get_by_text("Line 60.", exact=True)
    await line.evaluate("line => line.scrollIntoView()")
    await expect(chat.get_by_label("Go to the newest message")).to_be_visible()
    before = await line.bounding_box()

    end.set()
    await expect(bodies(chat)).to_have_count(2)
    assert await line.bounding_box() == before


async def test_a_conversation_opens_at_an_old_message_and_pages_both_ways(page, server):
    def texts(first, last):
        return [f"Message {number}" for number in range(first, last + 1)]

    async def open_at(seq):
        await page.goto(f"{server.url}/#conversation=c&at={seq}")
        await expect(page.locator(".found > .body")).to_have_text(f"Message {seq}")
        await expect(page.locator(".found")).to_be_in_viewport()

    await server.import_texts(texts(1, 200))
    await page.goto(link(server, token_for(server)))
    await expect(page.locator(".account")).to_be_visible()
    scroller = page.get_by_role("region", name="Messages")
    await open_at(70)
    await expect(bodies(page)).to_have_text(texts(51, 90))
    await scroller.evaluate("region => region.scrollTo(0, 0)")
    await expect(bodies(page)).to_have_text(texts(11, 90))
    await expect(page.get_by_text("Message 51", exact=True)).to_be_in_viewport()
    for last in (130, 200):
        await scroller.evaluate("region => region.scrollTo(0, region.scrollHeight)")
        await expect(bodies(page)).to_have_text(texts(11, last))

    await open_at(3)
    await press(page, "Go to the newest message")
    await expect(bodies(page)).to_have_text(texts(161, 200))
    await open_at(100)
    await send(page, "Back to now")
    await expect(bodies(page)).to_have_text([*texts(161, 200), "Back to now", "Noted, thank you."])
    await expect(bodies(page).last).to_be_in_viewport()
