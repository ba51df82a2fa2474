"""The widget on a shop's site, which has another origin, hostile styles and a strict content policy."""

import asyncio
import re

import pytest
from aiohttp import web
from playwright.async_api import expect

from tests.support import eventually, sqlite_only
from tests.support.browser import PHONE, bodies, open_page, press, send, token_for
from tests.support.desk import Agent
from tests.support.model_server import Call, Status, Stream, in_turn
from tests.support.server import KEY
from tests.support.shop import behind_prefix, running_shop

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only

ARTICLE = "https://shop.example/help/refunds"
RULE = "A refund takes five working days."
DENY_STORAGE_TO_FRAMES = """if (window !== top) for (const name of ["localStorage", "sessionStorage"])
    Object.defineProperty(window, name, { get() { throw new DOMException("Denied", "SecurityError"); } })"""


@pytest.fixture
async def shop(start_server):
    async with running_shop(start_server, handoff=True, tool_calling=True) as shop:
        yield shop


def launcher(page):
    return page.locator("threadkeep-widget .launcher")


def box(chat):
    return chat.get_by_role("textbox", name="Message")


async def open_chat(page, shop=None):
    """Open the chat, after going to the shop if one is given, and return its frame."""
    if shop:
        await page.goto(shop.url)
    # The frame asks the page to close it, and a click that came first would be undone.
    await expect(launcher(page)).to_have_attribute("aria-expanded", "false")
    await launcher(page).click()
    return page.frame_locator("iframe")


async def attach(chat, content):
    receipt = {"name": "receipt.txt", "mimeType": "text/plain", "buffer": content}
    await chat.locator("input[type=file]").set_input_files(receipt)


async def expect_saved(page, text):
    """Wait until the frame's draft has reached the host's storage."""
    await eventually(lambda: page.evaluate("text => JSON.stringify(localStorage).includes(text)", text))


async def test_a_customer_chats_across_pages_and_sees_links_but_no_internals(page, shop):
    server = shop.server
    await server.http.put("/v1/library/a.md", content=RULE, params={"wait": True, "url": ARTICLE})
    server.model.script = in_turn(Call("search_memory", {"query": "refund"}), f"{RULE} [1]")
    await page.context.add_init_script(DENY_STORAGE_TO_FRAMES)
    async with behind_prefix(server, "/chat") as shop.widget_url:
        await page.goto(shop.url)
        assert await launcher(page).bounding_box() == {"x": 1284, "y": 784, "width": 56, "height": 56}
        assert (len(page.frames), shop.tokens) == (1, [])

        chat = await open_chat(page)
        await expect(chat.get_by_role("heading")).to_have_text(["Help", "Hello from the shop"])
        await expect(box(chat)).to_be_focused()
        await send(chat, "How many working days does a refund take?")
        await expect(chat.get_by_role("link", name="Source 1")).to_have_attribute("href", ARTICLE)
        await expect(chat.locator(".messages > :not(.day)")).to_have_count(2)
        await expect(chat.get_by_role("button", name="Show what this reply drew on")).to_have_count(0)
        await press(chat, "Good reply")
        await box(chat).fill("half a thought")
        await expect_saved(page, "half a thought")

        await page.get_by_role("link", name="Basket").click()
        await page.wait_for_url("**/basket")
        await expect(bodies(chat)).to_have_count(2)
        await expect(box(chat)).to_have_value("half a thought")
        await press(chat, "New conversation")
        await expect(chat.get_by_text("Hello from the shop")).to_be_visible()
        server.model.script = in_turn(Status(400, "The model gpt-secret is retired."))
        await send(chat, "Anything else?")
        await expect(chat.locator(".problem span").first).to_have_text("Sorry, that could not be answered.")

        await server.http.put("/v1/library/a.md", content=f"{RULE} Really.", params={"wait": True})
        server.model.script = in_turn(f"{RULE} [1]")
        await send(chat, "How many working days does a refund take?")
        await chat.get_by_role("button", name="Source 1").click()
        await expect(chat.get_by_role("dialog")).to_contain_text(RULE)
        await page.keyboard.press("Escape")
        await expect(chat.get_by_role("dialog")).to_have_count(0)
        await box(chat).press("Escape")
        await expect(launcher(page)).to_be_focused()
        await page.goto("about:blank")


