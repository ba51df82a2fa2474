"""Returning to the full page with a fresh link, opened or pasted."""

import time
from types import SimpleNamespace

from playwright.async_api import expect

from tests.support import sqlite_only
from tests.support.browser import bodies, link, press, send, token_for

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only


async def test_after_expiry_a_fresh_link_returns_to_the_conversation_and_its_draft(page, server, monkeypatch):
    await page.goto(link(server, token_for(server, seconds=600)))
    await send(page, "My order is late.")
    await expect(bodies(page)).to_have_count(2)
    await page.get_by_role("textbox", name="Message").fill("half a thought")
    later = time.time() + 601
    monkeypatch.setattr("assistant.access.keys.time", SimpleNamespace(time=lambda: later))
    await page.reload()
    await expect(page.get_by_role("status")).to_contain_text("open a fresh link")
    await expect(page.locator("input")).to_have_count(0)

    for tab in (await page.context.new_page(), page):
        await tab.goto(link(server, token_for(server)))
        await expect(bodies(tab)).to_have_count(2)
        await expect(tab.get_by_role("textbox", name="Message")).to_have_value("half a thought")
    await page.goto(link(server, token_for(server, "lin")))
    await expect(page.locator(".welcome")).to_be_visible()
    await expect(page.get_by_role("textbox", name="Message")).to_have_value("")


async def test_the_form_takes_a_link_as_it_is_pasted(page, server):
    await server.import_texts(["My order is late."])
    await page.goto(server.url)
    for pasted, messages in [
        (
            lambda token: (
                f"  In a browser:  {server.url}/#token={token[:50]}\n  {token[50:]}\n  In a terminal:"
            ),
            0,
        ),
        (lambda token: f"Open <{link(server, token, conversation='c')}>.", 1),
    ]:
        await page.get_by_label("Key or token").fill(pasted(token_for(server)))
        await press(page, "Sign in")
        await expect(page.locator(".account")).to_contain_text("ada")
        await expect(bodies(page)).to_have_count(messages)
        await press(page, "Sign out")
