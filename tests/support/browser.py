"""The web page in real Chromium. A test module asks for these fixtures through `pytest_plugins`.

PYTEST_DONT_REWRITE, since those modules have imported this one by then.
"""

import shutil
import time
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.async_api import async_playwright, expect

from assistant.access.keys import Caller
from tests.support import require
from tests.support.server import OWNER

DESKTOP = {"viewport": {"width": 1360, "height": 860}}
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}
PATIENCE_MS = 60_000


def find_chromium(playwright):
    """The system's, or else the one that `playwright install chromium` fetches."""
    candidates = (*map(shutil.which, ("chromium", "google-chrome")), playwright.chromium.executable_path)
    return next((path for path in candidates if path and Path(path).exists()), None)


async def launch(playwright, path):
    # Without a graphics card Chromium would emulate one, at several times the cost.
    return await playwright.chromium.launch(
        executable_path=path,
        args=["--disable-gpu"],
        # Playwright turns the back-forward cache off, and people's browsers have it on.
        ignore_default_args=["--disable-back-forward-cache"],
    )


def token_for(server, user=OWNER, *, agent=None, seconds=3600):
    expires_at = time.time() + seconds
    caller = Caller("agent", None, expires_at, agent) if agent else Caller("user", user, expires_at)
    return server.service.keys.sign(caller)


def link(server, token, **place):
    return f"{server.url}/#{urlencode({'token': token} | place)}"


@asynccontextmanager
async def open_page(browser, **options):
    """A page in a profile of its own. An uncaught error or a breach of the policy fails its user."""
    faults = []
    async with await browser.new_context(
        **{"locale": "en-US", "reduced_motion": "reduce"} | DESKTOP | options
    ) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda event: faults.append(event.error.stack))
        context.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        yield await context.new_page()
    assert not faults, faults


async def send(page, text):
    await page.get_by_role("textbox", name="Message").fill(text)
    await page.get_by_role("button", name="Send").click()


def bodies(page):
    """The messages that are complete, in order."""
    return page.locator(".message > .body")


async def press(scope, name):
    await scope.get_by_role("button", name=name, exact=True).click()


@pytest.fixture(scope="session")
async def browser():
    expect.set_options(timeout=PATIENCE_MS)
    async with async_playwright() as playwright:
        path = require(find_chromium(playwright), "Chromium")
        async with await launch(playwright, path) as browser:
            yield browser


@pytest.fixture
async def page(browser):
    async with open_page(browser) as page:
        yield page


@pytest.fixture
async def chat(page, server):
    """The page, signed in and at conversation "c", which it has found to be empty."""
    await page.goto(link(server, token_for(server), conversation="c"))
    await expect(page.locator(".welcome")).to_be_visible()
    await expect(page.get_by_role("textbox", name="Message")).to_be_focused()
    return page
