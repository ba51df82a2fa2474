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
TIMEOUT_MS = 60_000


def find_chromium(playwright):
    """Return the path of the system's Chromium, or else of the one that `playwright install` fetched."""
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
    """Return an access token for a user or, given its name, for an agent."""
    expires_at = time.time() + seconds
    caller = Caller("agent", None, expires_at, agent) if agent else Caller("user", user, expires_at)
    return server.service.keys.sign(caller)


def link(server, token, **place):
    """Return the page's address, with the token and the other parameters in its fragment."""
    return f"{server.url}/#{urlencode({'token': token} | place)}"


@asynccontextmanager
async def open_page(browser, **options):
    """Open a page in a profile of its own. An uncaught error or a content-policy breach fails the test."""
    faults = []
    async with await browser.new_context(
        **{"locale": "en-US", "reduced_motion": "reduce"} | DESKTOP | options
    ) as context:
        context.set_default_timeout(TIMEOUT_MS)
        context.on("weberror", lambda event: faults.append(event.error.stack))
        context.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        yield await context.new_page()
    assert not faults, faults


async def send(page, text):
    await page.get_by_role("textbox", name="Message").fill(text)
    await page.get_by_role("button", name="Send").click()


def bodies(page):
    """Return a locator for the bodies of the complete messages, in order."""
    return page.locator(".message > .body")


async def press(scope, name):
    await scope.get_by_role("button", name=name, exact=True).click()


@pytest.fixture(scope="session")
async def browser():
    expect.set_options(timeout=TIMEOUT_MS)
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


class Line:
    """Stands between the page and the server's websocket, to lose frames and to be cut."""

    def __init__(self):
        self.loses = lambda frame: False
        self.is_down = False
        self.sockets = []

    async def connect(self, socket):
        if self.is_down:
            await socket.close(code=1001)
            return
        self.sockets.append(socket)
        server = socket.connect_to_server()
        socket.on_message(lambda frame: self.loses(frame) or server.send(frame))
        server.on_message(lambda frame: self.loses(frame) or socket.send(frame))

    async def cut(self):
        self.is_down = True
        await self.sockets.pop().close(code=1001)


@pytest.fixture
async def line(page):
    line = Line()
    await page.route_web_socket("**/v1/ws", line.connect)
    return line
