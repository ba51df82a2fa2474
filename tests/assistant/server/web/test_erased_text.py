"""Text that was forgotten or erased leaves the page, wherever that was done."""

from playwright.async_api import expect

from tests.support import sqlite_only
from tests.support.browser import bodies, link, press, send, token_for
from tests.support.model_server import in_turn

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only

RETURN_TO_TAB = "document.dispatchEvent(new Event('visibilitychange'))"


async def test_a_forgotten_value_leaves_the_panel_the_title_and_another_tab(page, server):
    await server.import_texts(["My order number is 88213"], "earlier")
    await server.service.upkeep.finish()
    await server.say("What is my order number, and has the order shipped?")
    other = await page.context.new_page()
    for tab in (other, page):
        await tab.goto(link(server, token_for(server), conversation="c"))
        await expect(tab.get_by_role("group", name="Recalled")).to_contain_text("88213")
        await expect(tab.locator(".fact")).to_contain_text("88213")
    await other.get_by_role("group", name="Recalled").get_by_role("button", name="88213").click()
    await expect(other.get_by_role("dialog")).to_contain_text("88213")

    await page.locator(".fact").get_by_text("88213").click()
    await press(page, "Forget")
    await press(page.get_by_role("dialog"), "Forget")
    await expect(page.get_by_role("dialog")).to_have_count(0)
    await other.evaluate(RETURN_TO_TAB)
    for tab in (page, other):
        await expect(tab.get_by_role("group", name="Recalled")).to_contain_text("No longer remembered")
        await expect(tab.locator("body")).not_to_contain_text("88213")

    await page.reload()
    await page.get_by_role("button", name="No longer remembered").click()
    await expect(page.get_by_role("dialog")).to_contain_text("No longer remembered")
    await page.get_by_role("link", name="Open that conversation").click()
    # The transcript alone stays word for word.
    await expect(bodies(page)).to_have_text(["My order number is 88213"])
    await expect(page).to_have_title("Conversation · Threadkeep")


async def test_the_quotes_of_an_erased_document_leave_the_open_transcript(chat, server):
    await server.http.put(
        "/v1/documents/d",
        params={"filename": "lease.txt", "wait": True},
        content="Kilns need written consent.",
    )
    server.model.script = in_turn("You must ask first [1].")
    await send(chat, "What does the lease say about kilns?")
    quotes = chat.locator("[title*='written consent']")
    await expect(quotes).to_have_count(1)

    await server.http.delete("/v1/documents/d")
    await chat.evaluate(RETURN_TO_TAB)
    await expect(quotes).to_have_count(0)
    await expect(bodies(chat)).to_have_count(2)