async def test_a_token_is_renewed_in_time_and_when_refused_and_nothing_is_lost(page, shop):
    server, gate = shop.server, asyncio.Event()

    async def end_tokens():
        for token in shop.tokens.copy():
            await server.http.delete("/v1/tokens/current", headers=server.headers(None, token))

    server.model.script = in_turn(Stream("One, ", gate, "two."), "Noted.")
    await page.clock.install()
    chat = await open_chat(page, shop)
    await send(chat, "Count.")
    await expect(chat.locator(".draft")).to_contain_text("One,")
    await page.clock.fast_forward(3550_000)
    await eventually(lambda: len(shop.tokens) > 1)
    ended = len(shop.tokens)
    await end_tokens()
    await eventually(lambda: len(shop.tokens) > ended)
    gate.set()
    await expect(bodies(chat)).to_have_text(["Count.", "One, two."])

    async def end_tokens_first(route):
        await end_tokens()
        await route.continue_()

    await page.route("**/v1/documents/*?filename=*", end_tokens_first, times=1)
    await attach(chat, b"Paid in full.")
    await expect(chat.get_by_role("list", name="Uploads")).to_contain_text("Ready")

    shop.answer = lambda: web.Response(status=503)
    async with page.expect_console_message(lambda line: "the shop is down" in line.text):
        await end_tokens()
    await send(chat, "Still there?")
    await box(chat).fill("half a thought")
    shop.answer = None
    await expect(bodies(chat)).to_have_text(["Count.", "One, two.", "Still there?", "Noted."])
    await expect(box(chat)).to_have_value("half a thought")


async def test_only_the_last_turn_can_be_edited(page, shop):
    await shop.server.import_texts(["First", "One"])
    shop.server.model.script = in_turn("Two")
    chat = await open_chat(page, shop)
    await send(chat, "Second")
    await expect(bodies(chat)).to_have_text(["First", "One", "Second", "Two"])
    await expect(chat.get_by_role("button", name="Edit the message")).to_have_count(1)
    await press(chat, "Edit the message")
    await expect(chat.locator(".editor")).to_contain_text("Its reply is replaced.")
    await chat.get_by_label("Your edit").fill("Third")
    shop.server.model.script = in_turn("Three")
    await press(chat, "Save and send")
    await expect(bodies(chat)).to_have_text(["First", "One", "Third", "Three"])


async def test_a_file_is_described_plainly_and_its_quote_goes_when_it_is_erased(page, shop):
    server = shop.server
    server.model.script = in_turn("It was paid. [1]")
    await page.clock.install()
    chat = await open_chat(page, shop)
    await attach(chat, b"The bell was paid in zlotys.")
    await expect(chat.locator(".uploads li")).to_have_text("receipt.txtReady")
    await send(chat, "Was the bell paid?")
    await chat.locator("[title*=zlotys]").click()
    await expect(chat.get_by_role("dialog")).to_contain_text("zlotys")

    [document] = (await server.get("/v1/documents"))["documents"]
    (await server.http.delete(f"/v1/documents/{document['id']}")).raise_for_status()
    await page.clock.fast_forward(30_000)
    await expect(chat.get_by_role("dialog")).to_have_count(0)
    await expect(chat.locator("[title*=zlotys]")).to_have_count(0)

    notices = ["receipt.txtReady", "receipt.txtReady · The earlier version is kept for comparing."]
    for count, text in enumerate([b"The bell was ordered.", b"The bell was sent."], 1):
        await attach(chat, text)
        await expect(chat.locator(".uploads li")).to_have_text(notices[:count])


async def test_the_back_button_shows_the_chat_of_whoever_is_signed_in_by_then(page, shop):
    await shop.server.import_texts(["My address is private."])
    await expect(bodies(await open_chat(page, shop))).to_have_count(1)
    # Playwright cannot drive a page that has come back from the cache, so the browser's events are imitated.
    transition = "type => dispatchEvent(new PageTransitionEvent(type, { persisted: true }))"
    await page.evaluate(transition, "pagehide")
    await expect(page.locator("iframe")).to_have_count(0)
    shop.user = "lin"
    await page.evaluate(transition, "pageshow")
    await expect(page.frame_locator("iframe").get_by_text("Hello from the shop")).to_be_visible()


async def test_one_customers_text_never_shows_for_the_next(page, shop):
    await page.goto(f"{shop.server.url}/#token={token_for(shop.server, agent='Sam')}")
    await expect(page.locator(".account")).to_contain_text("Sam")
    chat = await open_chat(page, shop)
    await send(chat, "My address is private.")
    await expect(bodies(chat)).to_have_count(2)
    await box(chat).fill("a private draft")
    await press(chat, "Close the chat")

    shop.user = "lin"  # The shop does not tell the widget.
    await open_chat(page)
    await expect(chat.get_by_text("Hello from the shop")).to_be_visible()
    await expect(box(chat)).to_have_value("")
    await box(chat).fill("another draft")
    await expect_saved(page, "another draft")
    assert "private" not in await page.evaluate("JSON.stringify(localStorage)")

    other_tab = await page.context.new_page()
    await expect(box(await open_chat(other_tab, shop))).to_have_value("another draft")
    await other_tab.evaluate("Threadkeep.signOut()")
    await expect(page.locator("iframe")).to_have_count(0)
    assert await other_tab.evaluate("localStorage.length") == 0

    shop.user = "ada"
    await other_tab.evaluate("Threadkeep.identify(); Threadkeep.open()")
    await expect(bodies(other_tab.frame_locator("iframe"))).to_have_count(2)


