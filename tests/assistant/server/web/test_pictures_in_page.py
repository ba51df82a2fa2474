"""Pictures in the page: attached, pasted and dropped, and shown in the transcript."""

from playwright.async_api import expect

from tests.support import sqlite_only
from tests.support.browser import bodies, press
from tests.support.pictures import BLUE, GREEN, RED, colours_sent, picture
from tests.support.stored import rows_of

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only

HAND_OVER = """([type, bytes]) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], `${type}.png`, { type: "image/png" }));
  const Event = type === "paste" ? ClipboardEvent : DragEvent;
  dispatchEvent(new Event(type, { clipboardData: data, dataTransfer: data }));
}"""
COLOURS = "all => all.map((each) => [...each.getContext('2d').getImageData(0, 0, 1, 1).data.slice(0, 3)])"


async def test_pictures_go_with_the_message_and_are_shown_after_a_reload(chat, server):
    server.model.script = lambda body: f"I see {len(colours_sent(body))}." if body.get("stream") else None
    files = {"red.png": picture(RED), "unwanted.png": picture(), "broken.png": b"nothing"}
    await chat.locator("input[type=file]").set_input_files(
        [{"name": name, "mimeType": "image/png", "buffer": data} for name, data in files.items()]
    )
    await chat.evaluate(HAND_OVER, ["paste", list(picture(GREEN))])
    await chat.evaluate(HAND_OVER, ["drop", list(picture(BLUE))])
    await expect(chat.locator(".tray canvas")).to_have_count(4)
    await expect(chat.locator(".tray")).to_contain_text("This file is not a picture")
    async with chat.expect_response(lambda response: response.request.method == "DELETE"):
        await press(chat, "Remove unwanted.png")
    await chat.reload()
    await expect(chat.locator(".tray canvas")).to_have_count(3)

    await press(chat, "Send")
    await expect(bodies(chat)).to_have_text(["I see 3."])
    await chat.reload()

    shown = chat.locator(".message.user canvas")
    await expect(shown).to_have_count(3)
    assert [*map(tuple, await shown.evaluate_all(COLOURS))] == [RED, GREEN, BLUE]
    assert colours_sent(server.model.requests[0]) == [RED, GREEN, BLUE]
    assert len((await rows_of(server.service.database))["picture"]) == 3
    await expect(chat.locator(".tray li")).to_have_count(0)
    await shown.first.click()
    await expect(chat.get_by_role("dialog").get_by_role("img")).to_be_visible()
