"""Typed text outlasts a closed tab, a refusal and a second tab, and goes only where it belongs."""

from playwright.async_api import expect

from memory.messages import log
from tests.support import sqlite_only
from tests.support.browser import bodies, link, press, send, token_for

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only

REPLY = "Noted, thank you."
FILL_STORAGE = """for (let size = 2 ** 23; size >= 1; size /= 2) {
    try { localStorage.setItem(size, "x".repeat(size)) } catch {}
}"""


def box(page):
    return page.get_by_role("textbox", name="Message")


async def open_tab(page, server, user="ada"):
    tab = await page.context.new_page()
    await tab.goto(link(server, token_for(server, user), conversation="c"))
    await expect(box(tab)).to_be_visible()
    return tab


async def test_text_left_in_a_closed_tab_waits_for_its_own_user_and_is_sent_once(line, chat, server):
    await send(chat, "Online")
    await expect(bodies(chat)).to_have_count(2)
    await line.cut()
    await send(chat, "Offline")
    await expect(chat.get_by_text("Not sent yet")).to_be_visible()
    await box(chat).fill("half a thought")
    await chat.close()

    stranger = await open_tab(chat, server, "lin")
    await expect(box(stranger)).to_have_value("")
    await send(stranger, "Mine")
    await expect(bodies(stranger)).to_have_text(["Mine", REPLY])
    first, second = await open_tab(chat, server), await open_tab(chat, server)
    for tab in (first, second):
        await expect(bodies(tab)).to_have_text(["Online", REPLY, "Offline", REPLY])
        await expect(box(tab)).to_have_value("half a thought")

    await box(second).fill("a whole thought")
    await expect(box(first)).to_have_value("a whole thought")
    await press(first, "Send")
    await expect(box(second)).to_have_value("")
    await expect(bodies(second)).to_have_count(6)
    assert len(await server.messages()) == 6


async def test_deleting_a_conversation_clears_its_draft_in_every_tab(chat, server):
    await send(chat, "Hello")
    await expect(bodies(chat)).to_have_count(2)
    await box(chat).fill("a private draft")
    other = await open_tab(chat, server)
    await expect(box(other)).to_have_value("a private draft")
    await press(chat, "Delete “Hello”")
    await press(chat, "Delete")
    await expect(box(other)).to_have_value("")
    assert "private" not in await other.evaluate("JSON.stringify({...localStorage})")


async def test_a_refused_message_survives_a_reload_and_can_be_shortened(chat, server, monkeypatch):
    monkeypatch.setattr(log, "MAX_MESSAGE_CHARS", 10)
    await send(chat, "Far too long a message")
    await expect(chat.locator(".problem")).to_contain_text("may hold 10 characters")
    await chat.reload()
    await expect(bodies(chat)).to_have_text(["Far too long a message"])
    await expect(chat.locator(".problem")).to_contain_text("may hold 10 characters")

    await press(chat, "Edit the message")
    await chat.get_by_label("Your edit").fill("Short")
    await press(chat, "Save and send")
    await expect(bodies(chat)).to_have_text(["Short", REPLY])
    await chat.reload()
    await expect(bodies(chat)).to_have_text(["Short", REPLY])


async def test_the_page_warns_of_a_message_that_it_cannot_store(line, chat, server):
    await send(chat, "Online")
    await expect(bodies(chat)).to_have_count(2)
    await chat.evaluate(FILL_STORAGE)
    await line.cut()
    await send(chat, "Offline")
    await expect(chat.get_by_text("this browser cannot keep it")).to_be_visible()
    async with chat.expect_event("dialog") as asked:
        await chat.close(run_before_unload=True)
    await (await asked.value).dismiss()

    line.is_down = False
    await expect(bodies(chat)).to_have_text(["Online", REPLY, "Offline", REPLY])