async def test_on_a_phone_an_agents_answer_marks_the_closed_launcher_on_a_later_page(browser, shop):
    await shop.server.import_texts(["My order is late."])
    async with open_page(browser, **PHONE) as page:
        chat = await open_chat(page, shop)
        assert await page.locator("iframe").bounding_box() == {"x": 0, "y": 0} | PHONE["viewport"]
        await press(chat, "Ask for a person")
        await press(chat, "Ask")
        await expect(chat.get_by_role("button", name="New conversation")).to_be_hidden()
        await expect_saved(page, "expecting")
        await page.goto(f"{shop.url}/basket")

        sam = Agent(shop.server, "Sam")
        await sam.take()
        await sam.write("It arrives on Friday.")
        await expect(launcher(page)).to_have_accessible_name("Help, 1 unread")
        await sam.write("Anything else?")
        await expect(launcher(page)).to_have_accessible_name("Help, 2 unread")
        await open_chat(page)
        await expect(bodies(chat).last).to_be_visible()
        await expect(chat.locator(".handoff-note")).to_contain_text("Sam joined")
        await press(chat, "Close the chat")
        await expect(launcher(page)).to_have_accessible_name("Help")


async def test_a_mistake_is_explained_to_the_developer_and_shows_no_broken_box(page, shop):
    def complaint(words):
        return page.expect_console_message(lambda line: re.match(f"Threadkeep: .*{words}", line.text))

    async with complaint("THREADKEEP_ALLOWED_ORIGINS"):
        await page.goto(shop.url.replace("localhost", "127.0.0.1"))
    await page.evaluate("Threadkeep.open()")
    await expect(page.locator("threadkeep-widget")).to_have_count(0)
    policy = (await shop.server.http.get("/widget")).headers["Content-Security-Policy"]
    assert policy.endswith(f"frame-ancestors 'self' {shop.url}")

    for token, words in [
        (KEY, "never the service key"),
        (token_for(shop.server, agent="Sam"), "not an agent"),
        (token_for(shop.server, seconds=-1), "has expired"),
    ]:
        shop.answer = lambda token=token: web.json_response(token)
        async with complaint(words):
            chat = await open_chat(page, shop)
        await expect(chat.get_by_role("status")).to_have_text("The chat is not available right now.")
        await press(chat, "Close the chat")
        await expect(launcher(page)).to_have_attribute("aria-expanded", "false")

    shop.answer = shop.user = None
    await open_chat(page)
    await expect(chat.get_by_role("status")).to_have_text("Please sign in to chat with us.")


async def test_a_visitor_stays_the_same_across_pages_and_is_told_of_the_limit(
    page, start_server, monkeypatch
):
    monkeypatch.setattr("assistant.access.spending.today", lambda: 0)
    async with running_shop(start_server, visitors=True, visitor_daily_tokens=1) as shop:
        shop.attributes, refused = "", []
        page.on("response", lambda response: response.status == 403 and refused.append(response.url))
        chat = await open_chat(page, shop)
        await send(chat, "Hello")
        await expect(bodies(chat)).to_have_count(2)
        await expect(chat.get_by_role("button", name="Attach files")).to_have_count(0)
        await page.goto(f"{shop.url}/basket")
        await expect(bodies(chat)).to_have_count(2)
        await send(chat, "long " * 1000)
        await expect(chat.locator(".problem")).to_contain_text("Please shorten it.")
        await chat.get_by_role("button", name="Edit the message").last.click()
        await chat.get_by_label("Your edit").fill("Hello again")
        await press(chat, "Save and send")
        await expect(chat.locator(".problem")).to_contain_text("You have reached the limit for today.")

        await chat.get_by_role("button", name="Delete the message").last.click()
        await press(chat, "Delete")
        await expect(chat.get_by_role("dialog")).to_have_count(0)
        await expect(bodies(chat)).to_have_count(2)
        await box(chat).fill("a stranger's draft")
        await expect_saved(page, "stranger")

        # Signing in clears everything only if the customer is a new one.
        await page.evaluate(f"localStorage['threadkeep.widget {shop.server.url}/widget customer'] = 'ada'")
        await page.reload()
        await expect(box(chat)).to_have_value("a stranger's draft")
        await page.evaluate("Threadkeep.identify(chatToken)")
        await expect(chat.get_by_role("button", name="Attach files")).to_be_visible()
        await expect(bodies(chat)).to_have_count(0)
        await eventually(lambda: page.evaluate("!JSON.stringify(localStorage).includes('visitor')"))
        assert refused == []


async def test_an_article_that_was_only_consulted_is_linked_once(page, shop):
    article = f"# Refunds\n\n{RULE}\n\n# Late refunds\n\nAsk your bank about a refund that takes longer."
    await shop.server.http.put("/v1/library/a.md", content=article, params={"wait": True, "url": ARTICLE})
    shop.server.model.script = in_turn("Etwa eine Woche.")
    await page.goto(shop.url)
    chat = await open_chat(page)
    await send(chat, "How many working days does a refund take?")

    await expect(chat.locator(".chips")).to_contain_text("Consulted")
    await expect(chat.locator(".chips a")).to_have_attribute("href", ARTICLE)
    [conversation] = (await shop.server.get("/v1/conversations"))["conversations"]
    assert len((await shop.server.messages(conversation["id"]))[-1]["sources"]) > 1
