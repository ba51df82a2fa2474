"""Signing in and out in the page, with several tabs and the back-forward cache."""

import time
from types import SimpleNamespace

import pytest
from playwright.async_api import expect

from tests.support import sqlite_only
from tests.support.browser import bodies, link, press, send, token_for
from tests.support.server import KEY

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only

STORED = "JSON.stringify([{...localStorage}, {...sessionStorage}])"
# Notes what a page from the cache first shows.
NOTE_RESTORED = """addEventListener("pageshow", ({ persisted }) => {
    if (persisted) localStorage.setItem("restored", document.title + document.body.textContent);
})"""


async def is_valid(server, token):
    return (await server.http.get("/v1/me", headers=server.headers(None, token))).is_success


async def open_tab(page, server, token, **place):
    tab = await page.context.new_page()
    await tab.goto(link(server, token, **place))
    await expect(tab.locator(".account")).to_be_visible()
    return tab


async def expect_form(tab):
    await expect(tab.get_by_role("heading", name="Sign in")).to_be_visible()


async def sign_in(tab, token):
    await tab.get_by_label("Key or token").fill(token)
    await press(tab, "Sign in")
    await expect(tab.locator(".account")).to_be_visible()


async def visit_another_site(tab, server):
    await tab.goto(f"http://localhost:{server.port}/healthz")


async def go_back(tab):
    """Playwright's own waits for a load, which a page from the back-forward cache never fires."""
    async with tab.expect_event("domcontentloaded"):
        await tab.evaluate("setTimeout(() => history.back())")


async def test_a_link_signs_in_and_leaves_no_token_in_the_address(chat, server):
    assert chat.url == f"{server.url}/#conversation=c"
    other_tab = await chat.context.new_page()
    await other_tab.goto(link(server, token_for(server, "lin")))
    await other_tab.get_by_role("textbox", name="Message").fill("a private draft")

    await press(chat, "Sign out")
    for tab in (chat, other_tab):
        await expect(tab.get_by_role("heading", name="Sign in")).to_be_visible()
        assert await tab.evaluate(STORED) == "[{},{}]"


async def test_the_form_trades_the_service_key_for_a_token(page, server):
    await page.goto(link(server, token_for(server, seconds=-1)))
    await press(page, "Sign in another way")
    await page.get_by_label("Key or token").fill("错的")
    await press(page, "Sign in")
    await expect(page.get_by_role("alert")).to_have_text("That key or token is not valid.")

    await page.get_by_label("Key or token").fill(KEY)
    await press(page, "Sign in")
    await page.get_by_label("Name").fill("李雷")
    await press(page, "Sign in")
    await send(page, "Hello")
    await expect(bodies(page)).to_have_count(2)
    assert KEY not in await page.evaluate(STORED)
    assert len((await server.get("/v1/conversations", owner="李雷".encode()))["conversations"]) == 1


@pytest.mark.parametrize("is_cached", [True, False])
async def test_a_tab_that_was_away_during_a_sign_out_comes_back_signed_out(page, server, is_cached):
    await server.import_texts(["My diagnosis is private."])
    await page.context.add_init_script(NOTE_RESTORED)
    tokens = [token_for(server), token_for(server)]
    away = await open_tab(page, server, tokens[0], conversation="c")
    await expect(bodies(away)).to_have_count(1)
    await away.get_by_role("textbox", name="Message").fill("a private draft")
    await away.evaluate("(window.channel = new BroadcastChannel('evict')).onmessage = () => {}; 0")
    await visit_another_site(away, server)

    here = await open_tab(page, server, tokens[1])
    if not is_cached:  # A message for a page in the cache evicts it.
        await here.evaluate("new BroadcastChannel('evict').postMessage(0)")
    await press(here, "Sign out")
    await expect_form(here)
    assert [await is_valid(server, token) for token in tokens] == [False, False]
    await sign_in(here, token_for(server, "lin"))

    await go_back(away)
    await expect_form(away)
    assert await away.evaluate("localStorage.restored") == ("Threadkeep" if is_cached else None)
    await away.reload()
    await expect_form(away)
    assert (away.url, await away.evaluate("sessionStorage.length")) == (f"{server.url}/", 0)
    await send(here, "Hello")
    await expect(bodies(here)).to_have_count(2)
    assert len((await server.get("/v1/conversations"))["conversations"]) == 1


async def test_a_tab_comes_back_as_itself_if_nobody_signed_out(chat, server):
    await chat.get_by_role("textbox", name="Message").fill("half a thought")
    await visit_another_site(chat, server)
    await open_tab(chat, server, token_for(server, "lin"))
    await go_back(chat)
    await expect(chat.locator(".account")).to_contain_text("ada")
    await expect(chat.get_by_role("textbox", name="Message")).to_have_value("half a thought")


async def test_an_expired_tab_stays_signed_out_and_keeps_its_draft(page, server, monkeypatch):
    tab = await open_tab(page, server, token_for(server, seconds=600), conversation="c")
    await tab.get_by_role("textbox", name="Message").fill("half a thought")
    await open_tab(page, server, token_for(server, "lin"))
    later = time.time() + 601
    monkeypatch.setattr("assistant.access.keys.time", SimpleNamespace(time=lambda: later))
    for _ in range(2):
        await tab.reload()
        await expect(tab.get_by_role("heading")).to_have_text("Your sign-in has expired")
    await press(tab, "Sign in another way")
    await sign_in(tab, token_for(server))
    await expect(tab.get_by_role("textbox", name="Message")).to_have_value("half a thought")


async def test_a_sign_out_that_the_server_missed_reaches_it_later(page, server):
    tab = await open_tab(page, server, token := token_for(server))
    await page.context.route("**/v1/tokens/current", lambda route: route.abort())
    await press(tab, "Sign out")
    await expect(tab.get_by_role("alert")).to_contain_text("could not be told")
    await tab.close()
    await page.goto(link(server, token))
    await expect_form(page)
    assert await is_valid(server, token)

    await page.context.unroute("**/v1/tokens/current")
    await page.reload()
    await expect_form(page)
    assert (await is_valid(server, token), await page.evaluate(STORED)) == (False, "[{},{}]")
