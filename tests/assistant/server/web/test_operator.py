"""The operator's page."""

from playwright.async_api import expect

from memory.messages.log import NewMessage
from tests.support import sqlite_only
from tests.support.browser import PHONE, bodies, open_page, press, token_for
from tests.support.judging import judge_now, open_shop
from tests.support.server import KEY
from tests.support.stored import filler, upload

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only


async def enter(page, credential=KEY):
    await page.get_by_label("Service key").fill(credential)
    await press(page, "Sign in")


async def follow(page, name):
    await page.get_by_role("link", name=name, exact=True).click()


async def test_the_page_takes_only_the_service_key_and_never_keeps_it(page, server):
    await page.goto(server.url)
    await follow(page, "Go to the operator's page")
    for credential, problem in (("wrong", "not valid"), (token_for(server, agent="Sam"), "That is a token")):
        await enter(page, credential)
        await expect(page.get_by_role("alert")).to_contain_text(problem)
    await enter(page)
    await expect(page.get_by_text("No users were found.")).to_be_visible()
    kept = await page.evaluate("JSON.stringify([localStorage, sessionStorage, history.state, location.href])")
    assert KEY not in kept + str(await page.context.storage_state())

    await follow(page, "Cost")
    await page.goto(f"{server.url}/healthz")
    await page.go_back(wait_until="commit")
    await enter(page)
    await expect(page.get_by_role("heading", level=1)).to_have_text("Cost")
    await press(page, "Sign out")
    await expect(page.get_by_label("Service key")).to_be_empty()


async def test_a_user_is_found_read_and_erased(page, server):
    await open_shop(server)
    await server.say("2*3 is <b>what</b>?")
    await server.say("How long until a refund reaches my payment method?")
    for number in range(26):
        await server.service.import_messages(f"customer {number}", "c", [NewMessage("m", "user", "Hello")])
    await page.goto(f"{server.url}/operator")
    await enter(page)
    await expect(page.get_by_role("status")).to_have_text("1–25 of 27")
    await press(page, "Next")
    await expect(page.get_by_role("rowheader")).to_have_text(["customer 0", "ada"])
    await page.get_by_role("searchbox").fill("AD")
    await expect(page.get_by_role("rowheader")).to_have_text(["ada"])

    await follow(page, "ada")
    await expect(page.locator(".totals dd").first).to_have_text("Price unknown")
    await follow(page, "2*3 is <b>what</b>?")
    await expect(bodies(page).first).to_have_text("2*3 is <b>what</b>?")
    await page.locator(".chip").last.click()
    await expect(page.get_by_role("dialog").locator("mark").last).to_contain_text("five working days")
    await press(page, "Close")
    await follow(page, "Back")
    await press(page, "Erase")
    await press(page, "Cancel")
    assert await server.messages()
    await press(page, "Erase")
    await press(page, "Erase everything")
    await expect(page.get_by_role("status")).to_have_text("1–25 of 26")


async def test_a_turn_to_review_opens_in_its_conversation_on_a_phone(browser, server):
    await open_shop(server)
    await server.import_texts(filler(50, words=3))
    reply = (await server.say("Do you sell boats?"))["message"]
    await server.post(f"/v1/conversations/c/messages/{reply['id']}/rating", thumb="down", comment="<i>No</i>")
    await server.import_texts(filler(50, words=3, seed=1))
    await judge_now(server)
    async with open_page(browser, **PHONE) as page:
        await page.goto(f"{server.url}/operator#view=ratings")
        await enter(page)
        for text in ("Do you sell boats?", reply["text"], "<i>No</i>"):
            await expect(page.locator(".turns li")).to_contain_text(text)
        await follow(page, "Open the conversation")
        await expect(page.locator(".sought .verdict")).to_be_in_viewport()
        for label, shown in (("Earlier messages", 92), ("Later messages", 102)):
            await press(page, label)
            await expect(bodies(page)).to_have_count(shown)

        await follow(page, "Unanswered")
        await press(page, "Mark as dealt with")
        await expect(page.get_by_text("No question is waiting")).to_be_visible()
        await follow(page, "Dealt with")
        await expect(page.locator(".turns .question")).to_have_text("Do you sell boats?")
        await follow(page, "Cost")
        await expect(page.get_by_role("rowheader")).to_have_text(["ada"])
        assert await page.locator(".scroller").evaluate("each => each.scrollWidth <= each.clientWidth")


async def test_a_rated_reply_that_was_replaced_is_marked_and_opens_its_users_file(page, server):
    await upload(server, "lease", "The rent is 900 euros.", conversation="c")
    server.model.script = lambda body: "The rent is 900 euros. [1]"
    async with server.socket() as socket:
        reply = (await socket.say("What is the rent?", id="asked"))["message"]
        await server.post(f"/v1/conversations/c/messages/{reply['id']}/rating", thumb="down")
        await socket.send("regenerate", conversation="c", id="again", reply_to="asked")
        await socket.until("done")
    await page.goto(f"{server.url}/operator#view=ratings")
    await enter(page)
    for text in ("What is the rent?", "Since replaced"):
        await expect(page.locator(".turns li")).to_contain_text(text)
    await follow(page, "Open the conversation")
    await page.locator(".sought .chip").click()
    await expect(page.get_by_role("dialog").locator("mark")).to_contain_text("900 euros")


async def test_a_citation_of_a_file_from_slack_shows_its_passage(page, server):
    source = {
        "kind": "document",
        "library": False,
        "document": "d",
        "filename": "a.md",
        "quote": "<b>900</b>",
    }
    reply = NewMessage("m", "assistant", "It is 900.", details={"sources": [source]})
    await server.service.import_messages("slack:T1:U1", "c", [reply])
    await page.goto(f"{server.url}/operator#user=slack:T1:U1&conversation=c")
    await enter(page)
    await page.locator(".chip").click()
    await expect(page.get_by_role("dialog")).to_contain_text("<b>900</b>")
