"""A lean reader for replies from OpenAI-style servers, where litellm's cost per chunk would dominate."""

import asyncio
import json
import os
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
import orjson
from litellm.llms.custom_httpx.http_handler import get_ssl_configuration
from yarl import URL

from assistant.models import faults
from assistant.models.provider import Provider
from memory.model import Json

PLAIN_PROVIDERS = frozenset({"openai", "hosted_vllm", "lm_studio", "llamafile"})
"""Those whose requests and replies litellm passes on as they are."""

MAX_EVENT_BYTES = 4 * 2**20
_STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
_FINISHED: Json = {"choices": [{"finish_reason": "stop"}]}


class DirectReader:
    def __init__(self, session: aiohttp.ClientSession, url: URL) -> None:
        self._session = session
        self._url = url

    async def stream(self, body: Json) -> AsyncGenerator[list[Json], None]:
        try:
            # A redirect would take the conversation to a host that nobody named.
            async with self._session.post(
                self._url, json=body | _STREAMED, allow_redirects=False
            ) as response:
                if response.status != 200:
                    wording = (await _read_bounded(response)).decode(errors="replace")
                    raise faults.refusal(response.status, wording, response.headers)
                if response.content_type == "application/json":
                    yield [_parse(await _read_bounded(response))]
                    return
                events = _Events()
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
            raise faults.unreachable(self._url.host_port_subcomponent) from None
        except aiohttp.ClientError:
            raise faults.cut_short() from None


class _Events:
    """Server-sent events, each a line of JSON, from bytes that may break anywhere."""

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


@asynccontextmanager
async def open_direct_reader(provider: Provider) -> AsyncIterator[DirectReader | None]:
    """None for a provider that needs litellm's translation, or whose key litellm must find."""
    if not (provider.name in PLAIN_PROVIDERS and provider.chats and provider.api_base and provider.api_key):
        yield None
        return
    base = URL(provider.api_base)
    url = (base.with_user(None) / "chat/completions").with_query(base.query)
    headers = {"Authorization": f"Bearer {provider.api_key.strip()}"}
    if provider.name == "openai" and (organization := os.environ.get("OPENAI_ORGANIZATION")):
        headers["OpenAI-Organization"] = organization
    tls: Any = await asyncio.to_thread(get_ssl_configuration)  # It honours SSL_CERT_FILE and SSL_VERIFY.
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=tls, keepalive_timeout=60),
        headers=headers,
        # aiohttp's `trust_env` would look this up in a thread on every request.
        proxy=None if proxy_bypass(url.host or "") else getproxies().get(url.scheme),
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as session:
        yield DirectReader(session, url)
