"""The desk when things go wrong: colleagues, unread messages, files, a customer who leaves, and outages."""

import asyncio
from datetime import timedelta

import pytest
from playwright.async_api import expect

from memory.store.tables import now
from tests.support import sqlite_only
from tests.support.browser import bodies, link, press, send, token_for
from tests.support.desk import ROUTE, Agent, write_unanswered
from tests.support.model_server import Stream

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only


@pytest.fixture
async def server(start_server):
    async with start_server(handoff=True) as server:
        await server.import_texts(["My order number is A-88213."])
        await server.post(f"{ROUTE}/handoff")
        yield server


@pytest.fixture
async def desk(page, server):
    """Grace's desk, at a conversation that she has."""
    await Agent(server, "Grace").write("2*15*3 euros")
    await page.goto(link(server, token_for(server, agent="Grace"), user="ada", conversation="c"))
    await expect(bodies(page)).to_have_text(["My order number is A-88213.", "2*15*3 euros"])
    await write_unanswered(server, "A private word")
    await expect(bodies(page)).to_have_count(3)  # It came by the socket, which therefore follows.
    return page


def banner(page):
    return page.locator(".dock .banner")


async def test_a_draft_outlasts_a_colleague_and_a_lapse(desk, server, monkeypatch):
    box = desk.get_by_role("textbox")
    await box.fill("Half a thought")
    await (alan := Agent(server, "Alan")).take(replacing="Grace")
    await alan.write("Alan here")
    await expect(banner(desk)).to_contain_text("Alan has taken over from you. Your draft is kept.")
    await expect(desk.locator(".agent.own > header")).to_have_text("GraceYou")
    await expect(desk.locator(".agent.other > header")).to_have_text("AlanHuman agent")
    await expect(desk.get_by_role("button", name="Send")).to_be_disabled()
    await expect(desk.get_by_role("button", name="Hand back")).to_have_count(0)

    await press(desk, "Take over")
    await press(desk.get_by_role("dialog"), "Take over")
    await expect(banner(desk)).to_contain_text("You have taken over")
    await write_unanswered(server, "Anyone?")
    monkeypatch.setattr("assistant.support.handoffs.now", lambda: now() + timedelta(hours=1))
    await server.service.handoffs.lapse_unanswered()
    await expect(banner(desk)).to_contain_text("ada went unanswered, and is waiting again.")
    await expect(desk.locator(".messages > :nth-last-child(2)")).to_contain_text("You did not answer in time")
    await expect(bodies(desk).last).to_have_text("Noted, thank you.")
    await expect(box).to_have_value("Half a thought")


async def test_an_agent_who_signs_in_again_returns_to_their_draft(desk, server):
    await desk.get_by_role("textbox").fill("Half a thought")
    again = await desk.context.new_page()
    await again.goto(link(server, token_for(server, agent="Grace", seconds=7200)))
    await expect(again.get_by_role("textbox")).to_have_value("Half a thought")


async def test_the_focus_is_never_lost_with_the_control_that_had_it(desk, server):
    async def enter(page, name):
        await page.get_by_role("button", name=name, exact=True).press("Enter")

    await desk.get_by_role("textbox").focus()
    await (alan := Agent(server, "Alan")).take(replacing="Grace")
    await expect(banner(desk)).to_be_focused()
    await alan.hand_back()
    await enter(desk, "Close")
    await expect(desk.get_by_role("navigation", name="Waiting list")).to_be_focused()

    await desk.goto(link(server, token_for(server), conversation="c"))
    box = desk.get_by_role("textbox", name="Message")
    await expect(box).to_be_focused()
    await enter(desk, "Ask for a person")
    await enter(desk, "Ask")
    await expect(box).to_be_focused()
    await enter(desk, "Withdraw")
    await expect(box).to_be_focused()


