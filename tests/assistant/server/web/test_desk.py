"""Both sides of a handoff in the page."""

import pytest
from playwright.async_api import expect

from tests.support import sqlite_only
from tests.support.browser import bodies, link, press, send, token_for
from tests.support.model_server import Status, schema_in

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only

USER = "李雷"
BRIEF = {"tried": [{"text": "Asked to wait.", "lines": [1]}], "open": [{"text": "A refund.", "lines": [0]}]}


@pytest.fixture
async def server(start_server, model):
    model.script = lambda body: BRIEF if "tried" in (schema_in(body) or {}).get("properties", ()) else None
    async with start_server(handoff=True) as server:
        yield server


async def test_a_user_asks_and_an_agent_takes_over_writes_and_hands_back(page, server):
    await page.goto(link(server, token_for(server, USER)))
    await send(page, "I want a refund. My order number is 88213")
    await expect(bodies(page)).to_have_count(2)
    await press(page, "Ask for a person")
    await page.get_by_role("dialog").get_by_role("textbox").fill("It came broken")
    await press(page, "Ask")
    await expect(page.locator(".banner")).to_contain_text("Waiting for a person")

    desk = await page.context.new_page()
    await desk.goto(link(server, token_for(server, agent="Grace")))
    await expect(desk).to_have_title("(1) Support desk · Threadkeep")
    await desk.get_by_role("link", name="It came broken").click()
    await expect(desk.get_by_role("group", name="Key info")).to_contain_text("88213")
    await expect(desk.get_by_role("group", name="Tried")).to_contain_text("Asked to wait.")
    await press(desk.get_by_role("group", name="Open"), "Source 1")
    await expect(desk.locator("mark")).to_contain_text("I want a refund")
    await press(desk, "Close")

    await expect(desk.get_by_role("textbox")).to_be_hidden()
    await press(desk, "Take over")
    await send(desk, "I have refunded it.")
    await page.reload()
    await expect(page.locator(".banner")).to_contain_text("You are talking with Grace")
    await expect(page.get_by_role("article", name="Grace")).to_contain_text("I have refunded it.")
    await send(page, "Thank you!")
    await expect(bodies(desk).last).to_have_text("Thank you!")

    await press(desk, "Hand back")
    await expect(bodies(desk)).to_have_count(0)
    await expect(page.locator(".banner")).to_be_hidden()
    await expect(bodies(page)).to_have_count(5)
    await page.reload()
    await expect(page.locator(".handoff-note")).to_contain_text(["Grace joined", "Grace left"])
    await send(page, "One more thing")
    answer = "Noted, thank you."
    after_takeover = ["I have refunded it.", "Thank you!", answer, "One more thing", answer]
    await expect(bodies(page)).to_have_count(7)
    assert (await bodies(page).all_text_contents())[2:] == after_takeover


async def test_an_agent_sees_a_colleague_take_over_and_a_user_leave(page, server):
    await server.import_texts(["Help"])
    await server.post("/v1/conversations/c/handoff")
    await page.goto(link(server, token_for(server, agent="Grace"), user="ada", conversation="c"))
    await expect(bodies(page)).to_have_text(["Help"])

    await server.post("/v1/conversations/c/handoff/take", agent="Alan")
    await expect(page.locator(".dock .banner")).to_contain_text("Alan has taken over.")
    await expect(page.get_by_role("heading", name="With others")).to_be_visible()
    await expect(page.get_by_role("textbox")).to_be_hidden()

    await server.http.delete("/v1/conversations/c")
    await expect(page.get_by_role("link")).to_have_count(0)
    await expect(page.locator(".dock .banner")).to_contain_text(
        "ada has left, and the conversation was erased."
    )
    await expect(page.locator("body")).not_to_contain_text("Help")


async def test_what_a_customer_erases_leaves_an_open_desk(page, server):
    server.model.script = lambda body: Status(400)  # The brief then quotes the customer's last message.
    await server.import_texts(["My email is ada@example.com"])
    await server.post("/v1/conversations/c/handoff", reason="About my diagnosis")
    await page.goto(link(server, token_for(server, agent="Grace"), user="ada", conversation="c"))
    await expect(bodies(page)).to_have_count(1)
    [id] = await server.import_texts(["My diagnosis is private."])
    await press(page, "Write it again")
    await expect(page.get_by_role("group", name="Open")).to_contain_text("diagnosis")
    await press(page.get_by_role("group", name="Open"), "Source 1")
    await expect(page.locator("mark")).to_contain_text("diagnosis")

    await server.http.delete(f"/v1/conversations/c/messages/{id}")
    await expect(page.locator("body")).not_to_contain_text("diagnosis")
    await expect(page.get_by_role("group", name="Key info")).to_contain_text("ada@example.com")
    [fact] = (await server.get("/v1/key-info"))["facts"]
    await server.http.delete(f"/v1/key-info/{fact['id']}")
    await expect(page.get_by_role("group", name="Key info")).to_contain_text("None yet.")


async def test_a_customer_is_shown_as_one_whatever_they_are_called(page, server):
    said = [
        {"id": "a", "role": "user", "text": "Hi"},
        {"id": "b", "role": "user", "text": "Hi", "name": "Agent"},
    ]
    await server.post("/v1/conversations/c/messages", "Assistant", messages=said)
    await server.post("/v1/conversations/c/handoff", "Assistant")
    await page.goto(link(server, token_for(server, agent="Grace"), user="Assistant", conversation="c"))
    await expect(page.locator(".message > header")).to_have_text(["Customer · Assistant", "Customer · Agent"])
