"""A shop's site on a second origin. It embeds the widget, and its back end makes the tokens."""

import asyncio
import re
from contextlib import asynccontextmanager, closing, suppress

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.browser import token_for

PAGE = """<!doctype html><meta name="viewport" content="width=device-width"><title>Shop</title>
<link rel="stylesheet" href="/shop.css"><script src="/shop.js"></script>
<h1>Bicycles</h1><a href="/basket">Basket</a>
<script src="{widget}/widget.js" {attributes}></script>"""
SCRIPT = """async function chatToken() {
    const response = await fetch("/token");
    if (!response.ok) throw new Error("the shop is down");
    return response.json();
}"""
HOSTILE_STYLES = """
* { color: red !important; font-size: 40px !important; }
:not(html, body, h1, a) { display: none !important; }
body { transform: translateX(5px); }"""


class Shop:
    """A test sets `user` to sign someone in, or `answer` to replace what the back end sends."""

    def __init__(self):
        self.user, self.seconds, self.answer = "ada", 3600, None
        self.attributes = 'data-token="chatToken" data-title="Help" data-greeting="Hello from the shop"'
        self.server = self.url = self.widget_url = None
        self.tokens = []

    async def page(self, request):
        widget = self.widget_url or self.server.url
        policy = (
            f"default-src 'self'; script-src 'self' {widget}/; frame-src {widget}/; "
            "require-trusted-types-for 'script'"
        )
        text = PAGE.format(widget=widget, attributes=self.attributes)
        return web.Response(text=text, content_type="text/html", headers={"Content-Security-Policy": policy})

    async def token(self, request):
        if self.answer:
            return self.answer()
        self.tokens.append(self.user and token_for(self.server, self.user, seconds=self.seconds))
        return web.json_response({"token": self.tokens[-1]})


def _fixed(text, content_type):
    async def serve(request):
        return web.Response(text=text, content_type=content_type)

    return serve


@asynccontextmanager
async def running_shop(start_server, **settings):
    """Run a shop at localhost, and a server at 127.0.0.1, which a browser takes for another site."""
    shop, app = Shop(), web.Application()
    app.router.add_get("/shop.js", _fixed(SCRIPT, "text/javascript"))
    app.router.add_get("/shop.css", _fixed(HOSTILE_STYLES, "text/css"))
    app.router.add_get("/token", shop.token)
    app.router.add_get("/{page:.*}", shop.page)
    async with TestServer(app) as site:
        shop.url = f"http://localhost:{site.port}"
        async with start_server(allowed_origins=[shop.url], **settings) as shop.server:
            yield shop


@asynccontextmanager
async def behind_prefix(server, prefix):
    """Yield the server's address through a proxy that serves it only under a path, websockets included."""
    request_line = re.compile(rb"^([A-Z]+) (%s)?(/\S* HTTP/1.1\r\n)" % prefix.encode())

    def rewritten(match):
        return match[1] + (b" " if match[2] else b" /outside") + match[3]

    async def pump(reader, writer):
        with closing(writer), suppress(ConnectionError):
            while data := await reader.read(2**16):
                writer.write(request_line.sub(rewritten, data))

    async def serve(reader, writer):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", server.port)
        await asyncio.gather(pump(reader, to_server), pump(from_server, writer))

    with closing(await asyncio.start_server(serve, "127.0.0.1", 0)) as proxy:
        yield f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}{prefix}"
