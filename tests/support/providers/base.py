"""What all the stand-ins share: a model that thinks against its cap, and the record of what it was asked."""

import json
import secrets
from dataclasses import dataclass, field

from aiohttp import web

from memory.llm.tokens import count_tokens
from tests.support.model_server import DEFAULT_REPLY, Call, minimal_instance

THINKING_TOKENS = {"none": 0, "minimal": 300, "low": 1100, None: 4500}
"""By the effort asked for. Each but the first is more than any cap that leaves no room for it."""
CALL_TRIGGER = "Where are my two orders?"


class Refused(Exception):
    def __init__(self, message, status=400):
        self.message, self.status = message, status


def require(condition, message, status=400):
    if not condition:
        raise Refused(message, status)


@dataclass
class Asked:
    """A request, whatever its format."""

    text: str
    cap: int
    effort: str | None
    stream: bool
    has_tools: bool
    has_results: bool
    schema: dict | None = None

    @property
    def tokens(self):
        return count_tokens(self.text)


@dataclass
class Written:
    """A reply, whatever its format."""

    text: str
    calls: list[Call]
    thought: str
    signature: str
    cut_off: bool
    input_tokens: int
    thinking_tokens: int

    @property
    def output_tokens(self):
        return self.thinking_tokens + count_tokens(self.text)


@dataclass
class StandIn:
    """The base of the providers' stand-ins: a server on loopback that records requests and replies."""

    thinking: dict = field(default_factory=THINKING_TOKENS.copy)
    asked: list[Asked] = field(default_factory=list)
    written: list[Written] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    last_body: bytes = b""
    path = "/v1"

    def routes(self):
        raise NotImplementedError

    async def __aenter__(self):
        app = web.Application(middlewares=[self._refusing])
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}{self.path}"
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    @web.middleware
    async def _refusing(self, request, handler):
        self.last_body = await request.read()
        try:
            return await handler(request)
        except Refused as refused:
            self.refusals.append(refused.message)
            return web.json_response(self.error(refused), status=refused.status)

    def error(self, refused):
        return {
            "error": {"message": refused.message, "type": "invalid_request_error", "code": refused.status}
        }

    def write(self, asked):
        """Make and record the reply to a request. Thinking comes first, and may use up the whole cap."""
        thinking, text, calls = min(self.thinking[asked.effort], asked.cap), "", []
        if thinking == asked.cap:
            pass
        elif asked.has_tools and not asked.has_results and asked.text.rstrip().endswith(CALL_TRIGGER):
            calls = [Call("order_status", {"order": order}) for order in (7, 8)]
        else:
            text = json.dumps(minimal_instance(asked.schema)) if asked.schema else DEFAULT_REPLY
        thought = f"Let me think {secrets.token_hex(4)}." if thinking else ""
        # Real signatures run to thousands of characters, which here is more than the budget.
        signature = secrets.token_hex(4500)
        written = Written(text, calls, thought, signature, thinking == asked.cap, asked.tokens, thinking)
        self.asked.append(asked)
        self.written.append(written)
        return written

    @property
    def last_round(self):
        """The latest reply that called tools."""
        return next(each for each in reversed(self.written) if each.calls)


def events(*payloads, named=False, done=False):
    """Return a response that holds the payloads as server-sent events."""
    lines = [(f"event: {each['type']}\n" if named else "") + f"data: {json.dumps(each)}" for each in payloads]
    return web.Response(
        text="\n\n".join([*lines, *["data: [DONE]"] * done, ""]), content_type="text/event-stream"
    )


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]] if text else []
