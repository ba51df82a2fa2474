"""Stopping, editing, other answers and earlier versions in the page."""

from playwright.async_api import expect

from tests.support import sqlite_only
from tests.support.browser import bodies, link, press, send, token_for
from tests.support.model_server import HANG, Stream, in_turn

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only


def live(page):
    return page.locator(".messages > .message > .body")


async def test_a_stop_made_offline_never_cancels_the_next_question(line, chat, server):
    server.model.script = in_turn(Stream("First", HANG), "Second")
    await send(chat, "one")
    await expect(chat.locator(".draft .prose")).to_have_text("First")
    await line.cut()
    await press(chat, "Stop the reply")
    async with server.socket() as socket:
        await socket.send("subscribe", conversation="c", after=1)
        await socket.until("delta")
        await socket.send("cancel", conversation="c")
        await socket.until("done")
    await send(chat, "two")
    line.is_down = False
    await expect(bodies(chat)).to_have_text(["one", "First", "two", "Second"])
    assert (await server.messages())[-1]["status"] == "complete"


async def test_a_double_click_only_sends_and_a_stopped_reply_can_be_tried_again(chat, server):
    server.model.script = in_turn(Stream("Half", HANG), "Whole")
    await chat.get_by_role("textbox", name="Message").fill("Go")
    button = await chat.get_by_role("button", name="Send").bounding_box()
    for _ in range(2):
        await chat.mouse.click(button["x"] + button["width"] / 2, button["y"] + button["height"] / 2)
        await expect(chat.locator(".draft .prose")).to_have_text("Half")
    await expect(chat.get_by_role("button", name="Stop the reply")).not_to_be_focused()

    await press(chat, "Stop the reply")
    await press(chat, "Try again")
    await expect(live(chat)).to_have_text(["Go", "Whole"])


async def test_an_edit_is_kept_until_it_is_sent_and_the_earlier_version_can_return(chat, server):
    server.model.script = in_turn("Tea it is", "Two cups", "Coffee it is", "Black coffee")
    await send(chat, "Tea")
    await send(chat, "Two")
    await expect(live(chat)).to_have_text(["Tea", "Tea it is", "Two", "Two cups"])
    edit, editor = chat.get_by_label("Edit the message").first, chat.get_by_label("Your edit")
    await edit.click()
    await chat.keyboard.press("Escape")
    await expect(edit).to_be_focused()

    await chat.keyboard.press("Enter")
    await expect(editor).to_have_value("Tea")
    await editor.fill("Coffee")
    await chat.reload()
    await expect(editor).to_have_value("Coffee")
    await editor.press("Enter")
    await expect(live(chat)).to_have_text(["Coffee", "Coffee it is"])
    await press(chat, "Ask for another answer")
    await expect(live(chat)).to_have_text(["Coffee", "Black coffee"])

    await chat.get_by_text("4 earlier messages, since replaced").click()
    await chat.get_by_role("button", name="Use this version").first.click()
    for _ in range(2):
        await expect(live(chat)).to_have_text(["Tea", "Tea it is", "Two", "Two cups"])
        await chat.reload()


async def test_an_imported_reply_can_have_another_answer_and_come_back(page, server):
    server.model.script = in_turn("New")
    await server.import_texts(["Question", "Imported", "Next", "Last"])
    await page.goto(link(server, token_for(server), conversation="c"))
    await page.get_by_label("Ask for another answer").first.click()
    await expect(live(page)).to_have_text(["Question", "New"])

    await page.get_by_text("3 earlier messages, since replaced").click()
    await page.get_by_role("button", name="Use this version").first.click()
    await expect(live(page)).to_have_text(["Question", "Imported", "Next", "Last"])
