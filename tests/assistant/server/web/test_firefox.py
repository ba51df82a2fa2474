"""A smoke test of each page in Firefox. Every other test of the pages runs in Chromium."""

from tests.support import sqlite_only
from tests.support.browser import link, token_for
from tests.support.firefox import ENTER, open_firefox
from tests.support.model_server import in_turn
from tests.support.server import KEY, OWNER
from tests.support.shop import running_shop


@sqlite_only
async def test_a_customer_chats_and_an_agent_takes_over(start_server, tmp_path):
    async with start_server(handoff=True) as server, open_firefox(tmp_path / "profile") as firefox:
        server.model.script = in_turn("It is **in stock**: $x^2$\n\n```python\nreturn 1\n```")
        customer = link(server, token_for(server), conversation="c")
        await firefox.goto(customer)
        await firefox.click("textarea")
        await firefox.type(f"Is it in stock?{ENTER}")
        await firefox.find(".message.assistant:not(.draft) strong", "in stock")
        await firefox.find(".message math msup")
        await firefox.find(".message pre span", "return")

        await server.post("/v1/conversations/c/handoff", reason="A refund")
        await firefox.goto(link(server, token_for(server, agent="Kim")))
        await firefox.click("nav a", "A refund")
        await firefox.click("button", "Take over")
        await firefox.click("textarea")
        await firefox.type(f"2*15*3 euros{ENTER}")
        await firefox.find(".message.agent")

        await firefox.goto(customer)
        await firefox.find(".message.agent", "2*15*3 euros")

        await firefox.goto(f"{server.url}/operator")
        await firefox.click("input[type=password]")
        await firefox.type(KEY + ENTER)
        await firefox.find("a", OWNER)

        await firefox.goto(f"{server.url}/docs")
        await firefox.click("summary", "/v1/conversations")
        await firefox.find("pre", "curl")


@sqlite_only
async def test_a_customer_chats_in_the_widget(start_server, tmp_path):
    async with running_shop(start_server) as shop, open_firefox(tmp_path / "profile") as firefox:
        await firefox.goto(shop.url)
        await firefox.evaluate("Threadkeep.open()")
        await firefox.enter_frame()
        await firefox.click("textarea")
        await firefox.type(f"Is it in stock?{ENTER}")
        await firefox.find(".message.assistant:not(.draft)", "Noted")
