"""The thumbs under a reply."""

from playwright.async_api import expect

from tests.support import sqlite_only
from tests.support.browser import press, send

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only


async def test_a_thumb_and_its_comment_outlast_a_reload_and_can_be_taken_back(chat, server):
    await send(chat, "Hello")
    up, down = (chat.get_by_role("button", name=name) for name in ("Good reply", "Bad reply"))
    await down.click()
    await press(chat, "Add a comment")
    await chat.get_by_label("What was wrong with it?").fill("2*3 is <b>6</b>")
    await press(chat, "Save")
    await expect(chat.get_by_role("button", name="Edit your comment")).to_be_visible()

    await chat.reload()
    await expect(down).to_have_attribute("aria-pressed", "true")
    await press(chat, "Edit your comment")
    await expect(chat.get_by_label("What was wrong with it?")).to_have_value("2*3 is <b>6</b>")
    await press(chat, "Cancel")
    await chat.set_viewport_size({"width": 320, "height": 600})
    await expect(chat.locator(".sidebar")).to_be_hidden()
    await expect(chat.locator(".panel")).to_be_hidden()
    fits = "row => row.scrollWidth <= row.clientWidth && row.scrollHeight <= row.clientHeight"
    assert await chat.locator(".message.assistant > footer").evaluate(fits)

    await up.click()
    await expect(up).to_have_attribute("aria-pressed", "true")
    assert (await server.messages())[1]["rating"] == {"thumb": "up", "comment": "2*3 is <b>6</b>"}
    await up.click()
    await expect(chat.locator('.rating [aria-pressed="true"]')).to_have_count(0)
    assert "rating" not in (await server.messages())[1]