async def test_another_customers_message_is_marked_until_it_is_read(desk, server):
    await server.say("Hello", owner="bo", name="Bo Li")
    await server.post(f"{ROUTE}/handoff", "bo")
    await (grace := Agent(server, "Grace", "bo")).take()
    await write_unanswered(server, "Are you there?", owner="bo")
    await desk.reload()
    row = desk.get_by_role("link", name="Bo Li")
    await expect(desk).to_have_title("(1) ada · Threadkeep")
    await expect(row.get_by_role("img", name="1 unread message")).to_be_visible()
    async with desk.expect_response(
        lambda each: each.url.endswith("/read") and each.request.headers["x-user-id"] == "bo"
    ):
        await row.click()
    await expect(desk).to_have_title("Bo Li · Threadkeep")
    rows = (await grace.call("GET", "/v1/handoffs")).json()["handoffs"]
    assert rows[1]["unread"] == 0

    # A headless browser's tabs are never hidden.
    await desk.evaluate("Object.defineProperty(document, 'hidden', { value: true })")
    await write_unanswered(server, "Hello?", "Hello??", owner="bo")
    await expect(desk).to_have_title("(2) Bo Li · Threadkeep")


async def test_a_file_reaches_the_agent_and_the_view_outlasts_the_customer(desk, server):
    customer = await desk.context.new_page()
    await customer.goto(link(server, token_for(server), conversation="c"))
    await expect(customer.get_by_text("attach now go to the support desk")).to_be_visible()
    file = {"name": "invoice.txt", "mimeType": "text/plain", "buffer": b"Two wheels, 90 euros."}
    await customer.locator("input[type=file]").set_input_files(file)
    await expect(customer.locator(".handoff-note").last).to_contain_text("You attached a file")
    await customer.locator("input[type=file]").set_input_files(file | {"name": "a.zip", "buffer": b"PK\3\4"})
    await expect(customer.locator(".handoff-note").last).to_contain_text("the support desk did not get it")
    await expect(desk.locator(".handoff-note").last).to_contain_text("you cannot open it")
    await desk.get_by_role("textbox").fill("Half a thought")
    await press(desk, "invoice.txt")
    await expect(desk.get_by_role("dialog")).to_contain_text("Two wheels, 90 euros.")

    await press(customer, "Back to the assistant")
    await expect(banner(desk)).to_contain_text("ada has left, and gone back to the assistant.")
    await expect(desk.locator("body")).not_to_contain_text("invoice.txt")
    await expect(bodies(desk)).to_have_count(3)
    [private] = [each["id"] for each in await server.messages() if each["text"] == "A private word"]
    await server.http.delete(f"{ROUTE}/messages/{private}")
    await expect(bodies(desk)).to_have_count(2)
    await server.http.delete("/v1/users/ada")
    await expect(banner(desk)).to_contain_text("the conversation was erased")
    await expect(desk.locator("body")).not_to_contain_text("A-88213")
    await desk.reload()
    await expect(banner(desk)).to_contain_text("no longer with the desk")
    await expect(desk.get_by_role("textbox")).to_have_value("Half a thought")


async def test_the_desk_says_when_the_model_hangs_or_the_server_is_down(page, server):
    server.model.script = lambda body: Stream(asyncio.Event())
    await Agent(server, "Grace").take()
    await page.clock.install()
    await page.goto(link(server, token_for(server, agent="Grace"), user="ada", conversation="c"))
    await expect(page.get_by_role("group", name="Key info")).to_contain_text("A-88213")
    await page.clock.fast_forward(9000)
    await expect(page.get_by_role("complementary", name="Brief")).to_contain_text("The model is slow")

    await page.route("**/v1/**", lambda route: route.abort())
    await send(page, "Are you there?")
    await expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached.")
    await expect(page.get_by_text("This list may be out of date.")).to_be_visible()
    await expect(page.get_by_role("textbox")).to_have_value("Are you there?")
    await page.unroute("**/v1/**")
    await press(page, "Send")
    await expect(bodies(page).last).to_have_text("Are you there?")
    await expect(page.get_by_text("This list may be out of date.")).to_be_hidden()
