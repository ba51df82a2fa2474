"""Streaming a chat completion from an OpenAI-style server, as server-sent events."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import suppress

import aiohttp
import orjson
from yarl import URL

from assistant.models import faults
from memory.llm.model import Json

MAX_EVENT_BYTES = 4 * 2**20
_STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
_FINISHED: Json = {"choices": [{"finish_reason": "stop"}]}


async def stream_chat(
    session: aiohttp.ClientSession, url: URL, body: Json
) -> AsyncGenerator[list[Json], None]:
    """Yield the reply's chunks, those that arrived together in one list. Raises `Fault`."""
    try:
        # A redirect would take the conversation to a host that nobody named.
        async with session.post(url, json=body | _STREAMED, allow_redirects=False) as response:
            if response.status != 200:
                wording = (await _read_bounded(response)).decode(errors="replace")
                raise faults.refusal(response.status, wording, response.headers)
            if response.content_type == "application/json":
                yield [_parse(await _read_bounded(response))]
                return
            events = _EventParser()
            while not events.done and (data := await response.content.readany()):
                if chunks := events.feed(data):
                    yield chunks
            if chunks := events.feed(b"\n"):
                yield chunks
            # Only a response that was read to its end leaves its connection fit for the next turn.
            with suppress(TimeoutError, aiohttp.ClientError):
                async with asyncio.timeout(0.05):
                    await response.content.readany()
    except aiohttp.ClientConnectorError:
        raise faults.unreachable(url.host_port_subcomponent) from None
    except aiohttp.ClientError:
        raise faults.cut_short() from None


class _EventParser:
    """Parses server-sent events, each a line of JSON, from bytes that may break anywhere."""

    def __init__(self) -> None:
        self.done = False
        self._unfinished = bytearray()

    def feed(self, data: bytes) -> list[Json]:
        self._unfinished += data
        if len(self._unfinished) > MAX_EVENT_BYTES:
            raise faults.garbled()
        if b"\n" not in data:
            return []
        *lines, self._unfinished = self._unfinished.split(b"\n")
        chunks = []
        for line in lines:
            if line.startswith(b"data:") and not self.done and (payload := line[5:].strip()):
                self.done = payload == b"[DONE]"
                chunks.append(_FINISHED if self.done else _parse(payload))
        return chunks


def _parse(payload: bytes | bytearray) -> Json:
    try:
        chunk: Json = orjson.loads(payload)
    except ValueError:
        try:  # orjson is far quicker, but some servers send half of an emoji, or a NaN among their timings.
            chunk = json.loads(payload.decode())
        except (ValueError, RecursionError):
            raise faults.garbled() from None
    return chunk


async def _read_bounded(response: aiohttp.ClientResponse) -> bytes:
    try:
        return await response.content.readexactly(MAX_EVENT_BYTES)
    except asyncio.IncompleteReadError as shorter:
        return shorter.partial
