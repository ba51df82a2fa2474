"""The web page in Chromium: loading, long conversations, long replies, large documents and odd Markdown.

"Page CPU" is the time of the page's main thread, which other work on the machine does not stretch.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from contextlib import asynccontextmanager
from itertools import product
from pathlib import Path

from playwright.async_api import async_playwright

from tests.support.browser import bodies, find_chromium, launch, link, open_page, send, token_for
from tests.support.model_server import ModelServer, Stream, in_turn
from tests.support.server import running_server

SECTION = (
    "## A heading\n\nA paragraph with **bold**, `code` and [a link](https://example.com) in it. "
    "It goes on for a second sentence, as most do.\n\n- One point\n- Another, *stressed*\n\n"
    "```python\nprint('hello')\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n"
)
FLOODS = (
    "*a ",
    "**a *b ",
    "*",
    "[",
    "![",
    "[a](",
    "`a ``",
    "> ",
    "- ",
    " ",
    "|",
    "a|\n-|\n",
    "http://",
    "1. a\n",
    "a\n",
    "$a$ ",
    "\\(",
    "\\_",
    "https://a.test/中 ",
)
RENDER = "async (text) => void (await import('./web/markdown/view.js')).renderMarkdown(text)"
TRANSFERRED = """() => performance.getEntriesByType("resource")
    .filter(({ name }) => name.includes("/web/")).map((file) => file.decodedBodySize)"""


class Stopwatch:
    def __init__(self):
        self.runs = {}

    @asynccontextmanager
    async def time(self, label, devtools):
        cpu, start = await page_cpu(devtools), time.perf_counter()
        yield
        elapsed = time.perf_counter() - start
        self.runs.setdefault(label, []).append((elapsed, await page_cpu(devtools) - cpu))

    def report(self):
        print("| Step | Wall (ms) | Page CPU (ms) |\n|---|---|---|")
        for label, runs in self.runs.items():
            wall, cpu = (statistics.median(column) * 1000 for column in zip(*runs, strict=True))
            print(f"| {label} | {wall:,.0f} | {cpu:,.0f} |")


async def page_cpu(devtools):
    metrics = (await devtools.send("Performance.getMetrics"))["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")


@asynccontextmanager
async def watched_page(browser, latency_ms=0):
    async with open_page(browser) as page:
        devtools = await page.context.new_cdp_session(page)
        await devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
        network = {"offline": False, "latency": latency_ms, "downloadThroughput": -1, "uploadThroughput": -1}
        await devtools.send("Network.enable")
        await devtools.send("Network.emulateNetworkConditions", network)
        yield page, devtools


async def until(page, selector):
    """Playwright's own waiting polls too seldom to time anything."""
    await page.evaluate(
        """(selector) => new Promise(function look(resolve) {
            requestAnimationFrame(document.querySelector(selector) ? resolve : () => look(resolve));
        })""",
        selector,
    )


async def seed(server, options):
    for start in range(0, options.messages, 1000):
        numbers = range(start, min(start + 1000, options.messages))
        await server.import_texts([SECTION if n % 2 else f"Question {n}?" for n in numbers], "long")
    book = "".join(f"# Chapter {n}\n\n{'A plain sentence of a long book. ' * 300}\n\n" for n in range(200))
    (
        await server.http.put("/v1/documents/book.md?wait=true&conversation=long", content=book)
    ).raise_for_status()
    await server.service.upkeep.finish()


async def run(browser, server, options, watch, number):
    address = link(server, token_for(server))
    async with (
        watched_page(browser, latency_ms=50) as (page, devtools),
        watch.time("First load, 50 ms a request", devtools),
    ):
        await page.goto(address, wait_until="commit")
        await until(page, ".welcome")

    async with watched_page(browser) as (page, devtools):
        async with watch.time("First load, on this machine", devtools):
            await page.goto(address, wait_until="commit")
            await until(page, ".welcome")
        await until(page, ".rows a")
        async with watch.time(f"Open a conversation of {options.messages:,} messages", devtools):
            await page.evaluate("location.hash = 'conversation=long'")
            await until(page, ".message")
        async with watch.time("Page back by 40 messages", devtools):
            await page.evaluate("document.querySelector('.scroller').scrollTo(0, 0)")
            await until(page, ".message:nth-of-type(80)")
        await until(page, ".entry")
        async with watch.time("Open a document of 2 MB", devtools):
            await page.evaluate("document.querySelector('.entry').click()")
            await until(page, ".page")
        await page.keyboard.press("Escape")

        await page.evaluate(f"location.hash = 'conversation=reply{number}'")
        await until(page, ".welcome")
        reply = SECTION * (options.reply_chars // len(SECTION))
        pieces = [reply[at : at + 40] for at in range(0, len(reply), 40)]
        server.model.script = in_turn(Stream(*pieces, pace=0.01))
        async with watch.time(f"Stream {len(reply):,} characters in {len(pieces):,} pieces", devtools):
            await send(page, "Go on at length.")
            await until(page, ".assistant > .body")
        assert await bodies(page).last.locator("table").count() == reply.count("|---|---|")


async def floods(browser, server):
    async with watched_page(browser) as (page, devtools):
        await page.goto(link(server, token_for(server)))
        await until(page, ".welcome")
        sizes = await page.evaluate(TRANSFERRED)
        print(f"\nThe page is {len(sizes)} files and {sum(sizes) / 1000:.0f} kB.")
        for chars in (50_000, 200_000):
            costs = []
            # The page leaves a line with too many marks unparsed, so each flood also comes in shorter lines.
            for pattern, line_chars in product(FLOODS, (chars, 2000)):
                line = pattern * (line_chars // len(pattern)) + "a\n"
                before = await page_cpu(devtools)
                await page.evaluate(RENDER, line * (chars // line_chars))
                costs.append((await page_cpu(devtools) - before, pattern))
            cost, pattern = max(costs)
            print(f"Slowest Markdown of {chars:,} characters: {pattern!r}, {cost * 1000:.0f} ms of page CPU")


async def main(options, data_dir):
    watch = Stopwatch()
    async with (
        ModelServer(record=False) as model,
        running_server(data_dir, model, context_tokens=16_000) as server,
        async_playwright() as playwright,
        await launch(playwright, find_chromium(playwright)) as browser,
    ):
        await seed(server, options)
        for number in range(options.runs):
            await run(browser, server, options, watch, number)
            model.script = in_turn(None)
        watch.report()
        await floods(browser, server)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--reply-chars", type=int, default=40_000)
    parser.add_argument("--runs", type=int, default=3, help="the median is reported")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(parser.parse_args(), Path(folder)))
