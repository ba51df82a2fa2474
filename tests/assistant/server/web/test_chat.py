"""Chatting in the page: streaming, and getting over faults unnoticed."""

import asyncio
import re

from playwright.async_api import expect

from tests.support import eventually, sqlite_only
from tests.support.browser import PHONE, bodies, link, open_page, press, send, token_for
from tests.support.model_server import HANG, Call, Status, Stream, in_turn

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only


async def test_a_reply_streams_survives_a_reload_and_can_be_stopped(chat, server):
    more = asyncio.Event()
    server.model.script = in_turn(Stream("🙂 One **two", more, "** three", HANG))
    await send(chat, "Count")
    draft = chat.locator(".draft .prose")
    await expect(draft).to_have_text("🙂 One **two")

    await chat.get_by_role("textbox", name="Message").fill("half a thought")
    await chat.reload()
    await expect(draft).to_have_text("🙂 One **two")
    await expect(chat.get_by_role("textbox", name="Message")).to_have_value("half a thought")
    more.set()
    await expect(draft.locator("strong")).to_have_text("two")
    await expect(draft).to_have_text("🙂 One two three")

    await press(chat, "Stop the reply")
    await expect(bodies(chat)).to_have_text(["Count", "🙂 One two three"])
    await expect(chat.get_by_text("Stopped")).to_be_visible()
    await server.model.hung_up.wait()


async def test_a_dropped_connection_loses_and_repeats_nothing(line, chat, server):
    more = asyncio.Event()
    server.model.script = in_turn(Stream("First ", more, "reply"), "Second reply", "Third reply")
    await send(chat, "one")
    await expect(chat.locator(".draft .prose")).to_have_text("First")
    line.loses = lambda frame: '"accepted"' in frame
    await send(chat, "two, never acknowledged")
    await eventually(lambda: _has_messages(server, 2))

    await line.cut()
    await send(chat, "three, written offline")
    more.set()
    await expect(chat.get_by_text("Reconnecting")).to_be_visible()
    await chat.reload()
    line.loses, line.is_down = lambda frame: False, False

    texts = ["one", "First reply", "two, never acknowledged", "Second reply"]
    await expect(bodies(chat)).to_have_text([*texts, "three, written offline", "Third reply"])
    await expect(chat.locator(".draft")).to_have_count(0)
    assert len(await server.messages()) == 6


async def _has_messages(server, count):
    return len(await server.messages()) == count


async def test_what_failed_or_was_deleted_while_offline_shows_on_return(line, page, server):
    [first, _, last] = await server.import_texts(["erase me", "kept", "gone before the first connection"])
    line.is_down = True
    await page.goto(link(server, token_for(server), conversation="c"))
    await expect(bodies(page)).to_have_count(3)
    await server.http.delete(f"/v1/conversations/c/messages/{last}")
    line.is_down = False
    may_fail = asyncio.Event()

    async def fail(body):
        await may_fail.wait()
        return Status(400)

    server.model.script = fail
    await expect(bodies(page)).to_have_count(2)
    await send(page, "Anyone?")
    await expect(page.get_by_text("Thinking")).to_be_visible()
    await line.cut()
    await server.http.delete(f"/v1/conversations/c/messages/{first}")
    may_fail.set()

    async def has_failed():
        return (await server.messages())[-1]["status"] == "failed"

    await eventually(has_failed)
    server.model.script = in_turn("Here.")
    line.is_down = False
    await expect(bodies(page)).to_have_text(["kept", "Anyone?"])  # The button moves up with them.
    await press(page, "Try again")
    await expect(bodies(page)).to_have_text(["kept", "Anyone?", "Here."])


async def test_enter_sends_except_in_a_composition_or_with_shift(chat, server):
    keyboard = await chat.context.new_cdp_session(chat)
    enter = {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13}
    await keyboard.send("Input.imeSetComposition", {"text": "nihao", "selectionStart": 5, "selectionEnd": 5})
    await keyboard.send("Input.dispatchKeyEvent", enter)
    await keyboard.send("Input.insertText", {"text": "你好"})
    await keyboard.send("Input.dispatchKeyEvent", enter | {"windowsVirtualKeyCode": 229})  # As in Safari.
    await chat.keyboard.press("Shift+Enter")
    await chat.keyboard.type("again")
    await chat.keyboard.press("Enter")

    await expect(bodies(chat)).to_have_count(2)
    assert (await server.messages())[0]["text"] == "你好\nagain"


async def test_a_long_conversation_opens_at_its_end_and_pages_back_in_place(page, server):
    ids = await server.import_texts([f"Message {number}" for number in range(1, 101)])
    await server.service.eraser.delete_messages("ada", "c", ids[10:55])
    await page.goto(link(server, token_for(server), conversation="c"))
    await expect(bodies(page).last).to_be_in_viewport()
    await expect(bodies(page)).to_have_count(40)

    await page.get_by_role("region", name="Messages").evaluate("region => region.scrollTo(0, 0)")
    await expect(bodies(page)).to_have_text([f"Message {n}" for n in (*range(1, 11), *range(56, 101))])
    await expect(page.get_by_text("Message 61", exact=True)).to_be_in_viewport()

    await server.import_texts(["News"])
    await expect(bodies(page).last).to_have_text("News")
    await expect(bodies(page).last).not_to_be_in_viewport()
    await press(page, "Go to the newest message")
    await expect(bodies(page).last).to_be_in_viewport()


