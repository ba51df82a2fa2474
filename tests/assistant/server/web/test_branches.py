"""Superseded turns in the page."""

from playwright.async_api import expect

from tests.support import sqlite_only
from tests.support.browser import bodies
from tests.support.openai_app import App

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only


async def test_superseded_turns_are_folded_away_and_come_back_with_their_branch(chat, server):
    app = App(server)
    history = await app.chat("one", "two")
    await app.send(*history[:2], "deux")
    await expect(bodies(chat)).to_have_text(["one", "re1", "deux", "re3"])

    await app.send(*history, "three")
    await app.send(*history, "three")
    for _ in range(2):
        await expect(bodies(chat)).to_have_text([*history, "three", "re5"])
        await expect(chat.locator(".superseded")).to_have_count(2)
        await chat.reload()
    await chat.get_by_text("2 earlier messages, since replaced").click()
    await expect(chat.locator(".superseded .message > .body")).to_have_text(["deux", "re3"])
