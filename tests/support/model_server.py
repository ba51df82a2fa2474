"""A scripted OpenAI-style server on loopback, as strict as real providers.

    async with ModelServer(window=8000) as model:
        model.script = lambda body: "Hello."

`script(body)` may be async, and returns one of:

    None                      the default: a minimal instance of the schema asked for, or a short text
    "text", {"json": "data"}  the reply's content
    Call(name, arguments)     a tool call
    Stream(piece, ...)        text, calls, `asyncio.Event`s to wait for, seconds to sleep, and faults
    Status(429), HANG, CUT, GARBAGE

Run `python -m tests.support.model_server` to have it in a process of its own.
"""

import argparse
import asyncio
import enum
import inspect
import itertools
import json
import re
from dataclasses import dataclass, field

from aiohttp import web

from memory.llm.tokens import count_tokens
from tests.support.pictures import tokens_of_pictures

DEFAULT_REPLY = "Noted, thank you."


class Fault(enum.Enum):
    HANG = "say nothing more"
    CUT = "drop the connection"
    GARBAGE = "send what is not JSON"


HANG, CUT, GARBAGE = Fault


@dataclass
class Status:
    """An HTTP error to send in place of a reply."""

    status: int
    message: str = "Scripted failure."
    headers: dict = field(default_factory=dict)
    code: str | None = None


@dataclass
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)
    id: str = field(default_factory=map("call_{}".format, itertools.count(1)).__next__)

    def as_json(self):
        arguments = self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)
        return {"id": self.id, "type": "function", "function": {"name": self.name, "arguments": arguments}}


class Stream:
    """A reply in pieces, `pace` seconds apart. A piece of bytes goes on the wire as it is."""

    def __init__(self, *pieces, pace=0.0, finish_reason=None):
        self.pieces = pieces
        self.pace = pace
        calls = any(isinstance(piece, Call) for piece in pieces)
        self.finish_reason = finish_reason or ("tool_calls" if calls else "stop")

    async def play(self):
        for piece in self.pieces:
            if isinstance(piece, asyncio.Event):
                await piece.wait()
            elif isinstance(piece, int | float):
                await asyncio.sleep(piece)
            elif piece is HANG:
                await asyncio.Event().wait()
            else:
                yield piece
                if self.pace:
                    await asyncio.sleep(self.pace)


def in_turn(*replies):
    """Return a script that gives these replies in order, and then repeats the last."""
    remaining = itertools.chain(replies, itertools.repeat(replies[-1]))
    return lambda body: next(remaining)


def schema_in(body):
    """Return the JSON schema that a request asks for, if any."""
    return body.get("response_format", {}).get("json_schema", {}).get("schema")


def minimal_instance(schema):
    """Return a small value that fits a JSON schema."""
    if "const" in schema or "enum" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return minimal_instance(options[0])
    match schema.get("type"):
        case "object":
            return {name: minimal_instance(each) for name, each in schema.get("properties", {}).items()}
        case "array":
            return [minimal_instance(schema["items"]) for _ in range(schema.get("minItems", 0))]
        case "string":
            return "Noted.".ljust(schema.get("minLength", 0), ".")[: schema.get("maxLength")]
        case "integer" | "number":
            return schema.get("minimum", 0)
        case "boolean":
            return False
    return None


def request_tokens(body):
    """Count a request's tokens as OpenAI documents it, independently of the product's own count."""
    texts = [json.dumps(extra) for extra in (body.get("tools"), schema_in(body)) if extra]
    for message in body["messages"]:
        content = message.get("content") or ""
        texts += [content] if isinstance(content, str) else [part.get("text", "") for part in content]
        texts += [call["function"][part] for call in message.get("tool_calls") or () for part in _CALL_PARTS]
    return 3 + 4 * len(body["messages"]) + sum(map(count_tokens, texts)) + tokens_of_pictures(body)


_CALL_PARTS = ("name", "arguments")


def pairs_tool_calls(messages):
    """Return whether each tool call is followed by its result, and each result follows its call."""
    awaited = set()
    for message in messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in awaited:
                return False
            awaited.remove(message["tool_call_id"])
        elif awaited:
            return False
        else:
            awaited = {call["id"] for call in message.get("tool_calls") or ()}
    return not awaited


