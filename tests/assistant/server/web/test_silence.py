"""A network that fails without closing the connection."""

from playwright.async_api import expect

from tests.support import sqlite_only
from tests.support.browser import bodies, link, send, token_for

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only


async def open_chat(page, server):
    await page.clock.install(time=0)
    await page.goto(link(server, token_for(server), conversation="c"))
    await send(page, "Hello")
    await expect(bodies(page)).to_have_count(2)
    return page.get_by_text("Reconnecting")


async def test_an_idle_page_shows_a_silent_loss_within_ten_seconds_and_recovers(line, page, server):
    sign = await open_chat(page, server)
    line.loses = lambda frame: True
    await page.clock.run_for(10_000)
    assert await sign.is_visible()

    await send(page, "Into the void")
    line.loses = lambda frame: False
    await page.clock.run_for(12_000)
    await expect(bodies(page)).to_have_count(4)
    await expect(sign).to_be_hidden()


async def test_a_sleeping_tab_or_a_long_message_is_no_alarm_but_the_browsers_word_is(line, page, server):
    sign = await open_chat(page, server)
    await page.clock.pause_at(3600)
    line.loses = lambda frame: True
    await send(page, "Slow to arrive. " * 15_000)
    await page.clock.run_for(15_000)
    await page.clock.fast_forward("30:00")
    assert not await sign.is_visible()

    await page.context.set_offline(True)
    await expect(sign).to_be_visible()