async def test_conversations_are_switched_and_deleted(chat, server):
    await server.import_texts(["About tea", "Yes?"], conversation="茶 & more")
    await send(chat, "About coffee")
    await expect(chat.get_by_role("link")).to_contain_text(["About coffee", "About tea"])
    await chat.get_by_role("link", name="About tea").click()
    await expect(bodies(chat)).to_have_text(["About tea", "Yes?"])

    await chat.get_by_role("article", name="Assistant").get_by_label("Delete the message").click()
    await press(chat, "Delete")
    await expect(bodies(chat)).to_have_text(["About tea"])
    await press(chat, "Delete “About tea”")
    await press(chat, "Delete")
    await expect(chat.get_by_role("link")).to_have_text([re.compile("About coffee")])

    await chat.get_by_role("link").click()
    await expect(bodies(chat)).to_have_count(2)
    await server.http.delete("/v1/conversations/c")
    await expect(bodies(chat)).to_have_count(0)
    await server.say("Begun anew, elsewhere")
    await expect(bodies(chat)).to_have_text(["Begun anew, elsewhere", "Noted, thank you."])


async def test_a_tool_shows_its_progress_and_then_its_result(page, start_server, model, tmp_path):
    (tools := tmp_path / "shop.py").write_text(
        "import asyncio\n"
        "from tools.tool import Progress, ToolContext\n"
        "async def count_stock(context: ToolContext) -> str:\n"
        "    context.report(Progress('count_stock', 'shelves', 3, 4))\n"
        "    await asyncio.Event().wait()\n"
    )
    model.script = in_turn(Call("count_stock"))
    async with start_server(tools_file=tools, tool_calling=True) as server:
        await page.goto(link(server, token_for(server)))
        await send(page, "How many?")
        await expect(page.get_by_text("shelves · 3 of 4")).to_be_visible()
        await expect(page.get_by_role("progressbar")).to_have_js_property("value", 0.75)
        await page.keyboard.press("Escape")
        await expect(page.get_by_text("Stopped")).to_be_visible()
        await page.reload()
        await expect(page.get_by_text("Used count stock")).to_be_visible()


async def test_the_page_sends_the_browsers_time_zone(browser, server):
    async with open_page(browser, timezone_id="Pacific/Marquesas") as page:
        await page.goto(link(server, token_for(server), conversation="c"))
        await send(page, "Hello")
        await expect(bodies(page)).to_have_count(2)
    assert (await server.messages())[0]["utc_offset"] == -570


async def test_a_phone_fits_wide_text_and_has_drawers(browser, server):
    wide = "w" * 300
    await server.import_texts([wide, f"```\n{wide}\n```\n\n{'| cell ' * 30}|\n{'|-' * 30}|\n\n{wide}"])
    async with open_page(browser, **PHONE, color_scheme="dark") as page:
        await page.goto(link(server, token_for(server), conversation="c"))
        await expect(bodies(page)).to_have_count(2)
        assert await page.locator(".scroller").evaluate("area => area.scrollWidth") == 390

        await press(page, "Memory")
        await expect(page.get_by_role("complementary", name="Memory")).to_be_focused()
        await page.keyboard.press("Escape")
        await expect(page.get_by_role("button", name="Memory")).to_be_focused()

        await press(page, "Show the list")
        await expect(page.locator("body")).to_have_css("background-color", "rgb(22, 25, 27)")
        await press(page, "Switch between light and dark")
        await expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
        await page.get_by_role("link").click()
        await expect(page.get_by_role("navigation")).to_be_hidden()


async def test_a_button_agrees_to_a_cost(page, start_server):
    async with start_server(max_cost=0) as server:
        text = "Each parcel is weighed before it leaves.\n\n" * 2000
        await server.http.put("/v1/documents/policy.txt?wait=true", content=text)
        await page.goto(link(server, token_for(server)))
        await send(page, "Summarise policy.txt")
        server.model.script = lambda body: "Parcels are weighed."
        await expect(page.locator(".confirm")).to_be_visible()
        [conversation] = (await server.get("/v1/conversations"))["conversations"]
        await server.post(f"/v1/conversations/{conversation['id']}/handoff/take", agent="Sam")
        await press(page, "Back to the assistant")
        await expect(page.locator(".handoff-note")).to_have_count(2)

        await press(page, "Yes, go ahead")

        await expect(bodies(page).last).to_contain_text("Parcels are weighed.")
        await expect(page.locator(".confirm")).to_be_hidden()