class ModelServer:
    def __init__(self, script=None, *, window=None, usage=True, record=True, port=0):
        self.script = script or (lambda body: None)
        self.window = window
        self.usage = usage
        self.requests = []
        self.headers = []
        self.rejected = []
        """Why each oversized or ill-formed request was refused."""
        self.hung_up = asyncio.Event()
        """Set once a client has left before its reply ended."""
        self._record = record
        self._port = port
        self._arrival = asyncio.Condition()

    async def __aenter__(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    async def received(self, count=1):
        """Wait until that many requests have come, and return the last of them."""
        async with asyncio.timeout(90), self._arrival:
            await self._arrival.wait_for(lambda: len(self.requests) >= count)
        return self.requests[count - 1]

    async def _handle(self, request):
        body = await request.json()
        if self._record:
            self.requests.append(body)
            self.headers.append(request.headers)
            async with self._arrival:
                self._arrival.notify_all()
        tokens = request_tokens(body) if self.window or self.usage else 0
        try:
            reply = self._rejection(body, tokens) or await self._scripted(body)
            if isinstance(reply, Status):
                error = {"message": reply.message, "type": "invalid_request_error", "code": reply.code}
                return web.json_response({"error": error}, status=reply.status, headers=reply.headers)
            send = self._send_streamed if body.get("stream") else self._send_whole
            return await send(request, body, reply, tokens)
        except asyncio.CancelledError:
            self.hung_up.set()
            raise
        except ConnectionError:
            self.hung_up.set()
            return web.Response()

    def _rejection(self, body, tokens):
        if self.window and tokens > self.window:
            message = f"This model's maximum context length is {self.window} tokens. You sent {tokens}."
            refusal = Status(400, message, code="context_length_exceeded")
        elif not pairs_tool_calls(body["messages"]):
            refusal = Status(400, "Each tool call must be followed by its result, and each result by a call.")
        else:
            return None
        self.rejected.append(refusal.message)
        return refusal

    async def _scripted(self, body):
        reply = self.script(body)
        if inspect.isawaitable(reply):
            reply = await reply
        if reply is None:
            reply = minimal_instance(schema) if (schema := schema_in(body)) else DEFAULT_REPLY
        if isinstance(reply, dict | list):
            return Stream(json.dumps(reply, ensure_ascii=False))
        if isinstance(reply, str):
            return Stream(*re.findall(r"\S+\s*|\s+", reply))
        return reply if isinstance(reply, Status | Stream) else Stream(reply)

    def _usage(self, tokens, text):
        if not self.usage:
            return {}
        output = count_tokens(text)
        return {
            "usage": {"prompt_tokens": tokens, "completion_tokens": output, "total_tokens": tokens + output}
        }

    async def _send_whole(self, request, body, reply, tokens):
        pieces = [piece async for piece in reply.play()]
        if CUT in pieces:
            request.transport.close()
        if CUT in pieces or GARBAGE in pieces:
            return web.Response(text="<html>Bad gateway", content_type="application/json")
        message = {"role": "assistant", "content": "".join(each for each in pieces if isinstance(each, str))}
        if calls := [piece.as_json() for piece in pieces if isinstance(piece, Call)]:
            message["tool_calls"] = calls
        choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason}
        usage = self._usage(tokens, message["content"])
        return web.json_response(_envelope(body, "chat.completion", choices=[choice], **usage))

    async def _send_streamed(self, request, body, reply, tokens):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        written, call_indexes = [], itertools.count()

        def event(**fields):
            return f"data: {json.dumps(_envelope(body, 'chat.completion.chunk', **fields))}\n\n".encode()

        def delta(finish_reason=None, **fields):
            return event(choices=[{"index": 0, "delta": fields, "finish_reason": finish_reason}])

        async for piece in reply.play():
            if piece is CUT:
                request.transport.close()
                return response
            if isinstance(piece, Call):
                for fragment in _fragments(piece, next(call_indexes)):
                    await response.write(delta(tool_calls=[fragment]))
            elif isinstance(piece, str):
                written.append(piece)
                await response.write(delta(role="assistant", content=piece))
            else:
                await response.write(b"data: <html>Bad gateway\n\n" if piece is GARBAGE else piece)
        ending = delta(reply.finish_reason)
        if self.usage and body.get("stream_options", {}).get("include_usage"):
            ending += event(choices=[], **self._usage(tokens, "".join(written)))
        await response.write_eof(ending + b"data: [DONE]\n\n")
        return response


def _envelope(body, kind, **fields):
    return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": body["model"], **fields}


def _fragments(call, index):
    """Yield a tool call in the pieces in which a provider would stream it."""
    whole = call.as_json()
    arguments = whole["function"]["arguments"]
    yield {**whole, "index": index, "function": {"name": call.name, "arguments": ""}}
    for at in range(0, len(arguments), 8):
        yield {"index": index, "function": {"arguments": arguments[at : at + 8]}}


async def _serve(options):
    reply = Stream(*(f"word{number} " for number in range(options.chunks)), pace=options.pace)
    server = ModelServer(
        lambda body: None if schema_in(body) else reply,
        window=options.window,
        record=False,
        port=options.port,
    )
    async with server:
        print(server.url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serve scripted replies. Prints its address when ready.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--window", type=int)
    parser.add_argument("--chunks", type=int, default=20, help="chunks in each reply")
    parser.add_argument("--pace", type=float, default=0.0, help="seconds between chunks")
    asyncio.run(_serve(parser.parse_args()))
